//! Zones and the machine and accelerator types in them.

use serde_json::{Value, json};

use super::catalog::{self, MachineType};
use super::errors::not_found;
use super::listing;
use super::scope::{Scope, last_segment, link};
use super::stamps::{EPOCH, new_resource, overlay, stable_id};
use crate::server::{Call, Reply, Routes};

pub(super) fn register(routes: &mut Routes) {
    routes.add(
        "compute.zones.get",
        "GET /compute/v1/projects/{project}/zones/{name}",
        get_zone,
    );
    routes.add(
        "compute.zones.list",
        "GET /compute/v1/projects/{project}/zones",
        list_zones,
    );
    routes.add(
        "compute.machineTypes.get",
        zonal!("GET", "machineTypes/{name}"),
        get_machine_type,
    );
    routes.add(
        "compute.machineTypes.list",
        zonal!("GET", "machineTypes"),
        list_machine_types,
    );
    routes.add(
        "compute.acceleratorTypes.get",
        zonal!("GET", "acceleratorTypes/{name}"),
        get_accelerator_type,
    );
    routes.add(
        "compute.acceleratorTypes.list",
        zonal!("GET", "acceleratorTypes"),
        list_accelerator_types,
    );
}

async fn get_zone(call: Call) -> Reply {
    call.accept_query(&[])?;
    let Scope { project, .. } = Scope::of(&call, &call.shared.world().compute)?;
    let zone = call.path("name");
    if !catalog::is_zone(zone) {
        return Err(not_found(&format!("projects/{project}/zones/{zone}")));
    }
    Ok(zone_json(&project, zone))
}

async fn list_zones(call: Call) -> Reply {
    let Scope { project, .. } = Scope::of(&call, &call.shared.world().compute)?;
    let zones = catalog::all_zones().map(|zone| zone_json(&project, &zone));
    listing::list(
        &call,
        "zoneList",
        &format!("projects/{project}/zones"),
        &["region", "status"],
        zones,
    )
}

async fn get_machine_type(call: Call) -> Reply {
    call.accept_query(&[])?;
    let scope = Scope::of(&call, &call.shared.world().compute)?;
    let name = call.path("name");
    let machine = MachineType::in_zone(call.path("zone"), name)
        .ok_or_else(|| not_found(&scope.path("machineTypes", name)))?;
    Ok(machine_type_json(&scope, &machine))
}

async fn list_machine_types(call: Call) -> Reply {
    let scope = Scope::of(&call, &call.shared.world().compute)?;
    let machines = MachineType::predefined()
        .filter(|machine| catalog::is_offered(call.path("zone"), &machine.name))
        .map(|machine| machine_type_json(&scope, &machine));
    let fields = [
        "architecture",
        "guestCpus",
        "isSharedCpu",
        "memoryMb",
        "zone",
    ];
    listing::list(
        &call,
        "machineTypeList",
        &scope.collection("machineTypes"),
        &fields,
        machines,
    )
}

async fn get_accelerator_type(call: Call) -> Reply {
    call.accept_query(&[])?;
    let scope = Scope::of(&call, &call.shared.world().compute)?;
    let name = call.path("name");
    if !catalog::has_accelerator_type(call.path("zone"), name) {
        return Err(not_found(&scope.path("acceleratorTypes", name)));
    }
    Ok(accelerator_type_json(&scope, name))
}

async fn list_accelerator_types(call: Call) -> Reply {
    let scope = Scope::of(&call, &call.shared.world().compute)?;
    let types = catalog::ACCELERATOR_TYPES
        .into_iter()
        .filter(|name| catalog::is_offered(call.path("zone"), name))
        .map(|name| accelerator_type_json(&scope, name));
    listing::list(
        &call,
        "acceleratorTypeList",
        &scope.collection("acceleratorTypes"),
        &["zone"],
        types,
    )
}

fn accelerator_type_json(scope: &Scope, name: &str) -> Value {
    let fields = json!({"description": name, "zone": link(&scope.root())});
    provided_by_google(
        "acceleratorType",
        &scope.path("acceleratorTypes", name),
        fields,
    )
}

fn zone_json(project: &str, zone: &str) -> Value {
    let fields = json!({
        "description": zone,
        "status": "UP",
        "region": link(&format!("projects/{project}/regions/{}", catalog::region_of(zone))),
    });
    provided_by_google("zone", &format!("projects/{project}/zones/{zone}"), fields)
}

fn machine_type_json(scope: &Scope, machine: &MachineType) -> Value {
    let fields = json!({
        "description": format!("{} vCPUs, {} MB RAM", machine.cpus, machine.memory_mb),
        "guestCpus": machine.cpus,
        "memoryMb": machine.memory_mb,
        "isSharedCpu": machine.is_shared_core(),
        "architecture": machine.architecture(),
        "zone": scope.zone,
    });
    provided_by_google(
        "machineType",
        &scope.path("machineTypes", &machine.name),
        fields,
    )
}

fn provided_by_google(kind: &str, path: &str, fields: Value) -> Value {
    let mut resource = new_resource(kind, path, fields);
    let id = stable_id(last_segment(path)).to_string();
    overlay(&mut resource, json!({"id": id, "creationTimestamp": EPOCH}));
    resource
}
