//! Checks an `instances.insert` body, and fills in Google's defaults.

use std::sync::Arc;

use serde_json::{Value, json};

use super::attachments::Attachments;
use super::interfaces::Interfaces;
use super::protection::{check_confidential, shielded_config};
use crate::compute::catalog::MachineType;
use crate::compute::errors::invalid;
use crate::compute::labels::label_fields;
use crate::compute::projects::default_service_account;
use crate::compute::rules::{check_name, int64, items, text};
use crate::compute::scope::{Scope, last_segment, link};
use crate::compute::stamps::{fingerprint, new_resource, overlay};
use crate::compute::{State, metadata};
use crate::guest::Address;
use crate::server::ApiError;

const MOST_TAGS: usize = 64;
const RUN_SECONDS: std::ops::RangeInclusive<i64> = 30..=120 * 24 * 3600;

/// A VM whose request has passed every check.
pub(super) struct NewVm {
    /// As it looks while it is being made.
    pub(super) json: Value,
    pub(super) attachments: Attachments,
    pub(super) static_addresses: Vec<Arc<Address>>,
}

pub(super) fn check(state: &State, scope: &Scope, request: &Value) -> Result<NewVm, ApiError> {
    let path = scope.path("instances", check_name("resource.name", &request["name"])?);
    state.instances.check_free(&path)?;
    let machine = machine_type(scope, text(&request["machineType"]))?;
    let attachments = Attachments::check(state, scope, request, &machine)?;
    let boot_disk = attachments.json.first().unwrap_or(&Value::Null);
    let interfaces = Interfaces::check(state, scope, request, &machine, boot_disk)?;

    let defaults = json!({"canIpForward": false, "deletionProtection": false});
    let mut json = new_resource("instance", &path, defaults);
    overlay(&mut json, request.clone());
    overlay(
        &mut json,
        label_fields("resource.labels", &request["labels"])?,
    );
    let fields = json!({
        "status": "PROVISIONING",
        "zone": link(&scope.root()),
        "fingerprint": fingerprint(request),
        "startRestricted": false,
        "machineType": link(&scope.path("machineTypes", &machine.name)),
        "disks": attachments.json,
        "guestAccelerators": accelerators(scope, request)?,
        "metadata": metadata::from_items(&request["metadata"]["items"])?,
        "networkInterfaces": interfaces.json,
        "scheduling": scheduling(request, &machine)?,
        "serviceAccounts": service_accounts(scope, items(&request["serviceAccounts"]))?,
        "shieldedInstanceConfig": shielded_config(&request["shieldedInstanceConfig"], boot_disk)?,
        "tags": tags(&request["tags"]["items"])?,
        "params": null,
    });
    overlay(&mut json, fields);
    check_confidential(&json, &machine)?;
    Ok(NewVm {
        json,
        attachments,
        static_addresses: interfaces.static_addresses,
    })
}

fn machine_type(scope: &Scope, url: &str) -> Result<MachineType, ApiError> {
    let field = "resource.machineType";
    let path = scope.resolve_here(field, url, "machineTypes")?;
    let name = last_segment(&path);
    MachineType::in_zone(last_segment(&scope.root()), name).ok_or_else(|| {
        invalid(
            field,
            url,
            format!(
                "Machine type with name '{name}' does not exist in zone '{}'.",
                last_segment(&scope.root())
            ),
        )
    })
}

fn accelerators(scope: &Scope, request: &Value) -> Result<Value, ApiError> {
    let field = "resource.guestAccelerators";
    let mut accelerators = request["guestAccelerators"].clone();
    for accelerator in accelerators.as_array_mut().into_iter().flatten() {
        let path = scope.resolve_here(
            field,
            text(&accelerator["acceleratorType"]),
            "acceleratorTypes",
        )?;
        if accelerator["acceleratorCount"]
            .as_i64()
            .is_none_or(|count| count < 1)
        {
            return Err(invalid(field, path, "acceleratorCount must be at least 1."));
        }
        accelerator["acceleratorType"] = link(&path).into();
    }
    Ok(accelerators)
}

