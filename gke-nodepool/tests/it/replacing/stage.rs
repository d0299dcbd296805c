//! A pool that must be replaced, processes that set about it, and what must hold afterwards.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use gcp_emulator::{Emulator, Fault, Guest, InjectedFault, Request, ResourceKind};
use gke_nodepool::{Allow, DesiredPool, NodePoolSpec, NodePools, Status};
use serde_json::{Value, json};

use super::calls::is_write;
use super::case::{CARRIED_OVER, Case, ZONES};
use crate::support::{CLUSTER, POOL, quick_retries};

/// Someone else's pool, with a name like ours. It is in a zone of its own, so its nodes do not count.
const BYSTANDER: &str =
    "projects/demo-project/locations/us-central1-a/clusters/demo/nodePools/web-2";

/// Only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Driver {
    Apply,
    /// Stores the status after each pass.
    Reconcile,
    /// Loses the status when it dies.
    Forgetful,
}

pub(super) const DRIVERS: [Driver; 2] = [Driver::Apply, Driver::Reconcile];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Moment {
    Before,
    After,
}

pub(super) struct Stage {
    pub(super) emulator: Emulator,
    pub(super) case: Case,
    driver: Driver,
    old: Value,
    bystander: Option<Value>,
    stored: RefCell<Option<Status>>,
}

impl Stage {
    /// Starts with [`POOL`] grown to 2 and 3 nodes, and known to the driver.
    pub(super) async fn set(case: Case, driver: Driver) -> Self {
        let emulator = Emulator::builder()
            .guest(Guest::Recorder)
            .start()
            .await
            .unwrap();
        emulator.put_node_pool(POOL, case.old_pool()).unwrap();
        for (zone, nodes) in ZONES.into_iter().zip([2, 3]) {
            emulator.set_node_pool_size(POOL, zone, nodes).unwrap();
        }
        let bystander = json!({"initialNodeCount": 1, "locations": ["us-central1-c"], "config": {"spot": true}});
        emulator.put_node_pool(BYSTANDER, bystander).unwrap();
        emulator.take_fewest_running_nodes(CLUSTER).unwrap();
        let old = emulator.node_pool(POOL).unwrap();
        let stage = Self {
            bystander: emulator.node_pool(BYSTANDER),
            emulator,
            case,
            driver,
            old,
            stored: RefCell::default(),
        };
        if driver == Driver::Reconcile {
            stage.finish(&case.spec(json!({}))).await;
        }
        stage
    }

    pub(super) fn client(&self) -> NodePools {
        NodePools::new(&self.emulator.cloud().with_retry(quick_retries()).unwrap())
    }

    pub(super) fn inject(&self, fault: Fault) -> InjectedFault {
        self.emulator.inject(fault).unwrap()
    }

    /// A new process, which works until the pool is as `spec` says or until its first error.
    pub(super) async fn run(&self, spec: &NodePoolSpec) -> Result<(), String> {
        let work = async {
            match self.driver {
                Driver::Apply => self.apply(spec).await,
                Driver::Reconcile | Driver::Forgetful => self.reconcile(spec).await,
            }
        };
        let ended = tokio::time::timeout(PATIENCE, Box::pin(work)).await;
        ended.unwrap_or_else(|_| panic!("it never ended: {}", self.story()))
    }

    async fn apply(&self, spec: &NodePoolSpec) -> Result<(), String> {
        let pools = self.client();
        let plan = pools
            .plan(spec)
            .await
            .map_err(|error| format!("{error:#}"))?;
        let applied = pools.apply(plan, Allow::ReplacePool).await;
        applied
            .map(drop)
            .map_err(|error| format!("{:#}", error.error()))
    }

    async fn reconcile(&self, spec: &NodePoolSpec) -> Result<(), String> {
        let pools = self.client();
        let desired = DesiredPool::builder(spec.clone())
            .allow(Allow::ReplacePool)
            .disrupt_on_adoption(self.driver == Driver::Forgetful)
            .build();
        let mut last = self.stored.borrow().clone();
        for _ in 0..100 {
            let pass = pools.reconcile(&desired, last.as_ref()).await;
            last = Some(pass.status().clone());
            if self.driver == Driver::Reconcile {
                self.stored.replace(last.clone());
            }
            if let Some(error) = pass.error() {
                return Err(format!("{error:#}"));
            }
            if pass.status().is_ready() {
                return Ok(());
            }
        }
        Err(format!("still not ready: {last:?}"))
    }

    pub(super) async fn finish(&self, spec: &NodePoolSpec) {
        if let Err(error) = self.run(spec).await {
            panic!("{error}\n{}", self.story());
        }
    }

    /// Kills the process at its `nth` call. False if it finished first.
    pub(super) async fn kill(&self, moment: Moment, nth: usize) -> bool {
        // A call that is stalled for good never happens. One whose reply is stalled has happened.
        let fault = match moment {
            Moment::Before => Fault::stall("*"),
            Moment::After => Fault::stall_reply("*"),
        };
        self.kill_at(&self.inject(fault.nth(nth)), &self.case.spot())
            .await
    }

