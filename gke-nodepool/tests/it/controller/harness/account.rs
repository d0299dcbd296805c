//! Service accounts with the rights that the deployment YAML grants, and no others.

use std::path::PathBuf;

use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::server::{Call, Server};
use super::{Admin, deploy_file, eventually};

pub(crate) const LEASE: &str = "gke-nodepool";

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

/// How much of the deployment's rights an account gets.
#[derive(Clone, Copy)]
pub(crate) enum Grant {
    AsDeployed,
    OwnNamespace,
    NotTheCrd,
}

pub(crate) struct Account {
    pub(crate) kubeconfig: PathBuf,
    user: String,
    server: Server,
}

impl Account {
    /// Gets copies of the deployment's roles, as if that were in `namespace`.
    pub(super) async fn create(admin: &Admin, namespace: &str, name: &str, grant: Grant) -> Self {
        let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        let account = json!({"metadata": {"name": name}});
        admin.post(&accounts, &account).await;
        let place = |is_local| match is_local {
            true => format!("{RBAC}/namespaces/{namespace}/role"),
            false => format!("{RBAC}/clusterrole"),
        };
        for role in deployed_roles(admin).await {
            let original = role["metadata"]["name"].as_str().unwrap();
            let is_local = role["kind"] == "Role";
            let bindings = match (grant, original) {
                (Grant::NotTheCrd, "gke-nodepool-crd") => continue,
                (Grant::OwnNamespace, "gke-nodepool-objects") => place(true),
                _ => place(is_local),
            };
            let copy = format!("{namespace}-{name}-{original}");
            let rules = json!({"metadata": {"name": copy}, "rules": role["rules"]});
            admin.post(&format!("{}s", place(is_local)), &rules).await;
            let binding = json!({
                "metadata": {"name": copy},
                "roleRef": {"kind": role["kind"], "name": copy},
                "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": name}],
            });
            admin.post(&format!("{bindings}bindings"), &binding).await;
        }
        Self::sign_in(admin, namespace, name).await
    }

    /// Of an account that exists. Waits until its rights are in force.
    pub(crate) async fn sign_in(admin: &Admin, namespace: &str, name: &str) -> Self {
        let user = format!("system:serviceaccount:{namespace}:{name}");
        for (group, resource) in [
            ("container.cnrm.cloud.google.com", "containernodepools"),
            ("coordination.k8s.io", "leases"),
        ] {
            let asked = json!({
                "namespace": namespace,
                "verb": "get",
                "group": group,
                "resource": resource,
                "name": LEASE,
            });
            let review = json!({"spec": {"user": user, "resourceAttributes": asked}});
            eventually("the account has its rights", async || {
                let reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
                let answer = admin.post(reviews, &review).await;
                let is_allowed = answer["status"]["allowed"] == true;
                is_allowed.then_some(()).ok_or(answer)
            })
            .await;
        }
        let tokens = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let answer = admin.post(&tokens, &json!({"spec": {}})).await;
        let token = answer["status"]["token"].as_str().unwrap();
        let server = admin.server.clone();
        Self {
            kubeconfig: server.write_kubeconfig(&format!("{namespace}-{name}"), token),
            user,
            server,
        }
    }

    pub(crate) fn calls(&self) -> Vec<Call> {
        self.server.calls_of(&self.user)
    }

    pub(crate) fn writes(&self) -> Vec<Call> {
        self.calls().into_iter().filter(Call::is_write).collect()
    }

    pub(crate) fn writes_beside_the_lease(&self) -> Vec<Call> {
        let writes = self.writes().into_iter();
        writes.filter(|call| call.resource != "leases").collect()
    }

    pub(crate) fn assert_never_forbidden(&self) {
        let mut forbidden = self.calls();
        forbidden.retain(|call| call.status == 403);
        let uris: Vec<_> = forbidden.iter().map(|c| (&c.verb, &c.uri)).collect();
        assert!(uris.is_empty(), "the deployment's roles lack {uris:?}");
    }
}

async fn deployed_roles(admin: &Admin) -> &'static [Value] {
    static ROLES: OnceCell<Vec<Value>> = OnceCell::const_new();
    let read = async || {
        let file = deploy_file("controller.yaml");
        let file = file.to_str().unwrap();
        let words = ["create", "--dry-run=client", "-o=json", "-f", file];
        let printed = admin.kubectl(&words, "").await;
        let objects = serde_json::Deserializer::from_str(&printed).into_iter::<Value>();
        let is_role = |object: &Value| object["kind"] == "Role" || object["kind"] == "ClusterRole";
        objects.map(Result::unwrap).filter(is_role).collect()
    };
    ROLES.get_or_init(read).await
}
