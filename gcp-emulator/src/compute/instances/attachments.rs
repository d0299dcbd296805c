//! The disks of a new VM.

use serde_json::{Value, json};

use crate::compute::State;
use crate::compute::catalog::MachineType;
use crate::compute::disks::{Access, NewDisk};
use crate::compute::encryption::check_unlocks;
use crate::compute::errors::{bad_request, disk_in_use, invalid};
use crate::compute::rules::{check_ready, items, text};
use crate::compute::scope::{Scope, last_segment, link, path_of};
use crate::compute::stamps::overlay;
use crate::server::ApiError;

const LOCAL_SSD_GB: &str = "375";

#[derive(Debug, Default)]
pub(super) struct Attachments {
    /// The VM's field `disks`.
    pub(super) json: Vec<Value>,
    pub(super) new_disks: Vec<NewDisk>,
}

impl Attachments {
    pub(super) fn check(
        state: &State,
        scope: &Scope,
        request: &Value,
        machine: &MachineType,
    ) -> Result<Self, ApiError> {
        let requested = items(&request["disks"]);
        if requested.is_empty() {
            return Err(invalid("resource.disks", "", "No disks are specified."));
        }
        let mut attachments = Self::default();
        for (index, entry) in requested.iter().enumerate() {
            let field = format!("resource.disks[{index}]");
            let is_scratch = entry["type"] == "SCRATCH";
            if (entry["boot"] == true) != (index == 0) || (is_scratch && index == 0) {
                return Err(invalid(
                    &field,
                    "",
                    "The first disk, and no other, must be a persistent boot disk.",
                ));
            }
            let device_name = if is_scratch {
                let earlier = attachments
                    .json
                    .iter()
                    .filter(|other| other["type"] == "SCRATCH");
                format!("local-ssd-{}", earlier.count())
            } else {
                format!("persistent-disk-{index}")
            };
            let mut attached = json!({
                "kind": "compute#attachedDisk",
                "index": index,
                "type": "PERSISTENT",
                "mode": "READ_WRITE",
                "interface": "SCSI",
                "boot": false,
                "autoDelete": false,
                "deviceName": device_name,
            });
            overlay(&mut attached, entry.clone());
            let backing = if is_scratch {
                local_ssd(scope, &field, entry, machine)?
            } else {
                let disk_request =
                    disk_request(scope, entry, text(&request["name"]), index, machine);
                let disk =
                    attachments.persistent_disk(state, scope, &field, entry, disk_request)?;
                check_fits_machine(&field, &disk, machine, index == 0)?;
                backing_fields(&disk)
            };
            overlay(&mut attached, backing);
            overlay(&mut attached, json!({"initializeParams": null}));
            attachments.push(&field, attached)?;
        }
        Ok(attachments)
    }

    /// Adds the new disks, and attaches all.
    pub(super) fn begin(&self, state: &mut State, instance: &str) {
        for disk in &self.new_disks {
            disk.begin(state);
        }
        for attached in &self.json {
            if let Ok(disk) = state.disks.get_mut(path_of(text(&attached["source"]))) {
                disk.attach(instance, access(attached));
            }
        }
    }

    fn push(&mut self, field: &str, attached: Value) -> Result<(), ApiError> {
        for unique in ["deviceName", "source"] {
            if let Some(value) = attached
                .get(unique)
                .filter(|value| self.json.iter().any(|other| other[unique] == **value))
            {
                return Err(invalid(
                    &format!("{field}.{unique}"),
                    text(value),
                    "Another disk of the instance has the same.",
                ));
            }
        }
        self.json.push(attached);
        Ok(())
    }

    /// The JSON of the disk, new or not, that `entry` attaches.
    fn persistent_disk(
        &mut self,
        state: &State,
        scope: &Scope,
        field: &str,
        entry: &Value,
        disk_request: Option<Value>,
    ) -> Result<Value, ApiError> {
        let path = match (entry["source"].as_str(), disk_request) {
            (Some(url), None) if url.split('/').nth_back(3) == Some("regions") => scope
                .regional()
                .resolve_here(&format!("{field}.source"), url, "disks")?,
            (Some(url), None) => scope.resolve_here(&format!("{field}.source"), url, "disks")?,
            (None, Some(request)) => {
                let disk = NewDisk::from_request(state, scope, &request)?;
                if state.disks.check_free(&disk.path).is_ok() {
                    let json = disk.json.clone();
                    self.new_disks.push(disk);
                    return Ok(json);
                }
                // Google attaches the disk that has this name, whatever is on it.
                disk.path
            }
            _ => {
                return Err(invalid(
                    field,
                    "",
                    "Exactly one of 'source' and 'initializeParams' must be specified.",
                ));
            }
        };
        let disk = state.disks.get(&path)?;
        let zone = link(&scope.root());
        if disk.json["replicaZones"]
            .as_array()
            .is_some_and(|zones| zones.iter().all(|replica| *replica != zone))
        {
            return Err(invalid(
                &format!("{field}.source"),
                &path,
                "The instance must be in one of the disk's replica zones.",
            ));
        }
        let excludes =
            |theirs: Access| theirs == Access::ReadWrite || access(entry) == Access::ReadWrite;
        if let Some((user, _)) = disk.users.iter().find(|(_, theirs)| excludes(**theirs)) {
            return Err(disk_in_use(&path, user));
        }
        check_ready(&path, &disk.json)?;
        let key_field = format!("{field}.diskEncryptionKey");
        check_unlocks(
            &key_field,
            &entry["diskEncryptionKey"],
            &disk.json,
            &disk.json["diskEncryptionKey"],
        )?;
        Ok(disk.json.clone())
    }
}

