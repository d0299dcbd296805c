//! Leader election by a Lease.
//!
//! No clocks are compared. A leader counts from before it sent its last renewal, and a candidate
//! from after it first saw that renewal, so the leader's time always runs out first.

mod campaign;
#[cfg(test)]
mod fake;
mod leadership;
mod record;
#[cfg(test)]
mod tests;

use std::time::Duration;

use gcp_types::Diagnostics;

use super::names::{is_namespace, is_object_name};
pub(crate) use leadership::Leadership;

const LONGEST_LEASE: Duration = Duration::from_secs(24 * 60 * 60);

/// How replicas choose the one that works: by holding a `coordination.k8s.io` Lease.
///
/// Replicas that watch the same objects must name the same Lease, and each shard needs its own.
/// The settings are checked when the controller is built.
#[derive(Clone, Debug)]
pub struct Election {
    namespace: String,
    name: String,
    identity: String,
    lease_duration: Duration,
    renew_deadline: Duration,
    retry_period: Duration,
}

impl Election {
    /// An election by the Lease of this name, which is made if it is not there.
    pub fn new(namespace: impl Into<String>, lease_name: impl Into<String>) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "gke-nodepool".into());
        Self {
            namespace: namespace.into(),
            name: lease_name.into(),
            identity: format!("{host}_{}", std::process::id()),
            lease_duration: Duration::from_secs(30),
            renew_deadline: Duration::from_secs(15),
            retry_period: Duration::from_secs(3),
        }
    }

    /// This replica's name in the Lease: by default `HOSTNAME` and the process id.
    ///
    /// It is for people to read. Two replicas of one name still never lead together.
    #[must_use]
    pub fn identity(mut self, identity: impl Into<String>) -> Self {
        self.identity = identity.into();
        self
    }

    /// How long the others wait after the last renewal that they saw: 30 s by default.
    /// It is rounded up to whole seconds.
    #[must_use]
    pub fn lease_duration(mut self, duration: Duration) -> Self {
        self.lease_duration = duration;
        self
    }

    /// How long after its last renewal a leader still starts writes: 15 s by default.
    ///
    /// The rest of the lease's duration is the time that such a write has to arrive.
    #[must_use]
    pub fn renew_deadline(mut self, deadline: Duration) -> Self {
        self.renew_deadline = deadline;
        self
    }

    /// The pause between renewals, and between a candidate's looks at the Lease: 3 s by default.
    /// It must be less than the renew deadline.
    #[must_use]
    pub fn retry_period(mut self, period: Duration) -> Self {
        self.retry_period = period;
        self
    }

    /// Reports every setting that is wrong, by itself or beside another.
    pub(crate) fn check(&self, problems: &mut Diagnostics) {
        let mut require = |holds: bool, field: &str, rule: String| {
            if !holds {
                problems.invalid(&format!("election.{field}"), rule);
            }
        };
        let (namespace, name) = (&self.namespace, &self.name);
        let (lease, renew, retry) = (self.lease_duration, self.renew_deadline, self.retry_period);
        require(
            is_namespace(namespace),
            "namespace",
            format!("{namespace:?} must be up to 63 lower-case letters, digits and inner hyphens"),
        );
        require(
            is_object_name(name),
            "lease_name",
            format!(
                "{name:?} must be up to 253 lower-case letters, digits, inner hyphens and dots"
            ),
        );
        require(
            !self.identity.is_empty(),
            "identity",
            "must not be empty, which would say that the Lease is free".into(),
        );
        require(
            lease <= LONGEST_LEASE,
            "lease_duration",
            format!("{lease:?} must be a day at most"),
        );
        require(
            renew < lease,
            "renew_deadline",
            format!("{renew:?} must be less than the lease duration, {lease:?}"),
        );
        require(
            !retry.is_zero() && retry < renew,
            "retry_period",
            format!("{retry:?} must be above zero and less than the renew deadline, {renew:?}"),
        );
    }
}
