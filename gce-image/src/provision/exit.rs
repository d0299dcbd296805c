//! What the end of a script means for its step.

use gcp_comm::Exit;
use gcp_types::{DiagnosticCode, Diagnostics, Error, ErrorKind, Result};

pub(super) fn check_exit_codes(valid: &[u32], problems: &mut Diagnostics) {
    if valid.is_empty() {
        let message = "with no valid code the step can only fail";
        problems.error("valid_exit_codes", DiagnosticCode::MissingValue, message);
    }
}

/// An emulated guest that only records commands prints no marker, and answers 0.
pub(super) fn check_start(has_started: bool, exit: &Exit, title: &str) -> Result<()> {
    if has_started || exit.success() {
        return Ok(());
    }
    let message = format!("{title} did not start: its launcher ended with {exit}");
    Err(Error::new(ErrorKind::CommandFailed, message))
}

pub(super) fn judge(exit: &Exit, valid: &[u32], title: &str) -> Result<()> {
    if exit.code().is_some_and(|code| valid.contains(&code)) {
        return Ok(());
    }
    let mut message = format!("{title} ended with {exit}");
    if valid != [0] {
        message += &format!("; the valid codes are {valid:?}");
    }
    Err(Error::new(ErrorKind::CommandFailed, message))
}

/// Names the script in the error of a lost connection. Any other stays as it is.
pub(super) fn explain_disconnect(error: Error, title: &str, advice: &str) -> Error {
    if error.kind() != ErrorKind::Disconnected {
        return error;
    }
    let message = format!("the connection was lost while {title} ran");
    Error::new(ErrorKind::Disconnected, message)
        .with_source(error)
        .with_unknown_outcome()
        .with_advice(advice)
}
