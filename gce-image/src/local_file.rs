//! Files that a config names. They are checked with the config, and read anew by each build.

use std::io;
use std::path::Path;

use gcp_types::internal::{read_file, read_file_async};
use gcp_types::{DiagnosticCode, Diagnostics, Error, ErrorKind, Result};

/// For metadata, a startup script, a Secure Boot key and Ansible's requirements.
const LARGEST_FILE: u64 = 16 << 20;

pub(crate) async fn read<T>(file: &Path, decode: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let bytes = read_file_async(file, LARGEST_FILE).await;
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
    let bytes = read_file(file, LARGEST_FILE);
    let bytes = bytes
        .map_err(|cause| report(field, file, &cause, problems))
        .ok()?;
    let refuse = |error: Error| problems.invalid(field, error.context(file.display()).message());
    decode(&bytes).map_err(refuse).ok()
}

/// The error for a local file or folder that cannot be read.
pub(crate) fn unreadable(path: &Path, cause: &io::Error) -> Error {
    let message = format!("cannot read {}: {cause}", path.display());
    Error::new(ErrorKind::Io, message)
}

/// The same as a problem of `field`.
pub(crate) fn report(field: &str, path: &Path, cause: &io::Error, problems: &mut Diagnostics) {
    let code = match cause.kind() {
        io::ErrorKind::FileTooLarge => DiagnosticCode::Limit,
        _ => DiagnosticCode::MissingFile,
    };
    problems.error(field, code, unreadable(path, cause));
}
