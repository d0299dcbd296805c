//! What a test can see afterwards: the requests that came, and the resources that exist.

use std::collections::BTreeMap;
use std::sync::Mutex;

use gcp_types::Secret;
use serde::Serialize;
use serde_json::Value;

use crate::world::lock;

/// A request that the emulator received, with its answer.
///
/// A gRPC call shows as the REST request and answer that its method maps to.
#[derive(Clone, Debug, Serialize)]
pub struct Request {
    method: String,
    verb: String,
    path: String,
    query: BTreeMap<String, String>,
    #[serde(skip)]
    bearer_token: Option<Secret>,
    body: Value,
    status: Option<u16>,
    answer: Option<Value>,
}

impl Request {
    pub(crate) fn new(
        method: &str,
        verb: &str,
        path: &str,
        query: &[(String, String)],
        bearer_token: Option<&str>,
        body: &Value,
    ) -> Self {
        Self {
            method: method.to_owned(),
            verb: verb.to_owned(),
            path: path.to_owned(),
            query: query.iter().cloned().collect(),
            bearer_token: bearer_token.map(Secret::from),
            body: body.clone(),
            status: None,
            answer: None,
        }
    }

    /// The API method, such as `compute.instances.insert`; empty if the emulator does not have it.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The HTTP method, such as `POST`.
    pub fn verb(&self) -> &str {
        &self.verb
    }

    /// The URL's path, as it was sent.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The decoded value of a query parameter.
    pub fn query(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    /// The access token that it carried. Neither `Debug` nor the serialised form shows it.
    pub fn bearer_token(&self) -> Option<&str> {
        self.bearer_token.as_ref().map(Secret::expose)
    }

    /// The JSON body: `{}` if there was none, and null if it was not a JSON object.
    pub fn body(&self) -> &Value {
        &self.body
    }

    /// The answer's HTTP status; `None` if the answer is still to come, or was lost.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// The answer's body; `None` if the answer is still to come, or was lost.
    pub fn answer(&self) -> Option<&Value> {
        self.answer.as_ref()
    }
}

/// The requests in the order of their arrival, if they are recorded at all.
#[derive(Debug)]
pub(crate) struct RequestLog(Option<Mutex<Vec<Request>>>);

impl RequestLog {
    pub(crate) fn new(record: bool) -> Self {
        Self(record.then(Mutex::default))
    }

    /// Records an arrival, and gives the entry to pass to `finish`.
    pub(crate) fn begin(&self, request: impl FnOnce() -> Request) -> Option<usize> {
        let mut requests = lock(self.0.as_ref()?);
        requests.push(request());
        Some(requests.len() - 1)
    }

    pub(crate) fn finish(&self, entry: Option<usize>, status: u16, answer: &Value) {
        if let (Some(requests), Some(entry)) = (&self.0, entry)
            && let Some(request) = lock(requests).get_mut(entry)
        {
            request.status = Some(status);
            request.answer = Some(answer.clone());
        }
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        let requests = self.0.as_ref().map(|requests| lock(requests).clone());
        requests.unwrap_or_default()
    }
}

/// The type of a [`Resource`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ResourceKind {
    /// A Compute Engine VM.
    #[doc(alias = "Vm")]
    Instance,
    /// A persistent disk.
    Disk,
    /// An image other than the public ones.
    Image,
    /// The managed instance group behind a node pool in one zone.
    InstanceGroupManager,
    /// A GKE cluster.
    Cluster,
    /// A GKE node pool.
    NodePool,
    /// An SSH key in an OS Login profile.
    LoginKey,
}

/// A snapshot of something that exists in the emulator.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Resource {
    kind: ResourceKind,
    path: String,
    json: Value,
}

impl Resource {
    pub(crate) fn new(kind: ResourceKind, path: impl Into<String>, json: Value) -> Self {
        let path = path.into();
        Self { kind, path, json }
    }

    /// Its type.
    pub fn kind(&self) -> ResourceKind {
        self.kind
    }

    /// Its own name: the last segment of its path.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Its full name, such as `projects/demo-project/global/images/web`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The resource as the API gives it.
    pub fn as_json(&self) -> &Value {
        &self.json
    }
}
