//! The labels that say whose a resource is, and until when.

use std::fmt;
use std::time::Duration;

use gcp_types::Labels;
use jiff::Timestamp;
use uuid::Uuid;

/// Holds the build's id, on everything that a build makes.
pub(crate) const BUILD_LABEL: &str = "gce-image-build";
/// Holds the caller's word for whose build it is, on everything that a build makes.
pub(crate) const OWNER_LABEL: &str = "gce-image-owner";
/// Holds the build's deadline in seconds since 1970. Only temporary resources have it.
pub(crate) const EXPIRES_LABEL: &str = "gce-image-expires";
/// Holds why a disk or an unpublished image outlives its build.
pub(crate) const KEPT_LABEL: &str = "gce-image-kept";

/// Tells one build from all others. It fits a label's value and a resource's name.
#[derive(Clone, Debug)]
pub(crate) struct BuildId(String);

impl BuildId {
    pub(crate) fn random() -> Self {
        // Each half of a UUID has a few fixed bits, in different places.
        let (high, low) = Uuid::new_v4().as_u64_pair();
        Self(format!("{:016x}", high ^ low))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn is_on(&self, labels: &Labels) -> bool {
        labels.get(BUILD_LABEL) == Some(self.as_str())
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// One build's claim on what it makes.
#[derive(Clone, Debug)]
pub(crate) struct Ownership {
    id: BuildId,
    owner: String,
    expires: Timestamp,
}

impl Ownership {
    pub(crate) fn new(id: BuildId, owner: String, lifetime: Duration) -> Self {
        // Rounded up, so that nothing expires before the build's own clock has stopped it.
        let lifetime = i64::try_from(lifetime.as_secs()).unwrap_or(i64::MAX);
        let second = Timestamp::now().as_second().saturating_add(lifetime);
        let expires = Timestamp::from_second(second.saturating_add(2)).unwrap_or(Timestamp::MAX);
        Self { id, owner, expires }
    }

    pub(crate) fn id(&self) -> &BuildId {
        &self.id
    }

    pub(crate) fn owner(&self) -> &str {
        &self.owner
    }

    /// The build's deadline.
    pub(crate) fn expires(&self) -> Timestamp {
        self.expires
    }

    /// `labels` and ours, for a result of the build.
    pub(crate) fn lasting(&self, labels: &Labels) -> Labels {
        let mut labels = labels.clone();
        labels.insert(BUILD_LABEL, self.id.as_str());
        labels.insert(OWNER_LABEL, &self.owner);
        labels
    }

    /// The same for what a sweep may take once the deadline has passed.
    pub(crate) fn temporary(&self, labels: &Labels) -> Labels {
        let mut labels = self.lasting(labels);
        labels.insert(EXPIRES_LABEL, self.expires.as_second().to_string());
        labels
    }

    /// The same for a disk or an unpublished image that outlives the build. `reason` must fit a label's value.
    pub(crate) fn kept(&self, labels: &Labels, reason: &str) -> Labels {
        let mut labels = self.lasting(&without_expiry(labels));
        labels.insert(KEPT_LABEL, reason);
        labels
    }

    pub(crate) fn has_made(&self, labels: &Labels) -> bool {
        self.id.is_on(labels)
    }
}

pub(crate) fn without_expiry(labels: &Labels) -> Labels {
    let others = labels.iter().filter(|(key, _)| *key != EXPIRES_LABEL);
    others.collect()
}