fn scheduling(request: &Value, machine: &MachineType) -> Result<Value, ApiError> {
    let requested = &request["scheduling"];
    let is_spot = match text(&requested["provisioningModel"]) {
        "" | "STANDARD" => false,
        "SPOT" => true,
        other => {
            return Err(ApiError::unimplemented(format!(
                "the provisioning model {other}"
            )));
        }
    };
    let is_preemptible = is_spot || requested["preemptible"] == true;
    let has_gpu = request.get("guestAccelerators").is_some() || machine.has_gpu();
    let mut scheduling = json!({
        "automaticRestart": !is_preemptible,
        "onHostMaintenance": if is_preemptible || machine.has_gpu() { "TERMINATE" } else { "MIGRATE" },
        "provisioningModel": "STANDARD",
        "instanceTerminationAction": is_spot.then_some("STOP"),
    });
    overlay(&mut scheduling, requested.clone());
    overlay(&mut scheduling, json!({"preemptible": is_preemptible}));

    let migrates = scheduling["onHostMaintenance"] == "MIGRATE";
    let action = text(&scheduling["instanceTerminationAction"]);
    let limit = requested
        .get("maxRunDuration")
        .map(|limit| int64(&limit["seconds"]).unwrap_or_default());
    let keeps_local_ssd = items(&request["disks"])
        .iter()
        .any(|disk| disk["type"] == "SCRATCH")
        && requested["onInstanceStopAction"]["discardLocalSsd"] != true;
    let conflicts = [
        (
            is_preemptible && (migrates || scheduling["automaticRestart"] == true),
            "Scheduling must have preemptible be false when AutomaticRestart is true or OnHostMaintenance isn't TERMINATE.",
        ),
        (
            has_gpu && migrates,
            "Instances with guest accelerators do not support live migration.",
        ),
        (
            machine.name.starts_with("e2-") && !migrates && !is_preemptible,
            "e2 instances do not support onHostMaintenance=TERMINATE unless they are preemptible.",
        ),
        (
            limit.is_some_and(|seconds| !RUN_SECONDS.contains(&seconds)),
            "maxRunDuration must be from 30 seconds to 120 days.",
        ),
        (
            limit.is_some() && is_preemptible && !is_spot,
            "maxRunDuration is not supported for preemptible instances.",
        ),
        (
            limit.is_some() && action.is_empty(),
            "maxRunDuration requires instanceTerminationAction.",
        ),
        (
            limit.is_none() && !is_spot && !action.is_empty(),
            "instanceTerminationAction requires maxRunDuration or the SPOT provisioning model.",
        ),
        (
            limit.is_some() && action == "STOP" && keeps_local_ssd,
            "Stopping a VM with Local SSD requires onInstanceStopAction.discardLocalSsd.",
        ),
    ];
    match conflicts.iter().find(|(applies, _)| *applies) {
        Some((_, rule)) => Err(invalid("resource.scheduling", requested, rule)),
        None => Ok(scheduling),
    }
}

fn service_accounts(scope: &Scope, requested: &[Value]) -> Result<Value, ApiError> {
    let field = "resource.serviceAccounts";
    let mut account = match requested {
        [] => return Ok(Value::Null),
        [only] => only.clone(),
        _ => {
            return Err(invalid(
                field,
                "",
                "At most one service account is supported.",
            ));
        }
    };
    match text(&account["email"]) {
        "default" => account["email"] = default_service_account(&scope.project).into(),
        email if email.contains('@') => {}
        other => {
            return Err(invalid(
                field,
                other,
                "Must be an email address or 'default'.",
            ));
        }
    }
    Ok(json!([account]))
}

fn tags(requested: &Value) -> Result<Value, ApiError> {
    let field = "resource.tags.items";
    if items(requested).len() > MOST_TAGS {
        return Err(invalid(
            field,
            "",
            format!("At most {MOST_TAGS} tags are allowed."),
        ));
    }
    for tag in items(requested) {
        check_name(field, tag)?;
    }
    let mut tags = json!({"fingerprint": fingerprint(requested)});
    overlay(&mut tags, json!({"items": requested}));
    Ok(tags)
}
