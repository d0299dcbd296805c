//! A cluster in which every write takes effect at once.

mod decisions;

use gcp_types::{Result, Zone};
use serde_json::{Value, json};

use super::decide::{self, Next, Up};
use super::lineage::Lineage;
use super::write::Write;
use crate::observe::Roster;
use crate::{ApiCall, NodePoolSpec, ObservedPool, json};

fn spec(mut fields: Value) -> NodePoolSpec {
    fields["formatVersion"] = 1.into();
    fields["project"] = "demo-project".into();
    fields["location"] = "us-central1".into();
    fields["cluster"] = "demo".into();
    if fields["namePrefix"].is_null() {
        fields["name"] = "web".into();
    }
    serde_json::from_value(fields).unwrap()
}

fn spot() -> NodePoolSpec {
    spec(json!({"config": {"spot": true}}))
}

#[derive(Default)]
struct Cluster {
    pools: Vec<ObservedPool>,
    made: u32,
    holds_new_nodes: bool,
}

impl Cluster {
    /// Has the autoscaled pool `web`, of 2 and 3 nodes.
    fn with(config: Value) -> Self {
        let mut cluster = Self::default();
        let pool = json!({
            "name": "web",
            "locations": ["us-central1-a", "us-central1-b"],
            "autoscaling": {"enabled": true, "maxNodeCount": 9},
            "config": config,
        });
        cluster.add(pool, [2, 3]);
        cluster
    }

    fn new() -> Self {
        Self::with(json!({"labels": {"team": "shop"}}))
    }

    fn add(&mut self, mut pool: Value, sizes: impl IntoIterator<Item = u32>) {
        self.made += 1;
        pool["status"] = "RUNNING".into();
        pool["instanceGroupUrls"] = json!([format!("groups/{}", self.made)]);
        let name = json::text(&pool["name"]).parse().unwrap();
        let pool = ObservedPool::from_json(spot().id().cluster_id().pool(name), pool);
        let counts = pool.locations().into_iter().zip(sizes);
        self.pools.push(pool.with_node_counts(counts));
    }

    fn set(&mut self, index: usize, path: &str, value: Value) {
        let pool = &self.pools[index];
        let mut edited = pool.as_json().clone();
        json::put(&mut edited, path, value);
        let counts = pool.node_counts().unwrap();
        self.pools[index] =
            ObservedPool::from_json(pool.id().clone(), edited).with_node_counts(counts);
    }

    fn resize(&mut self, index: usize, nodes: u32) {
        let pool = self.pools[index].clone();
        let zones = pool.locations().into_iter();
        self.pools[index] = pool.with_node_counts(zones.map(|zone: Zone| (zone, nodes)));
    }

    fn next(&self, spec: &NodePoolSpec) -> Result<Next> {
        let roster = Roster::of(self.pools.clone());
        let up = |pool: &ObservedPool| pool.node_counts().unwrap();
        match Lineage::of(spec, &roster)? {
            Lineage::Alone(pool) => decide::alone(spec, pool),
            Lineage::Pair { old, new } if decide::is_unwanted(spec, old, new)? => {
                decide::discard((old, &up(old)), (new, &up(new)))
            }
            Lineage::Pair { old, new } if self.holds_new_nodes => {
                decide::hand_over(spec, old, new, &Up::new())
            }
            Lineage::Pair { old, new } => decide::hand_over(spec, old, new, &up(new)),
            other => panic!("{other:?}"),
        }
    }

    fn take(
        &mut self,
        Write {
            pool, call, body, ..
        }: &Write,
    ) {
        let nodes = |count: &Value| u32::try_from(count.as_u64().unwrap()).unwrap();
        let Some(index) = self.pools.iter().position(|it| it.id() == pool) else {
            let size = nodes(&body["nodePool"]["initialNodeCount"]);
            return self.add(body["nodePool"].clone(), std::iter::repeat(size));
        };
        match (call, json::entries(body).next()) {
            (ApiCall::Delete, _) => drop(self.pools.remove(index)),
            (ApiCall::SetSize, Some((_, count))) => self.resize(index, nodes(count)),
            (_, Some(("labels", it))) => self.set(index, "config.labels", it["labels"].clone()),
            (_, Some(("taints", it))) => self.set(index, "config.taints", it["taints"].clone()),
            (_, Some((key, value))) => self.set(index, key, value.clone()),
            other => panic!("{other:?}"),
        }
    }

    /// Makes up to `most` writes, and gives the first word of each.
    fn run(&mut self, spec: &NodePoolSpec, most: usize) -> String {
        let mut words = Vec::new();
        while words.len() < most
            && let Next::Send(write) = self.next(spec).unwrap()
        {
            self.take(&write);
            words.extend(write.doing.split(' ').next().map(str::to_owned));
        }
        words.join(" ")
    }

    /// Checks that one pool is left, with the old one's settings and no fewer nodes.
    fn finish(&mut self, spec: &NodePoolSpec) -> String {
        let story = self.run(spec, 50);
        assert!(matches!(self.next(spec), Ok(Next::Done)), "{story}");
        let [pool] = self.pools.as_slice() else {
            panic!("{story}");
        };
        assert!(crate::plan(spec, Some(pool)).unwrap().is_empty(), "{story}");
        let pool_json = pool.as_json();
        assert_eq!(
            pool_json["autoscaling"],
            json!({"enabled": true, "maxNodeCount": 9})
        );
        assert_eq!(pool_json["config"]["labels"], json!({"team": "shop"}));
        assert!(!pool.respects_budgets(), "{story}");
        assert!(pool.total_node_count() >= Some(5), "{story}");
        story
    }

    fn successor(&self, spec: &NodePoolSpec) -> Value {
        match self.next(spec).unwrap() {
            Next::Send(write) => write.body["nodePool"].clone(),
            other => panic!("{other:?}"),
        }
    }
}
