//! VMs.

mod attachments;
mod console;
mod interfaces;
mod lifecycle;
mod protection;
mod request;
mod settings;
mod start;

use std::sync::Arc;

use serde_json::Value;

use self::attachments::Attachments;
use self::console::QueryWindow;
use self::lifecycle::{PowerOff, Vm};
use super::errors::{bad_request, invalid, not_ready};
use super::messages::INSTANCE;
use super::operations::{self, Change};
use super::rules::{items, query_flag, text};
use super::scope::Scope;
use super::{Policy, State, listing, metadata};
use crate::guest::{Address, Machine, Metadata};
use crate::server::{ApiError, Call, Reply, Routes};

#[derive(Debug)]
pub(super) struct Instance {
    pub(super) json: Value,
    scope: Scope,
    /// `None` while it is being made.
    machine: Option<Machine>,
    static_addresses: Vec<Arc<Address>>,
    /// How often it has been started; a run-time limit belongs to one of those runs.
    runs: u64,
    is_on: bool,
    /// Held while its power changes, so that overlapping operations take effect one by one.
    turn: Arc<tokio::sync::Mutex<()>>,
    attribute_queries: QueryWindow,
}

impl Instance {
    pub(super) fn status(&self) -> &str {
        text(&self.json["status"])
    }

    fn path(&self) -> String {
        self.scope.path("instances", text(&self.json["name"]))
    }

    fn machine(&self) -> Result<Machine, ApiError> {
        self.machine.clone().ok_or_else(|| not_ready(&self.path()))
    }

    /// Shows the status in which it rests when no operation changes it.
    fn settle(&mut self) {
        self.json["status"] = if self.is_on { "RUNNING" } else { "TERMINATED" }.into();
    }

    fn disks(&self) -> &[Value] {
        items(&self.json["disks"])
    }
}

impl State {
    pub(super) fn show_metadata_to_guest(&self, instance: &Instance) {
        if let (Some(machine), Ok(project)) =
            (&instance.machine, self.project(&instance.scope.project))
        {
            let mut own = metadata::to_map(&instance.json["metadata"]);
            if self.policies.contains(&Policy::NoGuestAttributes) {
                own.insert("enable-guest-attributes".into(), "FALSE".into());
            }
            machine.set_metadata(Metadata {
                instance: own,
                project: metadata::to_map(&project["commonInstanceMetadata"]),
            });
        }
    }

    /// The VM that a call names, once it has been made.
    fn made_instance(&mut self, call: &Call, scope: &Scope) -> Result<&mut Instance, ApiError> {
        let path = scope.path("instances", call.path("name"));
        let instance = self.instances.get_mut(&path)?;
        if instance.runs == 0 {
            return Err(not_ready(&path));
        }
        Ok(instance)
    }
}

pub(super) fn register(routes: &mut Routes) {
    routes.add(
        "compute.instances.get",
        zonal!("GET", "instances/{name}"),
        get,
    );
    routes.add("compute.instances.list", zonal!("GET", "instances"), list);
    routes.add_operation(
        "compute.instances.insert",
        zonal!("POST", "instances"),
        insert,
    );
    routes.add_operation(
        "compute.instances.delete",
        zonal!("DELETE", "instances/{name}"),
        delete,
    );
    routes.add_operation(
        "compute.instances.stop",
        zonal!("POST", "instances/{name}/stop"),
        stop,
    );
    routes.add(
        "compute.instances.aggregatedList",
        "GET /compute/v1/projects/{project}/aggregated/instances",
        aggregated_list,
    );
    start::register(routes);
    settings::register(routes);
    console::register(routes);
}

async fn get(call: Call) -> Reply {
    call.accept_query(&[])?;
    let state = &call.shared.world().compute;
    let path = Scope::of(&call, state)?.path("instances", call.path("name"));
    Ok(state.instances.get(&path)?.json.clone())
}

async fn list(call: Call) -> Reply {
    let state = &call.shared.world().compute;
    let collection = Scope::of(&call, state)?.collection("instances");
    let instances = state
        .instances
        .under(&collection)
        .map(|instance| &instance.json);
    listing::list(
        &call,
        "instanceList",
        &collection,
        &INSTANCE.field_names(),
        instances,
    )
}

