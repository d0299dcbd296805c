//! Each request for a pool is a claim in the service's `Fleet`.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use gcp_types::{Error, ErrorKind};
use gke_nodepool::{Allow, Claim, DesiredPool, NodeConfig, NodePoolSpec, StatusUpdates};
use serde::Deserialize;
use serde_json::json;

use crate::{Answer, Service, Shared};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PoolRequest {
    machine_type: String,
    node_count: u32,
    #[serde(default)]
    allow: Allow,
}

pub(crate) fn routes() -> Router<Arc<Service>> {
    Router::new().route("/pools/{name}", get(show).put(set).delete(retire))
}

pub(crate) async fn follow(service: Arc<Service>, mut updates: StatusUpdates) {
    while let Some(update) = updates.next_update().await {
        service.announce(json!({
            "pool": update.claim(), "text": update.to_string(),
            "ready": update.status().is_ready(), "retired": update.is_retired(),
        }));
    }
}

async fn set(
    State(service): Shared,
    Path(name): Path<String>,
    Json(request): Json<PoolRequest>,
) -> Answer {
    let spec = NodePoolSpec::builder()
        .project(&service.arguments.project)
        .location(service.arguments.zone.as_str())
        .cluster(&service.arguments.cluster)
        .name(&name)
        .node_count(request.node_count)
        .config(
            NodeConfig::builder()
                .machine_type(request.machine_type)
                .build(),
        )
        .build()
        .map_err(Error::from)?;
    let desired = DesiredPool::builder(spec).allow(request.allow).build();
    let claim = Claim::new(&name, &service.tenant, desired);
    service.fleet.set(claim)?;
    Ok((StatusCode::ACCEPTED, Json(json!({"pool": name}))))
}

/// The status is null until the pool's first pass has ended.
async fn show(State(service): Shared, Path(name): Path<String>) -> Answer {
    let status = service.fleet.status(&name);
    if status.is_none() && !service.fleet.claims().contains(&name) {
        return Err(Error::new(ErrorKind::NotFound, format!("there is no pool {name}")).into());
    }
    Ok((
        StatusCode::OK,
        Json(json!({"pool": name, "status": status})),
    ))
}

async fn retire(State(service): Shared, Path(name): Path<String>) -> Answer {
    service.fleet.retire(&name)?;
    Ok((StatusCode::ACCEPTED, Json(json!({"pool": name}))))
}
