//! Kubernetes' syntax for the keys and values of labels and taints.

use std::collections::BTreeMap;

use gcp_types::{DiagnosticCode, Diagnostics, InvalidValue};

use crate::replace::NOTE_LABEL;

/// The label and taint that GKE gives to gVisor nodes, and refuses in a request.
pub(crate) const SANDBOX_KEY: &str = "sandbox.gke.io/runtime";

const MAX_LABEL_CHARACTERS: usize = 1_024;

pub(super) fn check_labels(labels: &BTreeMap<String, String>, problems: &mut Diagnostics) {
    for (key, value) in labels {
        check_key(key, key, problems);
        check_value(key, value, problems);
    }
    let length: usize = labels
        .iter()
        .map(|(key, value)| key.len() + value.len())
        .sum();
    if length > MAX_LABEL_CHARACTERS {
        let message = format!(
            "keys and values have {length} characters; the limit is {MAX_LABEL_CHARACTERS}"
        );
        problems.error("", DiagnosticCode::Limit, message);
    }
}

pub(super) fn check_key(path: &str, key: &str, problems: &mut Diagnostics) {
    let rule = match key.split_once('/') {
        _ if key == SANDBOX_KEY => Err("GKE sets it on sandboxed nodes itself; leave it out"),
        _ if key == NOTE_LABEL => Err("this library sets it during a replacement; leave it out"),
        Some((prefix, _)) if !is_subdomain(prefix) => {
            Err("the part before the slash must be a lower-case domain name")
        }
        Some((_, name)) => check_name(name),
        None => check_name(key),
    };
    if let Err(rule) = rule {
        problems.invalid(path, InvalidValue::new("Kubernetes key", key, rule));
    }
}

pub(super) fn check_value(path: &str, value: &str, problems: &mut Diagnostics) {
    if !value.is_empty()
        && let Err(rule) = check_name(value)
    {
        problems.invalid(path, InvalidValue::new("Kubernetes value", value, rule));
    }
}

fn check_name(name: &str) -> Result<(), &'static str> {
    if !name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    {
        Err("use letters, digits, hyphens, underscores and dots")
    } else if !has_plain_ends(name) {
        Err("it must start and end with a letter or digit")
    } else if name.len() > 63 {
        Err("it has more than 63 characters")
    } else {
        Ok(())
    }
}

fn is_subdomain(text: &str) -> bool {
    let is_allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.');
    text.len() <= 253 && text.chars().all(is_allowed) && text.split('.').all(has_plain_ends)
}

fn has_plain_ends(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_plain) && text.ends_with(is_plain)
}
