use std::collections::BTreeMap;

use gcp_types::{
    DiagnosticCode, Diagnostics, Input, InvalidValue, Labels, ResourceName, Secret,
    ServiceAccountEmail, Validate,
};
use serde_json::Value;

use super::{Overlay, labels, texts};
use crate::google::Shape;

const SCOPE_PREFIX: &str = "https://www.googleapis.com/auth/";
const DEFAULT_SCOPES: [&str; 3] = ["userinfo.email", "compute", "devstorage.full_control"];

const MAX_METADATA_KEY_BYTES: usize = 127;
const MAX_METADATA_VALUE_BYTES: usize = 256 * 1024;
const MAX_METADATA_BYTES: usize = 512 * 1024;

/// The temporary VM.
#[derive(Clone, Debug, bon::Builder)]
pub struct Machine {
    /// The machine type. The default is `e2-standard-2`.
    #[builder(into, default = "e2-standard-2")]
    pub(crate) machine_type: Input<ResourceName>,
    /// Metadata keys and values. Lines in `ssh-keys` are kept beside the build's own.
    // Values such as startup scripts often hold secrets, so `Debug` shows none.
    #[builder(default, with = |pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>| {
        pairs.into_iter().map(|(key, value)| (key.into(), Secret::new(value))).collect()
    })]
    pub(crate) metadata: BTreeMap<String, Secret>,
    /// Labels of the VM and its boot disk.
    #[builder(into, default)]
    pub(crate) labels: Labels,
    /// Who programs on the VM act as. The default is the project's default service account.
    #[builder(into, default)]
    pub(crate) service_account: ServiceAccount,
    /// That account's OAuth scopes, as URLs or as their last part, such as `cloud-platform`. The
    /// default is `userinfo.email`, `compute` and `devstorage.full_control`.
    #[builder(with = |scopes: impl IntoIterator<Item = impl Into<String>>| texts(scopes))]
    scopes: Option<Vec<String>>,
    #[builder(skip)]
    preemption_retries: Option<u32>,
    /// Fields of the API's `Instance` that have no setter, as a JSON merge patch.
    #[builder(default, with = |patch: Value| Overlay::new(patch))]
    pub(crate) overlay: Overlay,
}

impl Machine {
    pub(crate) fn scope_urls(&self) -> Vec<String> {
        let as_url = |scope: &str| match scope.starts_with("https://") {
            true => scope.to_owned(),
            false => format!("{SCOPE_PREFIX}{scope}"),
        };
        match &self.scopes {
            Some(scopes) => scopes.iter().map(|scope| as_url(scope)).collect(),
            None => DEFAULT_SCOPES.map(as_url).into(),
        }
    }

    /// Whether Google may take the VM away at any time.
    pub(crate) fn is_interruptible(&self) -> bool {
        self.preemption_retries.is_some()
    }

    /// How many new VMs a build may start after preemptions.
    pub(crate) fn preemption_retries(&self) -> u32 {
        self.preemption_retries.unwrap_or_default()
    }

    fn check_metadata(&self, problems: &mut Diagnostics) {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        let mut check_size = |path: &str, bytes: usize, limit: usize| {
            if bytes > limit {
                let message = format!("it has {bytes} bytes; the limit is {limit}");
                problems.error(path, DiagnosticCode::Limit, message);
            }
        };
        let mut total = 0;
        for (key, value) in &self.metadata {
            let bytes = value.expose().len();
            check_size(key, bytes, MAX_METADATA_VALUE_BYTES);
            total += key.len() + bytes;
        }
        check_size("", total, MAX_METADATA_BYTES);

        for key in self.metadata.keys() {
            if !(1..=MAX_METADATA_KEY_BYTES).contains(&key.len()) || !key.chars().all(is_allowed) {
                let rule = "use 1 to 127 letters, digits, hyphens and underscores";
                problems.invalid(key, InvalidValue::new("metadata key", key, rule));
            }
        }
    }

    fn check_identity(&self, problems: &mut Diagnostics) {
        match &self.service_account.0 {
            Account::Email(email) => problems.check("service_account", email),
            Account::None if self.scopes.is_some() => {
                problems.invalid("scopes", "a VM with no service account has no scopes");
            }
            Account::None | Account::ProjectDefault => {}
        }
        for (index, scope) in self.scopes.iter().flatten().enumerate() {
            if scope.is_empty() || scope.contains(|c: char| c.is_whitespace() || c == ',') {
                let rule = "expected one URL, or one name such as cloud-platform";
                let invalid = InvalidValue::new("scope", scope, rule);
                problems.invalid(&format!("scopes[{index}]"), invalid);
            }
        }
    }
}

impl Default for Machine {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl Validate for Machine {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("machine_type", &self.machine_type);
        problems.within("metadata", |problems| self.check_metadata(problems));
        problems.within("labels", |problems| labels::check(&self.labels, problems));
        self.check_identity(problems);
        let reserved = [
            "deletionProtection",
            "disks",
            "labels",
            "metadata",
            "name",
            "networkInterfaces",
        ];
        problems.within("overlay", |problems| {
            self.overlay.check(Shape::Instance, &reserved, problems);
        });
    }
}

/// Who programs on the VM act as. An account's address converts into one.
#[derive(Clone, Debug, Default)]
pub struct ServiceAccount(Account);

#[derive(Clone, Debug, Default)]
enum Account {
    #[default]
    ProjectDefault,
    None,
    Email(Input<ServiceAccountEmail>),
}

impl ServiceAccount {
    /// No account, so that the steps hold no rights in Google Cloud.
    pub fn none() -> Self {
        Self(Account::None)
    }

    /// The API's word for the account.
    pub(crate) fn email(&self) -> Option<&str> {
        match &self.0 {
            Account::ProjectDefault => Some("default"),
            Account::None => None,
            Account::Email(email) => email.get().map(ServiceAccountEmail::as_str),
        }
    }
}

impl<T: Into<Input<ServiceAccountEmail>>> From<T> for ServiceAccount {
    fn from(email: T) -> Self {
        Self(Account::Email(email.into()))
    }
}
