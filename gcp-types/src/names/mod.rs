//! Names that are checked once, when they are parsed.

pub(crate) mod link;
mod place;
pub(crate) mod rules;

pub use place::{Location, Region, Zone};

use crate::internal::checked_string;

checked_string! {
    /// A project's id, such as `acme-images` or `example.com:acme`, or its number.
    pub struct ProjectId("project id", rules::check_project);
}

checked_string! {
    /// The name of a VM, disk, image, image family or network tag.
    ///
    /// It has 1 to 63 lower-case letters, digits and hyphens, starts with a letter and does not
    /// end with a hyphen.
    pub struct ResourceName("name", |text| rules::check_rfc1035(text, 63));
}

checked_string! {
    /// A service account's address, such as `builder@acme.iam.gserviceaccount.com`.
    pub struct ServiceAccountEmail("service account address", rules::check_email);
}

checked_string! {
    /// A Cloud KMS key: `projects/P/locations/L/keyRings/R/cryptoKeys/K`, with or without
    /// `/cryptoKeyVersions/N`.
    pub struct KmsKeyName("KMS key name", rules::check_kms_key);
}
