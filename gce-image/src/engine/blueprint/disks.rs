//! The VM's `disks`, and the bodies of `disks.insert` and `regionDisks.insert`.

use gcp_types::{EncryptionKey, Input, Result};
use serde_json::{Map, Value, json};

use super::{Job, PlannedDisk, Saved, key_body, pruned};
use crate::config::{DiskKind, Port, disk_labels};
use crate::{Image, NewDisk, Resource, ScratchDisk};

const DEFAULT_BOOT_SIZE_GB: u64 = 20;

pub(super) struct Disks {
    pub(super) attached: Vec<Value>,
    pub(super) made: Vec<PlannedDisk>,
    pub(super) imaged: ImagedDisk,
    pub(super) has_local_ssd: bool,
}

pub(super) struct ImagedDisk {
    pub(super) resource: Resource,
    pub(super) size_gb: Option<u64>,
    pub(super) key: Option<EncryptionKey>,
}

pub(super) fn plan(job: &Job, source: &Image, saved: Option<&Saved>) -> Result<Disks> {
    let mut disks = Disks::with_boot_disk(job, source, saved);
    for (position, extra) in (1..).zip(&job.config.extra_disks) {
        match extra.kind() {
            DiskKind::New(disk) => {
                let resource = job.new_disk(disk, position)?;
                disks.attach(job, &resource, &disk.port(), disk.size_gb, !disk.keep);
                disks.made.push(PlannedDisk {
                    insert: Some(new_disk(job, disk, &resource)),
                    resource,
                    is_kept: disk.keep,
                });
            }
            DiskKind::Existing(disk) => {
                let resource = disk.resource(&job.config.project, &job.zone)?;
                disks.attach(job, &resource, &disk.port(), None, false);
            }
            DiskKind::Scratch(disk) => {
                disks.attached.push(local_ssd(job, disk));
                disks.has_local_ssd = true;
            }
        }
    }
    Ok(disks)
}

impl Disks {
    fn with_boot_disk(job: &Job, source: &Image, saved: Option<&Saved>) -> Self {
        let (disk, resource) = (&job.config.boot_disk, job.boot_disk());
        let default_size = DEFAULT_BOOT_SIZE_GB.max(source.disk_size_gb());
        let size_gb = disk.size_gb.unwrap_or(default_size);
        let mut attached = boot_disk(job, source, size_gb);
        if let Some(saved) = saved {
            boot_from(&mut attached, &saved.image, disk.supplied_key());
        }
        // Left to the VM's insert, a disk that already has the name would be attached, imaged and
        // deleted. An insert of its own is refused instead.
        let insert = job
            .boot_disk_name_is_chosen()
            .then(|| split_off_insert(&mut attached, &resource));
        Self {
            attached: vec![attached],
            made: vec![PlannedDisk {
                resource: resource.clone(),
                insert,
                is_kept: false,
            }],
            imaged: ImagedDisk {
                resource,
                size_gb: Some(size_gb),
                key: disk.encryption_key.clone(),
            },
            has_local_ssd: false,
        }
    }

    fn attach(
        &mut self,
        job: &Job,
        disk: &Resource,
        port: &Port<'_>,
        size_gb: Option<u64>,
        is_temporary: bool,
    ) {
        let default_interface = job.config.machine.disk_interface();
        self.attached.push(pruned(json!({
            "source": disk.path(),
            "autoDelete": is_temporary,
            "mode": port.mode,
            "interface": port.interface.unwrap_or(&default_interface),
            "deviceName": port.device_name.and_then(Input::get),
            "diskEncryptionKey": port.key.map(key_body),
        })));
        if port.is_imaged {
            self.imaged = ImagedDisk {
                resource: disk.clone(),
                size_gb,
                key: port.key.cloned(),
            };
        }
    }
}