fn access(attached: &Value) -> Access {
    if attached["mode"] == "READ_ONLY" {
        Access::ReadOnly
    } else {
        Access::ReadWrite
    }
}

/// The `disks.insert` body that an entry's `initializeParams` stand for.
fn disk_request(
    scope: &Scope,
    entry: &Value,
    instance_name: &str,
    index: usize,
    machine: &MachineType,
) -> Option<Value> {
    let params = entry.get("initializeParams")?;
    let default_name = match index {
        0 => instance_name.to_owned(),
        _ => format!("{instance_name}-{index}"),
    };
    let default_type = scope.path("diskTypes", machine.default_disk_type());
    let mut request = params.clone();
    let renamed = json!({
        "name": params["diskName"].as_str().unwrap_or(&default_name),
        "type": params["diskType"].as_str().unwrap_or(&default_type),
        "sizeGb": params.get("diskSizeGb").or(entry.get("diskSizeGb")),
        "diskEncryptionKey": entry["diskEncryptionKey"],
        "guestOsFeatures": entry["guestOsFeatures"],
        "diskName": null,
        "diskType": null,
        "diskSizeGb": null,
        "resourceManagerTags": null,
    });
    overlay(&mut request, renamed);
    Some(request)
}

fn check_fits_machine(
    field: &str,
    disk: &Value,
    machine: &MachineType,
    is_boot: bool,
) -> Result<(), ApiError> {
    let (disk_type, name) = (last_segment(text(&disk["type"])), &machine.name);
    if !machine.takes_disk_type(disk_type) {
        return Err(bad_request(format!(
            "{disk_type} disk type cannot be used by {name} machine type."
        )));
    }
    if disk.get("region").is_some() && disk_type.starts_with("pd-") && !machine.takes_regional_pd()
    {
        return Err(bad_request(format!(
            "Regional {disk_type} disks cannot be used by {name} machine type."
        )));
    }
    match text(&disk["architecture"]) {
        built_for @ ("ARM64" | "X86_64") if is_boot && built_for != machine.architecture() => {
            let rule = format!(
                "The boot disk's architecture must be that of the machine type {name}, {}.",
                machine.architecture()
            );
            Err(invalid(field, built_for, rule))
        }
        _ => Ok(()),
    }
}

fn backing_fields(disk: &Value) -> Value {
    json!({
        "source": disk["selfLink"],
        "diskSizeGb": disk["sizeGb"],
        "architecture": disk["architecture"],
        "diskEncryptionKey": disk["diskEncryptionKey"],
        "guestOsFeatures": disk["guestOsFeatures"],
        "licenses": disk["licenses"],
    })
}

fn local_ssd(
    scope: &Scope,
    field: &str,
    entry: &Value,
    machine: &MachineType,
) -> Result<Value, ApiError> {
    if !machine.takes_local_ssd() {
        return Err(bad_request(format!(
            "local-ssd disk type cannot be used by {} machine type.",
            machine.name
        )));
    }
    let disk_type = scope.resolve_here(
        field,
        text(&entry["initializeParams"]["diskType"]),
        "diskTypes",
    )?;
    let size = entry["initializeParams"]["diskSizeGb"]
        .as_str()
        .unwrap_or(LOCAL_SSD_GB);
    if last_segment(&disk_type) != "local-ssd"
        || entry["autoDelete"] != true
        || size != LOCAL_SSD_GB
    {
        return Err(invalid(
            field,
            "SCRATCH",
            "A scratch disk must be a local-ssd of 375 GB with autoDelete.",
        ));
    }
    Ok(json!({"diskSizeGb": LOCAL_SSD_GB, "source": null, "diskEncryptionKey": null}))
}
