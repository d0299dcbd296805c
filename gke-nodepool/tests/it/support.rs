use gcp_emulator::Emulator;
use gke_nodepool::{
    Action, Allow, Error, NodePoolSpec, NodePools, ObservedPool, Plan, PoolEvent, Result,
    RetryPolicy,
};
use serde_json::{Value, json};
use std::time::Duration;

pub(crate) const CLUSTER: &str = "projects/demo-project/locations/us-central1-a/clusters/demo";
pub(crate) const POOL: &str =
    "projects/demo-project/locations/us-central1-a/clusters/demo/nodePools/web";

/// A builder for [`POOL`] with its required fields set.
macro_rules! web {
    () => {
        gke_nodepool::NodePoolSpec::builder()
            .project("demo-project")
            .location("us-central1-a")
            .cluster("demo")
            .name("web")
    };
}
pub(crate) use web;

pub(crate) fn merged(mut base: Value, top: Value) -> Value {
    match top {
        Value::Object(members) if base.is_object() => {
            for (key, value) in members {
                base[&key] = merged(base[&key].take(), value);
            }
            base
        }
        other => other,
    }
}

/// Reads the stored form of a spec for [`POOL`] with these further fields.
pub(crate) fn try_spec(fields: Value) -> serde_json::Result<NodePoolSpec> {
    let required = serde_json::to_value(web!().build().unwrap()).unwrap();
    serde_json::from_value(merged(required, fields))
}

pub(crate) fn spec(fields: Value) -> NodePoolSpec {
    try_spec(fields).unwrap()
}

/// A pool with GKE's defaults and three nodes in each of two zones, and `fields` on top.
pub(crate) fn live(fields: Value) -> ObservedPool {
    let defaults = json!({
        "name": "web",
        "status": "RUNNING",
        "etag": "one",
        "version": "1.33.4-gke.2",
        "initialNodeCount": 3,
        "locations": ["us-central1-a", "us-central1-b"],
        "management": {"autoRepair": true, "autoUpgrade": true},
        "upgradeSettings": {"maxSurge": 1, "strategy": "SURGE"},
        "maxPodsConstraint": {"maxPodsPerNode": "110"},
        "config": {
            "machineType": "e2-medium",
            "diskType": "pd-balanced",
            "diskSizeGb": 100,
            "imageType": "COS_CONTAINERD",
            "serviceAccount": "default",
            "metadata": {"disable-legacy-endpoints": "true"},
            "resourceLabels": {"goog-gke-node-pool-provisioning-model": "on-demand"},
            "kubeletConfig": {"maxParallelImagePulls": 2},
            "windowsNodeConfig": {},
        },
    });
    let pool = ObservedPool::from_json(POOL.parse().unwrap(), merged(defaults, fields));
    let counts = pool.locations().into_iter().map(|zone| (zone, 3));
    pool.with_node_counts(counts)
}

pub(crate) fn plan_for(want: Value, have: Value) -> Plan {
    gke_nodepool::plan(&spec(want), Some(&live(have))).unwrap()
}

pub(crate) fn quick_retries() -> RetryPolicy {
    RetryPolicy::builder()
        .first_pause(Duration::from_millis(1))
        .longest_pause(Duration::from_millis(10))
        .deadline(Duration::from_secs(5))
        .build()
}

pub(crate) async fn with_events<T: Send + 'static, E: From<Error> + Send + 'static>(
    action: Action<T, E>,
) -> (Result<T, E>, Vec<PoolEvent>) {
    let mut running = action.start();
    let mut events = Vec::new();
    while let Some(event) = running.next_event().await {
        events.push(event);
    }
    (running.finish().await, events)
}

/// The emulator, and a client of it.
pub(crate) struct Gke {
    pub(crate) emulator: Emulator,
    pub(crate) pools: NodePools,
}

impl Gke {
    pub(crate) async fn start() -> Self {
        let emulator = Emulator::start().await.unwrap();
        let pools = NodePools::new(&emulator.cloud().with_retry(quick_retries()).unwrap());
        Self { emulator, pools }
    }

    /// Starts with [`POOL`] there, at two nodes.
    pub(crate) async fn with_pool() -> Self {
        let gke = Self::start().await;
        gke.emulator
            .put_node_pool(POOL, json!({"initialNodeCount": 2}))
            .unwrap();
        gke
    }

    pub(crate) async fn plan(&self, fields: Value) -> Plan {
        self.pools.plan(&spec(fields)).await.unwrap()
    }

    /// Applies a spec, and checks that nothing is then left to do.
    pub(crate) async fn converge(&self, spec: &NodePoolSpec) -> ObservedPool {
        let plan = self.pools.plan(spec).await.unwrap();
        let pool = self.pools.apply(plan, Allow::RecreateNodes).await.unwrap();
        let again = self.pools.plan(spec).await.unwrap();
        assert!(again.is_empty(), "{again}");
        pool.into_pool()
    }

    /// How often each method that reads was called, without the service's name.
    pub(crate) fn reads(&self) -> Value {
        let mut counts = json!({});
        for request in self
            .emulator
            .requests()
            .iter()
            .filter(|request| request.verb() == "GET")
        {
            let count = &mut counts[request.method().split_once('.').unwrap().1];
            *count = json!(count.as_u64().unwrap_or(0) + 1);
        }
        counts
    }

    /// The last word of each write's method, in order.
    pub(crate) fn writes(&self) -> Vec<String> {
        let requests = self.emulator.requests();
        let writes = requests.iter().filter(|request| request.verb() != "GET");
        writes
            .filter(|request| !request.method().ends_with("listManagedInstances"))
            .map(|request| request.method().rsplit('.').next().unwrap().to_owned())
            .collect()
    }
}