    /// Kills the process when `fault` strikes. False if it finished first.
    pub(super) async fn kill_at(&self, fault: &InjectedFault, spec: &NodePoolSpec) -> bool {
        tokio::select! {
            biased;
            () = fault.struck() => true,
            () = self.finish(spec) => {
                fault.lift();
                false
            }
        }
    }

    /// Runs a process, and does `meddling` while the fault `pause` holds it.
    pub(super) async fn run_with(
        &self,
        spec: &NodePoolSpec,
        pause: Fault,
        meddling: impl Future<Output = ()>,
    ) -> Result<(), String> {
        let pause = self.inject(pause);
        let mut process = std::pin::pin!(self.run(spec));
        tokio::select! {
            () = pause.struck() => meddling.await,
            ended = &mut process => panic!("it ended early with {ended:?}: {}", self.story()),
        }
        pause.lift();
        process.await
    }

    pub(super) fn pools(&self) -> BTreeMap<String, Value> {
        let resources = self.emulator.resources().into_iter();
        let pools = resources.filter(|resource| {
            resource.kind() == ResourceKind::NodePool && resource.path() != BYSTANDER
        });
        pools
            .map(|pool| (pool.path().to_owned(), pool.as_json().clone()))
            .collect()
    }

    /// The pool beside [`POOL`].
    pub(super) fn successor(&self) -> String {
        self.pools().into_keys().find(|path| path != POOL).unwrap()
    }

    /// The writes that were sent, whatever became of them.
    pub(super) fn writes(&self) -> Vec<Request> {
        let mut requests = self.emulator.requests();
        requests.retain(is_write);
        requests
    }

    /// How many writes GKE has taken on. The log cannot tell, where the answer was never given.
    pub(super) async fn operations(&self) -> usize {
        let endpoint = self.emulator.endpoint();
        let url = format!("{endpoint}/v1/projects/demo-project/locations/us-central1-a/operations");
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let answer = client.get(url).bearer_auth("any").send().await.unwrap();
        let list: Value = answer.json().await.unwrap();
        list["operations"].as_array().unwrap().len()
    }

    pub(super) fn count(&self, method: &str) -> usize {
        self.writes()
            .iter()
            .filter(|write| write.method() == method)
            .count()
    }

    pub(super) fn story(&self) -> String {
        let writes = self.writes().into_iter().map(|write| {
            let pool = write.path().rsplit('/').next().unwrap();
            format!(
                "\n  {} {pool} {:?} {:.150}",
                write.verb(),
                write.status(),
                write.body().to_string()
            )
        });
        format!(
            "{:?} by {:?}:{}",
            self.case,
            self.driver,
            writes.collect::<String>()
        )
    }

    #[track_caller]
    pub(super) fn assert_old_pool_untouched(&self) {
        assert_eq!(
            self.emulator.node_pool(POOL).as_ref(),
            Some(&self.old),
            "{}",
            self.story()
        );
        self.assert_capacity_held([2, 3]);
    }

    /// Since the last check.
    #[track_caller]
    pub(super) fn assert_capacity_held(&self, least: [u64; 2]) {
        let fewest = self.emulator.take_fewest_running_nodes(CLUSTER).unwrap();
        let held = ZONES
            .iter()
            .zip(least)
            .all(|(zone, least)| fewest[*zone] >= least);
        assert!(held, "down to {fewest:?}: {}", self.story());
    }

    /// Checks that one pool is left, which matches `spec` and is otherwise like the old one.
    pub(super) async fn assert_settled(&self, spec: &NodePoolSpec) -> Value {
        let story = || self.story();
        let bystander = self.emulator.node_pool(BYSTANDER);
        assert_eq!(bystander, self.bystander, "{}", story());
        let mut pools = self.pools();
        assert_eq!(pools.len(), 1, "{:?}: {}", pools.keys(), story());
        let (path, pool) = pools.pop_first().unwrap();
        assert!(self.case.has_prefix || path == POOL, "{path}: {}", story());
        for field in CARRIED_OVER {
            assert_eq!(
                pool.pointer(field),
                self.old.pointer(field),
                "{field}: {}",
                story()
            );
        }
        let autoscales = pool["autoscaling"]["enabled"] == true;
        assert_eq!(autoscales, self.case.is_autoscaled, "{}", story());
        let running = self.emulator.running_nodes(&path).unwrap();
        assert!(
            running[ZONES[0]] >= 2 && running[ZONES[1]] >= 3,
            "{running:?}: {}",
            story()
        );
        if !self.case.deletes_first {
            self.assert_capacity_held([2, 3]);
        }
        let plan = self.client().plan(spec).await.unwrap();
        assert!(plan.is_empty(), "{plan}\n{}", story());
        pool
    }

    pub(super) async fn assert_replaced(&self) {
        let pool = self.assert_settled(&self.case.spot()).await;
        assert_eq!(pool["config"]["spot"], true, "{}", self.story());
    }
}
