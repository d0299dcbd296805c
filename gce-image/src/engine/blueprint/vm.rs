//! The body of `instances.insert`.

use serde_json::{Value, json};

use super::disks::Disks;
use super::{Job, Metadata, pruned, scheduling};
use crate::config::tags_of;

pub(super) fn body(job: &Job, disks: &Disks, interfaces: &[Value], metadata: &Metadata) -> Value {
    let (machine, zone) = (&job.config.machine, &job.zone);
    let items = metadata.iter();
    let items = items.map(|(key, value)| json!({"key": key, "value": value}));
    let account = machine.account_email();
    let accelerators = machine.accelerator.iter().map(|cards| {
        let name = cards.type_name();
        json!({
            "acceleratorType": name.map(|name| format!("zones/{zone}/acceleratorTypes/{name}")),
            "acceleratorCount": cards.count(),
        })
    });
    let confidential = machine.confidential.as_ref();
    machine.overlay.over(pruned(json!({
        "name": job.vm().name(),
        "description": "Temporary VM of an image build",
        "machineType": machine.machine_type().map(|name| format!("zones/{zone}/machineTypes/{name}")),
        "minCpuPlatform": machine.min_cpu_platform,
        "guestAccelerators": accelerators.collect::<Vec<_>>(),
        "advancedMachineFeatures": {
            "enableNestedVirtualization": machine.nested_virtualization.filter(|is_on| *is_on),
        },
        "shieldedInstanceConfig": {
            "enableSecureBoot": machine.shielded.secure_boot,
            "enableVtpm": machine.shielded.vtpm(),
            "enableIntegrityMonitoring": machine.shielded.integrity_monitoring(),
        },
        "confidentialInstanceConfig": {"confidentialInstanceType": confidential},
        "scheduling": scheduling::body(job, disks.has_local_ssd),
        "reservationAffinity": machine.scheduling.reservation.as_ref().map(scheduling::reservation),
        "labels": job.ownership.temporary(&machine.labels),
        "params": {"resourceManagerTags": machine.resource_manager_tags},
        "disks": disks.attached,
        "networkInterfaces": interfaces,
        "metadata": {"items": items.collect::<Vec<_>>()},
        "tags": {"items": tags_of(job.config.networks())},
        "serviceAccounts": account.map(|email| json!([{"email": email, "scopes": machine.scope_urls()}])),
    })))
}
