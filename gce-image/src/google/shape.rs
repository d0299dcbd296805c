//! The form of the objects in requests.

use gcp_types::{EncryptionKey, Error, ErrorKind, Result};
use google_cloud_compute_v1::model;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// An object of the API that an overlay can change.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    AttachedDisk,
    Disk,
    Image,
    Instance,
    NetworkInterface,
}

impl Shape {
    /// Fails if a field that Google's model knows has the wrong type. Other fields pass.
    pub(crate) fn check(self, json: Value) -> Result<()> {
        self.canonical(&json).map(drop)
    }

    /// The same, and gives the object as Google's own clients would write it.
    pub(super) fn canonical(self, json: &Value) -> Result<Value> {
        match self {
            Self::AttachedDisk => through::<model::AttachedDisk>(json),
            Self::Disk => through::<model::Disk>(json),
            Self::Image => through::<model::Image>(json),
            Self::Instance => through::<model::Instance>(json),
            Self::NetworkInterface => through::<model::NetworkInterface>(json),
        }
    }
}

/// The models keep fields that they do not know, so nothing is lost on the way.
fn through<Model: Serialize + DeserializeOwned>(json: &Value) -> Result<Value> {
    // From bytes, as answers are, so that the models' large readers are compiled only once.
    let model = serde_json::from_slice::<Model>(json.to_string().as_bytes());
    model.and_then(serde_json::to_value).map_err(|cause| {
        // The start of serde's text quotes the value, which may be an encryption key.
        let cause = cause.to_string();
        let (cause, _) = cause.rsplit_once(" at line ").unwrap_or((&cause, ""));
        let message = match cause.rsplit_once(", expected ") {
            Some((_, expected)) => format!("Compute Engine's API expects {expected}"),
            None => "the value does not fit Compute Engine's API".to_owned(),
        };
        Error::new(ErrorKind::InvalidInput, message)
    })
}

/// The API's `CustomerEncryptionKey`.
pub(crate) fn key_body(key: &EncryptionKey) -> Value {
    match key.raw_key() {
        Some(raw) => json!({"rawKey": raw.expose()}),
        None => json!({"kmsKeyName": key.kms_name()}),
    }
}
