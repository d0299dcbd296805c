//! A pass under way. Its future may be dropped at any time: the memory is always up to date.

use std::time::Duration;

use gcp_types::internal::FormatVersion;
use gcp_types::{Error, ErrorKind, Result};
use serde_json::Value;

use super::memory::{Memory, Sent};
use super::status::Observed;
use super::{Condition, DesiredPool, Reason, Reconciled, Status, pace};
use crate::google::{Google, Operation};
use crate::observe::Roster;
use crate::{ObservedPool, Plan, PoolId, replace};

#[derive(Clone, Copy)]
pub(super) enum Goal {
    Converge,
    Retire,
}

/// How a pass ends.
pub(super) enum Ending {
    Ready,
    /// An operation is running, and this is what it does.
    Running(Operation, String),
    /// Something else has to end first.
    Waiting(String),
    /// Trying again may help.
    Failed(Error),
    /// A person has to act.
    Held(Error),
    Unhealthy(Error),
    /// The pool differs, and is only observed.
    Drifted(String),
    Retired(&'static str),
}

impl Ending {
    fn error(&self) -> Option<&Error> {
        match self {
            Self::Failed(error) | Self::Held(error) | Self::Unhealthy(error) => Some(error),
            _ => None,
        }
    }

    /// Two reads of one pass disagree.
    pub(super) fn changing() -> Self {
        Self::Waiting("the pool is changing".to_owned())
    }
}

pub(super) struct Pass<'a> {
    pub(super) desired: &'a DesiredPool,
    pub(super) memory: Memory,
    pub(super) plan: Option<Plan>,
    goal: Goal,
    last: Option<&'a Status>,
    observed: Option<Observed>,
}

impl<'a> Pass<'a> {
    pub(super) fn new(goal: Goal, desired: &'a DesiredPool, last: Option<&'a Status>) -> Self {
        Self {
            desired,
            memory: last.map(|last| last.memory.clone()).unwrap_or_default(),
            plan: None,
            goal,
            last,
            observed: None,
        }
    }

    /// Puts the live pool, or its absence, into the status.
    pub(super) fn show(&mut self, pool: Option<&ObservedPool>) {
        self.observed = Some(pool.map(Observed::of).unwrap_or_default());
    }

    /// Tries a write once. Another try belongs to another pass, which looks at the pool first.
    pub(super) async fn send(
        &mut self,
        google: &Google,
        pool: &PoolId,
        mut sent: Sent,
        body: &Value,
    ) -> Result<Ending> {
        self.memory.sent = Some(Box::new(sent.clone()));
        let doing = sent.doing();
        match google.without_retries().write(pool, sent.call, body).await {
            Ok(operation) => {
                sent.operation = Some(operation.name().clone());
                self.memory.sent = Some(Box::new(sent));
                Ok(Ending::Running(operation, doing))
            }
            Err(error) => {
                self.memory.sent.take_if(|_| !error.outcome_is_unknown());
                Err(error.context(doing))
            }
        }
    }

    /// The end of a pass that finds an operation at work.
    pub(super) fn wait_for(&self, operation: &Operation) -> Ending {
        let sent = self.memory.sent.as_deref();
        let own = sent.filter(|sent| sent.operation.as_ref() == Some(operation.name()));
        let doing = own.map_or_else(|| format!("waiting for {}", operation.name()), Sent::doing);
        Ending::Running(operation.clone(), doing)
    }

    /// Refuses a spec that has turned from one pool to another while the first, or what its
    /// replacement has made, may still exist.
    ///
    /// Otherwise it tells whether the spec has turned, and then forgets the first pool.
    pub(super) async fn check_rename(&mut self, google: &Google) -> Result<bool> {
        let spec = &self.desired.spec;
        let Some(old) = self.memory.other_pool(spec) else {
            return Ok(false);
        };
        // A stored status must not lead to a call in a project that the caller has not checked.
        let left_behind = if old.project() == spec.id().project() {
            let roster = match Roster::read(google, old.cluster_id()).await {
                Err(error) if error.kind() == ErrorKind::MissingDependency => Roster::default(),
                roster => roster?,
            };
            let left = replace::left_by(old.name(), self.memory.prefix.as_deref(), &roster);
            if !left.is_empty() && left.iter().all(|pool| spec.describes(pool)) {
                return Ok(false);
            }
            let others = left.into_iter().filter(|pool| !spec.describes(pool));
            others
                .min_by_key(|pool| pool.name())
                .map(|pool| pool.id().clone())
        } else {
            Some(old.clone())
        };
        if let Some(old) = left_behind {
            let message = format!("the spec now names {}, but was for {old}", spec.id());
            return Err(Error::new(ErrorKind::Conflict, message).with_advice(
                "neither is touched; restore the spec and retire that pool, or drop the status to leave it behind",
            ));
        }
        self.memory = Memory::default();
        Ok(true)
    }

