//! The bodies of `images.insert` and `images.deprecate`.

use gcp_types::{Input, Labels, ResourceName, Result};
use serde_json::{Map, Value, json};

use super::disks::ImagedDisk;
use super::{Findings, Job, PlannedImage, key_body, pruned};
use crate::ImageOptions;
use crate::google::FoundImage;

pub(super) fn plan(job: &Job, findings: &Findings, disk: ImagedDisk) -> PlannedImage {
    // Compute Engine remembers a disk's KMS key, but not a raw one.
    let disk_key = disk.key.as_ref().filter(|key| key.raw_key().is_some());
    let source = json!({
        "sourceDisk": disk.resource.path(),
        "sourceDiskEncryptionKey": disk_key.map(key_body),
        "shieldedInstanceInitialState": findings.secure_boot_keys,
    });
    PlannedImage {
        disk: Some(disk.resource),
        disk_size_gb: disk.size_gb.unwrap_or_default(),
        ..plan_from(job, source)
    }
}

/// An image of the archive at `url` in Cloud Storage.
pub(in crate::engine) fn plan_import(
    job: &Job,
    url: &str,
    secure_boot_keys: Option<Value>,
) -> PlannedImage {
    let source = json!({
        "rawDisk": {"source": url},
        "shieldedInstanceInitialState": secure_boot_keys,
    });
    plan_from(job, source)
}

/// A copy of an image that was made with the same options.
pub(in crate::engine) fn plan_copy(job: &Job, original: &FoundImage) -> PlannedImage {
    let mut plan = plan_from(job, original.copy_source());
    plan.disk_size_gb = original.image.disk_size_gb();
    if let Some(key) = plan.supplied_key().cloned() {
        plan.body["sourceImageEncryptionKey"] = key;
    }
    plan
}

impl PlannedImage {
    /// The family that it ends up in, which an overlay may have set.
    pub(in crate::engine) fn family(&self) -> Option<ResourceName> {
        self.body["family"].as_str()?.parse().ok()
    }

    /// The image's key, if whoever reads the image must give it. Google remembers a KMS key.
    pub(in crate::engine) fn supplied_key(&self) -> Option<&Value> {
        // An overlay may spell a field in snake case.
        let key = self.body.get("imageEncryptionKey");
        let key = key.or_else(|| self.body.get("image_encryption_key"))?;
        let is_kms = key.get("kmsKeyName").or_else(|| key.get("kms_key_name"));
        is_kms.is_none().then_some(key)
    }

    pub(in crate::engine) fn with_labels(&self, labels: &Labels) -> Self {
        let mut plan = self.clone();
        for (key, value) in labels.iter() {
            plan.body["labels"][key] = value.into();
        }
        plan
    }

    /// The image until it has passed its checks: in no family, and due for a sweep.
    pub(in crate::engine) fn as_candidate(&self, job: &Job, is_name_taken: bool) -> Result<Self> {
        let mut plan = self.with_labels(&job.ownership.temporary(&Labels::new()));
        if is_name_taken {
            plan.resource = job.candidate_image()?;
            plan.body["name"] = plan.resource.name().as_str().into();
        }
        if let Some(fields) = plan.body.as_object_mut() {
            fields.remove("family");
        }
        Ok(plan)
    }
}

fn plan_from(job: &Job, source: Value) -> PlannedImage {
    let (image, resource) = (&job.config.image, &job.names.image);
    let options = &image.options;
    let licenses = options.licenses.iter();
    let licenses = licenses.map(|license| license.path(resource.project(), "global"));
    let features = options.guest_os_features.iter();
    let features = features.map(|feature| json!({"type": feature}));
    let mut body = json!({
        "name": resource.name(),
        "family": image.family.as_ref().and_then(Input::get),
        "description": image.description,
        "labels": job.ownership.lasting(&image.labels),
        "imageEncryptionKey": options.encryption_key.as_ref().map(key_body),
        "licenses": licenses.collect::<Vec<_>>(),
        "guestOsFeatures": features.collect::<Vec<_>>(),
        "storageLocations": options.storage_location.as_slice(),
        "architecture": options.architecture,
    });
    if let (Some(fields), Value::Object(source)) = (body.as_object_mut(), source) {
        fields.extend(source);
    }
    PlannedImage {
        resource: resource.clone(),
        body: options.overlay.over(pruned(body)),
        disk: None,
        disk_size_gb: 0,
        deprecation: deprecation(options),
    }
}

fn deprecation(options: &ImageOptions) -> Option<Value> {
    let mut status: Map<_, _> = options
        .deprecation_dates()
        .map(|(field, date)| (field.to_owned(), date.to_string().into()))
        .collect();
    if status.is_empty() {
        return None;
    }
    status.insert("state".into(), "ACTIVE".into());
    Some(status.into())
}
