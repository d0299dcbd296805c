//! What becomes of VMs, what they tell the outside, and what each series takes.

use serde_json::{Value, json};

use crate::failure::{
    Checked, Failure, expect, expect_invalid, expect_refusal, expect_valid, need,
};
use crate::lab::Lab;
use crate::rest::{items, text};

/// Gives the link of a new VM.
pub(super) async fn boot(lab: &Lab, what: &str, edit: impl FnOnce(&mut Value)) -> Checked<String> {
    Ok(text(&lab.vm(what, edit).await?["targetLink"]).to_owned())
}

pub(super) fn metadata(key: &str, value: &str) -> Value {
    json!({"items": [{"key": key, "value": value}]})
}

/// Waits until the console shows one of `phrases`, and gives all that it shows.
pub(super) async fn console(lab: &Lab, vm: &str, phrases: &[&str]) -> Checked<String> {
    let shown = lab.rest.until("the console", async || {
        let output = lab.rest.get(&format!("{vm}/serialPort")).await?;
        let shown = text(&output["contents"]);
        Ok(phrases
            .iter()
            .any(|it| shown.contains(it))
            .then(|| shown.to_owned()))
    });
    shown.await
}

async fn until_status(lab: &Lab, vm: &str, fits: fn(&str) -> bool) -> Checked {
    let look = async || Ok(fits(text(&lab.rest.get(vm).await?["status"])).then_some(()));
    lab.rest.until("the VM's end", look).await
}

async fn expect_operation(lab: &Lab, what: &str, kinds: &[&str]) -> Checked {
    let filter = format!("targetLink eq \".*/instances/{}\"", lab.name(what));
    let listed = lab
        .rest
        .get(&lab.zonal(&format!("operations?filter={filter}")))
        .await?;
    let listed = items(&listed["items"]).iter();
    let listed: Vec<_> = listed.map(|it| text(&it["operationType"])).collect();
    let is_listed = kinds.iter().any(|kind| listed.contains(kind));
    expect(is_listed, format!("the operations are {listed:?}"))
}

pub(super) async fn run_limit_spares_disks(lab: &Lab) -> Checked {
    let disk = lab.disk("spared", 10).await?;
    let vm = boot(lab, "delete-limit", |vm| {
        vm["scheduling"]["maxRunDuration"]["seconds"] = "30".into();
        vm["disks"] = json!([vm["disks"][0], {"source": disk, "autoDelete": false}]);
    });
    let vm = vm.await?;
    let is_gone = async || Ok(lab.rest.find(&vm).await?.is_none().then_some(()));
    lab.rest.until("the VM's deletion", is_gone).await?;
    lab.rest.pause(6).await?;
    let disk = lab.rest.find(&disk).await?.unwrap_or_default();
    expect(disk["status"] == "READY", "the disk went with the VM")
}

pub(super) async fn run_limit_is_listed(lab: &Lab) -> Checked {
    let limit = json!({"maxRunDuration": {"seconds": "30"}, "instanceTerminationAction": "STOP"});
    let vm = boot(lab, "stop-limit", |vm| vm["scheduling"] = limit).await?;
    until_status(lab, &vm, |status| status == "TERMINATED").await?;
    expect_operation(
        lab,
        "stop-limit",
        &["stop", "compute.instances.deferredStop"],
    )
    .await
}

/// Maintenance of its host preempts a Spot VM.
pub(super) async fn preemption_is_listed(lab: &Lab) -> Checked {
    let vm = boot(lab, "spot", |vm| {
        vm["scheduling"]["provisioningModel"] = "SPOT".into();
        vm["scheduling"]["instanceTerminationAction"] = "STOP".into();
    });
    let vm = vm.await?;
    lab.rest
        .post(&format!("{vm}/simulateMaintenanceEvent"), &Value::Null)
        .await?;
    until_status(lab, &vm, |status| status != "RUNNING").await?;
    let stopped = lab.rest.until("the stop", async || {
        match lab.rest.create(&format!("{vm}/stop"), &Value::Null).await {
            Err(Failure::Refused(refusal)) if refusal.has_code("resourceNotReady") => Ok(None),
            stopped => stopped.map(Some),
        }
    });
    stopped.await?;
    expect_operation(lab, "spot", &["compute.instances.preempted"]).await
}

