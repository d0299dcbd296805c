//! What a plan says of a replacement before anything is written.

use gke_nodepool::{Allow, Impact};
use serde_json::json;

use super::case::{NAMED, PREFIXED};
use super::stage::{DRIVERS, Driver, Stage};
use crate::support::{POOL, merged};

#[tokio::test]
async fn the_plan_warns_of_budgets_local_data_and_pods_that_name_the_pool() {
    for case in [NAMED, PREFIXED, NAMED.delete_first()] {
        let stage = Stage::set(case, Driver::Apply).await;
        let plan = stage.client().plan(&case.spot()).await.unwrap();
        assert_eq!(plan.impact(), Impact::ReplacePool);
        let text = plan.to_string().to_lowercase();
        for words in [
            "disruption budgets",
            "an hour",
            "local",
            "cloud.google.com/gke-nodepool",
        ] {
            assert!(text.contains(words), "{words}: {plan}");
        }
    }
}

#[tokio::test]
async fn a_pod_range_that_both_pools_would_create_is_refused() {
    let range = json!({"podRange": "pods", "podIpv4CidrBlock": "10.4.0.0/16"});
    for driver in DRIVERS {
        let stage = Stage::set(NAMED, driver).await;
        let old = merged(NAMED.old_pool(), json!({"networkConfig": range}));
        stage.emulator.put_node_pool(POOL, old).unwrap();
        let network = merged(range.clone(), json!({"createPodRange": true}));
        let creates = NAMED.spec(json!({"config": {"spot": true}, "networkConfig": network}));
        let error = stage.run(&creates).await.unwrap_err();
        assert!(error.contains("createPodRange"), "{error}");
        assert!(stage.writes().is_empty(), "{}", stage.story());

        stage.finish(&NAMED.spot()).await;
        stage.assert_replaced().await;
        assert_eq!(stage.pools()[POOL]["networkConfig"]["podRange"], "pods");
    }
}

#[tokio::test]
async fn a_plan_that_has_been_carried_out_replaces_nothing_again() {
    for case in [NAMED, PREFIXED] {
        let stage = Stage::set(case, Driver::Apply).await;
        let pools = stage.client();
        let plan = pools.plan(&case.spot()).await.unwrap();
        stage.finish(&case.spot()).await;
        stage
            .finish(&case.spec(json!({"config": {"spot": false}})))
            .await;
        let writes = stage.writes().len();
        pools.apply(plan, Allow::ReplacePool).await.unwrap_err();
        assert_eq!(stage.writes().len(), writes, "{}", stage.story());
    }
}
