//! The rules for a VM's metadata.

use gcp_types::internal::read_text;
use gcp_types::{DiagnosticCode, Diagnostics, InvalidValue, Result};

const MAX_KEY_BYTES: usize = 127;
const MAX_VALUE_BYTES: usize = 256 * 1024;
const MAX_BYTES: usize = 512 * 1024;

/// The value that a file gives `key`.
pub(crate) fn from_file(key: &str, bytes: &[u8]) -> Result<String> {
    let text = read_text(bytes)?;
    // cmd.exe needs its carriage returns; a POSIX shell trips over them.
    match key.starts_with("windows-") || key.starts_with("sysprep-") {
        true => Ok(text),
        false => Ok(text.replace("\r\n", "\n")),
    }
}

pub(super) fn check_item(key: &str, value: &str, problems: &mut Diagnostics) {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) || !key.chars().all(is_allowed) {
        let rule = "use 1 to 127 letters, digits, hyphens and underscores";
        problems.invalid(key, InvalidValue::new("metadata key", key, rule));
    }
    check_size(key, value.len(), MAX_VALUE_BYTES, problems);
}

pub(super) fn check_total(bytes: usize, problems: &mut Diagnostics) {
    check_size("", bytes, MAX_BYTES, problems);
}

/// Checks all that a VM is to be given, the build's own keys included.
pub(crate) fn check_metadata<'a>(
    items: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> Result<()> {
    let mut problems = Diagnostics::new();
    problems.within("machine.metadata", |problems| {
        let mut total = 0;
        for (key, value) in items {
            check_item(key, value, problems);
            total += key.len() + value.len();
        }
        check_total(total, problems);
    });
    Ok(problems.finish(|| Some(()))?)
}

fn check_size(path: &str, bytes: usize, limit: usize, problems: &mut Diagnostics) {
    if bytes > limit {
        let message = format!("it has {bytes} bytes; the limit is {limit}");
        problems.error(path, DiagnosticCode::Limit, message);
    }
}
