//! Each credential that a kubeconfig can hold, shown to a server that refuses it.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router};
use gcp_emulator::Guest;
use gke_nodepool::controller::{Controller, Election, Kubernetes};
use gke_nodepool::{CancelHandle, Tenant};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::transcript::{note, note_error};
use crate::{IN_BASE64, MARKER, secret, serve, start};

pub(crate) async fn refused() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let refuse = {
        let heard = Arc::clone(&heard);
        move |headers: HeaderMap| async move {
            heard.lock().unwrap().push(format!("{headers:?}"));
            let status = json!({"status": "Failure", "reason": "Unauthorized", "code": 401});
            (StatusCode::UNAUTHORIZED, Json(status))
        }
    };
    let url = serve(Router::new().fallback(refuse)).await;
    let cluster = json!({"server": url});
    let proxy = url.replace("//", &format!("//ada:{}@", secret("proxy")));
    let stored = file(&secret("stored"));
    let plugin = |script: String| {
        let env = json!([{"name": "WORD", "value": secret("env")}]);
        json!({"exec": {"command": "sh", "args": ["-c", script], "env": env}})
    };
    let printed = json!({"status": {"token": secret("printed")}});
    let (_emulator, cloud) = start(Guest::Recorder).await;
    let tenant = Tenant::with_any_project(&cloud);

    for text in [
        kubeconfig(&cluster, &json!({"token": secret("inline")})),
        kubeconfig(&cluster, &json!({"tokenFile": stored.path()})),
        kubeconfig(
            &cluster,
            &json!({"username": "ada", "password": secret("basic")}),
        ),
        kubeconfig(&cluster, &plugin(format!("echo '{printed}'"))),
        kubeconfig(&json!({"server": url, "proxy-url": proxy}), &json!({})),
    ] {
        run(&text, &tenant).await;
        let headers = heard.lock().unwrap().pop().unwrap();
        let mut forms = IN_BASE64.iter().chain([&MARKER]);
        assert!(forms.any(|form| headers.contains(form)), "{headers}");
    }

    // These fail before any call.
    let key = json!({"client-certificate-data": "AAAA", "client-key-data": IN_BASE64[0]});
    let bad_proxy = json!({"server": url, "proxy-url": format!("{proxy} ")});
    for text in [
        kubeconfig(&cluster, &key),
        kubeconfig(&cluster, &json!({"token": secret("two\nlines")})),
        kubeconfig(&cluster, &plugin(format!("echo '{printed}'; exit 1"))),
        kubeconfig(&cluster, &plugin("echo $WORD".into())),
        kubeconfig(&bad_proxy, &json!({})),
        format!("users:\n- name: a\n  user: {{token: {MARKER}\nclusters: ["),
    ] {
        run(&text, &tenant).await;
    }
}

fn kubeconfig(cluster: &Value, user: &Value) -> String {
    let config = json!({
        "current-context": "main",
        "contexts": [{"name": "main", "context": {"cluster": "main", "user": "main"}}],
        "clusters": [{"name": "main", "cluster": cluster}],
        "users": [{"name": "main", "user": user}],
    });
    config.to_string()
}

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

async fn run(kubeconfig: &str, tenant: &Tenant) {
    let kubeconfig = file(kubeconfig);
    let controller = Controller::builder()
        .kubernetes(Kubernetes::from_kubeconfig(kubeconfig.path()))
        .election(Election::new("system", "lease"))
        .tenant(tenant.clone());
    let controller = controller.build().unwrap();
    note(format_args!("{controller:?}"));
    note_error(&controller.run(&CancelHandle::new()).await.unwrap_err());
}
