//! Config Connector's status of a pool, with the memory that the next pass needs.

use std::fmt;
use std::time::SystemTime;

use gcp_types::ErrorKind;
use gcp_types::internal::FormatVersion;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::decide::has_group;
use super::memory::Memory;
use crate::observed::ObservedTaint;
use crate::{Allow, ObservedPool, PoolId, TaintEffect, json};

/// In characters. Kubernetes' Events take about as much.
const LONGEST_MESSAGE: usize = 1000;

/// Where a pool stands after a pass. It prints as one line.
///
/// It also holds what the next pass must know, such as the write last sent. It serialises with a
/// `formatVersion`, and has none of the spec's values.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub(super) format_version: FormatVersion,
    pub(super) condition: Condition,
    pub(super) observed_generation: Option<i64>,
    pub(super) operation: Option<String>,
    pub(super) error_kind: Option<ErrorKind>,
    pub(super) needs_consent: Option<Allow>,
    pub(super) observed: Observed,
    pub(super) memory: Memory,
    /// The failures and waits in a row, which the backoff grows with.
    pub(super) setbacks: u32,
}

/// What a status shows of the live pool.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Observed {
    pub(super) external_ref: Option<PoolId>,
    pub(super) instance_group_urls: Vec<String>,
    pub(super) version: Option<String>,
    pub(super) taints: Vec<StatusTaint>,
}

/// A taint that a [`Status`] shows on the live pool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatusTaint {
    #[serde(default)]
    effect: String,
    #[serde(default)]
    key: String,
    #[serde(default)]
    value: String,
}

/// A status's one condition, of type `Ready`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub(super) reason: Reason,
    #[serde(default)]
    pub(super) message: String,
    pub(super) last_transition_time: Timestamp,
}

/// Why a pool is ready or not, in Config Connector's words. It prints as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reason {
    /// The pool matches its spec and is healthy. Only this reason means ready.
    UpToDate,
    /// The pool is being created or changed, or waits for its turn.
    Updating,
    /// A call has failed, a change is held back, or the pool is unhealthy. See [`Status::error_kind`]
    /// and [`Status::needs_consent`].
    UpdateFailed,
    /// The pool is being retired, or has been.
    Deleting,
    /// The pool could not be deleted.
    DeleteFailed,
    /// The cluster, or an object that the spec refers to, does not exist.
    DependencyNotFound,
    /// An object that the spec refers to does not have its value yet.
    DependencyNotReady,
    /// A reference cannot be used.
    DependencyInvalid,
    /// Something else has a claim on the pool.
    ManagementConflict,
    /// Nothing will bring the pool to its spec, as when it is only observed.
    Unmanaged,
}

impl Status {
    /// For a caller that cannot run a pass. All but the condition and the generation is kept.
    #[cfg(any(test, feature = "controller"))]
    pub(crate) fn refused(
        last: Option<&Self>,
        generation: Option<i64>,
        reason: Reason,
        message: String,
    ) -> Self {
        Self {
            format_version: FormatVersion,
            condition: Condition::after(last, reason, &message),
            observed_generation: generation,
            error_kind: None,
            needs_consent: None,
            operation: last.and_then(|last| last.operation.clone()),
            observed: last.map(|last| last.observed.clone()).unwrap_or_default(),
            memory: last.map(|last| last.memory.clone()).unwrap_or_default(),
            setbacks: last.map_or(0, |last| last.setbacks),
        }
    }

    /// Whether the pool matched its spec and was healthy at the last pass.
    ///
    /// After a change of the spec, [`observed_generation`](Self::observed_generation) tells which is meant.
    pub fn is_ready(&self) -> bool {
        self.condition.reason == Reason::UpToDate
    }

    /// The [`condition`](Self::condition)'s reason.
    pub fn reason(&self) -> Reason {
        self.condition.reason
    }

    /// The kind of the pass's [error](crate::Reconciled::error), if it had one.
    pub fn error_kind(&self) -> Option<ErrorKind> {
        self.error_kind
    }

