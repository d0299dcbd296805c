//! Reading and cancelling operations.

use serde_json::json;

use super::{clusters_in, listing};
use crate::gke::errors::{failed_precondition, not_found};
use crate::gke::json::text;
use crate::gke::operation::Operation;
use crate::server::{Call, Reply};
use crate::world::World;

pub(super) fn get(call: &Call, world: &mut World) -> Reply {
    let name = call.path("operation");
    let found = clusters_in(call, &mut world.gke).find_map(|cluster| {
        let running = cluster
            .running
            .iter()
            .find(|operation| operation.name == name);
        running
            .map(Operation::show)
            .or_else(|| cluster.ended.get(name).cloned())
    });
    found.ok_or_else(|| not_found(format_args!("operation \"{name}\" not found")))
}

pub(super) fn list(call: &Call, world: &mut World) -> Reply {
    let mut operations = Vec::new();
    for cluster in clusters_in(call, &mut world.gke) {
        operations.extend(cluster.ended.values().cloned());
        operations.extend(cluster.running.iter().map(Operation::show));
    }
    operations.sort_by(|a, b| text(&a["startTime"]).cmp(text(&b["startTime"])));
    Ok(listing("operations", operations))
}

pub(super) fn cancel(call: &Call, world: &mut World) -> Reply {
    get(call, world)?;
    let name = call.path("operation");
    clusters_in(call, &mut world.gke)
        .flat_map(|cluster| &mut cluster.running)
        .find(|operation| operation.name == name)
        .ok_or_else(|| {
            failed_precondition(format!("Operation {name} cannot be cancelled: it is done."))
        })?
        .cancel()?;
    Ok(json!({}))
}
