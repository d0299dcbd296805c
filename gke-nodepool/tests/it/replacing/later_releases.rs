//! A replacement mark in a format that only a later release reads.

use gke_nodepool::{Allow, DesiredPool, ErrorKind, NodePoolSpec};
use serde_json::json;

use crate::support::{CLUSTER, Gke, POOL, spec};

const MARK: &str = "gke-nodepool-replacement";

/// The name of the pool that stands in for `web`. Every release derives the same.
const INTERIM: &str = "web-tmp-5ea0e119";

fn add_marked(gke: &Gke, name: &str, prefix: Option<&str>) {
    let mut metadata = json!({MARK: r#"{"formatVersion": 2, "lineage": ["web"]}"#});
    if let Some(prefix) = prefix {
        metadata["gke-nodepool-name-prefix"] = prefix.into();
    }
    let pool = json!({"initialNodeCount": 1, "config": {"metadata": metadata}});
    let id = format!("{CLUSTER}/nodePools/{name}");
    gke.emulator.put_node_pool(&id, pool).unwrap();
}

fn three_nodes() -> NodePoolSpec {
    spec(json!({"nodeCount": 3}))
}

#[tokio::test]
async fn a_spec_whose_pool_has_it_is_refused_and_nothing_is_written() {
    let prefixed = spec(json!({"name": null, "namePrefix": "web-", "nodeCount": 3}));
    for (spec, name) in [
        (three_nodes(), "web"),
        (three_nodes(), INTERIM),
        (prefixed, "web-0123abcd"),
    ] {
        let gke = Gke::start().await;
        add_marked(&gke, name, spec.name_prefix());
        let desired = DesiredPool::builder(spec.clone())
            .allow(Allow::ReplacePool)
            .build();
        let planned = gke.pools.plan(&spec).await;
        let reconciled = gke.pools.reconcile(&desired, None).await;
        let retired = gke.pools.retire(&desired, None).await;
        for error in [planned.as_ref().err(), reconciled.error(), retired.error()] {
            let error = error.unwrap();
            assert_eq!(error.kind(), ErrorKind::Conflict, "{error}");
            let words =
                format!("/{name} has the replacement mark of another release: formatVersion is 2");
            assert!(error.message().contains(&words), "{error}");
        }
        assert_eq!(gke.writes(), [""; 0]);
    }
}

#[tokio::test]
async fn a_plan_from_before_the_mark_is_not_applied_but_the_pool_can_be_deleted_by_its_id() {
    let gke = Gke::with_pool().await;
    let plan = gke.pools.plan(&three_nodes()).await.unwrap();
    add_marked(&gke, "web", None);
    let refusal = gke.pools.apply(plan, Allow::ReplacePool).await.unwrap_err();
    assert!(
        refusal.to_string().contains("formatVersion is 2"),
        "{refusal}"
    );
    assert_eq!(gke.writes(), [""; 0]);
    assert!(gke.pools.delete(POOL).await.unwrap());
}

#[tokio::test]
async fn on_another_pool_of_the_cluster_it_holds_nothing_up() {
    let gke = Gke::with_pool().await;
    add_marked(&gke, "batch", None);
    assert_eq!(
        gke.converge(&three_nodes()).await.total_node_count(),
        Some(3)
    );
}
