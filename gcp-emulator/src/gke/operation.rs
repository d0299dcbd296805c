//! Operations: what they do, how far they are, and how they end.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::busy::BusyMessage;
use super::errors::failed_precondition;
use super::json::{set, text};
use super::path::ClusterPath;
use super::schema;
use crate::server::{ApiError, OperationFailure};

pub(super) const SOAKING: &str = "NODE_POOL_SOAKING";

/// Each takes an equal share of the operation's time. A stalled rollout stays in the last.
const BLUE_GREEN_PHASES: [&str; 4] = [
    "CREATING_GREEN_POOL",
    "CORDONING_BLUE_POOL",
    "DRAINING_BLUE_POOL",
    SOAKING,
];

#[derive(Debug)]
pub(super) enum Work {
    Create,
    /// The pool becomes this one, and keeps its nodes.
    Change(Value),
    /// The pool becomes this one, with new nodes.
    Rollout(Value),
    Resize(u64),
    Rollback,
    Delete,
    /// Work on the whole cluster, which keeps every pool waiting.
    Cluster(BusyMessage),
}

#[derive(Debug)]
pub(super) enum Ending {
    Done,
    Cancelled,
    Failed(OperationFailure),
}

impl Ending {
    /// The API's `StatusCondition`, or null for success.
    pub(super) fn condition(&self) -> Value {
        match self {
            Self::Done => Value::Null,
            Self::Cancelled => {
                json!({"canonicalCode": "ABORTED", "message": "Operation was aborted."})
            }
            Self::Failed(failure) => {
                let mut condition =
                    json!({"canonicalCode": failure.status_name(), "message": failure.message});
                if failure.is_stockout() || failure.code == "QUOTA_EXCEEDED" {
                    let code = if failure.is_stockout() {
                        "GCE_STOCKOUT"
                    } else {
                        "GCE_QUOTA_EXCEEDED"
                    };
                    condition["code"] = code.into();
                    condition["message"] = format!("[{code}]: {}", failure.message).into();
                }
                condition
            }
        }
    }
}

/// An operation that has not ended.
#[derive(Debug)]
pub(super) struct Operation {
    pub(super) name: String,
    pub(super) pool: Option<String>,
    pub(super) work: Work,
    /// How many nodes the progress metrics count, if there are any metrics.
    pub(super) nodes: Option<u64>,
    pub(super) time: Duration,
    /// Ends the operation ahead of its time.
    pub(super) interrupt: Option<oneshot::Sender<Ending>>,
    resource: Value,
    started: Instant,
}

impl Operation {
    pub(super) fn new(cluster: &ClusterPath, pool: Option<&str>, kind: &str, work: Work) -> Self {
        let now = Timestamp::now();
        let name = format!(
            "operation-{}-{}",
            now.as_millisecond(),
            uuid::Uuid::new_v4()
        );
        let below = pool
            .map(|pool| format!("/nodePools/{pool}"))
            .unwrap_or_default();
        let resource = json!({
            "name": name,
            "zone": cluster.location,
            "operationType": kind,
            "status": "RUNNING",
            "selfLink": cluster.numbered_link(format_args!("operations/{name}")),
            "targetLink": cluster.numbered_link(format_args!("clusters/{}{below}", cluster.name)),
            "startTime": format!("{now:.9}"),
        });
        Self {
            name,
            pool: pool.map(str::to_owned),
            work,
            nodes: None,
            time: Duration::ZERO,
            interrupt: None,
            resource,
            started: Instant::now(),
        }
    }

    /// The answer to the call that started it.
    pub(super) fn accepted(&self) -> Value {
        let mut resource = self.resource.clone();
        resource["status"] = "PENDING".into();
        resource
    }

    pub(super) fn show(&self) -> Value {
        self.with_progress(self.step_of(self.nodes.unwrap_or_default()))
    }

    pub(super) fn show_ended(&self, ending: &Ending) -> Value {
        let mut resource = match ending {
            Ending::Done => self.with_progress(self.nodes.unwrap_or_default()),
            _ => self.show(),
        };
        resource["status"] = "DONE".into();
        resource["endTime"] = format!("{:.9}", Timestamp::now()).into();
        let condition = ending.condition();
        if !condition.is_null() {
            let code = schema::enum_number(
                "StatusCondition",
                "canonicalCode",
                text(&condition["canonicalCode"]),
            );
            resource["error"] = json!({"code": code, "message": condition["message"]});
            resource["statusMessage"] = condition["message"].clone();
            resource["nodepoolConditions"] = json!([condition]);
        }
        resource
    }

    pub(super) fn blue_green_phase(&self) -> &'static str {
        match self.work {
            Work::Rollback => "ROLLBACK_STARTED",
            _ => {
                let step = self.step_of(BLUE_GREEN_PHASES.len() as u64);
                BLUE_GREEN_PHASES.get(step as usize).unwrap_or(&SOAKING)
            }
        }
    }

    pub(super) fn cancel(&mut self) -> Result<(), ApiError> {
        if !matches!(self.work, Work::Rollout(_)) {
            let message = format!(
                "Operation {} cannot be cancelled: only node upgrades can.",
                self.name
            );
            return Err(failed_precondition(message));
        }
        self.resource["status"] = "ABORTING".into();
        self.end_early(Ending::Cancelled);
        Ok(())
    }

    pub(super) fn end_early(&mut self, ending: Ending) {
        if let Some(interrupt) = self.interrupt.take() {
            // Nobody listens if the operation is ending by itself at this moment.
            let _ = interrupt.send(ending);
        }
    }

    /// The refusal for a call that has to wait for this operation.
    pub(super) fn in_the_way(&self, cluster: &ClusterPath) -> ApiError {
        let name = &self.name;
        if let Work::Cluster(BusyMessage::CurrentlyUpgrading) = self.work {
            return failed_precondition(format!(
                "Operation {name} is currently upgrading cluster {}. Please wait and try again once it is done.",
                cluster.name
            ));
        }
        failed_precondition(format!("Cluster is running incompatible operation {name}.")).details(
            json!([{
                "@type": "type.googleapis.com/google.rpc.ErrorInfo",
                "reason": "CLUSTER_ALREADY_HAS_OPERATION",
                "domain": "container.googleapis.com",
            }]),
        )
    }

    /// Which of `steps` equal steps is under way. The last lasts until the operation ends.
    fn step_of(&self, steps: u64) -> u64 {
        let passed = self
            .started
            .elapsed()
            .as_nanos()
            .saturating_mul(steps.into());
        let step = passed
            .checked_div(self.time.as_nanos())
            .and_then(|step| step.try_into().ok());
        step.unwrap_or(u64::MAX).min(steps.saturating_sub(1))
    }

    fn with_progress(&self, done: u64) -> Value {
        let progress = self.nodes.map(|total| {
            let counts = [
                ("NODES_TOTAL", total),
                ("NODES_FAILED", 0),
                ("NODES_COMPLETE", done),
                ("NODES_DONE", done),
                ("NODE_PDB_DELAY_SECONDS", 0),
            ];
            let shown = counts
                .iter()
                .take(if total == 0 { 1 } else { counts.len() });
            let metrics =
                shown.map(|(name, count)| json!({"name": name, "intValue": count.to_string()}));
            json!({"metrics": metrics.collect::<Value>()})
        });
        let mut resource = self.resource.clone();
        set(&mut resource, "progress", json!(progress));
        resource
    }
}
