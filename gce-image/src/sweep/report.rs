//! What a sweep found, and what became of it.

use std::fmt;
use std::time::SystemTime;

use gcp_types::Result;
use gcp_types::internal::FormatVersion;
use serde::{Deserialize, Serialize};

use super::claim::Claim;
use crate::Resource;
use crate::google::Removal;

/// The result of a [`Sweep`](crate::Sweep). It prints as a line for each resource, gap and warning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use = "a sweep carries on past failures, which only its report shows"]
pub struct SweepReport {
    pub(super) format_version: FormatVersion,
    pub(super) resources: Vec<SweptResource>,
    pub(super) gaps: Vec<String>,
    pub(super) warnings: Vec<String>,
}

impl SweepReport {
    /// What was due: VMs, then images, disks and login keys.
    pub fn resources(&self) -> &[SweptResource] {
        &self.resources
    }

    /// Where the sweep could not look: a zone that did not answer, or a list that failed.
    pub fn gaps(&self) -> &[String] {
        &self.gaps
    }

    /// What was passed over without harm, such as login keys that the caller may not read.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether there is no gap and no delete has failed.
    pub fn is_complete(&self) -> bool {
        let has_failed = |swept: &SweptResource| swept.status == SweepStatus::Failed;
        self.gaps.is_empty() && !self.resources.iter().any(has_failed)
    }
}

impl fmt::Display for SweepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<_> = self.resources.iter().map(ToString::to_string).collect();
        if lines.is_empty() {
            lines.push("Found nothing to sweep".to_owned());
        }
        lines.extend(self.gaps.iter().map(|gap| format!("Not searched: {gap}")));
        lines.extend(self.warnings.iter().map(|text| format!("Warning: {text}")));
        f.write_str(&lines.join("\n"))
    }
}

/// What became of a [`SweptResource`] or a [`PrunedCheckpoint`](crate::PrunedCheckpoint).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SweepStatus {
    /// It is due, and the sweep only listed it.
    Found,
    /// It is gone, whether by its own delete, with its VM or by another's hand.
    Deleted,
    /// Its labels changed after it was listed, so it was left alone.
    Spared,
    /// It could not be deleted, or the sweep was cancelled first.
    Failed,
}

impl SweepStatus {
    /// What a delete has come to, and why unless the resource is gone.
    pub(crate) fn after(removal: Result<Removal>) -> (Self, Option<String>) {
        match removal {
            Ok(Removal::Deleted | Removal::Absent) => (Self::Deleted, None),
            Ok(Removal::Unlabelled) => {
                let reason = "it has changed since it was listed, and is no longer due";
                (Self::Spared, Some(reason.to_owned()))
            }
            Err(error) => (Self::Failed, Some(error.message().to_owned())),
        }
    }

    pub(crate) fn verb(self) -> &'static str {
        match self {
            Self::Found => "Found",
            Self::Deleted => "Deleted",
            Self::Spared => "Spared",
            Self::Failed => "Could not delete",
        }
    }
}

/// Something that a build left behind.
///
/// As JSON it is one flat object: the fields of [`Resource`], then `owner`, `build_id`, `created`,
/// `expires` (both in RFC 3339), `status` and `reason`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SweptResource {
    #[serde(flatten)]
    resource: Resource,
    #[serde(flatten)]
    claim: Claim,
    status: SweepStatus,
    reason: Option<String>,
}

impl SweptResource {
    pub(super) fn new(
        resource: Resource,
        claim: Claim,
        status: SweepStatus,
        reason: Option<String>,
    ) -> Self {
        Self {
            resource,
            claim,
            status,
            reason,
        }
    }

    /// Which one it is.
    pub fn resource(&self) -> &Resource {
        &self.resource
    }

    /// The `owner` in its build's config.
    pub fn owner(&self) -> &str {
        &self.claim.owner
    }

    /// Its build's [id](crate::Build::id).
    pub fn build_id(&self) -> &str {
        &self.claim.build_id
    }

    /// When it was created, if Google says.
    pub fn created(&self) -> Option<SystemTime> {
        self.claim.created?.try_into().ok()
    }

    /// When its build can no longer need it.
    pub fn expires(&self) -> SystemTime {
        // Every system's clock spans 1970 to 9999, and so all that a label can hold.
        (self.claim.expires.try_into()).unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// What became of it.
    pub fn status(&self) -> SweepStatus {
        self.status
    }

    /// Why it was spared, or why its delete failed.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }
}

impl fmt::Display for SweptResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.status.verb(), self.resource)?;
        if let Some(place) = self.resource.location() {
            write!(f, " in {place}")?;
        }
        let (owner, build, expires) = (self.owner(), self.build_id(), self.claim.expires);
        write!(f, " (owner {owner}, build {build}, expiry {expires})")?;
        self.reason().map_or(Ok(()), |why| write!(f, ": {why}"))
    }
}
