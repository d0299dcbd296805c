//! Encryption keys. Nothing is encrypted, but a key that the customer supplied must be repeated
//! wherever the disk or image is read.

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::errors::invalid;
use super::rules::text;
use crate::server::ApiError;

/// A request's key as Google keeps it: a raw key becomes its hash.
pub(super) fn stored_key(field: &str, key: &Value) -> Result<Value, ApiError> {
    match (key["rawKey"].as_str(), key["kmsKeyName"].as_str()) {
        (None, None) => Ok(Value::Null),
        (Some(_), Some(_)) => Err(invalid(field, "", "Give either rawKey or kmsKeyName.")),
        (Some(raw), None) => {
            let bytes = STANDARD.decode(raw).ok().filter(|bytes| bytes.len() == 32);
            let bytes =
                bytes.ok_or_else(|| invalid(field, "", "rawKey must be 256 bits in base64."))?;
            Ok(json!({"sha256": STANDARD.encode(digest(&SHA256, &bytes))}))
        }
        (None, Some(name)) => {
            let mut stored = key.clone();
            match name.split('/').collect::<Vec<_>>()[..] {
                [
                    "projects",
                    _,
                    "locations",
                    _,
                    "keyRings",
                    _,
                    "cryptoKeys",
                    _,
                    "cryptoKeyVersions",
                    _,
                ] => {}
                [
                    "projects",
                    _,
                    "locations",
                    _,
                    "keyRings",
                    _,
                    "cryptoKeys",
                    _,
                ] => {
                    stored["kmsKeyName"] = format!("{name}/cryptoKeyVersions/1").into();
                }
                _ => return Err(invalid(field, name, "The Cloud KMS key name is malformed.")),
            }
            Ok(stored)
        }
    }
}

/// Checks that `given` opens `resource`, whose own key is `stored`.
pub(super) fn check_unlocks(
    field: &str,
    given: &Value,
    resource: &Value,
    stored: &Value,
) -> Result<(), ApiError> {
    let link = text(&resource["selfLink"]);
    let (reason, message) = match (
        stored["sha256"].as_str(),
        stored_key(field, given)?["sha256"].as_str(),
    ) {
        (Some(_), None) => (
            "resourceIsEncryptedWithCustomerEncryptionKey",
            format!(
                "'{link}' is protected with a customer supplied encryption key, but none was provided."
            ),
        ),
        (None, Some(_)) => (
            "resourceNotEncryptedWithCustomerEncryptionKey",
            format!(
                "'{link}' is not protected with a customer supplied encryption key, but one was provided."
            ),
        ),
        (needed, given) if needed != given => (
            "customerEncryptionKeyIsIncorrect",
            format!("The encryption key provided for '{link}' is incorrect."),
        ),
        _ => return Ok(()),
    };
    Err(ApiError::new(400, reason, message))
}
