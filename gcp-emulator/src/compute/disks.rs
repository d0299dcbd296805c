//! Zonal and regional persistent disks.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::encryption::stored_key;
use super::errors::disk_in_use;
use super::imaging_rate::Imagings;
use super::labels::label_fields;
use super::messages::DISK;
use super::operations::{self, Change, Outcome};
use super::rules::{check_name, check_ready};
use super::scope::{Scope, link};
use super::source::Source;
use super::stamps::{new_resource, now, overlay};
use super::{State, disk_types, labels, listing};
use crate::guest::DiskContents;
use crate::server::{ApiError, Call, Reply, Routes};
use crate::world::Shared;

const BLANK_DISK_GB: i64 = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    ReadOnly,
    ReadWrite,
}

#[derive(Debug)]
pub(super) struct Disk {
    pub(super) json: Value,
    /// `None` while it is being made.
    pub(super) contents: Option<DiskContents>,
    /// The paths of the VMs that it is attached to.
    pub(super) users: BTreeMap<String, Access>,
    pub(super) imagings: Imagings,
}

impl Disk {
    pub(super) fn attach(&mut self, instance: &str, access: Access) {
        self.users.insert(instance.to_owned(), access);
        self.show_users("lastAttachTimestamp");
    }

    pub(super) fn detach(&mut self, instance: &str) {
        self.users.remove(instance);
        self.show_users("lastDetachTimestamp");
    }

    fn show_users(&mut self, timestamp_field: &str) {
        let users: Vec<String> = self.users.keys().map(|user| link(user)).collect();
        let users = (!users.is_empty()).then_some(users);
        overlay(
            &mut self.json,
            json!({"users": users, timestamp_field: now()}),
        );
    }
}

/// A disk whose request has passed every check but that of its name being free.
#[derive(Debug)]
pub(super) struct NewDisk {
    pub(super) path: String,
    pub(super) json: Value,
    pub(super) source: Source,
}

impl NewDisk {
    pub(super) fn from_request(
        state: &State,
        scope: &Scope,
        request: &Value,
    ) -> Result<Self, ApiError> {
        let path = scope.path("disks", check_name("resource.name", &request["name"])?);
        let source = match request["sourceImage"].as_str() {
            Some(image) => {
                state.image_as_source(scope, image, &request["sourceImageEncryptionKey"])?
            }
            None => Source::default(),
        };
        let size_gb = source.size_gb("resource.sizeGb", &request["sizeGb"], BLANK_DISK_GB)?;

        let mut json = new_resource("disk", &path, json!({"physicalBlockSizeBytes": "4096"}));
        overlay(&mut json, request.clone());
        overlay(&mut json, source.inherited_fields(scope, request)?);
        overlay(
            &mut json,
            label_fields("resource.labels", &request["labels"])?,
        );
        let fields = json!({
            "status": "CREATING",
            "type": disk_types::check(scope, request, &size_gb)?,
            "replicaZones": disk_types::replica_zones(scope, request)?,
            "sizeGb": size_gb,
            "sourceImage": source.json["selfLink"],
            "sourceImageId": source.json["id"],
            "diskEncryptionKey": stored_key("resource.diskEncryptionKey", &request["diskEncryptionKey"])?,
            "sourceImageEncryptionKey": null,
            "params": null,
        });
        overlay(&mut json, fields);
        overlay(&mut json, scope.place_fields());
        Ok(Self { path, json, source })
    }

    /// Adds the disk as `CREATING`.
    pub(super) fn begin(&self, state: &mut State) {
        state.disks.insert(
            &self.path,
            Disk {
                json: self.json.clone(),
                contents: None,
                users: BTreeMap::new(),
                imagings: Imagings::default(),
            },
        );
    }

    /// Copies the source, and makes the disk `READY`.
    pub(super) async fn fill(&self, shared: &Shared) -> Outcome {
        let contents = self.source.copy_contents(&shared.hypervisor).await?;
        let state = &mut shared.world().compute;
        let disk = state.disks.get_mut(&self.path)?;
        disk.contents = Some(contents);
        disk.json["status"] = "READY".into();
        Ok(())
    }
}

