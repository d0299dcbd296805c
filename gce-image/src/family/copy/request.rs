//! The body of a copy's `images.insert`.

use gcp_types::{Error, ErrorKind, Labels, Result};
use serde_json::{Value, json};

use super::ImageCopy;
use crate::config::labels::RESERVED_PREFIX;
use crate::google::{FoundImage, key_body};
use crate::ownership::{BUILD_LABEL, BuildId, OWNER_LABEL};

impl ImageCopy {
    pub(super) fn request(&self, source: &FoundImage, id: &BuildId) -> Result<Value> {
        self.check(source)?;
        let kms_key = source.kms_key.as_deref().map(|version| {
            let key = version.split("/cryptoKeyVersions/").next();
            json!({"kmsKeyName": key})
        });
        let own_key = self.encryption_key.as_ref().or(self.source_key.as_ref());
        let location = self
            .storage_location
            .as_ref()
            .or(source.storage_locations.first());
        let description = Some(&source.description).filter(|text| !text.is_empty());
        let mut body = source.copy_source();
        for (field, value) in [
            ("name", json!(self.target.name())),
            ("family", json!(self.family)),
            ("description", json!(description)),
            ("labels", json!(self.labels_after(source, id))),
            ("storageLocations", json!(location.map(|place| [place]))),
            (
                "imageEncryptionKey",
                json!(own_key.map(key_body).or(kms_key)),
            ),
            (
                "sourceImageEncryptionKey",
                json!(self.source_key.as_ref().map(key_body)),
            ),
        ] {
            if !value.is_null() {
                body[field] = value;
            }
        }
        Ok(body)
    }

    fn check(&self, source: &FoundImage) -> Result<()> {
        let refusal = |kind, flaw: &str| Error::new(kind, format!("{} is {flaw}", source.image));
        if !source.is_ready() {
            return Err(refusal(ErrorKind::Busy, &source.status));
        }
        if self.family.is_some() && !source.is_current() {
            return Err(refusal(ErrorKind::InvalidInput, &source.deprecation).with_advice(
                "its copy would become the family's newest; reinstate it, or leave out to_family",
            ));
        }
        if source.has_supplied_key && self.source_key.is_none() {
            return Err(refusal(ErrorKind::InvalidInput, "encrypted with a raw key")
                .with_advice("give that key as source_key"));
        }
        Ok(())
    }

    /// The source's expiry would get the copy swept, and its cache labels would renew its age.
    fn labels_after(&self, source: &FoundImage, id: &BuildId) -> Labels {
        let is_carried = |key: &str| key == OWNER_LABEL || !key.starts_with(RESERVED_PREFIX);
        let carried = source.labels.iter().filter(|(key, _)| is_carried(key));
        let mark = [(BUILD_LABEL, id.as_str())];
        carried.chain(self.labels.iter()).chain(mark).collect()
    }
}
