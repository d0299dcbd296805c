//! One cluster's pools: passes under faults, edits and meddling, then converging, then retiring.

use fastrand::Rng;
use futures_util::future::join_all;
use gke_nodepool::{
    Allow, Claim, DesiredPool, ErrorKind, Fleet, NodeConfig, NodePoolSpec, NodePools,
    ProvisioningModel, Reason, Reconciled, Status, Tenant,
};
use serde_json::{Value, json};

use crate::faults::{Effect, Trouble, pick};
use crate::site::{Patience, Site};
use crate::tally::Tally;

pub(crate) const MUST_HAPPEN: [&str; 7] = [
    "passes: UpToDate",
    "passes: Updating",
    "passes: UpdateFailed",
    "passes: Deleting",
    "pools changed by someone else",
    "pools deleted by someone else",
    "specs changed",
];

const POOLS: usize = 5;
const ZONE: &str = "us-central1-a";

/// What lives as long as the process.
pub(crate) struct Keepers {
    pub(crate) pools: NodePools,
    pub(crate) fleet: Fleet,
    pub(crate) tenant: Tenant,
}

pub(crate) struct Cluster<'a> {
    site: &'a Site,
    keepers: &'a Keepers,
    tally: &'a Tally,
    project: String,
    path: String,
}

#[derive(Debug)]
struct Pool {
    name: String,
    generation: i64,
    /// Changes in place.
    tag: String,
    nodes: u32,
    /// Recreates the nodes.
    disk_gb: u32,
    /// Replaces the pool.
    is_spot: bool,
    is_retiring: bool,
    status: Option<Status>,
}

impl Pool {
    fn new(name: String) -> Self {
        Self {
            name,
            generation: 1,
            tag: "first".into(),
            nodes: 1,
            disk_gb: 100,
            is_spot: false,
            is_retiring: false,
            status: None,
        }
    }

    fn edit(&mut self, rng: &mut Rng) {
        self.generation += 1;
        match rng.u8(..7) {
            0 | 1 => self.tag = format!("edit-{}", self.generation),
            2 | 3 => self.nodes = self.nodes % 3 + 1,
            4 | 5 => self.disk_gb += 10,
            _ => self.is_spot = !self.is_spot,
        }
    }

    fn desired(&self, project: &str) -> DesiredPool {
        let model = match self.is_spot {
            true => ProvisioningModel::Spot,
            false => ProvisioningModel::OnDemand,
        };
        let config = NodeConfig::builder()
            .tags([&self.tag])
            .disk_size_gb(self.disk_gb)
            .provisioning_model(model);
        let spec = NodePoolSpec::builder()
            .project(project)
            .location(ZONE)
            .cluster("soak")
            .name(&*self.name)
            .node_count(self.nodes)
            .config(config.build());
        DesiredPool::builder(spec.build().unwrap())
            .generation(self.generation)
            .allow(Allow::ReplacePool)
            .disrupt_on_adoption(true)
            .build()
    }
}

impl<'a> Cluster<'a> {
    pub(crate) async fn open(
        site: &'a Site,
        keepers: &'a Keepers,
        tally: &'a Tally,
        project: String,
    ) -> Self {
        let path = format!("projects/{project}/locations/{ZONE}/clusters/soak");
        site.add_project(&project).await;
        site.add_cluster(&project, &path).await;
        Self {
            site,
            keepers,
            tally,
            project,
            path,
        }
    }

    pub(crate) async fn play(&self, passes: usize, rng: &mut Rng) {
        let names = (0..POOLS).map(|number| format!("pool-{number}"));
        let mut pools: Vec<_> = names.map(Pool::new).collect();
        for _ in 0..passes {
            for pool in &mut pools {
                self.stir(pool, rng).await;
            }
            let troubles = [(); 2].map(|()| Trouble::among(12, pick(rng, &Effect::ALL), rng));
            self.site.inject(&self.project, &troubles).await;
            for pass in join_all(pools.iter_mut().map(|pool| self.pass(pool))).await {
                let reason = pass.status().condition().reason();
                self.tally.count("passes");
                self.tally.count(format!("passes: {reason:?}"));
            }
            self.calm().await;
        }
        join_all(pools.iter_mut().map(|pool| self.converge_and_retire(pool))).await;
        self.serve_by_fleet(rng).await;
        assert_eq!(self.site.remains(&self.project).await, []);
    }

    async fn calm(&self) {
        let strikes = self.site.calm(&self.project).await;
        self.tally.count_strikes(&strikes);
    }

