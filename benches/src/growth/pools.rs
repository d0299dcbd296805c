//! Manifests, pool specs and plans.

use gke_nodepool::manifest::Manifests;
use gke_nodepool::{NodeConfig, NodePoolSpec, ObservedPool, Taint, TaintEffect};

use super::{Case, Work, expect_count};
use crate::Result;

/// So that they stay within GKE's 1,024 characters at any scale.
const MOST_LABELS: usize = 60;

pub(super) const CASES: [Case; 4] = [
    Case {
        title: "Loading manifests, pools with their clusters",
        usual_size: 10,
        prepare: manifests,
    },
    Case {
        title: "Validating a pool spec, labels, taints and tags",
        usual_size: 6,
        prepare: |count| Ok(Box::new(move || spec(count, "red").map(drop))),
    },
    Case {
        title: "Planning no change, labels, taints and tags",
        usual_size: 6,
        prepare: |count| plan(count, "red", 0),
    },
    Case {
        title: "Planning a change of them all, labels, taints and tags",
        usual_size: 6,
        prepare: |count| plan(count, "blue", 3),
    },
];

/// Each team has a namespace, and all use the same names in theirs.
fn manifests(teams: usize) -> Result<Work> {
    let team = |n| {
        format!(
            "---
apiVersion: container.cnrm.cloud.google.com/v1beta1
kind: ContainerCluster
metadata:
  name: main
  namespace: team-number-{n}
spec:
  location: us-central1
---
apiVersion: container.cnrm.cloud.google.com/v1beta1
kind: ContainerNodePool
metadata:
  name: web
  namespace: team-number-{n}
spec:
  location: us-central1
  clusterRef:
    name: main
  autoscaling:
    minNodeCount: 1
    maxNodeCount: 5
  nodeConfig:
    machineType: e2-standard-4
    diskSizeGb: 200
    labels:
      tier: web
    tags: [web]
    taint:
      - key: dedicated
        value: web
        effect: NO_SCHEDULE
"
        )
    };
    let yaml: String = (0..teams).map(team).collect();
    Ok(Box::new(move || {
        let manifests = Manifests::builder().text("pools.yaml", &yaml).load()?;
        expect_count("pools", manifests.pools().len(), teams)
    }))
}

fn spec(count: usize, team: &str) -> Result<NodePoolSpec> {
    let taint = |n| Taint::new(format!("key-{n}"), team, TaintEffect::NoSchedule);
    let nodes = NodeConfig::builder()
        .machine_type("e2-standard-4")
        .labels((0..count.min(MOST_LABELS)).map(|n| (format!("key-{n}"), team)))
        .taints((0..count).map(taint))
        .tags((0..count).map(|n| format!("{team}-{n}")));
    Ok(NodePoolSpec::builder()
        .project("demo-project")
        .location("us-central1-a")
        .cluster("demo")
        .name("web")
        .config(nodes.build())
        .build()?)
}

/// From a live pool of the red team to one of `team`.
fn plan(count: usize, team: &str, steps: usize) -> Result<Work> {
    let (live, wanted) = (spec(count, "red")?, spec(count, team)?);
    let live = ObservedPool::from_json(live.id().clone(), live.as_json().clone());
    Ok(Box::new(move || {
        let plan = gke_nodepool::plan(&wanted, Some(&live))?;
        expect_count("steps", plan.steps().len(), steps)
    }))
}
