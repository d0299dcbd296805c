//! A resumable upload of a local file, one chunk in memory at a time.

use std::io::SeekFrom;
use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use gcp_types::internal::{Call, for_clean_up, read_answer, start_request, unanswered};
use gcp_types::{Cloud, Error, ErrorKind, Result, Service};
use google_cloud_gax::error::Error as ClientError;
use reqwest::header::{CONTENT_LENGTH, CONTENT_RANGE, HeaderMap, LOCATION, RANGE};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncSeekExt};

use super::Object;
use crate::google::escaped;
use crate::local_file::unreadable;

/// A multiple of 256 KiB, as every chunk but the last must be.
const CHUNK: u64 = 8 << 20;
/// Enough for a chunk at 28 KB/s.
const CHUNK_TIMEOUT: Duration = Duration::from_secs(300);

/// It remembers how far it has come, so that it can be undone wherever it was dropped.
pub(crate) struct Upload<'a> {
    cloud: &'a Cloud,
    object: &'a Object,
    /// The session's path, and the size that was announced to it.
    session: Option<(String, u64)>,
    /// The object's JSON, once it is whole.
    made: Option<Value>,
}

enum Progress {
    /// The server holds this many bytes.
    Partial(u64),
    Whole(Value),
}

impl<'a> Upload<'a> {
    pub(crate) fn new(cloud: &'a Cloud, object: &'a Object) -> Self {
        Self {
            cloud,
            object,
            session: None,
            made: None,
        }
    }

    /// Makes or replaces the object. `report` is told the bytes that have arrived, and the total.
    pub(crate) async fn send(
        &mut self,
        path: &Path,
        mut report: impl FnMut(u64, u64),
    ) -> Result<()> {
        let action = format!("uploading {}", self.object);
        let failure = |kind, message: &str| Error::new(kind, message).context(&action);
        let unreadable = |cause| unreadable(path, &cause);
        // Opening a pipe would wait for its writer.
        let found = tokio::fs::metadata(path).await.map_err(unreadable)?;
        let size = found.len();
        if !found.is_file() || size == 0 {
            let message = format!("{} is empty or not a file", path.display());
            return Err(failure(ErrorKind::InvalidInput, &message));
        }
        let mut file = tokio::fs::File::open(path).await.map_err(unreadable)?;
        let session = self.begin(&action).await?;
        self.session = Some((session.clone(), size));

        let (mut offset, mut checksum) = (0, 0);
        loop {
            let mut chunk = vec![0; CHUNK.min(size - offset) as usize];
            file.seek(SeekFrom::Start(offset))
                .await
                .map_err(unreadable)?;
            file.read_exact(&mut chunk).await.map_err(unreadable)?;
            let held = match self
                .deliver(&action, &session, offset, &chunk, size)
                .await?
            {
                Progress::Partial(held) => held,
                Progress::Whole(made) => {
                    let checksum = crc32c::crc32c_append(checksum, &chunk).to_be_bytes();
                    if self.made.insert(made)["crc32c"] != BASE64_STANDARD.encode(checksum) {
                        return Err(failure(
                            ErrorKind::Other,
                            "the object's checksum is not the file's",
                        ));
                    }
                    report(size, size);
                    return Ok(());
                }
            };
            // The server may keep only the start of a chunk.
            let taken = held
                .checked_sub(offset)
                .filter(|taken| *taken > 0 && held < size);
            let Some(taken) = taken.and_then(|taken| chunk.get(..usize::try_from(taken).ok()?))
            else {
                let message =
                    format!("the server holds {held} bytes after a chunk from byte {offset}");
                return Err(failure(ErrorKind::Other, &message));
            };
            (offset, checksum) = (held, crc32c::crc32c_append(checksum, taken));
            report(held, size);
        }
    }

