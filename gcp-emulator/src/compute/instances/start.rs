//! The two ways to start a stopped VM.

use serde_json::Value;

use super::lifecycle::Vm;
use super::{Instance, power_change};
use crate::compute::encryption::check_unlocks;
use crate::compute::errors::{bad_request, invalid, not_ready};
use crate::compute::messages::START_WITH_KEYS;
use crate::compute::operations;
use crate::compute::rules::{items, text};
use crate::compute::scope::path_of;
use crate::server::{ApiError, Call, Reply, Routes};

pub(super) fn register(routes: &mut Routes) {
    routes.add_operation(
        "compute.instances.start",
        zonal!("POST", "instances/{name}/start"),
        start,
    );
    routes.add_operation(
        "compute.instances.startWithEncryptionKey",
        zonal!("POST", "instances/{name}/startWithEncryptionKey"),
        start_with_keys,
    );
}

async fn start(call: Call) -> Reply {
    begin(&call, |instance| {
        let is_locked = |disk: &Value| disk["diskEncryptionKey"]["sha256"].is_string();
        match instance.disks().iter().any(is_locked) {
            true => Err(bad_request(
                "A disk is protected with a customer supplied encryption key: use startWithEncryptionKey.",
            )),
            false => Ok(()),
        }
    })
}

async fn start_with_keys(call: Call) -> Reply {
    let request = START_WITH_KEYS.read(&call.body)?;
    begin(&call, |instance| {
        check_keys(instance, items(&request["disks"]))
    })
}

fn check_keys(instance: &Instance, given: &[Value]) -> Result<(), ApiError> {
    const FIELD: &str = "resource.disks";
    let scope = &instance.scope;
    let mut keys = Vec::new();
    for entry in given {
        let path = scope.resolve(FIELD, text(&entry["source"]), "disks")?;
        let is_it = |disk: &Value| path_of(text(&disk["source"])) == path;
        if !instance.disks().iter().any(is_it) {
            let rule = "The disk is not attached to the instance.";
            return Err(invalid(FIELD, path, rule));
        }
        keys.push((path, &entry["diskEncryptionKey"]));
    }
    for disk in instance.disks() {
        let source = path_of(text(&disk["source"]));
        let key = keys.iter().find(|(path, _)| path == source);
        let key = key.map_or(&Value::Null, |(_, key)| key);
        let resource = serde_json::json!({"selfLink": disk["source"]});
        check_unlocks(FIELD, key, &resource, &disk["diskEncryptionKey"])?;
    }
    Ok(())
}

fn begin(call: &Call, unlock: impl Fn(&Instance) -> Result<(), ApiError>) -> Reply {
    call.accept_query(&["requestId"])?;
    operations::start(call, |state, scope| {
        let instance = state.made_instance(call, scope)?;
        if instance.status() == "STOPPING" {
            return Err(not_ready(&instance.path()));
        }
        unlock(instance)?;
        let vm = Vm::of(&call.shared, instance);
        Ok(power_change(call, instance, "start", async move {
            vm.start().await
        }))
    })
}
