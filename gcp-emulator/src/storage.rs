//! Cloud Storage: buckets, and objects that arrive in one request.

use std::collections::BTreeMap;

use bytes::Bytes;
use gcp_types::{InvalidValue, Result};
use serde_json::json;

use crate::Emulator;
use crate::server::{ApiError, Call, Reply, Routes};

const LONGEST_NAME: usize = 1024;

/// Each bucket's objects, by name.
#[derive(Debug, Default)]
pub(crate) struct State(BTreeMap<String, BTreeMap<String, Bytes>>);

impl Emulator {
    /// Makes an empty Cloud Storage bucket. Fails if the name is taken or not valid.
    pub fn add_bucket(&self, name: &str) -> Result<()> {
        let is_end = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_valid = (3..=222).contains(&name.len())
            && name.split('.').all(|part| (1..=63).contains(&part.len()))
            && name.starts_with(is_end)
            && name.ends_with(is_end)
            && name.chars().all(|c| is_end(c) || "-_.".contains(c));
        if !is_valid {
            let rule = "use 3 to 63 lower-case letters, digits, hyphens, underscores and dots";
            return Err(InvalidValue::new("bucket name", name, rule).into());
        }
        let buckets = &mut self.shared.world().storage.0;
        if buckets.contains_key(name) {
            let message = format!("The bucket {name} already exists.");
            return Err(ApiError::new(409, "conflict", message).into());
        }
        buckets.insert(name.to_owned(), BTreeMap::new());
        Ok(())
    }

    /// The contents of a Cloud Storage object, if it exists.
    pub fn object(&self, bucket: &str, name: &str) -> Option<Vec<u8>> {
        let world = self.shared.world();
        Some(world.storage.0.get(bucket)?.get(name)?.to_vec())
    }
}

pub(crate) fn register(routes: &mut Routes) {
    routes.add(
        "storage.objects.insert",
        "POST /upload/storage/v1/b/{bucket}/o",
        insert,
    );
}

async fn insert(call: Call) -> Reply {
    match call.query("uploadType") {
        Some("media") => call.accept_query(&["uploadType", "name"])?,
        _ => return Err(ApiError::unimplemented("an uploadType other than 'media'")),
    }
    let name = call.query("name").filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| ApiError::new(400, "required", "Required parameter: name"))?;
    if name.len() > LONGEST_NAME || name.contains(['\r', '\n']) || matches!(name, "." | "..") {
        let message = "The specified object name is not valid.";
        return Err(ApiError::new(400, "invalid", message));
    }
    let bucket = call.path("bucket");
    let mut world = call.shared.world();
    let objects = world.storage.0.get_mut(bucket);
    let objects = objects
        .ok_or_else(|| ApiError::new(404, "notFound", "The specified bucket does not exist."))?;
    objects.insert(name.to_owned(), call.media.clone());
    Ok(json!({
        "kind": "storage#object",
        "bucket": bucket,
        "name": name,
        "size": call.media.len().to_string(),
    }))
}