pub(super) async fn stopped_serial_port(lab: &Lab) -> Checked {
    let vm = boot(lab, "stopped", |_| ()).await?;
    let port = format!("{vm}/serialPort");
    lab.rest.get(&port).await?;
    lab.rest.create(&format!("{vm}/stop"), &Value::Null).await?;
    expect_refusal(lab.rest.get(&port).await, |it| {
        it.has_code("resourceNotReady")
    })
}

pub(super) async fn script_runner_words(lab: &Lab) -> Checked {
    let script = metadata("startup-script", "#!/bin/sh\necho $((6 * 7)) ran\nexit 3");
    let vm = boot(lab, "script", |vm| vm["metadata"] = script).await?;
    console(lab, &vm, &["42 ran"]).await?;
    let shown = console(
        lab,
        &vm,
        &["exit status 3", "Finished running startup scripts"],
    )
    .await?;
    let known = [
        "\"startup-script\" failed with error: ",
        "startup-script exit status 3",
    ];
    let is_known = known.iter().any(|words| shown.contains(words));
    let said: Vec<_> = shown
        .lines()
        .filter(|it| it.contains("startup-script"))
        .collect();
    expect(is_known, format!("the runner said {said:?}"))
}

pub(super) async fn series_disks(lab: &Lab) -> Checked {
    for (machine, interface, taken, refused) in [
        ("n2-standard-2", "SCSI", "pd-standard", None),
        ("c3-standard-4", "NVME", "pd-balanced", Some("pd-standard")),
        (
            "n4-standard-2",
            "NVME",
            "hyperdisk-balanced",
            Some("pd-balanced"),
        ),
    ] {
        let insert = async |disk_type: &str| {
            let edit = |vm: &mut Value| {
                let disk_type = lab.zonal(&format!("diskTypes/{disk_type}"));
                vm["machineType"] = lab.zonal(&format!("machineTypes/{machine}")).into();
                vm["disks"][0]["initializeParams"]["diskType"] = disk_type.into();
                vm["disks"][0]["interface"] = interface.into();
            };
            // A refusal may quote the name, so that must not hold the disk type as it is.
            let name = format!("{machine}-{}", disk_type.replace('-', ""));
            lab.vm(&name, edit).await
        };
        let made = expect_valid(insert(taken).await)?;
        lab.rest.delete(text(&made["targetLink"])).await?;
        if let Some(disk_type) = refused {
            expect_invalid(insert(disk_type).await, disk_type)?;
        }
    }
    Ok(())
}

pub(super) async fn gpu_migration(lab: &Lab) -> Checked {
    let vm = lab.vm("g2", |vm| {
        vm["machineType"] = lab.zonal("machineTypes/g2-standard-4").into();
        vm["scheduling"]["onHostMaintenance"] = "MIGRATE".into();
    });
    expect_invalid(vm.await, "migrat")
}

pub(super) async fn forbidden_serial_port(lab: &Lab) -> Checked {
    forbidden(lab, "no-port", "serialPort").await
}

pub(super) async fn forbidden_guest_attributes(lab: &Lab) -> Checked {
    forbidden(
        lab,
        "no-attributes",
        "getGuestAttributes?queryPath=hostkeys/",
    )
    .await
}

async fn forbidden(lab: &Lab, what: &str, call: &str) -> Checked {
    let publish = metadata("enable-guest-attributes", "TRUE");
    let vm = boot(lab, what, |vm| vm["metadata"] = publish).await?;
    let Err(failure) = lab.rest.find(&format!("{vm}/{call}")).await else {
        return need(false, "the project has no such policy");
    };
    if let Failure::Refused(refusal) = &failure {
        let lacks_permission = refusal.message.contains("Required '");
        need(!lacks_permission, "IAM refused the call, not a policy")?;
    }
    expect_refusal(Err(failure), |it| match it.status {
        400 | 403 => !it.has_code("resourceNotReady") && !it.has_code("rateLimitExceeded"),
        status => status == 412 && it.message.contains("constraints/"),
    })
}
