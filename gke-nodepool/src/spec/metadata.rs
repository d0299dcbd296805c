//! The rules for the metadata and Resource Manager tags of the nodes' VMs.

use std::collections::BTreeMap;

use gcp_types::internal::Validate;
use gcp_types::{DiagnosticCode, Diagnostics, InvalidValue};

use super::name::MARK_PREFIX;
use super::wire::wrapper;

const MAX_KEY_BYTES: usize = 127;
const MAX_VALUE_BYTES: usize = 32 * 1024;
const MAX_TOTAL_BYTES: usize = 512 * 1024 - 1;

const RESERVED_KEYS: &[&str] = &[
    "cluster-location",
    "cluster-name",
    "cluster-uid",
    "common-psm1",
    "configure-sh",
    "containerd-configure-sh",
    "disable-address-manager",
    "enable-os-login",
    "gci-ensure-gke-docker",
    "gci-metrics-enabled",
    "gci-update-strategy",
    "install-ssh-psm1",
    "instance-template",
    "k8s-node-setup-psm1",
    "kube-env",
    "startup-script",
    "user-data",
    "user-profile-psm1",
    "windows-startup-script-ps1",
];

pub(super) fn check(metadata: &BTreeMap<String, String>, problems: &mut Diagnostics) {
    for (key, value) in metadata {
        if let Err(rule) = check_key(key) {
            problems.invalid(key, InvalidValue::new("metadata key", key, rule));
        }
        check_bytes(key, "the value has", value.len(), MAX_VALUE_BYTES, problems);
    }
    let total = metadata
        .iter()
        .map(|(key, value)| key.len() + value.len())
        .sum();
    check_bytes("", "keys and values have", total, MAX_TOTAL_BYTES, problems);
}

fn check_key(key: &str) -> Result<(), &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if key.is_empty() || !key.chars().all(is_allowed) {
        Err("use letters, digits, hyphens and underscores")
    } else if key.len() > MAX_KEY_BYTES {
        Err("it must be shorter than 128 bytes")
    } else if RESERVED_KEYS.contains(&key) {
        Err("GKE reserves it for setting up the node")
    } else if key.starts_with(MARK_PREFIX) {
        Err("this library marks its pools with keys that start so")
    } else {
        Ok(())
    }
}

fn check_bytes(path: &str, subject: &str, bytes: usize, limit: usize, problems: &mut Diagnostics) {
    if bytes > limit {
        let message = format!("{subject} {bytes} bytes; the limit is {limit}");
        problems.error(path, DiagnosticCode::Limit, message);
    }
}

wrapper!(unchecked ManagerTags { "tags": BTreeMap<String, String> });

impl Validate for ManagerTags {
    fn validate(&self, problems: &mut Diagnostics) {
        for (key, value) in self.member.iter().flatten() {
            if !is_tag(key, value) {
                let rule = "expected tagKeys/ID=tagValues/ID, or PARENT/KEY=VALUE under a project or organization";
                let invalid = InvalidValue::new("tag", &format!("{key}={value}"), rule);
                problems.invalid(&format!("tags.{key}"), invalid);
            }
        }
    }
}

fn is_tag(key: &str, value: &str) -> bool {
    let is_id = |id: &str| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit());
    let is_name = |name: &str| !name.is_empty() && !name.contains('/');
    match key.split_once('/') {
        Some(("tagKeys", id)) => is_id(id) && value.strip_prefix("tagValues/").is_some_and(is_id),
        Some((parent, name)) => [parent, name, value].into_iter().all(is_name),
        None => false,
    }
}
