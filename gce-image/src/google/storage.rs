//! Cloud Storage.

use gcp_types::internal::{Call, post_media};
use gcp_types::{Cloud, Result, Service};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// Makes or replaces an object, in one request.
pub(crate) async fn upload_text(
    cloud: &Cloud,
    bucket: &str,
    object: &str,
    text: &str,
) -> Result<()> {
    let name = utf8_percent_encode(object, NON_ALPHANUMERIC);
    let path = format!("/upload/storage/v1/b/{bucket}/o?uploadType=media&name={name}");
    let media_type = "text/plain; charset=utf-8";
    Call::new(cloud, format!("uploading gs://{bucket}/{object}"))
        .send(|| post_media(cloud, Service::Storage, &path, media_type, text.as_bytes()))
        .await
        .map(drop)
}
