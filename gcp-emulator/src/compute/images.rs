//! Images and their families.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::encryption::{check_unlocks, stored_key};
use super::errors::{bad_request, disk_in_use, invalid, not_found};
use super::image_edits::read_deprecation;
use super::image_iam::AccessPolicy;
use super::labels::label_fields;
use super::messages::IMAGE;
use super::operations::{self, Change};
use super::rules::{check_name, check_ready, items, query_flag, text};
use super::scope::{Scope, last_segment};
use super::source::Source;
use super::stamps::{new_resource, overlay, stamp};
use super::{State, catalog, listing};
use crate::guest::DiskContents;
use crate::server::{ApiError, Call, Reply, Routes};

#[derive(Debug)]
pub(super) struct Image {
    pub(super) json: Value,
    /// `None` while it is being made, and for a blank image.
    pub(super) contents: Option<DiskContents>,
    created: Timestamp,
    pub(super) policy: AccessPolicy,
}

pub(super) fn register(routes: &mut Routes) {
    routes.add("compute.images.get", global!("GET", "images/{name}"), get);
    routes.add(
        "compute.images.getFromFamily",
        global!("GET", "images/family/{name}"),
        get_from_family,
    );
    routes.add("compute.images.list", global!("GET", "images"), list);
    routes.add_operation("compute.images.insert", global!("POST", "images"), insert);
    routes.add_operation(
        "compute.images.delete",
        global!("DELETE", "images/{name}"),
        delete,
    );
}

async fn get(call: Call) -> Reply {
    call.accept_query(&[])?;
    let state = &call.shared.world().compute;
    let path = Scope::of(&call, state)?.path("images", call.path("name"));
    Ok(state.images.get(&path)?.json.clone())
}

async fn get_from_family(call: Call) -> Reply {
    call.accept_query(&[])?;
    let state = &call.shared.world().compute;
    let root = Scope::of(&call, state)?.root();
    Ok(state.newest_image(&root, call.path("name"))?.json.clone())
}

async fn list(call: Call) -> Reply {
    let state = &call.shared.world().compute;
    let collection = Scope::of(&call, state)?.collection("images");
    let images = state.images.under(&collection).map(|image| &image.json);
    listing::list(
        &call,
        "imageList",
        &collection,
        &IMAGE.field_names(),
        images,
    )
}

async fn insert(call: Call) -> Reply {
    call.accept_query(&["requestId", "forceCreate"])?;
    let request = IMAGE.read(&call.body)?;
    if items(&request["storageLocations"]).len() > 1 {
        return Err(invalid(
            "resource.storageLocations",
            &request["storageLocations"],
            "At most one location can be specified.",
        ));
    }
    let force = query_flag(&call, "forceCreate")?.unwrap_or_default();
    let archive = request
        .get("rawDisk")
        .map(|disk| check_archive(&call, text(&disk["source"])));
    operations::start(&call, |state, scope| {
        let source = match (
            request["sourceDisk"].as_str(),
            request["sourceImage"].as_str(),
            archive,
        ) {
            (Some(disk), None, None) => {
                state.disk_as_source(scope, disk, &request["sourceDiskEncryptionKey"], force)?
            }
            (None, None, Some(checked)) => checked.map(|()| Source::default())?,
            (None, Some(image), None) => {
                state.image_as_source(scope, image, &request["sourceImageEncryptionKey"])?
            }
            _ => {
                return Err(bad_request(
                    "Exactly one of sourceDisk, sourceImage, sourceSnapshot and rawDisk must be specified.",
                ));
            }
        };
        let (path, json) = state.begin_image(scope, &request, &source)?;
        let warning = source.warning();
        let within_rate = state.count_imaging(&source);
        let (shared, made) = (call.shared.clone(), path.clone());
        let fill = async move {
            within_rate?;
            let contents = source.copy_contents(&shared.hypervisor).await?;
            Ok(shared.world().compute.finish_image(&made, Some(contents))?)
        };
        let change = Change::new("insert", &json, fill).with_warnings(warning);
        Ok(change.or_undo(move |state| state.images.remove(&path)))
    })
}

