//! GKE's REST API, spoken as plain JSON.
//!
//! The generated models turn enum names into numbers, drop `false` and `0`, and exist only for v1.
//! JSON goes through unchanged in both directions, whatever the field and the API's version.

use gcp_types::internal::{Call, send_json};
use gcp_types::{Error, ErrorKind, Result, Service};
use http::Method;
use serde_json::Value;

use super::{Google, Operation};
use crate::{ApiCall, PoolId, json};

impl Google {
    pub(crate) async fn get_pool(&self, id: &PoolId) -> Result<Value> {
        let action = format!("reading node pool {id}");
        let pool = self.read(&action, &id.to_string()).await?;
        if json::text(&pool["name"]).is_empty() {
            return Err(unexpected("a node pool").context(action));
        }
        Ok(pool)
    }

    /// Sends a write. It has no request id, so it is sent again only after a plain refusal.
    pub(crate) async fn write(
        &self,
        id: &PoolId,
        call: ApiCall,
        body: &Value,
    ) -> Result<Operation> {
        let (method, path) = match call {
            ApiCall::Create => (Method::POST, format!("{}/nodePools", id.cluster_path())),
            ApiCall::Update => (Method::PUT, id.to_string()),
            ApiCall::Delete => (Method::DELETE, id.to_string()),
            ApiCall::SetAutoscaling | ApiCall::SetManagement | ApiCall::SetSize => {
                (Method::POST, format!("{id}:{call}"))
            }
        };
        let body = Some(body).filter(|body| !body.is_null());
        let attempt = Call::new(&self.cloud, format!("calling {call}")).not_repeatable();
        let answer = self.send(attempt, method, &path, body).await?;
        Operation::from_json(answer)
            .ok_or_else(|| unexpected("an operation").with_unknown_outcome())
    }

    pub(crate) async fn get_operation(&self, id: &PoolId, name: &str) -> Result<Operation> {
        self.polls.take_turn().await;
        let action = format!("reading operation {name}");
        let path = format!("{}/operations/{name}", id.location_path());
        let answer = self.read(&action, &path).await?;
        Operation::from_json(answer).ok_or_else(|| unexpected("an operation").context(action))
    }

    /// The operation that is at work on the pool, or else the last one that was.
    pub(crate) async fn latest_operation(&self, id: &PoolId) -> Result<Option<Operation>> {
        let location = id.location_path();
        let action = format!("listing the operations in {location}");
        let answer = self
            .read(&action, &format!("{location}/operations"))
            .await?;
        let all = json::items(&answer["operations"]).iter().cloned();
        Ok(all
            .filter_map(Operation::from_json)
            .filter(|operation| operation.is_aimed_at(id))
            .max_by(|a, b| (!a.is_done(), a.start()).cmp(&(!b.is_done(), b.start()))))
    }

    pub(super) async fn read(&self, action: &str, path: &str) -> Result<Value> {
        self.send(Call::new(&self.cloud, action), Method::GET, path, None)
            .await
    }

    async fn send(
        &self,
        call: Call<'_>,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        let path = format!("/{}/{path}", self.api_version);
        call.send(|| send_json(&self.cloud, Service::Container, method.clone(), &path, body))
            .await
    }
}

pub(super) fn unexpected(what: &str) -> Error {
    Error::new(ErrorKind::Other, format!("the answer is not {what}"))
        .with_advice("check that the endpoint is GKE's")
}
