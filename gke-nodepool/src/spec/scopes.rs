//! OAuth scopes and their short names.

use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, InvalidValue};
use serde::{Deserialize, Serialize};

pub(crate) const SCOPE_PREFIX: &str = "https://www.googleapis.com/auth/";

const SHORT_NAMES: &[(&str, &str)] = &[
    ("bigquery", "bigquery"),
    ("cloud-platform", "cloud-platform"),
    ("cloud-source-repos", "source.full_control"),
    ("cloud-source-repos-ro", "source.read_only"),
    ("compute-ro", "compute.readonly"),
    ("compute-rw", "compute"),
    ("datastore", "datastore"),
    ("logging-write", "logging.write"),
    ("monitoring", "monitoring"),
    ("monitoring-read", "monitoring.read"),
    ("monitoring-write", "monitoring.write"),
    ("pubsub", "pubsub"),
    ("service-control", "servicecontrol"),
    ("service-management", "service.management.readonly"),
    ("sql", "sqlservice"),
    ("sql-admin", "sqlservice.admin"),
    ("storage-full", "devstorage.full_control"),
    ("storage-ro", "devstorage.read_only"),
    ("storage-rw", "devstorage.read_write"),
    ("taskqueue", "taskqueue"),
    ("trace", "trace.append"),
    ("useraccounts-ro", "cloud.useraccounts.readonly"),
    ("useraccounts-rw", "cloud.useraccounts"),
    ("userinfo-email", "userinfo.email"),
];

/// A scope's URL. The API knows no short names, so they are expanded on the way in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String")]
pub(super) struct Scope(String);

impl From<String> for Scope {
    fn from(scope: String) -> Self {
        match SHORT_NAMES.iter().find(|(short, _)| *short == scope) {
            Some((_, name)) => Self(format!("{SCOPE_PREFIX}{name}")),
            None => Self(scope),
        }
    }
}

impl Validate for Scope {
    fn validate(&self, problems: &mut Diagnostics) {
        if !self.0.starts_with("https://") || self.0.contains([' ', ',', '\n', '\r', '\t']) {
            let rule = "expected one https URL, or a short name such as cloud-platform";
            problems.invalid("", InvalidValue::new("scope", &self.0, rule));
        }
    }
}