/// Only the archive's start is looked at, and its image is blank.
fn check_archive(call: &Call, url: &str) -> Result<(), ApiError> {
    let refusal = |rule| invalid("resource.rawDisk.source", url, rule);
    if !url.ends_with(".tar.gz") {
        return Err(refusal("The name must end in .tar.gz."));
    }
    match call.shared.world().storage.at_link(url) {
        None => Err(not_found(url)),
        Some(archive) if archive.starts_with(b"\x1f\x8b") => Ok(()),
        Some(_) => Err(refusal("The tar archive is not a valid image.")),
    }
}

async fn delete(call: Call) -> Reply {
    call.accept_query(&["requestId"])?;
    operations::start(&call, |state, scope| {
        let path = scope.path("images", call.path("name"));
        let image = &mut state.images.get_mut(&path)?.json;
        check_ready(&path, image)?;
        image["status"] = "DELETING".into();
        let deleted = path.clone();
        let change = Change::of_state(&call, "delete", image, move |state| {
            state.images.remove(&deleted);
            Ok(())
        });
        Ok(change.or_undo(move |state| {
            if let Ok(image) = state.images.get_mut(&path) {
                image.json["status"] = "READY".into();
            }
        }))
    })
}

fn storage_locations(request: &Value, source: &Source) -> Result<Value, ApiError> {
    let is_known = |location| {
        ["asia", "eu", "us"].contains(&location) || !catalog::zones_of(location).is_empty()
    };
    if let Some(unknown) = items(&request["storageLocations"])
        .iter()
        .map(text)
        .find(|location| !is_known(*location))
    {
        return Err(invalid(
            "resource.storageLocations",
            unknown,
            "Must be a region or a multi-region.",
        ));
    }
    let nearest = match last_segment(text(
        source.json.get("zone").unwrap_or(&source.json["region"]),
    )) {
        place if place.starts_with("europe-") => "eu",
        place if place.starts_with("asia-") => "asia",
        _ => "us",
    };
    Ok(request
        .get("storageLocations")
        .cloned()
        .unwrap_or_else(|| json!([nearest])))
}

impl State {
    fn newest_image(&self, root: &str, family: &str) -> Result<&Image, ApiError> {
        let collection = format!("{root}/images");
        let is_current = |image: &&Image| {
            image.json["family"] == family
                && image.json["status"] == "READY"
                && matches!(text(&image.json["deprecated"]["state"]), "" | "ACTIVE")
        };
        let newest = self
            .images
            .under(&collection)
            .filter(is_current)
            .max_by_key(|image| image.created);
        newest.ok_or_else(|| not_found(&format!("{collection}/family/{family}")))
    }

    pub(super) fn image_as_source(
        &self,
        scope: &Scope,
        url: &str,
        key: &Value,
    ) -> Result<Source, ApiError> {
        let path = scope.resolve("resource.sourceImage", url, "images")?;
        let image = match path.split_once("/images/family/") {
            Some((root, family)) => self.newest_image(root, family)?,
            None => self.images.get(&path)?,
        };
        check_ready(&path, &image.json)?;
        if let state @ ("OBSOLETE" | "DELETED") = text(&image.json["deprecated"]["state"]) {
            return Err(invalid(
                "resource.sourceImage",
                url,
                format!("The image is {state}."),
            ));
        }
        check_unlocks(
            "resource.sourceImageEncryptionKey",
            key,
            &image.json,
            &image.json["imageEncryptionKey"],
        )?;
        Ok(Source {
            json: image.json.clone(),
            contents: image.contents.clone(),
        })
    }

