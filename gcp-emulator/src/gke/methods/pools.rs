//! The node pool methods.

use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::cluster_path;
use crate::gke::errors::{failed_precondition, invalid, require};
use crate::gke::json::{integer, set, text};
use crate::gke::operation::{Ending, Operation, SOAKING, Work};
use crate::gke::pool::{OUTPUT_ONLY, Pool};
use crate::gke::{defaults, limits, pod_range, update, version};
use crate::server::{ApiError, Call, Reply};
use crate::world::World;

pub(super) fn get(call: &Call, world: &mut World) -> Reply {
    world
        .gke
        .cluster(&cluster_path(call))?
        .show_named_pool(call.path("pool"))
}

pub(super) fn list(call: &Call, world: &mut World) -> Reply {
    let mut answer = json!({});
    set(
        &mut answer,
        "nodePools",
        world.gke.cluster(&cluster_path(call))?.show_pools(),
    );
    Ok(answer)
}

pub(super) fn create(call: &Call, world: &mut World) -> Reply {
    let cluster = world.gke.cluster(&cluster_path(call))?;
    let mut resource = call.body["nodePool"].clone();
    require(resource.is_object(), "Node_pool must be specified.")?;
    for key in OUTPUT_ONLY {
        set(&mut resource, key, Value::Null);
    }
    limits::check_node_labels(&resource["config"]["labels"])?;
    resource["version"] =
        version::resolve(text(&resource["version"]), cluster.master_version())?.into();
    resource["status"] = "RUNNING".into();
    let asked_network = resource["networkConfig"].clone();
    defaults::complete(&mut resource, cluster);
    defaults::add_taints(&mut resource["config"], cluster);
    limits::check_pool(&resource, cluster)?;

    let name = text(&resource["name"]).to_owned();
    if cluster.pools.contains_key(&name) {
        let message = format!(
            "Already exists: {}/nodePools/{name}.",
            cluster.path.canonical()
        );
        return Err(ApiError::new(409, "alreadyExists", message));
    }
    pod_range::check_free(&asked_network, cluster)?;
    cluster.admit(&name)?;
    let mut pool = Pool::new(&cluster.path, &name);
    pool.store(resource, &mut world.compute);
    cluster.pools.insert(name.clone(), pool);
    launch(call, world, &name, "CREATE_NODE_POOL", Work::Create)
}

pub(super) fn update(call: &Call, world: &mut World) -> Reply {
    update_pool(call, world, call.path("pool"), &call.body)
}

/// The older way to a pool's autoscaling and image type, which Terraform takes.
pub(super) fn update_through_cluster(call: &Call, world: &mut World) -> Reply {
    let update = &call.body["update"];
    let name = text(&update["desiredNodePoolId"]);
    require(
        !name.is_empty(),
        "The field desired_node_pool_id must be specified.",
    )?;
    match (
        &update["desiredNodePoolAutoscaling"],
        &update["desiredImageType"],
    ) {
        (autoscaling @ Value::Object(_), Value::Null) => replace_field(
            call,
            world,
            name,
            ("autoscaling", autoscaling),
            "UPDATE_CLUSTER",
        ),
        (Value::Null, image_type @ Value::String(_)) => {
            update_pool(call, world, name, &json!({"imageType": image_type}))
        }
        _ => Err(invalid(
            "Exactly one change must be specified in a cluster update.",
        )),
    }
}

fn update_pool(call: &Call, world: &mut World, name: &str, request: &Value) -> Reply {
    let cluster = world.gke.cluster(&cluster_path(call))?;
    let mut wanted = cluster.pool(name)?.resource.clone();
    let work = update::apply(request, &mut wanted, cluster)?;
    defaults::complete(&mut wanted, cluster);
    limits::check_pool(&wanted, cluster)?;
    cluster.admit(name)?;
    if let Some(etag) = request.get("etag").filter(|etag| **etag != wanted["etag"]) {
        let message =
            format!("Etag {etag} does not match the current etag of node pool \"{name}\".");
        return Err(ApiError::new(409, "aborted", message).status("ABORTED"));
    }
    launch(call, world, name, "UPGRADE_NODES", work(wanted))
}

