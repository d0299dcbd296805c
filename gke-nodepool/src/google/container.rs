//! GKE's REST API, spoken as plain JSON.
//!
//! The generated models turn enum names into numbers, drop `false` and `0`, and exist only for v1.
//! JSON goes through unchanged in both directions, whatever the field and the API's version.

use gcp_types::internal::{Call, send_json};
use gcp_types::{Error, ErrorKind, Result, Service};
use http::Method;
use serde_json::Value;

use super::Google;
use crate::{PoolId, json};

impl Google {
    pub(crate) async fn get_pool(&self, id: &PoolId) -> Result<Value> {
        let action = format!("reading node pool {id}");
        let pool = self.read(&action, &id.to_string()).await?;
        if json::text(&pool["name"]).is_empty() {
            return Err(unexpected("a node pool").context(action));
        }
        Ok(pool)
    }

    pub(super) async fn read(&self, action: &str, path: &str) -> Result<Value> {
        self.send(Call::new(&self.cloud, action), Method::GET, path, None)
            .await
    }

    pub(super) async fn send(
        &self,
        call: Call<'_>,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        let path = self.path_to(path)?;
        call.send(|| send_json(&self.cloud, Service::Container, method.clone(), &path, body))
            .await
    }
}

pub(super) fn unexpected(what: &str) -> Error {
    Error::new(ErrorKind::Other, format!("the answer is not {what}"))
        .with_advice("check that the endpoint is GKE's")
}