async fn aggregated_list(call: Call) -> Reply {
    let state = &call.shared.world().compute;
    let project = format!("projects/{}", Scope::of(&call, state)?.project);
    let instances = state.instances.under(&project).map(|vm| &vm.json);
    listing::aggregated(&call, "instance", &INSTANCE.field_names(), instances)
}

async fn insert(call: Call) -> Reply {
    for parameter in ["sourceInstanceTemplate", "sourceMachineImage"] {
        if call.query(parameter).is_some() {
            return Err(ApiError::unimplemented(format!(
                "the parameter '{parameter}'"
            )));
        }
    }
    call.accept_query(&["requestId"])?;
    let request = INSTANCE.read(&call.body)?;
    operations::start(&call, |state, scope| {
        let request::NewVm {
            json,
            attachments,
            static_addresses,
        } = request::check(state, scope, &request)?;
        let instance = Instance {
            json: json.clone(),
            scope: scope.clone(),
            machine: None,
            static_addresses,
            runs: 0,
            is_on: false,
            turn: Arc::default(),
            attribute_queries: QueryWindow::default(),
        };
        let (path, vm) = (instance.path(), Vm::of(&call.shared, &instance));
        state.instances.insert(&path, instance);
        attachments.begin(state, &path);

        let Attachments { new_disks, .. } = attachments;
        let warnings: Vec<Value> = new_disks
            .iter()
            .filter_map(|disk| disk.source.warning())
            .collect();
        let new_paths: Vec<String> = new_disks.iter().map(|disk| disk.path.clone()).collect();
        let change = Change::new("insert", &json, async move { vm.create(&new_disks).await });
        Ok(change.with_warnings(warnings).or_undo(move |state| {
            state.remove_instance(&path, |disk, _| new_paths.iter().any(|new| new == disk));
        }))
    })
}

async fn delete(call: Call) -> Reply {
    call.accept_query(&["requestId", "noGracefulShutdown"])?;
    operations::start(&call, |state, scope| {
        let instance = state.made_instance(&call, scope)?;
        if instance.json["deletionProtection"] == true {
            return Err(invalid(
                "resource.deletionProtection",
                true,
                "Resource cannot be deleted if it's protected against deletion.",
            ));
        }
        let vm = Vm::of(&call.shared, instance);
        Ok(power_change(&call, instance, "delete", async move {
            Ok(vm.delete(PowerOff::Clean).await?)
        }))
    })
}

async fn stop(call: Call) -> Reply {
    call.accept_query(&["requestId", "discardLocalSsd", "noGracefulShutdown"])?;
    let discard_local_ssd = query_flag(&call, "discardLocalSsd")?;
    operations::start(&call, |state, scope| {
        let instance = state.made_instance(&call, scope)?;
        if discard_local_ssd.is_none()
            && instance
                .disks()
                .iter()
                .any(|disk| disk["type"] == "SCRATCH")
        {
            return Err(bad_request(
                "VM has a Local SSD attached but an undefined value for `discardLocalSsd`.",
            ));
        }
        let vm = Vm::of(&call.shared, instance);
        Ok(power_change(&call, instance, "stop", async move {
            Ok(vm.stop(PowerOff::Clean).await?)
        }))
    })
}

/// A change of power, during which the VM shows a passing status.
fn power_change(
    call: &Call,
    instance: &mut Instance,
    operation_type: &str,
    effect: impl Future<Output = operations::Outcome> + Send + 'static,
) -> Change {
    match (operation_type == "start", instance.is_on) {
        (true, false) => instance.json["status"] = "STAGING".into(),
        (false, true) => instance.json["status"] = "STOPPING".into(),
        _ => {}
    }
    let vm = Vm::of(&call.shared, instance);
    Change::new(operation_type, &instance.json, effect).or_undo(move |state| {
        if let Ok(instance) = vm.find(state) {
            instance.settle();
        }
    })
}
