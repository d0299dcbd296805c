//! Cloud Storage.

mod upload;

use std::fmt;

use gcp_types::internal::{Call, post_media};
use gcp_types::{Cloud, InvalidValue, Result, Service};

pub(crate) use upload::Upload;

use super::escaped;

const LONGEST_NAME: usize = 1024;

/// Names an object. It prints as `gs://BUCKET/NAME`.
#[derive(Clone, Debug)]
pub(crate) struct Object {
    bucket: String,
    name: String,
}

impl Object {
    pub(crate) fn new(bucket: &str, name: &str) -> Result<Self, InvalidValue> {
        let is_allowed =
            |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_.".contains(c);
        if !(3..=222).contains(&bucket.len()) || !bucket.chars().all(is_allowed) {
            let rule = "use 3 to 222 lower-case letters, digits, hyphens, underscores and dots";
            return Err(InvalidValue::new("bucket name", bucket, rule));
        }
        // A URL would lose its `.` and `..` parts, and so name another object.
        let is_plain = |part: &str| !matches!(part, "" | "." | "..");
        if name.len() > LONGEST_NAME
            || name.contains(char::is_control)
            || !name.split('/').all(is_plain)
        {
            let rule = "use up to 1,024 bytes, with no control character and no part that is empty, . or ..";
            return Err(InvalidValue::new("object name", name, rule));
        }
        let (bucket, name) = (bucket.to_owned(), name.to_owned());
        Ok(Self { bucket, name })
    }

    pub(crate) fn from_url(url: &str) -> Result<Self, InvalidValue> {
        let parts = url
            .strip_prefix("gs://")
            .and_then(|rest| rest.split_once('/'));
        let malformed = || InvalidValue::new("path", url, "expected gs://BUCKET/NAME");
        let (bucket, name) = parts.ok_or_else(malformed)?;
        Self::new(bucket, name)
    }

    /// The URL by which Compute Engine reads it.
    pub(crate) fn link(&self, cloud: &Cloud) -> String {
        let parts: Vec<_> = self.name.split('/').map(escaped).collect();
        let (domain, bucket) = (cloud.universe_domain(), &self.bucket);
        format!("https://storage.{domain}/{bucket}/{}", parts.join("/"))
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gs://{}/{}", self.bucket, self.name)
    }
}

/// Makes or replaces an object, in one request.
pub(crate) async fn upload_text(cloud: &Cloud, object: &Object, text: &str) -> Result<()> {
    let (bucket, name) = (&object.bucket, escaped(&object.name));
    let path = format!("/upload/storage/v1/b/{bucket}/o?uploadType=media&name={name}");
    let media_type = "text/plain; charset=utf-8";
    Call::new(cloud, format!("uploading {object}"))
        .send(|| post_media(cloud, Service::Storage, &path, media_type, text.as_bytes()))
        .await
        .map(drop)
}
