//! The body of `images.insert` for a checkpoint.

use gcp_types::Labels;
use serde_json::{Value, json};

use super::{Job, key_body, pruned};
use crate::Resource;

/// It is in no family, and as well protected as the disk that it is made of.
pub(in crate::engine) fn checkpoint_body(job: &Job, image: &Resource, labels: &Labels) -> Value {
    let disk = &job.config.boot_disk;
    pruned(json!({
        "name": image.name(),
        "description": "Checkpoint of an image build",
        "labels": labels,
        "sourceDisk": job.boot_disk().path(),
        "sourceDiskEncryptionKey": disk.supplied_key().map(key_body),
        "imageEncryptionKey": disk.encryption_key.as_ref().map(key_body),
        "storageLocations": job.config.image.options.storage_location.as_slice(),
    }))
}