pub(super) fn register(routes: &mut Routes) {
    routes.add("compute.disks.get", zonal!("GET", "disks/{name}"), get);
    routes.add("compute.disks.list", zonal!("GET", "disks"), list);
    routes.add_operation("compute.disks.insert", zonal!("POST", "disks"), insert);
    routes.add_operation(
        "compute.disks.delete",
        zonal!("DELETE", "disks/{name}"),
        delete,
    );
    routes.add_operation(
        "compute.disks.setLabels",
        zonal!("POST", "disks/{name}/setLabels"),
        set_labels,
    );
    routes.add(
        "compute.disks.aggregatedList",
        "GET /compute/v1/projects/{project}/aggregated/disks",
        aggregated_list,
    );
    routes.add(
        "compute.regionDisks.get",
        regional!("GET", "disks/{name}"),
        get,
    );
    routes.add("compute.regionDisks.list", regional!("GET", "disks"), list);
    routes.add_operation(
        "compute.regionDisks.insert",
        regional!("POST", "disks"),
        insert,
    );
    routes.add_operation(
        "compute.regionDisks.delete",
        regional!("DELETE", "disks/{name}"),
        delete,
    );
    routes.add_operation(
        "compute.regionDisks.setLabels",
        regional!("POST", "disks/{name}/setLabels"),
        set_labels,
    );
}

async fn get(call: Call) -> Reply {
    call.accept_query(&[])?;
    let state = &call.shared.world().compute;
    let path = Scope::of(&call, state)?.path("disks", call.path("name"));
    Ok(state.disks.get(&path)?.json.clone())
}

async fn list(call: Call) -> Reply {
    let state = &call.shared.world().compute;
    let collection = Scope::of(&call, state)?.collection("disks");
    let disks = state.disks.under(&collection).map(|disk| &disk.json);
    listing::list(&call, "diskList", &collection, &DISK.field_names(), disks)
}

async fn aggregated_list(call: Call) -> Reply {
    let state = &call.shared.world().compute;
    let project = format!("projects/{}", Scope::of(&call, state)?.project);
    let disks = state.disks.under(&project).map(|disk| &disk.json);
    listing::aggregated(&call, "disk", &DISK.field_names(), disks)
}

async fn insert(call: Call) -> Reply {
    call.accept_query(&["requestId", "sourceImage"])?;
    let mut request = DISK.read(&call.body)?;
    if let Some(image) = call.query("sourceImage") {
        request["sourceImage"] = image.into();
    }
    operations::start(&call, |state, scope| {
        let disk = NewDisk::from_request(state, scope, &request)?;
        state.disks.check_free(&disk.path)?;
        disk.begin(state);
        let (path, json, warning) = (disk.path.clone(), disk.json.clone(), disk.source.warning());
        let shared = call.shared.clone();
        let change = Change::new("insert", &json, async move { disk.fill(&shared).await });
        Ok(change
            .with_warnings(warning)
            .or_undo(move |state| state.disks.remove(&path)))
    })
}

async fn delete(call: Call) -> Reply {
    call.accept_query(&["requestId"])?;
    operations::start(&call, |state, scope| {
        let path = scope.path("disks", call.path("name"));
        if let Some(user) = state.user_of_disk(&path) {
            return Err(disk_in_use(&path, user));
        }
        let disk = &mut state.disks.get_mut(&path)?.json;
        check_ready(&path, disk)?;
        disk["status"] = "DELETING".into();
        let deleted = path.clone();
        let change = Change::of_state(&call, "delete", disk, move |state| {
            state.disks.remove(&deleted);
            Ok(())
        });
        Ok(change.or_undo(move |state| {
            if let Ok(disk) = state.disks.get_mut(&path) {
                disk.json["status"] = "READY".into();
            }
        }))
    })
}

async fn set_labels(call: Call) -> Reply {
    call.accept_query(&["requestId"])?;
    labels::set(&call, "disks", |state, path| {
        let disk = &mut state.disks.get_mut(path)?.json;
        check_ready(path, disk)?;
        Ok(disk)
    })
}

impl State {
    /// The path of a VM that has the disk attached, or of an image that is being made from it.
    pub(super) fn user_of_disk(&self, path: &str) -> Option<&str> {
        let disk = self.disks.get(path).ok()?;
        let instance = disk.users.keys().next().map(String::as_str);
        instance.or_else(|| {
            let reads_it = |image: &Value| {
                image["status"] == "PENDING" && image["sourceDiskId"] == disk.json["id"]
            };
            self.images
                .iter()
                .find(|(_, image)| reads_it(&image.json))
                .map(|(path, _)| path)
        })
    }
}