    /// The consent that the pool's drift needs, if a change is held for lack of it.
    ///
    /// An [`Approval`](crate::Approval) of the pass's plan lets it go on. So does allowing that much, unless
    /// the drift was found at adoption, which also needs
    /// [`disrupt_on_adoption`](crate::DesiredPoolBuilder::disrupt_on_adoption).
    pub fn needs_consent(&self) -> Option<Allow> {
        self.needs_consent
    }

    /// Why it is ready or not.
    pub fn condition(&self) -> &Condition {
        &self.condition
    }

    /// The [generation](crate::DesiredPoolBuilder::generation) last worked on, with success or not.
    pub fn observed_generation(&self) -> Option<i64> {
        self.observed_generation
    }

    /// The id of the operation that is at work on the pool, whoever began it.
    pub fn operation(&self) -> Option<&str> {
        self.operation.as_deref()
    }

    /// The live pool's full name, if it exists.
    pub fn external_ref(&self) -> Option<&PoolId> {
        self.observed.external_ref.as_ref()
    }

    /// The URLs of the pool's instance group managers.
    pub fn instance_group_urls(&self) -> Vec<String> {
        self.observed.instance_group_urls.clone()
    }

    /// The URLs of those managers' instance groups. The name is Config Connector's.
    pub fn managed_instance_group_urls(&self) -> Vec<String> {
        let managers = self.observed.instance_group_urls.iter();
        managers
            .map(|url| url.replace("/instanceGroupManagers/", "/instanceGroups/"))
            .collect()
    }

    /// The nodes' Kubernetes version: `observedState.version`.
    pub fn observed_version(&self) -> Option<&str> {
        self.observed.version.as_deref()
    }

    /// The nodes' taints, with those that GKE added: `observedState.nodeConfig.taint`.
    pub fn observed_taints(&self) -> &[StatusTaint] {
        &self.observed.taints
    }
}

impl Observed {
    pub(super) fn of(pool: &ObservedPool) -> Self {
        let urls = pool.instance_group_urls().into_iter();
        let existing = urls.filter(|url| has_group(pool, url));
        Self {
            external_ref: Some(pool.id().clone()),
            instance_group_urls: existing.map(str::to_owned).collect(),
            version: pool.version().map(str::to_owned),
            taints: pool.config().taints().iter().map(StatusTaint::of).collect(),
        }
    }
}

impl StatusTaint {
    fn of(taint: &ObservedTaint<'_>) -> Self {
        Self {
            effect: json::text(&taint.as_json()["effect"]).to_owned(),
            key: taint.key().to_owned(),
            value: taint.value().to_owned(),
        }
    }

    /// The taint's key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The taint's value, which may be empty.
    pub fn value(&self) -> &str {
        &self.value
    }

    /// What it does to the pods that do not tolerate it.
    pub fn effect(&self) -> Option<TaintEffect> {
        self.effect.parse().ok()
    }
}

impl Condition {
    pub(super) fn after(last: Option<&Status>, reason: Reason, message: &str) -> Self {
        let unmoved = last.filter(|last| last.is_ready() == (reason == Reason::UpToDate));
        // Kubernetes keeps whole seconds.
        let now = || Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        Self {
            reason,
            message: brief(message),
            last_transition_time: unmoved
                .map_or_else(now, |last| last.condition.last_transition_time),
        }
    }

    /// The reason in one word.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// The reason for a person to read.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// When the pool last became ready, or ceased to be.
    pub fn last_transition_time(&self) -> SystemTime {
        SystemTime::try_from(self.last_transition_time).unwrap_or(SystemTime::UNIX_EPOCH)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.condition.reason, self.condition.message)
    }
}

/// One line of bounded length.
pub(super) fn brief(message: &str) -> String {
    let line = message.replace("\nhelp: ", "; ");
    let flat = line.chars().map(|c| if c.is_control() { ' ' } else { c });
    flat.take(LONGEST_MESSAGE).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_cut_to_1000_characters() {
        for length in [1000, 1001, 100_000] {
            let condition = Condition::after(None, Reason::UpdateFailed, &"é".repeat(length));
            assert_eq!(condition.message(), "é".repeat(1000));
        }
    }
}
