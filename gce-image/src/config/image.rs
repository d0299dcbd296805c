use std::collections::BTreeSet;

use gcp_types::internal::{Validate, open_enum};
use gcp_types::{
    DiagnosticCode, Diagnostics, EncryptionKey, Input, InvalidValue, Labels, ProjectId,
    ResourceName, Result,
};
use jiff::Timestamp;
use serde_json::Value;

use super::checks::check_storage_location;
use super::reference::Reference;
use super::words::{check_among, check_form, upper_case};
use super::{Overlay, SecureBootKeys, labels};
use crate::Inputs;
use crate::google::Shape;

const MAX_DESCRIPTION_CHARACTERS: usize = 2048;

const RESERVED_FIELDS: [&str; 7] = [
    "labels",
    "name",
    "rawDisk",
    "sourceDisk",
    "sourceDiskEncryptionKey",
    "sourceImage",
    "sourceSnapshot",
];

open_enum! {
    /// The processors that an image is for.
    pub enum Architecture {
        /// Intel and AMD.
        X86_64 = "X86_64",
        /// Arm.
        Arm64 = "ARM64",
    }
}

/// The new image's settings beyond its name, family, description and labels.
///
/// Dates are in RFC 3339, such as `2040-01-31T00:00:00Z`. They announce a plan to the image's
/// users; Compute Engine does not act on them.
#[derive(Clone, Debug, Default, bon::Builder)]
pub struct ImageOptions {
    /// The project that gets the image. The default is the build's.
    #[builder(into)]
    project: Option<Input<ProjectId>>,
    /// The key that encrypts the image. The default is one that Google manages.
    pub(crate) encryption_key: Option<EncryptionKey>,
    /// Licences to add to those of the disk, as links, or as names in the image's project.
    #[builder(default, with = |licenses: impl IntoIterator<Item = impl Into<String>>| {
        licenses.into_iter().map(|text| Reference::new("licenses", text)).collect()
    })]
    pub(crate) licenses: Vec<Reference>,
    /// Guest OS features to add to those of the disk, such as `GVNIC`.
    #[builder(default, with = |features: impl IntoIterator<Item = impl Into<String>>| {
        features.into_iter().map(upper_case::<String>).collect()
    })]
    pub(crate) guest_os_features: Vec<String>,
    /// The region or multi-region that stores it, such as `us-east1` or `eu`. The default is the
    /// multi-region nearest to the disk.
    #[builder(into)]
    pub(crate) storage_location: Option<String>,
    /// The processors that it is for. The default is the disk's.
    #[builder(with = |word: impl Into<Architecture>| upper_case(word))]
    pub(crate) architecture: Option<Architecture>,
    /// The keys that its VMs trust when they boot. The default is the source's.
    #[builder(default)]
    secure_boot_keys: SecureBootKeys,
    /// When it is to be deprecated.
    #[builder(into)]
    deprecate_at: Option<String>,
    /// When it is to become obsolete.
    #[builder(into)]
    obsolete_at: Option<String>,
    /// When it is to be deleted.
    #[builder(into)]
    delete_at: Option<String>,
    /// Further fields of the API's `Image`, as a JSON merge patch. It may replace a default, but
    /// not what a setter was given.
    #[builder(default, with = |patch: Value| Overlay::new(patch))]
    pub(crate) overlay: Overlay,
}

impl ImageOptions {
    pub(crate) fn project(&self) -> Option<&ProjectId> {
        self.project.as_ref().and_then(Input::get)
    }

    /// The image's `shieldedInstanceInitialState`, from the files as they are now.
    pub(crate) async fn read_secure_boot_keys(&self) -> Result<Option<Value>> {
        self.secure_boot_keys.read().await
    }

    /// The dates that are set, each with its field in the API's `DeprecationStatus`.
    pub(crate) fn deprecation_dates(&self) -> impl Iterator<Item = (&str, Timestamp)> {
        self.dates()
            .filter_map(|(_, field, text)| Some((field, text.parse().ok()?)))
    }

    fn dates(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        [
            ("deprecate_at", "deprecated", &self.deprecate_at),
            ("obsolete_at", "obsolete", &self.obsolete_at),
            ("delete_at", "deleted", &self.delete_at),
        ]
        .into_iter()
        .filter_map(|(setter, field, text)| Some((setter, field, text.as_deref()?)))
    }

