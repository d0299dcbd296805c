//! A pool's outputs: typed, and serialised as Pulumi's getNodePool result.

mod accessors;
mod interop;

use gke_nodepool::ObservedPool;
use serde_json::{Value, json};

use crate::support::{Gke, POOL, live};

/// A pool that has one value and nothing else. In a path, `0` is a list's first item.
fn pool_with(path: &str, value: Value) -> ObservedPool {
    let answer = path.rsplit('.').fold(value, |inner, key| match key {
        "0" => json!([inner]),
        _ => json!({key: inner}),
    });
    ObservedPool::from_json(POOL.parse().unwrap(), answer)
}

fn at<'a>(value: &'a Value, path: &str) -> &'a Value {
    let found = value.pointer(&format!("/{}", path.replace('.', "/")));
    found.unwrap_or_else(|| panic!("{path} is missing"))
}

fn restored(stored: Value) -> ObservedPool {
    serde_json::from_value(stored).unwrap()
}

#[test]
fn each_accessor_reads_its_own_field_and_each_field_survives_storage() {
    for row in accessors::all() {
        let pool = pool_with(row.path, row.sent.clone());
        assert_eq!((row.read)(&pool), row.sent, "{}", row.path);
        assert_eq!(*at(&json!(pool), row.path), row.sent, "{}", row.path);
        assert_eq!(restored(json!(pool)), pool, "{}", row.path);
    }
}

#[tokio::test]
async fn a_live_pool_serialises_with_the_apis_names_at_the_top_and_its_counts() {
    let gke = Gke::with_pool().await;
    let pool = gke.pools.get(POOL).await.unwrap();
    let result = json!(pool);
    let expected = [
        ("name", json!("web")),
        ("config.machineType", json!("e2-medium")),
        ("config.diskSizeGb", json!(100)),
        ("maxPodsConstraint.maxPodsPerNode", json!("110")),
        ("nodeCounts", json!({"us-central1-a": 2})),
        ("poolId", json!(POOL)),
        ("formatVersion", json!(1)),
    ];
    for (path, value) in expected {
        assert_eq!(*at(&result, path), value, "{path}");
    }
    assert_eq!(
        serde_json::from_str::<ObservedPool>(&result.to_string()).unwrap(),
        pool
    );
}

#[test]
fn what_gke_leaves_out_is_filled_in_and_listed() {
    let taints = json!([{"key": "spot", "effect": "NO_SCHEDULE"}]);
    let result = json!(live(json!({"config": {"taints": taints}})));
    let omitted = result["omittedByGke"].as_array().unwrap();
    let expected = [
        ("upgradeSettings.maxUnavailable", json!(0)),
        ("config.spot", json!(false)),
        ("config.accelerators", json!([])),
        ("config.taints.0.value", json!("")),
        ("config.kubeletConfig.podPidsLimit", json!("0")),
        ("config.kubeletConfig.cpuCfsQuota", json!(true)),
        ("queuedProvisioning", json!({"enabled": false})),
    ];
    for (path, value) in expected {
        assert_eq!(*at(&result, path), value, "{path}");
        assert!(
            omitted.contains(&json!(format!("/{}", path.replace('.', "/")))),
            "{path}"
        );
    }
    assert!(!omitted.contains(&json!("/upgradeSettings/maxSurge")));
}

#[test]
fn unknown_fields_and_words_and_a_stated_false_survive_storage() {
    let pool = live(json!({
        "status": "HIBERNATING",
        "invented": {"sizes": ["9007199254740993", 0, false]},
        "networkConfig": {"enablePrivateNodes": false},
        "config": {"taints": [{"key": "a", "effect": "NO_ADMIT", "until": "noon"}]},
    }));
    let result = json!(pool);
    assert_eq!(result["invented"], pool.as_json()["invented"]);
    let again = restored(result);
    assert_eq!(again, pool);
    assert_eq!(
        again.config().taints()[0].effect().unwrap().as_str(),
        "NO_ADMIT"
    );
    assert_eq!(again.network().private_nodes(), Some(false));
    assert_eq!(again.config().kubelet().cpu_cfs_quota(), None);
}

#[test]
fn a_value_written_into_a_filled_gap_is_kept() {
    let mut result = json!(live(json!({})));
    result["config"]["spot"] = json!(true);
    result["omittedByGke"]
        .as_array_mut()
        .unwrap()
        .extend(["", "/", "x/9"].map(Value::from));
    assert_eq!(restored(result), live(json!({"config": {"spot": true}})));
}
