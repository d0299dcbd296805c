//! The cluster's administrator: kubectl for what a person does, and plain requests for looking.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use reqwest::{Certificate, Client, Method, StatusCode};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::server::{ADMIN_TOKEN, Server};
use super::{CRD, eventually, shared};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Config Connector's kinds that the tests refer to: group, kind and plural.
const REFERRED_KINDS: [(&str, &str, &str); 3] = [
    ("container", "ContainerCluster", "containerclusters"),
    ("iam", "IAMServiceAccount", "iamserviceaccounts"),
    ("kms", "KMSCryptoKey", "kmscryptokeys"),
];

/// Whose definition of `ContainerNodePool` a server has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Crd {
    ConfigConnectors,
    Generated,
}

pub(crate) fn deploy_file(name: &str) -> PathBuf {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    workspace.join("gke-nodepool/deploy").join(name)
}

pub(crate) struct Admin {
    pub(super) server: Server,
    http: Client,
}

impl Admin {
    /// Of the server that all tests of `crd` share. Only Config Connector's comes with other kinds.
    pub(crate) async fn of_shared_server(crd: Crd) -> Self {
        static SHARED: [OnceCell<Server>; 2] = [const { OnceCell::const_new() }; 2];
        let server = SHARED[crd as usize].get_or_init(async || {
            let admin = Self::of_new_server().await;
            if crd == Crd::ConfigConnectors {
                admin.install_referred_kinds().await;
            }
            admin.install_crd(crd).await;
            admin.server
        });
        Self::of(server.await.clone())
    }

    /// Of a server with no CRD, for a test that changes the whole cluster.
    pub(crate) async fn of_new_server() -> Self {
        let admin = Self::of(Server::spawn());
        admin.server.write_kubeconfig("admin", ADMIN_TOKEN);
        eventually("the API server is ready", async || {
            match admin.request(Method::GET, "/readyz").send().await {
                Ok(answer) if answer.status().is_success() => Ok(()),
                _ => Err(admin.server.last_words()),
            }
        })
        .await;
        admin
    }

    /// Connections belong to one test's runtime, so each test has its own client.
    fn of(server: Server) -> Self {
        let root = Certificate::from_pem(server.certificate().as_bytes()).unwrap();
        let http = Client::builder().no_proxy().tls_certs_only([root]);
        let http = http.build().unwrap();
        Self { server, http }
    }

    pub(crate) async fn install_crd(&self, crd: Crd) {
        let file = match crd {
            Crd::ConfigConnectors => shared(&format!("data/recorded/crd/{CRD}.yaml")),
            Crd::Generated => deploy_file("crd.yaml"),
        };
        let file = file.to_str().unwrap();
        self.kubectl(&["apply", "-f", file], "").await;
        self.established(CRD).await;
    }

    async fn install_referred_kinds(&self) {
        for (service, kind, plural) in REFERRED_KINDS {
            let group = format!("{service}.cnrm.cloud.google.com");
            let name = format!("{plural}.{group}");
            let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
            let spec = json!({
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{
                    "name": "v1beta1",
                    "served": true,
                    "storage": true,
                    "schema": {"openAPIV3Schema": anything},
                }],
            });
            let crd = json!({"metadata": {"name": name}, "spec": spec});
            self.post(CRDS, &crd).await;
            self.established(&name).await;
        }
    }

    async fn established(&self, name: &str) {
        eventually("the CRD is established", async || {
            let status = self.crd(name).await.unwrap()["status"].take();
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            let holds = conditions.any(|c| c["type"] == "Established" && c["status"] == "True");
            holds.then_some(()).ok_or(status)
        })
        .await;
    }

    pub(crate) async fn crd(&self, name: &str) -> Option<Value> {
        self.get(&format!("{CRDS}/{name}")).await
    }

    /// What it printed, or else its complaint.
    pub(crate) async fn try_kubectl(&self, words: &[&str], input: &str) -> Result<String, String> {
        let mut kubectl = Command::new("kubectl")
            .arg("--kubeconfig")
            .arg(self.server.kubeconfig("admin"))
            .args(words)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut stdin = kubectl.stdin.take().unwrap();
        stdin.write_all(input.as_bytes()).await.unwrap();
        drop(stdin);
        let output = kubectl.wait_with_output().await.unwrap();
        if output.status.success() {
            Ok(String::from_utf8(output.stdout).unwrap())
        } else {
            Err(String::from_utf8(output.stderr).unwrap())
        }
    }

    pub(crate) async fn kubectl(&self, words: &[&str], input: &str) -> String {
        let result = self.try_kubectl(words, input).await;
        result.unwrap_or_else(|complaint| panic!("kubectl {words:?}: {complaint}"))
    }

    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let url = format!("{}{path}", self.server.url());
        self.http.request(method, url).bearer_auth(ADMIN_TOKEN)
    }

    pub(crate) async fn get(&self, path: &str) -> Option<Value> {
        let answer = self.request(Method::GET, path).send().await.unwrap();
        match answer.status() {
            StatusCode::NOT_FOUND => None,
            _ => Some(success(answer).await),
        }
    }

    pub(super) async fn merge(&self, path: &str, patch: &Value) {
        let request = self.request(Method::PATCH, path);
        let request = request.header("content-type", "application/merge-patch+json");
        success(request.body(patch.to_string()).send().await.unwrap()).await;
    }

    pub(super) async fn post(&self, path: &str, body: &Value) -> Value {
        let request = self.request(Method::POST, path).json(body);
        success(request.send().await.unwrap()).await
    }
}

async fn success(answer: reqwest::Response) -> Value {
    let (status, url) = (answer.status(), answer.url().clone());
    let text = answer.text().await.unwrap();
    assert!(status.is_success(), "{url}: {text}");
    serde_json::from_str(&text).unwrap()
}