    fn disk_as_source(
        &self,
        scope: &Scope,
        url: &str,
        key: &Value,
        force: bool,
    ) -> Result<Source, ApiError> {
        let path = scope.resolve("resource.sourceDisk", url, "disks")?;
        let disk = self.disks.get(&path)?;
        check_ready(&path, &disk.json)?;
        let is_running = |user: &&String| {
            self.instances
                .get(user)
                .is_ok_and(|user| user.status() != "TERMINATED")
        };
        if let Some(user) = disk.users.keys().find(is_running).filter(|_| !force) {
            return Err(disk_in_use(&path, user));
        }
        check_unlocks(
            "resource.sourceDiskEncryptionKey",
            key,
            &disk.json,
            &disk.json["diskEncryptionKey"],
        )?;
        Ok(Source {
            json: disk.json.clone(),
            contents: disk.contents.clone(),
        })
    }

    /// Checks `request`, and adds its image as `PENDING`. Gives its path and JSON.
    fn begin_image(
        &mut self,
        scope: &Scope,
        request: &Value,
        source: &Source,
    ) -> Result<(String, Value), ApiError> {
        let path = scope.path("images", check_name("resource.name", &request["name"])?);
        if let Some(family) = request.get("family") {
            check_name("resource.family", family)?;
        }
        let mut json = new_resource("image", &path, request.clone());
        overlay(&mut json, source.inherited_fields(scope, request)?);
        overlay(
            &mut json,
            label_fields("resource.labels", &request["labels"])?,
        );
        let source_field = if source.json["kind"] == "compute#disk" {
            "sourceDisk"
        } else {
            "sourceImage"
        };
        let fields = json!({
            "status": "PENDING",
            "sourceType": "RAW",
            source_field: source.json["selfLink"],
            format!("{source_field}Id"): source.json["id"],
            "diskSizeGb": source.size_gb("resource.diskSizeGb", &request["diskSizeGb"], 10)?,
            "storageLocations": storage_locations(request, source)?,
            "imageEncryptionKey": stored_key("resource.imageEncryptionKey", &request["imageEncryptionKey"])?,
            "sourceDiskEncryptionKey": null,
            "sourceImageEncryptionKey": null,
            "rawDisk": request.get("rawDisk").map(|_| json!({"source": "", "containerType": "TAR"})),
            "params": null,
        });
        overlay(&mut json, fields);
        self.images.check_free(&path)?;
        let created = self.creation_time(scope, &request["family"]);
        json["creationTimestamp"] = stamp(created).into();
        self.images.insert(
            &path,
            Image {
                json: json.clone(),
                contents: None,
                created,
                policy: AccessPolicy::default(),
            },
        );
        Ok((path, json))
    }

    /// Now, but never the millisecond of another of the family, so that a client sees their order.
    fn creation_time(&self, scope: &Scope, family: &Value) -> Timestamp {
        let all = self.images.under(&scope.collection("images"));
        let members = all.filter(|image| !family.is_null() && image.json["family"] == *family);
        let step = SignedDuration::from_millis(1);
        let after = members.filter_map(|image| image.created.checked_add(step).ok());
        after.fold(Timestamp::now(), Timestamp::max)
    }

    fn finish_image(&mut self, path: &str, contents: Option<DiskContents>) -> Result<(), ApiError> {
        let image = self.images.get_mut(path)?;
        image.json["status"] = "READY".into();
        image.contents = contents;
        Ok(())
    }

    pub(super) fn add_blank_image(&mut self, scope: &Scope, image: &Value) -> Result<(), ApiError> {
        let deprecation = image.get("deprecated").map(read_deprecation).transpose()?;
        let created = image.get("creationTimestamp").map(|time| {
            let refusal = |_| {
                invalid(
                    "creationTimestamp",
                    text(time),
                    "Must be an RFC 3339 timestamp.",
                )
            };
            text(time).parse::<Timestamp>().map_err(refusal)
        });
        let created = created.transpose()?;
        let (path, _) = self.begin_image(scope, &IMAGE.read(image)?, &Source::default())?;
        let added = self.images.get_mut(&path)?;
        overlay(&mut added.json, deprecation.unwrap_or_default());
        if let Some(created) = created {
            added.created = created;
            added.json["creationTimestamp"] = stamp(created).into();
        }
        self.finish_image(&path, None)
    }
}
