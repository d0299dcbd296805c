//! The bodies of a build's inserts, as pure functions of its config.

use std::collections::BTreeMap;

use gcp_comm::PublicKey;
use gcp_types::{Input, Labels, ResourceName};
use serde_json::{Value, json};

use super::{BuildId, Names};
use crate::config::BUILD_LABEL;
use crate::{Image, ImageConfig};

const DEFAULT_DISK_SIZE_GB: u64 = 20;

pub(super) fn vm(
    config: &ImageConfig,
    names: &Names,
    id: &BuildId,
    source: &Image,
    key: &PublicKey,
) -> Value {
    let machine = &config.machine;
    let labels = owned_by(id, &machine.labels);
    let machine_type = machine.machine_type.get();
    let tags: Vec<&ResourceName> = config.network.tags.iter().filter_map(Input::get).collect();
    let account = machine.service_account.email();
    machine.overlay.over(without_nulls(json!({
        "name": names.vm.name(),
        "description": "Temporary VM of an image build",
        "machineType": machine_type.map(|name| format!("zones/{}/machineTypes/{name}", config.zone)),
        "labels": labels,
        "disks": [boot_disk(config, names, source, &labels)],
        "networkInterfaces": [network_interface(config)],
        "metadata": {"items": metadata(config, key)},
        "tags": (!tags.is_empty()).then(|| json!({"items": tags})),
        "serviceAccounts": account.map(|email| json!([{"email": email, "scopes": machine.scope_urls()}])),
    })))
}

pub(super) fn image(config: &ImageConfig, names: &Names, id: &BuildId) -> Value {
    let image = &config.image;
    image.overlay.over(without_nulls(json!({
        "name": names.image.name(),
        "family": image.family.as_ref().and_then(Input::get),
        "description": image.description,
        "labels": owned_by(id, &image.labels),
        "sourceDisk": names.boot_disk.path(),
    })))
}

fn boot_disk(config: &ImageConfig, names: &Names, source: &Image, labels: &Labels) -> Value {
    let disk = &config.boot_disk;
    let size = disk
        .size_gb
        .unwrap_or(DEFAULT_DISK_SIZE_GB.max(source.disk_size_gb()));
    let disk_type = disk.disk_type.as_ref();
    disk.overlay.over(json!({
        "boot": true,
        // The disk goes with the VM, which saves an operation and leaves less to leak.
        "autoDelete": true,
        "initializeParams": without_nulls(json!({
            "diskName": names.boot_disk.name(),
            "sourceImage": source.path(),
            "diskSizeGb": size.to_string(),
            "diskType": disk_type.map(|name| format!("zones/{}/diskTypes/{name}", config.zone)),
            "labels": labels,
        })),
    }))
}

fn network_interface(config: &ImageConfig) -> Value {
    let network = &config.network;
    let external = json!([{"name": "External NAT", "type": "ONE_TO_ONE_NAT"}]);
    network.overlay.over(without_nulls(json!({
        "network": network.network_path(&config.project),
        "subnetwork": network.subnetwork_path(&config.project, &config.zone),
        "accessConfigs": network.external_ip.then_some(external),
    })))
}

fn metadata(config: &ImageConfig, key: &PublicKey) -> Vec<Value> {
    let given = config.machine.metadata.iter();
    let mut items: BTreeMap<_, _> = given
        .map(|(key, value)| (key.clone(), value.expose().to_owned()))
        .collect();
    // The first lets the guest publish its host keys. The second keeps the accounts of all who
    // have a key in the project out of the image.
    for setting in ["enable-guest-attributes", "block-project-ssh-keys"] {
        items
            .entry(setting.to_owned())
            .or_insert_with(|| "TRUE".to_owned());
    }
    let user = &config.access.user;
    let ours = format!("{user}:{key} {user}");
    items
        .entry("ssh-keys".to_owned())
        .and_modify(|theirs| *theirs = format!("{ours}\n{theirs}"))
        .or_insert(ours);
    items
        .into_iter()
        .map(|(key, value)| json!({"key": key, "value": value}))
        .collect()
}

fn owned_by(id: &BuildId, labels: &Labels) -> Labels {
    let mut labels = labels.clone();
    labels.insert(BUILD_LABEL, id.as_str());
    labels
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
