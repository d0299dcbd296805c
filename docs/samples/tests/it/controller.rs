//! The controller, beside a mock of an API server that has no objects.

use std::pin::pin;
use std::sync::{Arc, Mutex};

use axum::http::{Method, StatusCode, Uri};
use axum::{Json, Router};
use gke_nodepool::CancelHandle;
use gke_nodepool::controller::Kubernetes;
use serde_json::{Value, json};

use crate::cloud::serve;
use crate::pages;
use crate::support::{recorder, run_until};

#[derive(Default)]
struct ApiServer {
    lease: Option<Value>,
    /// The path of each watch.
    watches: Vec<String>,
}

impl ApiServer {
    /// Gives nothing for a watch, which stays silent.
    fn answer(&mut self, method: &Method, uri: &Uri, body: &str) -> Option<(StatusCode, Value)> {
        if uri.path().contains("/namespaces/gke-nodepool/leases") {
            if method != Method::GET {
                self.lease = serde_json::from_str(body).ok();
            }
            let missing = json!({"status": "Failure", "reason": "NotFound", "code": 404});
            let lease = self.lease.clone().map(|lease| (StatusCode::OK, lease));
            return lease.or(Some((StatusCode::NOT_FOUND, missing)));
        }
        if uri.query().is_some_and(|it| it.contains("watch=true")) {
            self.watches.push(uri.path().to_owned());
            return None;
        }
        let list = json!({"metadata": {"resourceVersion": "1"}, "items": []});
        Some((StatusCode::OK, list))
    }
}

#[tokio::test]
async fn it_takes_the_lease_and_watches_both_namespaces_until_cancelled() {
    let server = Arc::new(Mutex::new(ApiServer::default()));
    let shared = Arc::clone(&server);
    let handler = move |method: Method, uri: Uri, body: String| async move {
        let answer = shared.lock().unwrap().answer(&method, &uri, &body);
        match answer {
            Some((status, body)) => (status, Json(body)),
            None => std::future::pending().await,
        }
    };
    let url = serve(Router::new().fallback(handler)).await;
    let kubeconfig = json!({
        "clusters": [{"name": "mock", "cluster": {"server": url}}],
        "users": [{"name": "mock", "user": {"token": "any"}}],
        "contexts": [{"name": "mock", "context": {"cluster": "mock", "user": "mock"}}],
        "current-context": "mock",
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig.to_string()).unwrap();

    let emulator = recorder().await;
    let (cloud, cancel) = (emulator.cloud(), CancelHandle::new());
    let cluster = Kubernetes::from_kubeconfig(file.path());
    let mut controller = pin!(pages::controller::serve(cluster, &cloud, &cloud, &cancel));
    let is_watched = |namespace| {
        let end = format!("/namespaces/{namespace}/containernodepools");
        let watches = &server.lock().unwrap().watches;
        watches.iter().any(|path| path.ends_with(&end))
    };
    let both = || (is_watched("web") && is_watched("data")).then_some(());
    run_until(&mut controller, both).await;
    assert!(server.lock().unwrap().lease.is_some());

    cancel.cancel();
    controller.await.unwrap();
}
