//! One test's share of the world: a namespace, and an emulator of its own.

use gcp_emulator::{DEMO_PROJECT, Emulator};
use serde_json::{Value, json};

use super::{Account, Admin, CRD, Crd, Grant, LEASE, PROJECT_ID, eventually, manifest, pool_path};

pub(crate) struct Site {
    pub(crate) admin: Admin,
    pub(crate) emulator: Emulator,
    pub(crate) namespace: String,
}

impl Site {
    pub(crate) async fn new(namespace: &str) -> Self {
        Self::with(Crd::ConfigConnectors, namespace).await
    }

    /// On a shared server, where no other test may use `namespace`.
    pub(crate) async fn with(crd: Crd, namespace: &str) -> Self {
        Self::on(Admin::of_shared_server(crd).await, namespace).await
    }

    /// Makes the namespace if it is not there, and has its annotation name the emulator's project.
    pub(crate) async fn on(admin: Admin, namespace: &str) -> Self {
        let site = Self {
            admin,
            emulator: Emulator::start().await.unwrap(),
            namespace: namespace.to_owned(),
        };
        site.add_namespace(namespace, Some(DEMO_PROJECT)).await;
        site
    }

    pub(crate) async fn add_namespace(&self, name: &str, project: Option<&str>) {
        let annotations = project.map(|project| json!({PROJECT_ID: project}));
        let namespace = json!({"metadata": {"name": name, "annotations": annotations}});
        let path = format!("/api/v1/namespaces/{name}");
        match self.admin.get(&path).await {
            Some(_) => self.admin.merge(&path, &namespace).await,
            None => drop(self.admin.post("/api/v1/namespaces", &namespace).await),
        }
    }

    pub(crate) async fn account(&self, name: &str) -> Account {
        self.account_with(name, Grant::AsDeployed).await
    }

    pub(crate) async fn account_with(&self, name: &str, grant: Grant) -> Account {
        Account::create(&self.admin, &self.namespace, name, grant).await
    }

    pub(crate) async fn kubectl(&self, words: &[&str], input: &str) -> String {
        let words = [&["--namespace", &self.namespace], words].concat();
        self.admin.kubectl(&words, input).await
    }

    /// Into the site's namespace, unless the object names another.
    pub(crate) async fn apply(&self, object: &Value) {
        let mut object = object.clone();
        let namespace = &mut object["metadata"]["namespace"];
        if namespace.is_null() {
            *namespace = self.namespace.as_str().into();
        }
        let text = object.to_string();
        self.admin.kubectl(&["apply", "-f", "-"], &text).await;
    }

    /// Applies the plain [`manifest`], and waits until it is ready.
    pub(crate) async fn add_pool(&self, name: &str) -> Value {
        self.apply(&manifest(name)).await;
        self.ready(name).await
    }

    pub(crate) async fn patch(&self, name: &str, patch: Value) {
        self.admin.merge(&self.path_of(name), &patch).await;
    }

    pub(crate) async fn patch_status(&self, name: &str, status: Value) {
        let path = format!("{}/status", self.path_of(name));
        self.admin.merge(&path, &json!({"status": status})).await;
    }

    pub(crate) async fn annotate(&self, name: &str, key: &str, value: &str) {
        let patch = json!({"metadata": {"annotations": {key: value}}});
        self.patch(name, patch).await;
    }

    pub(crate) async fn start_deleting(&self, name: &str) {
        let words = ["delete", CRD, name, "--wait=false"];
        self.kubectl(&words, "").await;
    }

    pub(crate) async fn delete(&self, name: &str) {
        self.start_deleting(name).await;
        self.gone(name).await;
    }

    pub(crate) async fn gone(&self, name: &str) {
        eventually("the object is gone", async || {
            self.object(name).await.map_or(Ok(()), Err)
        })
        .await;
    }

