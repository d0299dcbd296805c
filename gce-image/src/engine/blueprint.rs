//! All that one attempt will create, and the requests for it. Nothing here does I/O.

use std::collections::BTreeMap;

use gcp_types::{Input, Labels, ResourceName, Result};
use serde_json::{Value, json};

use super::Job;
use super::login::LoginPlan;
use super::preflight::Findings;
use crate::{Image, Resource};

const DEFAULT_DISK_SIZE_GB: u64 = 20;

/// A VM's metadata, by key.
pub(super) type Metadata = BTreeMap<String, String>;

pub(super) struct Blueprint {
    pub(super) vm: Resource,
    pub(super) vm_body: Value,
    /// The persistent disks that the attempt makes, the boot disk first.
    pub(super) disks: Vec<PlannedDisk>,
    pub(super) has_local_ssd: bool,
    pub(super) image: Option<PlannedImage>,
}

pub(super) struct PlannedDisk {
    pub(super) resource: Resource,
    /// The body of its own insert. Without one, it comes with the VM.
    pub(super) insert: Option<Value>,
    pub(super) is_kept: bool,
}

pub(super) struct PlannedImage {
    pub(super) resource: Resource,
    pub(super) body: Value,
    /// The disk that it is made of.
    pub(super) disk: Resource,
    pub(super) disk_size_gb: u64,
    /// The body for `images.deprecate`.
    pub(super) deprecation: Option<Value>,
}

impl PlannedImage {
    /// The image as it must be once its insert has succeeded.
    pub(super) fn as_made(&self, id: Option<u64>) -> Image {
        let family = self.body.get("family").and_then(Value::as_str);
        Image {
            project: self.resource.project().clone(),
            name: self.resource.name().clone(),
            family: family.and_then(|family| family.parse().ok()),
            id: id.map(|id| id.to_string()).unwrap_or_default(),
            disk_size_gb: self.disk_size_gb,
        }
    }
}

impl Job {
    pub(super) fn blueprint(&self, findings: &Findings, login: &LoginPlan) -> Result<Blueprint> {
        let mut metadata = findings.metadata.clone();
        login.add_to(&mut metadata);
        let source = &findings.source.image;
        let size = self.config.boot_disk.size_gb;
        let size = size.unwrap_or(DEFAULT_DISK_SIZE_GB.max(source.disk_size_gb()));
        Ok(Blueprint {
            vm: self.vm(),
            vm_body: vm(self, source, size, metadata),
            disks: vec![PlannedDisk {
                resource: self.boot_disk(),
                insert: None,
                is_kept: false,
            }],
            has_local_ssd: false,
            image: (!self.config.skip_create_image).then(|| PlannedImage {
                resource: self.names.image.clone(),
                body: image(self),
                disk: self.boot_disk(),
                disk_size_gb: size,
                deprecation: None,
            }),
        })
    }
}

fn vm(job: &Job, source: &Image, size: u64, metadata: Metadata) -> Value {
    let config = &job.config;
    let items = metadata
        .into_iter()
        .map(|(key, value)| json!({"key": key, "value": value}));
    let machine = &config.machine;
    let labels = job.ownership.temporary(&machine.labels);
    let machine_type = machine.machine_type.get();
    let tags: Vec<&ResourceName> = config.network.tags.iter().filter_map(Input::get).collect();
    let account = machine.service_account.email();
    machine.overlay.over(without_nulls(json!({
        "name": job.vm().name(),
        "description": "Temporary VM of an image build",
        "machineType": machine_type.map(|name| format!("zones/{}/machineTypes/{name}", job.zone)),
        "labels": labels,
        "disks": [boot_disk(job, source, size, &labels)],
        "networkInterfaces": [network_interface(job)],
        "metadata": {"items": items.collect::<Vec<_>>()},
        "tags": (!tags.is_empty()).then(|| json!({"items": tags})),
        "serviceAccounts": account.map(|email| json!([{"email": email, "scopes": machine.scope_urls()}])),
    })))
}

fn image(job: &Job) -> Value {
    let image = &job.config.image;
    image.overlay.over(without_nulls(json!({
        "name": job.names.image.name(),
        "family": image.family.as_ref().and_then(Input::get),
        "description": image.description,
        "labels": job.ownership.lasting(&image.labels),
        "sourceDisk": job.boot_disk().path(),
    })))
}

fn boot_disk(job: &Job, source: &Image, size: u64, labels: &Labels) -> Value {
    let disk = &job.config.boot_disk;
    let disk_type = disk.disk_type.as_ref();
    disk.overlay.over(json!({
        "boot": true,
        // The disk goes with the VM, which saves an operation and leaves less to leak.
        "autoDelete": true,
        "initializeParams": without_nulls(json!({
            "diskName": job.boot_disk().name(),
            "sourceImage": source.path(),
            "diskSizeGb": size.to_string(),
            "diskType": disk_type.map(|name| format!("zones/{}/diskTypes/{name}", job.zone)),
            "labels": labels,
        })),
    }))
}

fn network_interface(job: &Job) -> Value {
    let config = &job.config;
    let network = &config.network;
    let external = json!([{"name": "External NAT", "type": "ONE_TO_ONE_NAT"}]);
    network.overlay.over(without_nulls(json!({
        "network": network.network_path(&config.project),
        "subnetwork": network.subnetwork_path(&config.project, &job.zone),
        "accessConfigs": network.external_ip.then_some(external),
    })))
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