    /// What may happen between two passes.
    async fn stir(&self, pool: &mut Pool, rng: &mut Rng) {
        match rng.u8(..20) {
            0..4 => {
                pool.edit(rng);
                self.tally.count("specs changed");
            }
            4 | 5 => {
                let path = format!("v1/{}/nodePools/{}", self.path, pool.name);
                let body = json!({"tags": {"tags": ["drift"]}});
                if self.site.call("PUT", path, Some(body)).await {
                    self.tally.count("pools changed by someone else");
                }
            }
            6 => {
                let path = format!("v1/{}/nodePools/{}", self.path, pool.name);
                if self.site.call("DELETE", path, None).await {
                    self.tally.count("pools deleted by someone else");
                }
            }
            7 => pool.status = None,
            8 => pool.is_retiring = true,
            9..14 => pool.is_retiring = false,
            _ => {}
        }
    }

    async fn pass(&self, pool: &mut Pool) -> Reconciled {
        let (desired, last) = (pool.desired(&self.project), pool.status.as_ref());
        let pass = match pool.is_retiring {
            true => self.keepers.pools.retire(&desired, last).await,
            false => self.keepers.pools.reconcile(&desired, last).await,
        };
        pool.status = (!pass.is_retired()).then(|| pass.status().clone());
        pass
    }

    /// Two things are left to an operator by design: a pool that GKE failed to create, and a change
    /// that is held until the spec changes. Each gets its remedy once.
    async fn converge_and_retire(&self, pool: &mut Pool) {
        let (mut may_delete, mut may_edit) = (true, true);
        let patience = Patience::new();
        pool.is_retiring = false;
        loop {
            let pass = self.pass(pool).await;
            self.tally.count("calm passes");
            if pass.status().is_ready() {
                break;
            }
            if pass.status().condition().reason() == Reason::UpdateFailed {
                if may_delete && self.delete_broken(pool).await {
                    may_delete = false;
                    self.tally.count("broken pools deleted");
                } else if may_edit && pass.error().unwrap().kind() == ErrorKind::Conflict {
                    may_edit = false;
                    pool.disk_gb += 10;
                    self.tally.count("holds ended by a new spec");
                }
            }
            patience.pause((&self.project, &pool, pass.error())).await;
        }
        self.assert_matches(pool).await;

        pool.is_retiring = true;
        while !self.pass(pool).await.is_retired() {
            self.tally.count("calm passes");
            patience.pause((&self.project, &pool)).await;
        }
    }

    /// The pool, and its stand-in during a replacement.
    async fn live(&self, pool: &Pool) -> Vec<Value> {
        let start = format!("{}/nodePools/{}", self.path, pool.name);
        let things = self.site.remains(&start).await;
        things.into_iter().map(|thing| thing.json).collect()
    }

    async fn delete_broken(&self, pool: &Pool) -> bool {
        let mut has_deleted = false;
        for live in self.live(pool).await {
            let name = live["name"].as_str().unwrap();
            let path = format!("v1/{}/nodePools/{name}", self.path);
            has_deleted |= live["status"] == "ERROR" && self.site.call("DELETE", path, None).await;
        }
        has_deleted
    }

    async fn assert_matches(&self, pool: &Pool) {
        let live = self.live(pool).await;
        let [live] = &live[..] else {
            panic!("{pool:?} is ready as {live:?}");
        };
        let group = live["instanceGroupUrls"][0].as_str().unwrap();
        let group = self
            .site
            .remains(&group[group.find("projects/").unwrap()..]);
        let config = &live["config"];
        assert_eq!(
            json!([
                live["name"],
                live["status"],
                config["tags"],
                config["diskSizeGb"],
                config["spot"] == true,
                group.await[0].json["targetSize"],
            ]),
            json!([
                pool.name,
                "RUNNING",
                [pool.tag],
                pool.disk_gb,
                pool.is_spot,
                pool.nodes
            ]),
            "{}",
            self.project
        );
        self.tally.count("pools that converged");
    }

    /// One more pool is made, changed and retired by the fleet. It pauses for minutes after some
    /// failures, so it meets only those that pass.
    async fn serve_by_fleet(&self, rng: &mut Rng) {
        let Keepers { fleet, tenant, .. } = self.keepers;
        let effects = [Effect::Outage, Effect::LostReply, Effect::StalledReply];
        let (mut pool, patience) = (Pool::new("claimed".into()), Patience::new());
        let claim = &self.project;
        for _ in 0..2 {
            let trouble = Trouble::among(5, pick(rng, &effects), rng);
            self.site.inject(&self.project, &[trouble]).await;
            pool.generation += 1;
            pool.disk_gb += 10;
            let desired = pool.desired(&self.project);
            fleet.set(Claim::new(claim, tenant, desired)).unwrap();
            let is_done = |status: Status| {
                status.is_ready() && status.observed_generation() == Some(pool.generation)
            };
            while !fleet.status(claim).is_some_and(is_done) {
                patience.pause(fleet.status(claim)).await;
            }
            self.assert_matches(&pool).await;
        }
        fleet.retire(claim).unwrap();
        while let Some(status) = fleet.status(claim) {
            patience.pause(status).await;
        }
        self.calm().await;
    }
}