    fn check_dates(&self, problems: &mut Diagnostics) {
        let now = Timestamp::now();
        let mut latest = ("", now);
        for (setter, _, text) in self.dates() {
            match text.parse::<Timestamp>() {
                Err(_) => {
                    let rule = "expected RFC 3339, such as 2040-01-31T00:00:00Z";
                    problems.invalid(setter, InvalidValue::new("date", text, rule));
                }
                Ok(date) if date < now => problems.invalid(setter, format!("{text} has passed")),
                Ok(date) if date < latest.1 => {
                    problems.invalid(setter, format!("it is before {}", latest.0));
                }
                Ok(date) => latest = (setter, date),
            }
        }
    }

    fn check_overlay(&self, problems: &mut Diagnostics) {
        let typed = [
            ("imageEncryptionKey", self.encryption_key.is_some()),
            ("licenses", !self.licenses.is_empty()),
            ("guestOsFeatures", !self.guest_os_features.is_empty()),
            ("storageLocations", self.storage_location.is_some()),
            ("architecture", self.architecture.is_some()),
            (
                "shieldedInstanceInitialState",
                !self.secure_boot_keys.is_empty(),
            ),
            ("deprecated", self.dates().next().is_some()),
        ];
        self.overlay
            .check(Shape::Image, &RESERVED_FIELDS, &typed, problems);
    }

    /// Its part of a cache key. The Secure Boot keys are added once their files have been read.
    pub(super) fn inputs(&self, build_project: &ProjectId) -> Inputs {
        let Self {
            encryption_key,
            licenses,
            guest_os_features,
            architecture,
            overlay,
            secure_boot_keys: _,
            // A copy can differ in these.
            project: _,
            storage_location: _,
            deprecate_at: _,
            obsolete_at: _,
            delete_at: _,
        } = self;
        let project = self.project().unwrap_or(build_project);
        let licenses = licenses.iter().map(|one| one.path(project, "global"));
        Inputs::new("image")
            .encryption_key(encryption_key.as_ref())
            .each("license", BTreeSet::from_iter(licenses))
            .each("feature", BTreeSet::from_iter(guest_os_features))
            .each("architecture", architecture)
            .secrets("overlay", &overlay.as_secret())
    }
}

impl Validate for ImageOptions {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("project", &self.project);
        problems.check("encryption_key", &self.encryption_key);
        problems.check("licenses", &self.licenses);
        for (index, feature) in self.guest_os_features.iter().enumerate() {
            let path = format!("guest_os_features[{index}]");
            check_form(&path, Some(feature), problems);
        }
        check_storage_location(self.storage_location.as_deref(), problems);
        let architecture = self.architecture.as_ref();
        check_among("architecture", architecture, Architecture::KNOWN, problems);
        problems.check("secure_boot_keys", &self.secure_boot_keys);
        self.check_dates(problems);
        problems.within("overlay", |problems| self.check_overlay(problems));
    }
}

/// The settings of the image to make.
#[derive(Clone, Debug)]
pub(crate) struct ImageSettings {
    pub(crate) name: Option<Input<ResourceName>>,
    pub(crate) family: Option<Input<ResourceName>>,
    pub(crate) description: Option<String>,
    pub(crate) labels: Labels,
    pub(crate) options: ImageOptions,
}

impl Validate for ImageSettings {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("image_name", &self.name);
        problems.check("image_family", &self.family);
        let length = self
            .description
            .iter()
            .flat_map(|text| text.chars())
            .count();
        if length > MAX_DESCRIPTION_CHARACTERS {
            let message =
                format!("it has {length} characters; the limit is {MAX_DESCRIPTION_CHARACTERS}");
            problems.error("image_description", DiagnosticCode::Limit, message);
        }
        problems.within("image_labels", |problems| {
            labels::check(&self.labels, problems)
        });
        problems.check("image_options", &self.options);
        let typed = [
            ("family", self.family.is_some()),
            ("description", self.description.is_some()),
        ];
        problems.within("image_options.overlay", |problems| {
            self.options.overlay.check_clashes(&typed, problems);
        });
    }
}
