//! Checks that several kinds of step make.

use gcp_comm::GuestOs;
use gcp_types::{Diagnostics, Error, ErrorKind, Result};

/// Refuses a step that `needs` another kind of guest than the build `has`.
pub(crate) fn check_guest_os(needs: Option<GuestOs>, has: GuestOs) -> Result<()> {
    let (message, advice) = match needs {
        Some(needs) if needs != has && needs == GuestOs::Windows => (
            "it needs a Windows guest, and this one is not",
            "use a shell step, or a Windows source image",
        ),
        Some(needs) if needs != has => (
            "it needs a POSIX shell, and the guest runs Windows",
            "use a PowerShell, windows-shell or windows-restart step",
        ),
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::InvalidInput, message).with_advice(advice))
}

pub(super) fn check_remote(field: &str, path: &str, problems: &mut Diagnostics) {
    if path.is_empty() || path.contains('\0') {
        problems.invalid(field, format!("{path:?} is not a path"));
    }
    if path == "~" || path.starts_with("~/") {
        let rule = "~ is not expanded; a relative path starts at the user's home";
        problems.invalid(field, rule);
    }
}
