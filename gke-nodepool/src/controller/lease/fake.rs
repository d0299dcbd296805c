//! An API server for one Lease. It has no socket, so tests can run on a paused clock.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{Method, Request, Response};
use kube::client::Body;
use serde_json::{Value, json};
use tokio::time::sleep;

#[derive(Clone, Default)]
pub(super) struct Server(Arc<Mutex<Stored>>);

#[derive(Default)]
struct Stored {
    lease: Option<Value>,
    version: u64,
}

/// What becomes of one replica's requests.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Link {
    #[default]
    Up,
    Silent,
    Refusing(u16),
    /// Each is carried out at once, and answered this much later.
    Slow(Duration),
    LosingRepliesToWrites,
}

#[derive(Clone)]
pub(super) struct Replica {
    pub(super) client: kube::Client,
    link: Arc<Mutex<Link>>,
}

impl Replica {
    pub(super) fn set(&self, link: Link) {
        *self.link.lock().unwrap() = link;
    }
}

impl Server {
    pub(super) fn replica(&self) -> Replica {
        let link = Arc::new(Mutex::new(Link::Up));
        let (server, shared) = (self.clone(), Arc::clone(&link));
        let service = tower::service_fn(move |request| {
            let link = *shared.lock().unwrap();
            server.clone().serve(request, link)
        });
        let client = kube::Client::new(service, "default");
        Replica { client, link }
    }

    pub(super) fn spec(&self) -> Value {
        let lease = self.0.lock().unwrap().lease.clone();
        lease.unwrap_or_default()["spec"].take()
    }

    /// As someone else would.
    pub(super) fn put(&self, spec: &Value) {
        let lease = json!({"metadata": {"name": "pools"}, "spec": spec});
        self.0.lock().unwrap().store(lease);
    }

    pub(super) fn delete(&self) {
        self.0.lock().unwrap().lease = None;
    }

    async fn serve(self, request: Request<Body>, link: Link) -> Result<Response<Body>, Infallible> {
        let (head, body) = request.into_parts();
        let body = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default();
        let (code, answer) = match link {
            Link::Silent => std::future::pending().await,
            Link::Refusing(code) => failure(code, "Refused"),
            _ => self.0.lock().unwrap().answer(&head.method, body),
        };
        match link {
            Link::Slow(delay) => sleep(delay).await,
            Link::LosingRepliesToWrites if head.method != Method::GET => {
                std::future::pending().await
            }
            _ => {}
        }
        let body = Body::from(answer.to_string().into_bytes());
        Ok(Response::builder().status(code).body(body).unwrap())
    }
}

impl Stored {
    fn answer(&mut self, method: &Method, sent: Value) -> (u16, Value) {
        let version = |lease: &Value| lease["metadata"]["resourceVersion"].clone();
        match (method.as_str(), &self.lease) {
            ("GET", Some(lease)) => (200, lease.clone()),
            ("POST", None) => (201, self.store(sent)),
            ("POST", Some(_)) => failure(409, "AlreadyExists"),
            // As in Kubernetes, an update that names no version is unconditional.
            ("PUT", Some(lease)) if [version(lease), Value::Null].contains(&version(&sent)) => {
                (200, self.store(sent))
            }
            ("PUT", Some(_)) => failure(409, "Conflict"),
            ("GET" | "PUT", None) => failure(404, "NotFound"),
            _ => failure(405, "MethodNotAllowed"),
        }
    }

    fn store(&mut self, mut lease: Value) -> Value {
        self.version += 1;
        lease["metadata"]["resourceVersion"] = self.version.to_string().into();
        self.lease.insert(lease).clone()
    }
}

fn failure(code: u16, reason: &str) -> (u16, Value) {
    let status = json!({"status": "Failure", "code": code, "reason": reason, "message": reason});
    (code, status)
}
