//! Reads of a whole cluster.

use gcp_types::{Error, ErrorKind, Result};
use serde_json::Value;

use super::Google;
use super::container::unexpected;
use crate::{ClusterId, PoolId, json};

impl Google {
    /// Every pool of a cluster. The list has no pages.
    pub(crate) async fn list_pools(&self, cluster: &ClusterId) -> Result<Vec<(PoolId, Value)>> {
        let action = format!("listing the node pools of {cluster}");
        let answer = self.read(&action, &format!("{cluster}/nodePools")).await;
        let not_a_list = || unexpected("a list of node pools").context(&action);
        let mut answer = match answer {
            Ok(Value::Object(members)) => members,
            Ok(_) => return Err(not_a_list()),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(missing_cluster(cluster, error));
            }
            Err(error) => return Err(error),
        };
        let pools = match answer.remove("nodePools") {
            Some(Value::Array(pools)) => pools,
            // An answer about something else must not pass for a cluster without pools.
            None if answer.is_empty() => Vec::new(),
            _ => return Err(not_a_list()),
        };
        let with_id = |pool: Value| {
            let name = json::text(&pool["name"]).parse();
            Ok((cluster.pool(name.map_err(|_| not_a_list())?), pool))
        };
        pools.into_iter().map(with_id).collect()
    }

    /// GKE answers 404 alike for a missing pool and a missing cluster. This tells them apart.
    pub(crate) async fn require_cluster(&self, cluster: &ClusterId) -> Result<()> {
        self.list_pools(cluster).await.map(drop)
    }

    /// The list of zones that a new pool gets if it names none.
    pub(crate) async fn cluster_zones(&self, cluster: &ClusterId) -> Result<Value> {
        let action = format!("reading cluster {cluster}");
        let answer = self.read(&action, &cluster.to_string()).await?;
        Ok(answer["locations"].clone())
    }
}

fn missing_cluster(cluster: &ClusterId, answer: Error) -> Error {
    let message = format!("cluster {cluster} does not exist");
    Error::new(ErrorKind::MissingDependency, message)
        .with_http_status(404)
        .with_source(answer)
        .with_advice("check the cluster's name, and its zone or region")
}
