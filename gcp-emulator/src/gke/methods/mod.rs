//! The REST methods, and what they all do with a request and an answer.

mod clusters;
mod operations;
mod pools;

use std::future::ready;

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::errors::require;
use super::json::set;
use super::path::ClusterPath;
use super::schema::{ApiVersion, Form};
use super::{State, schema};
use crate::compute;
use crate::server::{ApiError, Call, Reply, Routes};
use crate::world::World;

/// The deprecated way to name a resource. Generated clients send these empty.
const LEGACY_PARAMETERS: [&str; 5] = [
    "projectId",
    "zone",
    "clusterId",
    "nodePoolId",
    "operationId",
];

type Handler = fn(&Call, &mut World) -> Reply;

/// Name, route below the location, the request's message if it has a body, the answer's, handler.
#[rustfmt::skip]
const METHODS: [(&str, &str, Option<&str>, &str, Handler); 17] = [
    ("container.locations.getServerConfig", "GET /serverConfig", None, "ServerConfig", clusters::server_config),
    ("container.clusters.list", "GET /clusters", None, "ListClustersResponse", clusters::list),
    ("container.clusters.get", "GET /clusters/{cluster}", None, "Cluster", clusters::get),
    ("container.clusters.update", "PUT /clusters/{cluster}", Some("UpdateClusterRequest"), "Operation", pools::update_through_cluster),
    ("container.operations.list", "GET /operations", None, "ListOperationsResponse", operations::list),
    ("container.operations.get", "GET /operations/{operation}", None, "Operation", operations::get),
    ("container.operations.cancel", "POST /operations/{operation}:cancel", Some("CancelOperationRequest"), "Empty", operations::cancel),
    ("container.nodePools.list", "GET /clusters/{cluster}/nodePools", None, "ListNodePoolsResponse", pools::list),
    ("container.nodePools.create", "POST /clusters/{cluster}/nodePools", Some("CreateNodePoolRequest"), "Operation", pools::create),
    ("container.nodePools.get", "GET /clusters/{cluster}/nodePools/{pool}", None, "NodePool", pools::get),
    ("container.nodePools.update", "PUT /clusters/{cluster}/nodePools/{pool}", Some("UpdateNodePoolRequest"), "Operation", pools::update),
    ("container.nodePools.delete", "DELETE /clusters/{cluster}/nodePools/{pool}", None, "Operation", pools::delete),
    ("container.nodePools.setAutoscaling", "POST /clusters/{cluster}/nodePools/{pool}:setAutoscaling", Some("SetNodePoolAutoscalingRequest"), "Operation", pools::set_autoscaling),
    ("container.nodePools.setManagement", "POST /clusters/{cluster}/nodePools/{pool}:setManagement", Some("SetNodePoolManagementRequest"), "Operation", pools::set_management),
    ("container.nodePools.setSize", "POST /clusters/{cluster}/nodePools/{pool}:setSize", Some("SetNodePoolSizeRequest"), "Operation", pools::set_size),
    ("container.nodePools.rollback", "POST /clusters/{cluster}/nodePools/{pool}:rollback", Some("RollbackNodePoolUpgradeRequest"), "Operation", pools::rollback),
    ("container.nodePools.completeUpgrade", "POST /clusters/{cluster}/nodePools/{pool}:completeUpgrade", Some("CompleteNodePoolUpgradeRequest"), "Empty", pools::complete_upgrade),
];

pub(crate) fn register(routes: &mut Routes) {
    for (name, route, request, answer, handler) in METHODS {
        let is_write = !route.starts_with("GET");
        let starts_operation = answer == "Operation" && is_write;
        for version in [ApiVersion::V1, ApiVersion::V1Beta1] {
            let start = format!(
                " /{}/projects/{{project}}/locations/{{location}}",
                version.name()
            );
            let route = route.replace(' ', &start);
            let serve = move |call| ready(serve(call, version, is_write, request, answer, handler));
            if starts_operation {
                routes.add_operation(name, &route, serve);
            } else {
                routes.add(name, &route, serve);
            }
        }
    }
}

fn serve(
    mut call: Call,
    version: ApiVersion,
    is_write: bool,
    request: Option<&str>,
    answer: &str,
    handler: Handler,
) -> Reply {
    let shared = call.shared.clone();
    let mut world = shared.world();
    if let Some(request) = request {
        call.accept_query(&[])?;
        // The path fills this field, so the discovery document leaves it out of one request.
        set(&mut call.body, "name", Value::Null);
        call.body = schema::read(version, request, &call.body, &world.gke.extra_fields)?;
    } else {
        call.accept_query(&LEGACY_PARAMETERS)?;
    }
    let location = call.path("location");
    if location != "-" || !answer.starts_with("List") {
        check_location(location)?;
    }
    check_project(&world.compute, call.path("project"))?;
    if is_write && let Some(limit) = &mut world.gke.write_limit {
        limit.admit(call.path("project"))?;
    }

    let mut reply = handler(&call, &mut world)?;
    let format = call.query("$alt").or(call.query("alt"));
    let numbers_enums = format.is_some_and(|format| format.contains("enum-encoding=int"));
    schema::write(
        Form {
            version,
            numbers_enums,
        },
        answer,
        &mut reply,
    );
    Ok(reply)
}

pub(super) fn check_location(location: &str) -> Result<(), ApiError> {
    require(
        compute::is_zone(location) || !compute::zones_of(location).is_empty(),
        format_args!("Location \"{location}\" does not exist."),
    )
}

/// GKE does not tell a missing project from a forbidden one.
pub(super) fn check_project(compute: &compute::State, project: &str) -> Result<(), ApiError> {
    if compute.has_project(project) {
        return Ok(());
    }
    let message = format!("Permission denied on resource project {project}.");
    Err(ApiError::new(403, "forbidden", message))
}

fn cluster_path(call: &Call) -> ClusterPath {
    ClusterPath::new(
        call.path("project"),
        call.path("location"),
        call.path("cluster"),
    )
}

/// The clusters of the call's project and location, where `-` is every location.
fn clusters_in<'a>(call: &'a Call, gke: &'a mut State) -> impl Iterator<Item = &'a mut Cluster> {
    gke.clusters.values_mut().filter(|cluster| {
        let ClusterPath {
            project, location, ..
        } = &cluster.path;
        project == call.path("project") && ["-", location].contains(&call.path("location"))
    })
}

/// A list answer, which has no key when it has no items.
fn listing(key: &str, items: Vec<Value>) -> Value {
    if items.is_empty() {
        json!({})
    } else {
        json!({key: items})
    }
}
