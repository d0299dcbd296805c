//! A fleet against the emulator.

mod claims;
mod limits;
mod stopping;
mod sweeps;
mod tenants;
mod trouble;
mod waiting;

use std::time::Duration;

use gcp_emulator::{Fault, InjectedFault};
use gke_nodepool::{Claim, DesiredPool, Fleet, NodePoolSpec, StatusUpdate, StatusUpdates, Tenant};
use serde_json::{Value, json};

use crate::support::{CLUSTER, Gke, merged, quick_retries, spec};

const CREATE: &str = "container.nodePools.create";
const LIST: &str = "container.nodePools.list";
const OFTEN: Duration = Duration::from_millis(200);

struct Rig {
    gke: Gke,
    tenant: Tenant,
    fleet: Fleet,
    updates: StatusUpdates,
}

impl Rig {
    async fn start() -> Self {
        Self::with(Fleet::builder().start().unwrap()).await
    }

    async fn with((fleet, updates): (Fleet, StatusUpdates)) -> Self {
        let gke = Gke::start().await;
        let tenant =
            Tenant::with_any_project(&gke.emulator.cloud().with_retry(quick_retries()).unwrap());
        Self {
            gke,
            tenant,
            fleet,
            updates,
        }
    }

    fn claim(&self, name: &str, desired: impl Into<DesiredPool>) -> Claim {
        Claim::new(name, &self.tenant, desired)
    }

    /// Claims a pool of the demo cluster under its own name.
    fn want(&self, name: &str, nodes: u32) {
        self.fleet.set(self.claim(name, pool(name, nodes))).unwrap();
    }

    fn inject(&self, fault: Fault) -> InjectedFault {
        self.gke.emulator.inject(fault).unwrap()
    }

    fn add_cluster(&self, name: &str) -> String {
        let cluster = CLUSTER.replace("clusters/demo", &format!("clusters/{name}"));
        self.gke.emulator.put_cluster(&cluster, json!({})).unwrap();
        cluster
    }

    fn seed(&self, spec: &NodePoolSpec) {
        let live = json!({"initialNodeCount": spec.node_count()});
        self.gke
            .emulator
            .put_node_pool(&spec.id().to_string(), live)
            .unwrap();
    }

    fn nodes(&self, name: &str) -> Option<u64> {
        let sizes = self.gke.emulator.node_pool_sizes(&id(name))?;
        Some(sizes.values().sum())
    }

    fn calls(&self, method: &str) -> usize {
        let requests = self.gke.emulator.requests();
        requests.iter().filter(|it| it.method() == method).count()
    }

    fn says(&self, claim: &str, words: &str) -> bool {
        let status = self.fleet.status(claim);
        status.is_some_and(|status| status.to_string().contains(words))
    }

    async fn all_ready(&self) {
        until(|| {
            self.fleet
                .claims()
                .iter()
                .all(|it| self.says(it, "UpToDate"))
        })
        .await;
    }

    async fn update(&mut self, wanted: impl Fn(&StatusUpdate) -> bool) -> StatusUpdate {
        soon(async {
            loop {
                let update = self.updates.next_update().await.unwrap();
                if wanted(&update) {
                    return update;
                }
            }
        })
        .await
    }
}

fn id(name: &str) -> String {
    format!("{CLUSTER}/nodePools/{name}")
}

fn pool(name: &str, nodes: u32) -> NodePoolSpec {
    pool_with(name, json!({"nodeCount": nodes}))
}

fn pool_with(name: &str, fields: Value) -> NodePoolSpec {
    spec(merged(json!({"name": name, "nodeCount": 1}), fields))
}

fn often(spec: NodePoolSpec) -> DesiredPool {
    DesiredPool::builder(spec).interval(OFTEN).build()
}

async fn soon<F: Future>(work: F) -> F::Output {
    let limited = tokio::time::timeout(Duration::from_secs(50), work);
    limited.await.expect("it never happened")
}

async fn until(is_so: impl Fn() -> bool) {
    soon(async {
        while !is_so() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}
