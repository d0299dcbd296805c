//! The methods that change one setting of a VM.

use serde_json::Value;

use super::Instance;
use super::lifecycle::Vm;
use crate::compute::errors::{invalid, not_ready, required};
use crate::compute::messages::METADATA;
use crate::compute::operations::{self, Change};
use crate::compute::rules::{check_fingerprint, query_flag};
use crate::compute::{labels, metadata};
use crate::server::{Call, Reply, Routes};

pub(super) fn register(routes: &mut Routes) {
    routes.add_operation(
        "compute.instances.setMetadata",
        zonal!("POST", "instances/{name}/setMetadata"),
        set_metadata,
    );
    routes.add_operation(
        "compute.instances.setLabels",
        zonal!("POST", "instances/{name}/setLabels"),
        set_labels,
    );
    routes.add_operation(
        "compute.instances.setDiskAutoDelete",
        zonal!("POST", "instances/{name}/setDiskAutoDelete"),
        set_disk_auto_delete,
    );
}

async fn set_labels(call: Call) -> Reply {
    call.accept_query(&["requestId"])?;
    labels::set(&call, "instances", |state, path| {
        let instance = state.instances.get_mut(path)?;
        if instance.runs == 0 {
            return Err(not_ready(path));
        }
        Ok(&mut instance.json)
    })
}

async fn set_disk_auto_delete(call: Call) -> Reply {
    call.accept_query(&["requestId", "autoDelete", "deviceName"])?;
    let auto_delete = query_flag(&call, "autoDelete")?.ok_or_else(|| required("autoDelete"))?;
    let device = call
        .query("deviceName")
        .ok_or_else(|| required("deviceName"))?
        .to_owned();
    operations::start(&call, |state, scope| {
        let instance = state.made_instance(&call, scope)?;
        let disk = instance.attachment(&device).ok_or_else(|| {
            invalid(
                "deviceName",
                &device,
                "No attached disk has this device name.",
            )
        })?;
        if disk["type"] == "SCRATCH" && !auto_delete {
            return Err(invalid(
                "autoDelete",
                false,
                "A scratch disk is always deleted with its instance.",
            ));
        }
        let vm = Vm::of(&call.shared, instance);
        Ok(Change::of_state(
            &call,
            "setDiskAutoDelete",
            &instance.json,
            move |state| {
                if let Some(disk) = vm.find(state)?.attachment(&device) {
                    disk["autoDelete"] = auto_delete.into();
                }
                Ok(())
            },
        ))
    })
}

impl Instance {
    fn attachment(&mut self, device: &str) -> Option<&mut Value> {
        let disks = self.json["disks"].as_array_mut()?;
        disks.iter_mut().find(|disk| disk["deviceName"] == device)
    }
}

async fn set_metadata(call: Call) -> Reply {
    call.accept_query(&["requestId"])?;
    let request = METADATA.read(&call.body)?;
    let metadata = metadata::from_items(&request["items"])?;
    let check = move |instance: &Instance| {
        check_fingerprint(
            "metadata",
            &instance.json["metadata"]["fingerprint"],
            &request["fingerprint"],
        )
    };
    operations::start(&call, |state, scope| {
        let instance = state.made_instance(&call, scope)?;
        check(instance)?;
        let (path, vm) = (instance.path(), Vm::of(&call.shared, instance));
        Ok(Change::of_state(
            &call,
            "setMetadata",
            &instance.json,
            move |state| {
                let instance = vm.find(state)?;
                check(instance)?;
                instance.json["metadata"] = metadata;
                state.show_metadata_to_guest(state.instances.get(&path)?);
                Ok(())
            },
        ))
    })
}
