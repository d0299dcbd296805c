//! Cloud Storage: buckets and their objects.

mod resumable;

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use gcp_types::{InvalidValue, Result};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::Emulator;
use crate::server::{ApiError, Bare, Call, Reply, Routes};

const LONGEST_NAME: usize = 1024;

#[derive(Debug, Default)]
pub(crate) struct State {
    /// Each bucket's objects, by name.
    buckets: BTreeMap<String, BTreeMap<String, Object>>,
    sessions: BTreeMap<String, resumable::Session>,
    generations: u64,
}

#[derive(Debug)]
struct Object {
    contents: Bytes,
    generation: String,
}

impl State {
    /// The contents of the object that Compute would read at `url`.
    pub(crate) fn at_link(&self, url: &str) -> Option<Bytes> {
        let path = url.strip_prefix("https://storage.googleapis.com/")?;
        let (bucket, name) = path.split_once('/')?;
        let name = percent_decode_str(name).decode_utf8().ok()?;
        Some(self.buckets.get(bucket)?.get(&*name)?.contents.clone())
    }

    fn bucket(&mut self, name: &str) -> Result<&mut BTreeMap<String, Object>, ApiError> {
        let missing = || ApiError::new(404, "notFound", "The specified bucket does not exist.");
        self.buckets.get_mut(name).ok_or_else(missing)
    }

    /// Makes or replaces an object, and gives its JSON.
    fn put(&mut self, bucket: &str, name: &str, contents: Bytes) -> Result<Value, ApiError> {
        self.generations += 1;
        let generation = self.generations.to_string();
        let json = json!({
            "kind": "storage#object",
            "bucket": bucket,
            "name": name,
            "size": contents.len().to_string(),
            "generation": generation,
            "crc32c": BASE64_STANDARD.encode(crc32c::crc32c(&contents).to_be_bytes()),
        });
        let object = Object {
            contents,
            generation,
        };
        self.bucket(bucket)?.insert(name.to_owned(), object);
        Ok(json)
    }
}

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
        let buckets = &mut self.shared.world().storage.buckets;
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
        Some(
            world
                .storage
                .buckets
                .get(bucket)?
                .get(name)?
                .contents
                .to_vec(),
        )
    }
}

pub(crate) fn register(routes: &mut Routes) {
    let upload = |verb| format!("{verb} /upload/storage/v1/b/{{bucket}}/o");
    routes.add("storage.objects.insert", &upload("POST"), insert);
    routes.add("storage.uploads.put", &upload("PUT"), resumable::put);
    routes.add(
        "storage.uploads.cancel",
        &upload("DELETE"),
        resumable::cancel,
    );
    let line = "DELETE /storage/v1/b/{bucket}/o/{object}";
    routes.add("storage.objects.delete", line, delete);
}

async fn insert(call: Call) -> Reply {
    let is_resumable = match call.query("uploadType") {
        Some("media") => false,
        Some("resumable") if call.media.is_empty() => true,
        _ => {
            return Err(ApiError::unimplemented(
                "an upload with an object's metadata",
            ));
        }
    };
    call.accept_query(&["uploadType", "name"])?;
    let name = call.query("name").filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| ApiError::new(400, "required", "Required parameter: name"))?;
    if name.len() > LONGEST_NAME || name.contains(['\r', '\n']) || matches!(name, "." | "..") {
        let message = "The specified object name is not valid.";
        return Err(ApiError::new(400, "invalid", message));
    }
    if is_resumable {
        return resumable::begin(&call, name);
    }
    let storage = &mut call.shared.world().storage;
    storage.put(call.path("bucket"), name, call.media.clone())
}

async fn delete(call: Call) -> Reply {
    call.accept_query(&["ifGenerationMatch"])?;
    let (bucket, name) = (call.path("bucket"), call.path("object"));
    let mut world = call.shared.world();
    let objects = world.storage.bucket(bucket)?;
    let missing = || ApiError::new(404, "notFound", format!("No such object: {bucket}/{name}"));
    let generation = &objects.get(name).ok_or_else(missing)?.generation;
    if call
        .query("ifGenerationMatch")
        .is_some_and(|expected| expected != generation)
    {
        let message = "At least one of the pre-conditions you specified did not hold.";
        return Err(ApiError::new(412, "conditionNotMet", message));
    }
    objects.remove(name);
    Bare::reply(204, None)
}
