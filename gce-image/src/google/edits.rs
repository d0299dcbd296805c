//! Changes that depend on what a resource holds now.

use std::collections::BTreeMap;
use std::time::Duration;

use gcp_types::{Error, ErrorKind, Labels, Result};
use google_cloud_compute_v1::model;
use serde_json::json;

use super::change::Change;
use super::{Begun, Compute, Mutation};
use crate::Resource;

/// How often a change is tried when another gets in between the read and the write.
const TRIES: usize = 5;

impl Mutation {
    /// For a dry run, which knows no fingerprint.
    pub(crate) fn label_image(image: &Resource, labels: &Labels) -> Self {
        Self::new(image, set_labels(labels, None))
    }
}

impl Compute {
    pub(crate) async fn relabel_disk(
        &self,
        disk: &Resource,
        edit: impl Fn(&Labels) -> Labels,
        limit: Duration,
    ) -> Result<()> {
        let prepare = || async {
            let found = self.get_disk(disk).await?;
            let labels = edit(&Labels::from_iter(found.labels));
            Ok(set_labels(&labels, found.label_fingerprint.as_deref()))
        };
        self.change_unless_stale(disk, prepare, limit).await
    }

    /// After a lost reply `edit` may be given its own result.
    pub(crate) async fn relabel_image(
        &self,
        image: &Resource,
        edit: impl Fn(&Labels) -> Labels,
        limit: Duration,
    ) -> Result<()> {
        let prepare = || async {
            let found = self.get_image(image).await?;
            let labels = edit(&Labels::from_iter(found.labels));
            Ok(set_labels(&labels, found.label_fingerprint.as_deref()))
        };
        self.change_unless_stale(image, prepare, limit).await
    }

    /// Sets one key of a VM's metadata to what `edit` makes of its present value.
    pub(crate) async fn edit_metadata(
        &self,
        vm: &Resource,
        key: &str,
        edit: impl Fn(Option<&str>) -> String,
        limit: Duration,
    ) -> Result<()> {
        let edit_key = |items: &mut BTreeMap<String, String>| {
            let value = edit(items.get(key).map(String::as_str));
            items.insert(key.to_owned(), value);
        };
        self.edit_all_metadata(vm, edit_key, limit).await
    }

    pub(crate) async fn edit_all_metadata(
        &self,
        vm: &Resource,
        edit: impl Fn(&mut BTreeMap<String, String>),
        limit: Duration,
    ) -> Result<()> {
        let prepare = || self.metadata_change(vm, &edit);
        self.change_unless_stale(vm, prepare, limit).await
    }

    /// Sets one key, and returns as soon as Google has accepted that.
    pub(crate) async fn begin_to_set_metadata(
        &self,
        vm: &Resource,
        key: &str,
        value: &str,
    ) -> Result<Begun> {
        let edit =
            |items: &mut BTreeMap<_, _>| drop(items.insert(key.to_owned(), value.to_owned()));
        let change = self.metadata_change(vm, edit).await?;
        self.begin(Mutation::new(vm, change)).await
    }

    async fn metadata_change(
        &self,
        vm: &Resource,
        edit: impl Fn(&mut BTreeMap<String, String>),
    ) -> Result<Change> {
        let mut metadata = self.get_instance(vm).await?.metadata.unwrap_or_default();
        let items = metadata.items.drain(..);
        let items = items.filter_map(|item| Some((item.key?, item.value.unwrap_or_default())));
        let mut items = items.collect();
        edit(&mut items);
        let item = |(key, value): (String, String)| {
            model::metadata::Items::new().set_key(key).set_value(value)
        };
        metadata.items = items.into_iter().map(item).collect();
        Ok(Change::SetMetadata(json!(metadata)))
    }

    /// Lets `disk` outlive `vm`.
    pub(crate) async fn spare_disk(
        &self,
        vm: &Resource,
        disk: &Resource,
        limit: Duration,
    ) -> Result<()> {
        let path = disk.path();
        let is_it = |source: &str| source.ends_with(&path);
        let mut attached = self.get_instance(vm).await?.disks.into_iter();
        let device = attached.find(|found| found.source.as_deref().is_some_and(is_it));
        let Some(device) = device.and_then(|found| found.device_name) else {
            let message = format!("{disk} is not attached to {vm}");
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        self.change(Mutation::new(vm, Change::SpareDisk { device }), limit)
            .await
    }

    async fn change_unless_stale<Prepared: Future<Output = Result<Change>>>(
        &self,
        target: &Resource,
        prepare: impl Fn() -> Prepared,
        limit: Duration,
    ) -> Result<()> {
        let mut tries = 1..TRIES;
        loop {
            let mutation = Mutation::new(target, prepare().await?);
            match self.change(mutation, limit).await {
                Err(error) if error.kind() == ErrorKind::Conflict && tries.next().is_some() => {}
                outcome => return outcome,
            }
        }
    }
}

/// The request has one shape for images and for disks of either kind.
fn set_labels(labels: &Labels, fingerprint: Option<&[u8]>) -> Change {
    let request = model::GlobalSetLabelsRequest::new()
        .set_labels(labels.iter())
        .set_or_clear_label_fingerprint(fingerprint.map(<[u8]>::to_vec));
    Change::SetLabels(json!(request))
}
