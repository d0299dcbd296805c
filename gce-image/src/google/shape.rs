use gcp_types::{Error, ErrorKind, Result};
use google_cloud_compute_v1::model;
use serde::de::DeserializeOwned;
use serde_json::Value;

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
    /// Fails if a field that the client knows has the wrong type. Other fields pass.
    pub(crate) fn check(self, json: Value) -> Result<()> {
        match self {
            Self::AttachedDisk => to_model::<model::AttachedDisk>(json).map(drop),
            Self::Disk => to_model::<model::Disk>(json).map(drop),
            Self::Image => to_model::<model::Image>(json).map(drop),
            Self::Instance => to_model::<model::Instance>(json).map(drop),
            Self::NetworkInterface => to_model::<model::NetworkInterface>(json).map(drop),
        }
    }
}

/// The models keep fields that they do not know, so nothing is lost on the way.
pub(super) fn to_model<T: DeserializeOwned>(json: Value) -> Result<T> {
    serde_json::from_value(json).map_err(|cause| {
        // The start of serde's text quotes the value, which may be an encryption key.
        let cause = cause.to_string();
        let message = match cause.rsplit_once(", expected ") {
            Some((_, expected)) => format!("Compute Engine's API expects {expected}"),
            None => "the value does not fit Compute Engine's API".to_owned(),
        };
        Error::new(ErrorKind::InvalidInput, message)
    })
}
