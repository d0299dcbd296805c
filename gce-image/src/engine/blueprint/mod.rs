//! All that one attempt will create, and the requests for it. Nothing here does I/O.

mod checkpoint;
mod disks;
mod image;
mod network;
mod scheduling;
mod vm;

use std::collections::BTreeMap;

use gcp_types::Result;
use serde_json::Value;

pub(super) use checkpoint::checkpoint_body;
pub(super) use image::{plan_copy, plan_import};

use super::Job;
use super::checkpoint::Saved;
use super::login::LoginPlan;
use super::preflight::Findings;
use crate::config::check_metadata;
use crate::google::key_body;
use crate::resource::ImageDetails;
use crate::{Image, Resource};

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

#[derive(Clone)]
pub(super) struct PlannedImage {
    pub(super) resource: Resource,
    pub(super) body: Value,
    /// The disk that it is made of, unless it is imported.
    pub(super) disk: Option<Resource>,
    /// Zero if only Compute Engine knows it.
    pub(super) disk_size_gb: u64,
    /// The body for `images.deprecate`.
    pub(super) deprecation: Option<Value>,
}

impl PlannedImage {
    /// The image as it must be once its insert has succeeded.
    pub(super) fn as_made(&self, id: Option<u64>) -> Image {
        Image {
            project: self.resource.project().clone(),
            name: self.resource.name().clone(),
            family: self.family(),
            id: id.map(|id| id.to_string()).unwrap_or_default(),
            details: Box::new(ImageDetails {
                disk_size_gb: self.disk_size_gb,
                labels: serde_json::from_value(self.body["labels"].clone()).unwrap_or_default(),
                created: None,
            }),
        }
    }
}

impl Job {
    pub(super) fn blueprint(&self, findings: &Findings, login: &LoginPlan) -> Result<Blueprint> {
        self.blueprint_from(Saved::found(findings).as_ref(), findings, login)
    }

    /// The VM boots from `saved`, or else from the source.
    pub(super) fn blueprint_from(
        &self,
        saved: Option<&Saved>,
        findings: &Findings,
        login: &LoginPlan,
    ) -> Result<Blueprint> {
        let mut metadata = findings.metadata.clone();
        login.add_to(&mut metadata);
        self.add_startup_script(findings, &mut metadata);
        if saved.is_some() {
            self.retire_scripts(findings, &mut metadata);
        }
        check_metadata(&metadata)
            .map_err(|error| error.context("with the keys that the build adds"))?;

        let disks = disks::plan(self, &findings.source.image, saved)?;
        let interfaces = network::interfaces(self, findings)?;
        Ok(Blueprint {
            vm: self.vm(),
            vm_body: vm::body(self, &disks, &interfaces, &metadata),
            image: (!self.config.skip_create_image)
                .then(|| image::plan(self, findings, disks.imaged)),
            disks: disks.made,
            has_local_ssd: disks.has_local_ssd,
        })
    }
}

/// Leaves out what is unset: null, and lists and objects that hold nothing else.
fn pruned(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => fields.retain(|_, field| {
            *field = pruned(field.take());
            !field.is_null()
        }),
        Value::Array(items) if items.is_empty() => return Value::Null,
        _ => {}
    }
    match value.as_object().is_some_and(|fields| fields.is_empty()) {
        true => Value::Null,
        false => value,
    }
}
