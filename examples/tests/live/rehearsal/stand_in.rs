//! A server in front of the emulator, for the calls that set a run up and that the emulator lacks.
//!
//! It only stores networks, clusters and the like, so that the suite's making and deleting of them
//! is run too. It is no model of Google.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use gcp_emulator::{Emulator, Fault, InjectedFault};
use serde_json::{Value, json};

use crate::rest::text;

const STORED: [&str; 5] = [
    "clusters",
    "firewalls",
    "networks",
    "resourcePolicies",
    "subnetworks",
];

pub(super) struct StandIn {
    pub(super) emulator: Emulator,
    /// By path.
    pub(super) stored: Mutex<BTreeMap<String, Value>>,
    /// Operations that must overlap the next call. Each runs until a check has looked at it.
    held: [InjectedFault; 2],
    http: reqwest::Client,
}

type Answer = (StatusCode, Json<Value>);

impl StandIn {
    /// Also gives its URL.
    pub(super) async fn start(emulator: Emulator) -> (Arc<Self>, String) {
        let hold = |method: &str, part: &str| {
            emulator
                .inject(Fault::stall_operation(method).path_containing(part))
                .unwrap()
        };
        let stand_in = Arc::new(Self {
            held: [
                hold("compute.instances.setMetadata", "-overlap"),
                hold("container.nodePools.update", "/busy"),
            ],
            emulator,
            stored: Mutex::default(),
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = axum::Router::new()
            .fallback(serve)
            .with_state(stand_in.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        (stand_in, url)
    }

    fn insert(&self, collection: &str, mut resource: Value) -> Answer {
        if let Some(cluster) = resource.get_mut("cluster").map(Value::take) {
            resource = cluster;
            let path = format!("{collection}/{}", text(&resource["name"]));
            let pool = resource
                .as_object_mut()
                .unwrap()
                .remove("nodePools")
                .unwrap()[0]
                .take();
            resource["location"] = collection.split('/').nth(3).into();
            self.emulator.put_cluster(&path, resource.clone()).unwrap();
            let pool_path = format!("{path}/nodePools/{}", text(&pool["name"]));
            self.emulator.put_node_pool(&pool_path, pool).unwrap();
        }
        let path = format!("{collection}/{}", text(&resource["name"]));
        resource["selfLink"] = format!("https://www.googleapis.com/compute/v1/{path}").into();
        self.stored.lock().unwrap().insert(path, resource);
        done()
    }

    /// A resource to a page, except of clusters, so that paging is run too.
    fn list(&self, kind: &str, query: Option<&str>) -> Answer {
        let stored = self.stored.lock().unwrap();
        let all = stored
            .iter()
            .filter(|(path, _)| path.contains(&format!("/{kind}/")));
        let all: Vec<_> = all.map(|(_, resource)| resource).collect();
        let at: usize = query.map_or(0, |query| query["pageToken=".len()..].parse().unwrap());
        let next = (at + 1 < all.len()).then(|| (at + 1).to_string());
        let page = match kind {
            "clusters" => json!({"clusters": all}),
            _ => json!({"items": all.get(at..=at), "nextPageToken": next}),
        };
        (StatusCode::OK, Json(page))
    }

    /// Refuses what another resource names, so that the order of clean-up matters.
    fn delete(&self, path: &str) -> Answer {
        let mut stored = self.stored.lock().unwrap();
        let is_user = |other: &Value| {
            let links = [&other["network"], &other["subnetwork"]].map(text);
            links.contains(&path) || links.iter().any(|name| path.ends_with(&format!("/{name}")))
        };
        if stored.values().any(is_user) {
            return (
                StatusCode::BAD_REQUEST,
                Json(json!({"error": {"message": "in use"}})),
            );
        }
        stored.remove(path);
        done()
    }
}

fn done() -> Answer {
    (StatusCode::OK, Json(json!({"status": "DONE"})))
}

async fn serve(State(this): State<Arc<StandIn>>, method: Method, uri: Uri, body: Bytes) -> Answer {
    let path = &uri.path()[uri.path().find("projects/").unwrap()..];
    let last: Vec<_> = path.rsplit('/').take(2).collect();
    match (method.as_str(), last[1], last[0]) {
        ("POST", _, kind) if STORED.contains(&kind) => {
            return this.insert(path, serde_json::from_slice(&body).unwrap());
        }
        ("GET", _, kind) if STORED.contains(&kind) => return this.list(kind, uri.query()),
        ("DELETE", kind, _) if STORED.contains(&kind) => return this.delete(path),
        ("POST", vm, "simulateMaintenanceEvent") => {
            this.emulator.preempt(vm).await.unwrap();
            return done();
        }
        // The shortest run limit is 30 s. A preemption has the VM's termination action at once.
        ("GET", "instances", vm) if vm.ends_with("-limit") => drop(this.emulator.preempt(vm).await),
        _ => {}
    }

    let request = this
        .http
        .request(method, format!("{}{uri}", this.emulator.endpoint()));
    let request = request
        .bearer_auth("any")
        .header("content-type", "application/json");
    let reply = request.body(body).send().await.unwrap();
    let answer = (reply.status(), Json(reply.json().await.unwrap()));
    if last[1] == "operations" {
        let struck = this.held.iter().filter(|fault| fault.strikes() > 0);
        struck.for_each(InjectedFault::lift);
    }
    answer
}