    pub(super) fn end(self, ending: Ending) -> Reconciled {
        let (working, failed) = match self.goal {
            Goal::Converge => (Reason::Updating, Reason::UpdateFailed),
            Goal::Retire => (Reason::Deleting, Reason::DeleteFailed),
        };
        let ending = match ending {
            Ending::Failed(error) if is_passing(&error) => Ending::Waiting(error.message().into()),
            ending => ending,
        };
        let (reason, message) = match &ending {
            Ending::Ready => (Reason::UpToDate, "The resource is up to date".to_owned()),
            Ending::Running(_, message) | Ending::Waiting(message) => (working, message.clone()),
            Ending::Failed(error) if error.kind() == ErrorKind::MissingDependency => {
                (Reason::DependencyNotFound, error.to_string())
            }
            Ending::Failed(error) | Ending::Held(error) | Ending::Unhealthy(error) => {
                (failed, error.to_string())
            }
            Ending::Drifted(message) => (Reason::Unmanaged, message.clone()),
            Ending::Retired(message) => (working, (*message).to_owned()),
        };
        let before = self.last.map_or(0, |last| last.setbacks);
        let setbacks = match &ending {
            Ending::Failed(_) | Ending::Waiting(_) => before.saturating_add(1),
            // An operation that fails each time must be sent ever more rarely.
            Ending::Running(..) => before,
            _ => 0,
        };
        let error_kind = ending.error().map(Error::kind);
        let held_plan = self
            .plan
            .as_ref()
            .filter(|_| error_kind == Some(ErrorKind::ConsentRequired));
        let last_observed = || self.last.map(|last| last.observed.clone());
        let status = Status {
            format_version: FormatVersion,
            condition: Condition::after(self.last, reason, &message),
            observed_generation: self.desired.generation,
            operation: match &ending {
                Ending::Running(operation, _) => Some(operation.name().to_string()),
                _ => None,
            },
            error_kind,
            needs_consent: held_plan.map(|plan| plan.impact().into()),
            observed: self.observed.or_else(last_observed).unwrap_or_default(),
            memory: self.memory,
            setbacks,
        };
        Reconciled {
            format_version: FormatVersion,
            status,
            come_back_in: pause(&ending, self.desired.interval, setbacks),
            period: period(&ending, self.desired.interval),
            is_retired: matches!(ending, Ending::Retired(_)),
            plan: self.plan,
            error: ending.error().cloned(),
        }
    }
}

/// A busy cluster or a limit on calls is no fault of the pool's.
fn is_passing(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Busy | ErrorKind::RateLimit)
}

fn period(ending: &Ending, interval: Duration) -> Option<Duration> {
    match ending {
        Ending::Ready | Ending::Held(_) | Ending::Drifted(_) => Some(interval),
        Ending::Unhealthy(_) => Some(pace::unhealthy_interval(interval)),
        _ => None,
    }
}

fn pause(ending: &Ending, interval: Duration, setbacks: u32) -> Option<Duration> {
    Some(match ending {
        Ending::Retired(_) => return None,
        Ending::Ready if interval.is_zero() => return None,
        Ending::Ready | Ending::Held(_) | Ending::Drifted(_) => pace::at_rest(interval),
        Ending::Unhealthy(_) => pace::while_unhealthy(interval),
        Ending::Running(operation, _) => pace::while_running(operation.age()),
        Ending::Waiting(_) => pace::while_waiting(setbacks),
        Ending::Failed(error) => pace::after_failure(error.kind(), setbacks),
    })
}
