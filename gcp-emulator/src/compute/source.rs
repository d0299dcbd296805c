//! The disk or image from which another is made, and what the new one inherits from it.

use serde_json::{Value, json};

use super::errors::invalid;
use super::rules::{int64, items, text};
use super::scope::{Scope, link};
use crate::guest::{DiskContents, Hypervisor};
use crate::server::ApiError;

const LARGEST_DISK_GB: i64 = 65_536;

/// The default is no source: a blank disk.
#[derive(Debug, Default)]
pub(super) struct Source {
    /// The source as the API gives it.
    pub(super) json: Value,
    pub(super) contents: Option<DiskContents>,
}

impl Source {
    pub(super) async fn copy_contents(
        &self,
        hypervisor: &Hypervisor,
    ) -> gcp_types::Result<DiskContents> {
        match &self.contents {
            Some(contents) => contents.copy().await,
            None => Ok(hypervisor.blank_disk()),
        }
    }

    /// The warning that an operation gives when it uses a deprecated image.
    pub(super) fn warning(&self) -> Option<Value> {
        (self.json["deprecated"]["state"] == "DEPRECATED").then(|| {
            let message = format!(
                "The resource '{}' is deprecated.",
                text(&self.json["selfLink"])
            );
            json!({"code": "DEPRECATED_RESOURCE_USED", "message": message})
        })
    }

    /// The new resource's size: as requested, or else the source's, or else `default`.
    pub(super) fn size_gb(
        &self,
        field: &str,
        requested: &Value,
        default: i64,
    ) -> Result<String, ApiError> {
        let own = int64(&self.json["sizeGb"]).or_else(|| int64(&self.json["diskSizeGb"]));
        let size = int64(requested).or(own).unwrap_or(default);
        if let Some(own) = own.filter(|own| size < *own) {
            return Err(invalid(
                field,
                size,
                format!("Requested disk size cannot be smaller than the image size ({own} GB)"),
            ));
        }
        if !(10..=LARGEST_DISK_GB).contains(&size) {
            return Err(invalid(
                field,
                size,
                format!("Disk size must be from 10 to {LARGEST_DISK_GB} GB."),
            ));
        }
        Ok(size.to_string())
    }

    /// The fields of `request` that add to those of the source.
    pub(super) fn inherited_fields(
        &self,
        scope: &Scope,
        request: &Value,
    ) -> Result<Value, ApiError> {
        let mut licenses = Vec::new();
        for license in items(&request["licenses"]) {
            licenses
                .push(link(&scope.resolve("resource.licenses", text(license), "licenses")?).into());
        }
        Ok(json!({
            "architecture": request.get("architecture").unwrap_or(&self.json["architecture"]),
            "guestOsFeatures": union(&self.json["guestOsFeatures"], items(&request["guestOsFeatures"])),
            "licenses": union(&self.json["licenses"], &licenses),
        }))
    }
}

fn union(inherited: &Value, added: &[Value]) -> Option<Vec<Value>> {
    let mut all = items(inherited).to_vec();
    for item in added {
        if !all.contains(item) {
            all.push(item.clone());
        }
    }
    (!all.is_empty()).then_some(all)
}
