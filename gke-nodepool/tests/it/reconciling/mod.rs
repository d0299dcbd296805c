//! `reconcile` and `retire`, pass by pass.

mod approvals;
mod consent;
mod life_cycle;
mod repeats;
mod replacing;
mod retiring;
mod stored;
mod trouble;

use std::time::{Duration, Instant};

use gcp_emulator::{Fault, InjectedFault};
use gke_nodepool::{Allow, DesiredPool, ErrorKind, Reason, Reconciled, Status};
use serde_json::{Value, json};

use crate::support::{Gke, POOL, spec};

const CREATE: &str = "container.nodePools.create";
const DELETE: &str = "container.nodePools.delete";
const PATIENCE: Duration = Duration::from_secs(60);

/// A service that keeps one pool, and stores its status as text between passes.
struct Keeper {
    gke: Gke,
    status: Option<Status>,
}

impl Keeper {
    async fn start() -> Self {
        let gke = Gke::start().await;
        Self { gke, status: None }
    }

    /// The pool exists with these fields, and has not been seen yet.
    async fn finding(fields: Value) -> Self {
        let keeper = Self::start().await;
        keeper.put(fields);
        keeper
    }

    /// The pool exists with these fields, and has been adopted.
    async fn keeping(fields: Value) -> Self {
        let mut keeper = Self::finding(fields).await;
        assert_ready(&keeper.pass(&want(json!({}))).await);
        keeper
    }

    fn put(&self, fields: Value) {
        self.gke.emulator.put_node_pool(POOL, fields).unwrap();
    }

    fn live(&self) -> Value {
        self.gke.emulator.node_pool(POOL).unwrap_or_default()
    }

    fn inject(&self, fault: Fault) -> InjectedFault {
        self.gke.emulator.inject(fault).unwrap()
    }

    async fn pass(&mut self, desired: &DesiredPool) -> Reconciled {
        let writes = self.gke.writes().len();
        let pass = self.gke.pools.reconcile(desired, self.status.as_ref());
        self.keep(pass.await, writes)
    }

    async fn retiring_pass(&mut self, desired: &DesiredPool) -> Reconciled {
        let writes = self.gke.writes().len();
        let pass = self.gke.pools.retire(desired, self.status.as_ref());
        self.keep(pass.await, writes)
    }

    fn keep(&mut self, pass: Reconciled, writes_before: usize) -> Reconciled {
        assert!(self.gke.writes().len() <= writes_before + 1);
        let text = serde_json::to_string(pass.status()).unwrap();
        self.status = serde_json::from_str(&text).unwrap();
        assert_eq!(self.status.as_ref(), Some(pass.status()));
        pass
    }

    /// The first pass that is not `Updating`.
    async fn settle(&mut self, desired: &DesiredPool) -> Reconciled {
        let start = Instant::now();
        loop {
            let pass = self.pass(desired).await;
            if reason(&pass) != Reason::Updating {
                return pass;
            }
            pause(start, pass.status()).await;
        }
    }

    /// The first retiring pass that is the last, or has an error.
    async fn retire(&mut self, desired: &DesiredPool) -> Reconciled {
        let start = Instant::now();
        loop {
            let pass = self.retiring_pass(desired).await;
            if pass.is_retired() || pass.error().is_some() {
                return pass;
            }
            pause(start, pass.status()).await;
        }
    }

    /// Settles, and checks that further passes write nothing and say the same.
    async fn rest(&mut self, desired: &DesiredPool) -> Reconciled {
        let first = self.settle(desired).await;
        let writes = self.gke.writes();
        for _ in 0..2 {
            assert_eq!(self.pass(desired).await.status(), first.status());
        }
        assert_eq!(self.gke.writes(), writes);
        first
    }

    /// Waits, without a pass, until no operation is at work on the pool.
    async fn let_gke_finish(&self) {
        let start = Instant::now();
        while !matches!(
            self.live()["status"].as_str(),
            None | Some("RUNNING" | "ERROR")
        ) {
            pause(start, self.live()).await;
        }
    }
}

async fn pause(start: Instant, state: impl std::fmt::Display) {
    assert!(start.elapsed() < PATIENCE, "stuck at {state}");
    tokio::time::sleep(Duration::from_millis(5)).await;
}

/// A pool whose nodes may be recreated.
fn want(fields: Value) -> DesiredPool {
    allowing(Allow::RecreateNodes, fields)
}

fn allowing(allow: Allow, fields: Value) -> DesiredPool {
    DesiredPool::builder(spec(fields)).allow(allow).build()
}

/// As [`want`], with consent to disruption on adoption.
fn insist_on(fields: Value) -> DesiredPool {
    let desired = DesiredPool::builder(spec(fields)).allow(Allow::RecreateNodes);
    desired.disrupt_on_adoption(true).build()
}

fn machine(machine_type: &str) -> Value {
    json!({"config": {"machineType": machine_type}})
}

fn larger() -> Value {
    machine("e2-standard-4")
}

fn blue_green() -> Value {
    json!({"initialNodeCount": 2, "upgradeSettings": {"strategy": "BLUE_GREEN"}})
}

fn reason(pass: &Reconciled) -> Reason {
    pass.status().condition().reason()
}

#[track_caller]
fn assert_ready(pass: &Reconciled) {
    assert!(pass.status().is_ready(), "{}", pass.status());
    assert!(pass.error().is_none() && pass.status().operation().is_none());
    assert_eq!(pass.status().error_kind(), None);
}

#[track_caller]
fn assert_fails(pass: &Reconciled, kind: ErrorKind, words: &str) {
    let status = pass.status();
    assert!(!status.is_ready() && pass.come_back_in().is_some());
    assert_eq!(pass.error().map(|it| it.kind()), Some(kind), "{status}");
    assert_eq!(status.error_kind(), Some(kind));
    assert_eq!(
        status.needs_consent().is_some(),
        kind == ErrorKind::ConsentRequired
    );
    assert!(status.condition().message().contains(words), "{status}");
}
