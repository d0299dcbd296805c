//! The caller's labels, which share each resource with the build's own.

use gcp_types::internal::Validate;
use gcp_types::{DiagnosticCode, Diagnostics, Labels};

pub(crate) const RESERVED_PREFIX: &str = "gce-image-";

/// Compute Engine allows 64; the rest are kept for the reserved prefix.
const MAX_USER_LABELS: usize = 56;

/// A disk's labels: the VM's, and over them its own.
pub(crate) fn of_disk(machine: &Labels, own: &Labels) -> Labels {
    machine.iter().chain(own.iter()).collect()
}

pub(super) fn check_disk(machine: &Labels, own: &Labels, problems: &mut Diagnostics) {
    check(own, problems);
    let count = of_disk(machine, own).len();
    if count > MAX_USER_LABELS && machine.len().max(own.len()) <= MAX_USER_LABELS {
        let message =
            format!("with the machine's there are {count} labels; the limit is {MAX_USER_LABELS}");
        problems.error("", DiagnosticCode::Limit, message);
    }
}

/// Checks a user's labels, which must leave room for ours.
pub(crate) fn check(labels: &Labels, problems: &mut Diagnostics) {
    if labels.len() > MAX_USER_LABELS {
        let message = format!(
            "there are {} labels; the limit is {MAX_USER_LABELS}, since builds add their own",
            labels.len()
        );
        problems.error("", DiagnosticCode::Limit, message);
    }
    for (key, value) in labels.iter() {
        // One by one, so that the count is not reported a second time.
        Labels::from([(key, value)]).validate(problems);
        if key.starts_with(RESERVED_PREFIX) {
            let message = format!("keys that start with {RESERVED_PREFIX} are the build's own");
            problems.invalid(key, message);
        }
    }
}
