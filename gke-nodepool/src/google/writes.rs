//! The calls that change a pool, and those that follow the change.

use gcp_types::internal::{Call, send_json};
use gcp_types::{Result, Service};
use http::Method;
use serde_json::{Value, json};

use super::container::unexpected;
use super::{Google, Operation, OperationName};
use crate::{ApiCall, BlueGreenPhase, PoolId, json};

/// A word to a running upgrade. GKE answers it with nothing, and the upgrade's operation goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    Cancel,
    Complete,
}

impl Google {
    /// Sends a write. It has no request id, so it is sent again only after a plain refusal.
    pub(crate) async fn write(
        &self,
        id: &PoolId,
        call: ApiCall,
        body: &Value,
    ) -> Result<Operation> {
        let (method, path) = match call {
            ApiCall::Create => (Method::POST, format!("{}/nodePools", id.cluster_id())),
            ApiCall::Update => (Method::PUT, id.to_string()),
            ApiCall::Delete => (Method::DELETE, id.to_string()),
            ApiCall::SetAutoscaling
            | ApiCall::SetManagement
            | ApiCall::SetSize
            | ApiCall::Rollback => (Method::POST, format!("{id}:{call}")),
        };
        let body = Some(body).filter(|body| !body.is_null());
        let attempt = Call::new(&self.cloud, format!("calling {call}")).not_repeatable();
        let path = self.path_to(&path)?;
        let send = || async {
            for gate in &self.gates {
                // Inside an `Ok`, so that it is not taken for Google's answer and tried again.
                if let Err(refusal) = gate.admit(id, call).await {
                    return Ok(Err(refusal));
                }
            }
            let answer = send_json(&self.cloud, Service::Container, method.clone(), &path, body);
            answer.await.map(Ok)
        };
        let answer = attempt.send(send).await??;
        Operation::from_json(answer)
            .ok_or_else(|| unexpected("an operation").with_unknown_outcome())
    }

    pub(crate) async fn get_operation(
        &self,
        id: &PoolId,
        name: &OperationName,
    ) -> Result<Operation> {
        self.polls.take_turn().await;
        let action = format!("reading operation {name}");
        let path = format!("{}/operations/{name}", id.location_path());
        let answer = self.read(&action, &path).await?;
        Operation::from_json(answer).ok_or_else(|| unexpected("an operation").context(action))
    }

    /// The operation that is at work on the pool, or else the last one that was.
    pub(crate) async fn latest_operation(&self, id: &PoolId) -> Result<Option<Operation>> {
        Ok(self.operations_on(id).await?.pop())
    }

    /// The pool's operations that GKE still knows, oldest first, and the running ones last.
    pub(crate) async fn operations_on(&self, id: &PoolId) -> Result<Vec<Operation>> {
        let mut operations = self.operations_near(id).await?;
        operations.retain(|operation| operation.is_aimed_at(id));
        operations.sort_by(|a, b| (!a.is_done(), a.start()).cmp(&(!b.is_done(), b.start())));
        Ok(operations)
    }

    /// All the operations in the pool's project and location.
    pub(crate) async fn operations_near(&self, id: &PoolId) -> Result<Vec<Operation>> {
        let location = id.location_path();
        let action = format!("listing the operations in {location}");
        let answer = self
            .read(&action, &format!("{location}/operations"))
            .await?;
        let all = json::items(&answer["operations"]).iter().cloned();
        Ok(all.filter_map(Operation::from_json).collect())
    }

    pub(crate) async fn signal(
        &self,
        id: &PoolId,
        upgrade: &OperationName,
        signal: Signal,
    ) -> Result<()> {
        let (resource, verb) = match signal {
            Signal::Cancel => (
                format!("{}/operations/{upgrade}", id.location_path()),
                "cancel",
            ),
            Signal::Complete => (id.to_string(), "completeUpgrade"),
        };
        let attempt = Call::new(&self.cloud, format!("calling {verb}")).not_repeatable();
        let path = format!("{resource}:{verb}");
        self.send(attempt, Method::POST, &path, Some(&json!({})))
            .await
            .map(drop)
    }

    /// The phase is in the pool, not in the operation.
    pub(crate) async fn blue_green_phase(&self, id: &PoolId) -> Result<Option<BlueGreenPhase>> {
        self.polls.take_turn().await;
        let pool = self.get_pool(id).await?;
        let phase = json::at(&pool, "updateInfo.blueGreenInfo.phase");
        Ok(phase.as_str().map(BlueGreenPhase::from))
    }
}
