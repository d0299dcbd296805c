//! Uploads that arrive in chunks.

use std::ops::Range;

use serde_json::Value;
use uuid::Uuid;

use super::State;
use crate::server::{ApiError, Bare, Call, Reply};

/// Of a chunk that is not the last, only whole multiples of this are kept.
const QUANTUM: usize = 256 << 10;

#[derive(Debug)]
pub(super) struct Session {
    name: String,
    received: Vec<u8>,
    /// The object's JSON, once it is whole.
    object: Option<Value>,
}

pub(super) fn begin(call: &Call, name: &str) -> Reply {
    let (bucket, id) = (call.path("bucket"), Uuid::new_v4().simple().to_string());
    let endpoint = &call.shared.endpoint;
    let url =
        format!("{endpoint}/upload/storage/v1/b/{bucket}/o?uploadType=resumable&upload_id={id}");
    let storage = &mut call.shared.world().storage;
    storage.bucket(bucket)?;
    let session = Session {
        name: name.to_owned(),
        received: Vec::new(),
        object: None,
    };
    storage.sessions.insert(id, session);
    Bare::reply(200, Some(("location", url)))
}

/// Takes a chunk, or with `bytes */TOTAL` only says how far the upload has come.
pub(super) async fn put(call: Call) -> Reply {
    let storage = &mut call.shared.world().storage;
    let session = session(storage, &call)?;
    if let Some(object) = &session.object {
        return Ok(object.clone());
    }
    let invalid = |message: &str| ApiError::new(400, "invalid", message);
    let header = call.headers.get("content-range");
    let (range, total) = header
        .and_then(|header| content_range(header.to_str().ok()?))
        .filter(|(range, total)| {
            range.len() == call.media.len() && total.is_none_or(|total| range.end <= total)
        })
        .ok_or_else(|| invalid("Content-Range is malformed, or does not match the body."))?;
    let held = session.received.len();
    if range.start > held {
        return Err(invalid(
            "The upload offset exceeds the size already uploaded.",
        ));
    }
    let end = match total == Some(range.end) {
        true => range.end,
        false => range.end / QUANTUM * QUANTUM,
    };
    let fresh = call
        .media
        .get(held - range.start..end.saturating_sub(range.start));
    session.received.extend(fresh.unwrap_or_default());
    if total != Some(session.received.len()) {
        let last = session.received.len().checked_sub(1);
        return Bare::reply(308, last.map(|last| ("range", format!("bytes=0-{last}"))));
    }
    let (name, contents) = (session.name.clone(), std::mem::take(&mut session.received));
    let object = storage.put(call.path("bucket"), &name, contents.into())?;
    self::session(storage, &call)?.object = Some(object.clone());
    Ok(object)
}

pub(super) async fn cancel(call: Call) -> Reply {
    let storage = &mut call.shared.world().storage;
    if let Some(object) = &session(storage, &call)?.object {
        return Ok(object.clone());
    }
    storage
        .sessions
        .remove(call.query("upload_id").unwrap_or_default());
    Bare::reply(499, None)
}

fn session<'a>(storage: &'a mut State, call: &Call) -> Result<&'a mut Session, ApiError> {
    call.accept_query(&["uploadType", "upload_id"])?;
    let found = storage
        .sessions
        .get_mut(call.query("upload_id").unwrap_or_default());
    found.ok_or_else(|| ApiError::new(404, "notFound", "No such upload."))
}

/// The bytes that a request carries, and the object's size if it says.
fn content_range(header: &str) -> Option<(Range<usize>, Option<usize>)> {
    let (range, total) = header.strip_prefix("bytes ")?.split_once('/')?;
    let total = match total {
        "*" => None,
        total => Some(total.parse().ok()?),
    };
    if range == "*" {
        return Some((0..0, total));
    }
    let (first, last) = range.split_once('-')?;
    let range = first.parse().ok()?..last.parse::<usize>().ok()?.checked_add(1)?;
    (!range.is_empty()).then_some((range, total))
}
