//! Files that a config names. They are checked with the config, and read anew by each build.

use std::io;
use std::path::Path;

use gcp_types::{DiagnosticCode, Diagnostics, Error, ErrorKind, Result};

pub(super) async fn read<T>(file: &Path, decode: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    decoded(file, tokio::fs::read(file).await, decode)
}

pub(super) fn check<T>(
    path: &str,
    file: &Path,
    decode: impl FnOnce(&[u8]) -> Result<T>,
    problems: &mut Diagnostics,
) -> Option<T> {
    let report = |error: Error| {
        let code = match error.kind() {
            ErrorKind::Io => DiagnosticCode::MissingFile,
            _ => DiagnosticCode::InvalidValue,
        };
        problems.error(path, code, error.message());
    };
    decoded(file, std::fs::read(file), decode)
        .map_err(report)
        .ok()
}

fn decoded<T>(
    file: &Path,
    bytes: io::Result<Vec<u8>>,
    decode: impl FnOnce(&[u8]) -> Result<T>,
) -> Result<T> {
    let file = file.display();
    let bytes =
        bytes.map_err(|cause| Error::new(ErrorKind::Io, format!("cannot read {file}: {cause}")))?;
    decode(&bytes).map_err(|error| error.context(file.to_string()))
}