fn boot_disk(job: &Job, source: &Image, size_gb: u64) -> Value {
    let (disk, machine) = (&job.config.boot_disk, &job.config.machine);
    let default_type = machine.series().default_disk_type();
    let disk_type = disk.disk_type.as_ref().unwrap_or(&default_type);
    disk.overlay.over(pruned(json!({
        "boot": true,
        // The disk goes with the VM, which saves an operation and leaves less to leak.
        "autoDelete": true,
        "interface": machine.confidential.is_some().then(|| machine.disk_interface()),
        "diskEncryptionKey": disk.encryption_key.as_ref().map(key_body),
        "initializeParams": {
            "diskName": job.boot_disk().name(),
            "sourceImage": source.path(),
            "diskSizeGb": size_gb.to_string(),
            "diskType": format!("zones/{}/diskTypes/{disk_type}", job.zone),
            "labels": job.ownership.temporary(&disk_labels(&machine.labels, &disk.labels)),
        },
    })))
}

/// A checkpoint has the boot disk's key, whichever the source needed.
fn boot_from(attached: &mut Value, checkpoint: &Resource, key: Option<&EncryptionKey>) {
    let params = attached.get_mut("initializeParams");
    if let Some(params) = params.and_then(Value::as_object_mut) {
        params.insert("sourceImage".into(), checkpoint.path().into());
        params.remove("sourceImageEncryptionKey");
        params.extend(key.map(|key| ("sourceImageEncryptionKey".into(), key_body(key))));
    }
}

/// Turns the `initializeParams` of an attachment, overlay and all, into the API's `Disk`.
fn split_off_insert(attached: &mut Value, disk: &Resource) -> Value {
    let mut body = Map::new();
    let Some(attached) = attached.as_object_mut() else {
        return body.into();
    };
    attached.insert("source".into(), disk.path().into());
    if let Some(Value::Object(params)) = attached.remove("initializeParams") {
        body.extend(params.into_iter().map(|(name, value)| match name.as_str() {
            "diskName" => ("name".into(), value),
            "diskSizeGb" => ("sizeGb".into(), value),
            "diskType" => ("type".into(), value),
            "resourceManagerTags" => ("params".into(), json!({name: value})),
            _ => (name, value),
        }));
    }
    for name in ["diskEncryptionKey", "guestOsFeatures"] {
        body.extend(attached.get(name).map(|value| (name.into(), value.clone())));
    }
    body.into()
}

fn new_disk(job: &Job, disk: &NewDisk, resource: &Resource) -> Value {
    let config = &job.config;
    let project = &config.project;
    let labels = disk_labels(&config.machine.labels, &disk.labels);
    let labels = match disk.keep {
        true => job.ownership.kept(&labels, "requested"),
        false => job.ownership.temporary(&labels),
    };
    let scope = match disk.is_regional() {
        true => format!("regions/{}", job.zone.region()),
        false => format!("zones/{}", job.zone),
    };
    let replicas = disk.replica_zones(&config.zone, &job.zone);
    let replicas =
        replicas.map(|zones| zones.map(|zone| format!("projects/{project}/zones/{zone}")));
    disk.overlay.over(pruned(json!({
        "name": resource.name(),
        "type": format!("projects/{project}/{scope}/diskTypes/{}", disk.disk_type(&config.machine)),
        "sizeGb": disk.size_gb.map(|size| size.to_string()),
        "sourceImage": disk.source_image.as_ref().map(|image| image.path(project, "global")),
        "provisionedIops": disk.iops.map(|iops| iops.to_string()),
        "provisionedThroughput": disk.throughput.map(|rate| rate.to_string()),
        "replicaZones": replicas,
        "diskEncryptionKey": disk.port().key.map(key_body),
        "labels": labels,
    })))
}

fn local_ssd(job: &Job, disk: &ScratchDisk) -> Value {
    let default_interface = job.config.machine.disk_interface();
    json!({
        "type": "SCRATCH",
        "autoDelete": true,
        "interface": disk.interface.as_ref().unwrap_or(&default_interface),
        "initializeParams": {
            "diskType": format!("zones/{}/diskTypes/local-ssd", job.zone),
            "diskSizeGb": disk.size_gb.to_string(),
        },
    })
}
