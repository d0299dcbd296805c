//! Plain REST, so that the libraries' beliefs have no part in what a check sees.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gcp_types::{CancelHandle, Cloud, Service};
use reqwest::header::CONTENT_LENGTH;
use reqwest::{Client, Method};
use serde_json::Value;

use crate::failure::{Checked, Failure, Refusal, need};

const LONGEST_CALL: Duration = Duration::from_secs(120);
const LONGEST_WAIT: Duration = Duration::from_secs(45 * 60);
const READ_RETRIES: u32 = 4;

/// Calls take a resource's path or link, whose form tells the service.
#[derive(Clone)]
pub(crate) struct Rest {
    pub(crate) cloud: Cloud,
    pub(crate) project: String,
    /// Stops further calls and waits. A call under way is answered, so its operation is known.
    pub(crate) cancel: CancelHandle,
    /// The pause between two polls.
    pub(crate) pace: Duration,
    http: Client,
    started: Arc<Mutex<Vec<Value>>>,
}

impl Rest {
    pub(crate) fn new(cloud: &Cloud, project: &str, pace: Duration) -> Self {
        // The rehearsal's emulator is out of any proxy's reach.
        let is_rehearsal = cloud.endpoint(Service::Compute).starts_with("http://");
        let http = match is_rehearsal {
            true => Client::builder().no_proxy(),
            false => Client::builder(),
        };
        Self {
            cloud: cloud.clone(),
            project: project.to_owned(),
            cancel: CancelHandle::new(),
            pace,
            http: http.timeout(LONGEST_CALL).build().unwrap(),
            started: Arc::default(),
        }
    }

    pub(crate) fn uncancelled(&self) -> Self {
        let cancel = CancelHandle::new();
        Self {
            cancel,
            ..self.clone()
        }
    }

    fn url(&self, path: &str) -> String {
        let path = relative(path);
        let (service, root) = match path.split('/').collect::<Vec<_>>()[..] {
            ["tokeninfo"] => (Service::OAuth2, ""),
            ["users", ..] => (Service::OsLogin, "v1/"),
            ["v1beta1", ..] => (Service::Container, ""),
            ["projects", _, "locations", ..] => (Service::Container, "v1/"),
            _ => (Service::Compute, "compute/v1/"),
        };
        format!("{}/{root}{path}", self.cloud.endpoint(service))
    }

    /// Sends one request, with no body if that is null.
    pub(crate) async fn send(&self, method: Method, path: &str, body: &Value) -> Checked<Value> {
        need(!self.cancel.is_cancelled(), "interrupted")?;
        let is_write = method != Method::GET;
        let request = (self.http.request(method, self.url(path)))
            .bearer_auth(self.cloud.access_token().await?.expose())
            .header("x-goog-user-project", &self.project);
        let request = match body {
            Value::Null if is_write => request.header(CONTENT_LENGTH, 0),
            Value::Null => request,
            _ => request.json(body),
        };
        let reply = request.send().await?;
        let status = reply.status();
        let answer: Value = (reply.json().await)
            .map_err(|_| Failure::Undecided(format!("{path} gave {status}, and no JSON")))?;
        if !status.is_success() {
            let refusal = Refusal::new(status.as_u16().into(), &answer["error"]);
            return Err(Failure::Refused(refusal));
        }
        if is_write && answer["operationType"].is_string() {
            self.started.lock().unwrap().push(answer.clone());
        }
        Ok(answer)
    }

    /// Rides out a short outage, which would otherwise end a long wait.
    pub(crate) async fn get(&self, path: &str) -> Checked<Value> {
        for _ in 0..READ_RETRIES {
            match self.send(Method::GET, path, &Value::Null).await {
                Err(Failure::Undecided(_)) => {}
                Err(Failure::Refused(refusal)) if matches!(refusal.status, 429 | 500 | 502..) => {}
                answer => return answer,
            }
            self.pause(1).await?;
        }
        self.send(Method::GET, path, &Value::Null).await
    }

    pub(crate) async fn find(&self, path: &str) -> Checked<Option<Value>> {
        match self.get(path).await {
            Err(Failure::Refused(refusal)) if refusal.status == 404 => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub(crate) async fn post(&self, path: &str, body: &Value) -> Checked<Value> {
        self.send(Method::POST, path, body).await
    }

    /// Sends a request, and waits for its operation.
    pub(crate) async fn change(&self, method: Method, path: &str, body: &Value) -> Checked<Value> {
        self.finish(&self.send(method, path, body).await?).await
    }

    pub(crate) async fn create(&self, collection: &str, body: &Value) -> Checked<Value> {
        self.change(Method::POST, collection, body).await
    }

    pub(crate) async fn delete(&self, path: &str) -> Checked<Value> {
        self.change(Method::DELETE, path, &Value::Null).await
    }

    /// The operation as it is now.
    pub(crate) async fn refresh(&self, operation: &Value) -> Checked<Value> {
        if operation["status"] == "DONE" {
            return Ok(operation.clone());
        }
        if operation["kind"] == "compute#operation" {
            return self.get(text(&operation["selfLink"])).await;
        }
        let (zone, name) = (text(&operation["zone"]), text(&operation["name"]));
        let path = format!(
            "projects/{}/locations/{zone}/operations/{name}",
            self.project
        );
        self.get(&path).await
    }

    pub(crate) async fn finish(&self, operation: &Value) -> Checked<Value> {
        let ended = self.until("an operation", async || {
            Ok(Some(self.refresh(operation).await?).filter(|now| now["status"] == "DONE"))
        });
        let ended = ended.await?;
        let status = ended["httpErrorStatusCode"].as_u64().unwrap_or_default();
        match &ended["error"] {
            Value::Null => Ok(ended),
            error => Err(Failure::Refused(Refusal::new(status, error))),
        }
    }

    /// Waits for every operation started so far. Until then a list may lack what it makes.
    pub(crate) async fn settle(&self) {
        let started = std::mem::take(&mut *self.started.lock().unwrap());
        for operation in started {
            let _ = self.finish(&operation).await;
        }
    }

    pub(crate) async fn until<T>(
        &self,
        awaited: &str,
        look: impl AsyncFn() -> Checked<Option<T>>,
    ) -> Checked<T> {
        let start = Instant::now();
        loop {
            if let Some(found) = look().await? {
                return Ok(found);
            }
            need(
                start.elapsed() < LONGEST_WAIT,
                format!("gave up on {awaited}"),
            )?;
            self.pause(1).await?;
        }
    }

    pub(crate) async fn pause(&self, polls: u32) -> Checked {
        let cancelled = tokio::time::timeout(self.pace * polls, self.cancel.cancelled());
        need(cancelled.await.is_err(), "interrupted")
    }
}

/// A Compute link as a path. Its host is never called.
pub(crate) fn relative(link: &str) -> &str {
    link.split_once("/compute/v1/")
        .map_or(link, |(_, path)| path)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