    /// `name` is `NAMESPACE/NAME` for an object in another namespace.
    fn path_of(&self, name: &str) -> String {
        let (namespace, name) = name.split_once('/').unwrap_or((&self.namespace, name));
        let group = "/apis/container.cnrm.cloud.google.com/v1beta1";
        format!("{group}/namespaces/{namespace}/containernodepools/{name}")
    }

    pub(crate) async fn object(&self, name: &str) -> Option<Value> {
        self.admin.get(&self.path_of(name)).await
    }

    /// The object, once `holds` is true of it.
    pub(crate) async fn when(
        &self,
        name: &str,
        what: &str,
        holds: impl Fn(&Value) -> bool,
    ) -> Value {
        eventually(&format!("{name} {what}"), async || {
            let mut object = self.object(name).await.expect("the object exists");
            object["metadata"]["managedFields"].take();
            if holds(&object) {
                Ok(object)
            } else {
                Err(object)
            }
        })
        .await
    }

    /// The object, once its status gives `reason` for its latest generation.
    pub(crate) async fn reason(&self, name: &str, reason: &str) -> Value {
        let is_so = |object: &Value| {
            object["status"]["conditions"][0]["reason"] == reason
                && object["status"]["observedGeneration"] == object["metadata"]["generation"]
        };
        let object = self.when(name, &format!("is {reason}"), is_so).await;
        let condition = &object["status"]["conditions"][0];
        let ready = if reason == "UpToDate" {
            "True"
        } else {
            "False"
        };
        assert_eq!([&condition["type"], &condition["status"]], ["Ready", ready]);
        object
    }

    pub(crate) async fn ready(&self, name: &str) -> Value {
        self.reason(name, "UpToDate").await
    }

    /// The first Event about the object with that reason, once there is one.
    pub(crate) async fn event(&self, name: &str, reason: &str) -> Value {
        let path = format!("/api/v1/namespaces/{}/events", self.namespace);
        eventually(&format!("{name} has the Event {reason}"), async || {
            let events = self.admin.get(&path).await.unwrap();
            let mut items = events["items"].as_array().unwrap().iter();
            let found =
                items.find(|e| e["involvedObject"]["name"] == name && e["reason"] == reason);
            found.cloned().ok_or(events)
        })
        .await
    }

    /// Waits until `identity` holds the Lease in the site's namespace.
    pub(crate) async fn led_by(&self, identity: &str) {
        let group = "/apis/coordination.k8s.io/v1";
        let path = format!("{group}/namespaces/{}/leases/{LEASE}", self.namespace);
        eventually(&format!("{identity} leads"), async || {
            let lease = self.admin.get(&path).await.unwrap_or_default();
            let leads = lease["spec"]["holderIdentity"] == identity;
            leads.then_some(()).ok_or(lease)
        })
        .await;
    }

    /// Waits until the cluster's pools have been listed `count` more times. A pass lists them at
    /// its start, and an idle one only then.
    pub(crate) async fn looks(&self, count: usize) {
        let so_far = || {
            let requests = self.emulator.requests().into_iter();
            requests
                .filter(|r| r.method() == "container.nodePools.list")
                .count()
        };
        let goal = so_far() + count;
        eventually("passes go on", async || {
            let now = so_far();
            (now >= goal).then_some(()).ok_or(now)
        })
        .await;
    }

    /// The pool of that name in the emulator's cluster.
    pub(crate) fn pool(&self, name: &str) -> Option<Value> {
        self.emulator.node_pool(&pool_path(name))
    }

    /// The last word of the method of each write to the cloud, in order.
    pub(crate) fn cloud_writes(&self) -> Vec<String> {
        let requests = self.emulator.requests();
        requests
            .iter()
            .filter(|request| request.verb() != "GET")
            .map(|request| request.method().rsplit('.').next().unwrap().to_owned())
            // A read, though it is a POST.
            .filter(|method| method != "listManagedInstances")
            .collect()
    }
}