pub(super) fn set_autoscaling(call: &Call, world: &mut World) -> Reply {
    let field = ("autoscaling", &call.body["autoscaling"]);
    replace_field(call, world, call.path("pool"), field, "UPDATE_CLUSTER")
}

pub(super) fn set_management(call: &Call, world: &mut World) -> Reply {
    let field = ("management", &call.body["management"]);
    replace_field(
        call,
        world,
        call.path("pool"),
        field,
        "SET_NODE_POOL_MANAGEMENT",
    )
}

fn replace_field(
    call: &Call,
    world: &mut World,
    name: &str,
    (key, value): (&str, &Value),
    kind: &str,
) -> Reply {
    let cluster = world.gke.cluster(&cluster_path(call))?;
    let mut wanted = cluster.pool(name)?.resource.clone();
    require(
        value.is_object(),
        format_args!("The field {key} must be specified."),
    )?;
    wanted[key] = value.clone();
    defaults::complete(&mut wanted, cluster);
    limits::check_pool(&wanted, cluster)?;
    cluster.admit(name)?;
    launch(call, world, name, kind, Work::Change(wanted))
}

pub(super) fn set_size(call: &Call, world: &mut World) -> Reply {
    let count = &call.body["nodeCount"];
    limits::check_size("Node_count", count)?;
    start(
        call,
        world,
        "SET_NODE_POOL_SIZE",
        Work::Resize(integer(count).unsigned_abs()),
    )
}

pub(super) fn delete(call: &Call, world: &mut World) -> Reply {
    start(call, world, "DELETE_NODE_POOL", Work::Delete)
}

pub(super) fn rollback(call: &Call, world: &mut World) -> Reply {
    start(call, world, "UPGRADE_NODES", Work::Rollback)
}

pub(super) fn complete_upgrade(call: &Call, world: &mut World) -> Reply {
    let name = call.path("pool");
    let cluster = world.gke.cluster(&cluster_path(call))?;
    let is_soaking =
        cluster.show_named_pool(name)?["updateInfo"]["blueGreenInfo"]["phase"] == SOAKING;
    let mut running = cluster.running.iter_mut();
    running
        .find(|operation| is_soaking && operation.pool.as_deref() == Some(name))
        .ok_or_else(|| {
            failed_precondition(format!(
                "Node pool \"{name}\" is not in the soak phase of a blue-green upgrade."
            ))
        })?
        .end_early(Ending::Done);
    Ok(json!({}))
}

/// Starts `work` on the pool in the call's path, if it exists and nothing is in the way.
fn start(call: &Call, world: &mut World, kind: &str, work: Work) -> Reply {
    let name = call.path("pool");
    let cluster = world.gke.cluster(&cluster_path(call))?;
    cluster.pool(name)?;
    cluster.admit(name)?;
    launch(call, world, name, kind, work)
}

fn launch(call: &Call, world: &mut World, pool_name: &str, kind: &str, work: Work) -> Reply {
    let path = cluster_path(call);
    let cluster = world.gke.cluster(&path)?;
    let pool = cluster.pool(pool_name)?;
    pool.begin(&work, &mut world.compute);

    let (interrupt, interrupted) = oneshot::channel();
    let has_metrics = matches!(work, Work::Change(_) | Work::Rollout(_) | Work::Rollback);
    let mut operation = Operation::new(&path, Some(pool_name), kind, work);
    operation.nodes = has_metrics.then(|| pool.groups.node_count(&world.compute));
    operation.time = call.course.time;
    operation.interrupt = Some(interrupt);
    let (name, answer) = (operation.name.clone(), operation.accepted());
    cluster.running.push(operation);
    cluster.note_running_nodes(&world.compute);

    let (shared, course) = (call.shared.clone(), call.course.clone());
    call.shared.spawn(async move {
        let ending = tokio::select! {
            biased;
            Ok(ending) = interrupted => ending,
            outcome = course.run() => outcome.map_or_else(Ending::Failed, |()| Ending::Done),
        };
        shared.world().end_gke_operation(&path, &name, &ending);
    });
    Ok(answer)
}