    /// Deletes the object if this upload made it and nobody has replaced it since.
    pub(crate) async fn undo(mut self) -> Result<()> {
        let cloud = for_clean_up(self.cloud);
        let call = || Call::new(&cloud, format!("deleting {}", self.object));
        if let (None, Some((session, size))) = (&self.made, &self.session) {
            // Its success is a 499. A session that outlives this makes no object, and expires.
            drop(
                call()
                    .send(|| self.send_empty(Method::DELETE, session))
                    .await,
            );
            // The last chunk may have arrived, though its answer did not.
            match call().send(|| self.ask(session, *size)).await {
                Ok(Progress::Whole(made)) => self.made = Some(made),
                Err(error) if !matches!(error.http_status(), Some(404 | 410 | 499)) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        let Some(made) = &self.made else {
            return Ok(());
        };
        let path = format!(
            "/storage/v1/b/{}/o/{}?ifGenerationMatch={}",
            self.object.bucket,
            escaped(&self.object.name),
            escaped(made["generation"].as_str().unwrap_or_default()),
        );
        match call().send(|| self.send_empty(Method::DELETE, &path)).await {
            Err(error)
                if error.kind() != ErrorKind::NotFound && error.http_status() != Some(412) =>
            {
                Err(error)
            }
            _ => Ok(()),
        }
    }

    /// Gives the session's path, for our own endpoint: the token must go to no other host.
    async fn begin(&self, action: &str) -> Result<String> {
        let base = format!("/upload/storage/v1/b/{}/o", self.object.bucket);
        let path = format!(
            "{base}?uploadType=resumable&name={}",
            escaped(&self.object.name)
        );
        let begin = || self.send_empty(Method::POST, &path);
        let headers = Call::new(self.cloud, action).send(begin).await?;
        let location = headers.get(LOCATION).and_then(|link| link.to_str().ok());
        match location.and_then(|link| link.split_once('?')) {
            Some((_, query)) => Ok(format!("{base}?{query}")),
            None => {
                Err(Error::new(ErrorKind::Other, "the answer names no session").context(action))
            }
        }
    }

    /// After a failed try it asks what has arrived, and sends the chunk again only if nothing has.
    async fn deliver(
        &self,
        action: &str,
        session: &str,
        offset: u64,
        chunk: &[u8],
        size: u64,
    ) -> Result<Progress> {
        let range = &format!("{offset}-{}", offset + chunk.len() as u64 - 1);
        let mut has_tried = false;
        let call = Call::new(self.cloud, action).attempt_timeout(CHUNK_TIMEOUT);
        call.send(|| {
            let is_in_doubt = std::mem::replace(&mut has_tried, true);
            async move {
                if is_in_doubt {
                    match self.ask(session, size).await? {
                        Progress::Partial(held) if held == offset => {}
                        further => return Ok(further),
                    }
                }
                self.put(session, range, chunk, size).await
            }
        })
        .await
    }

    async fn ask(&self, session: &str, size: u64) -> Result<Progress, ClientError> {
        self.put(session, "*", &[], size).await
    }

    async fn put(
        &self,
        session: &str,
        range: &str,
        chunk: &[u8],
        size: u64,
    ) -> Result<Progress, ClientError> {
        let request = self
            .request(Method::PUT, session)
            .await?
            .header(CONTENT_RANGE, format!("bytes {range}/{size}"))
            .header(CONTENT_LENGTH, chunk.len());
        let answer = request
            .body(chunk.to_vec())
            .send()
            .await
            .map_err(unanswered)?;
        // By this status Cloud Storage asks for more.
        if answer.status() != StatusCode::PERMANENT_REDIRECT {
            return read_answer(answer).await.map(Progress::Whole);
        }
        let held = answer.headers().get(RANGE).and_then(|range| {
            let last = range.to_str().ok()?.strip_prefix("bytes=0-")?;
            last.parse::<u64>().ok()?.checked_add(1)
        });
        Ok(Progress::Partial(held.unwrap_or_default()))
    }

    /// One try of a request with no body, whose success need have none either.
    async fn send_empty(&self, method: Method, path: &str) -> Result<HeaderMap, ClientError> {
        let request = self.request(method, path).await?.header(CONTENT_LENGTH, 0);
        let answer = request.send().await.map_err(unanswered)?;
        let headers = answer.headers().clone();
        if !answer.status().is_success() {
            read_answer::<Value>(answer).await?;
        }
        Ok(headers)
    }

    async fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, ClientError> {
        let endpoint = self.cloud.endpoint(Service::Storage);
        start_request(self.cloud, Service::Storage, &endpoint, method, path).await
    }
}

#[cfg(test)]
mod tests {
    use gcp_types::Credentials;
    use wiremock::matchers::{header, method};
    use wiremock::{Mock, MockServer, ResponseTemplate};

    use super::*;

    #[tokio::test]
    async fn each_request_names_the_quota_project() {
        let (server, file) = (
            MockServer::start().await,
            tempfile::NamedTempFile::new().unwrap(),
        );
        std::fs::write(&file, "123456789").unwrap();
        let made = serde_json::json!({"crc32c": "4waSgw==", "generation": "1"});
        for (verb, answer) in [
            (
                "POST",
                ResponseTemplate::new(200).insert_header("location", "/o?upload_id=1"),
            ),
            ("PUT", ResponseTemplate::new(200).set_body_json(made)),
            ("DELETE", ResponseTemplate::new(204)),
        ] {
            let mock = Mock::given(method(verb)).and(header("x-goog-user-project", "acme-bills"));
            mock.respond_with(answer).expect(1).mount(&server).await;
        }
        let cloud = Cloud::builder()
            .endpoint(server.uri())
            .credentials(Credentials::access_token("token"))
            .quota_project("acme-bills");
        let cloud = cloud.build().await.unwrap();
        let object = Object::new("staging", "disk.tar.gz").unwrap();

        let mut upload = Upload::new(&cloud, &object);
        upload.send(file.path(), |_, _| ()).await.unwrap();
        upload.undo().await.unwrap();
    }
}
