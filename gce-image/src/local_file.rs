//! Files that a config names. They are checked with the config, and read anew by each build.
//!
//! Any of their paths may start with `~`.

use std::io;
use std::path::Path;

use gcp_types::internal::{home, read_file, read_file_async};
use gcp_types::{DiagnosticCode, Diagnostics, Error, ErrorKind, Result};

/// For metadata, a startup script, a Secure Boot key and Ansible's requirements.
const LARGEST_FILE: u64 = 16 << 20;

pub(crate) async fn read<T>(file: &Path, decode: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let bytes = read_file_async(home::expand(file)?, LARGEST_FILE).await;
    let bytes = bytes.map_err(|cause| unreadable(file, &cause))?;
    decode(&bytes).map_err(|error| error.context(file.display()))
}

/// The same, with any failure as a problem of `field`. It blocks.
pub(crate) fn check<T>(
    field: &str,
    file: &Path,
    decode: impl FnOnce(&[u8]) -> Result<T>,
    problems: &mut Diagnostics,
) -> Option<T> {
    let bytes = check_local(field, file, problems, |full| read_file(full, LARGEST_FILE))?;
    let refuse = |error: Error| problems.invalid(field, error.context(file.display()).message());
    decode(&bytes).map_err(refuse).ok()
}

/// Reports a local path that `read` fails on, with `~` expanded as a transfer does.
pub(crate) fn check_local<T>(
    field: &str,
    path: &Path,
    problems: &mut Diagnostics,
    read: impl FnOnce(&Path) -> io::Result<T>,
) -> Option<T> {
    let full = home::expand(path);
    let full = full
        .map_err(|error| problems.error(field, DiagnosticCode::MissingFile, error))
        .ok()?;
    read(&full)
        .map_err(|cause| report(field, path, &cause, problems))
        .ok()
}

/// The error for a local file or folder that cannot be read.
pub(crate) fn unreadable(path: &Path, cause: &io::Error) -> Error {
    let message = format!("cannot read {}: {cause}", path.display());
    Error::new(ErrorKind::Io, message)
}

/// The same as a problem of `field`.
fn report(field: &str, path: &Path, cause: &io::Error, problems: &mut Diagnostics) {
    let code = match cause.kind() {
        io::ErrorKind::FileTooLarge => DiagnosticCode::Limit,
        _ => DiagnosticCode::MissingFile,
    };
    problems.error(field, code, unreadable(path, cause));
}
