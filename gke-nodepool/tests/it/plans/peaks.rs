//! The room that plans need. The live pool has three nodes in each of two zones.

use gke_nodepool::{ObservedPool, Peak, Plan, plan};
use serde_json::{Value, json};

use super::{at, blue_green, cards, nested};
use crate::support::{POOL, live, plan_for, spec};

fn pair(peak: Option<&Peak>) -> (u64, u64) {
    let peak = peak.unwrap();
    (peak.extra_nodes(), peak.extra_gpus())
}

fn by_step(plan: &Plan) -> Vec<(u64, u64)> {
    plan.steps().iter().map(|step| pair(step.peak())).collect()
}

fn upgrade() -> Value {
    json!({"version": "1.34"})
}

fn gpu_pool(upgrades: Value) -> Value {
    json!({"upgradeSettings": upgrades, "config": {"accelerators": cards("nvidia-tesla-t4", 2)}})
}

#[test]
fn a_rollout_needs_what_its_strategy_adds() {
    let batches = || blue_green(json!({"batchNodeCount": 1}));
    for (want, upgrades, peak) in [
        (upgrade(), json!({"maxSurge": 2}), (2, 4)),
        (upgrade(), json!({"maxSurge": 50}), (3, 6)),
        (
            upgrade(),
            json!({"maxSurge": null, "maxUnavailable": 1}),
            (0, 0),
        ),
        (upgrade(), batches(), (6, 12)),
        (upgrade(), json!({"strategy": "INVENTED"}), (6, 12)),
        (at("config.gvnic.enabled", json!(true)), batches(), (1, 2)),
        (at("config.tags", json!(["a"])), batches(), (0, 0)),
        (at("config.spot", json!(true)), json!({}), (6, 12)),
    ] {
        let plan = plan_for(want, gpu_pool(upgrades));
        assert_eq!(
            (by_step(&plan), pair(plan.peak())),
            (vec![peak], peak),
            "{plan}"
        );
    }
}

#[test]
fn new_upgrade_settings_govern_the_rollout_that_they_come_with() {
    let mut want = upgrade();
    want["upgradeSettings"] = blue_green(json!({"batchPercentage": 0.5}));
    assert_eq!(by_step(&plan_for(want, json!({}))), [(0, 0), (6, 0)]);
}

#[test]
fn a_plans_peak_counts_from_the_size_now() {
    let resized = |count: u32| plan_for(json!({"version": "1.34", "nodeCount": count}), json!({}));
    assert_eq!(by_step(&resized(2)), [(0, 0), (1, 0)]);
    assert_eq!(pair(resized(2).peak()), (0, 0));
    assert_eq!(by_step(&resized(5)), [(1, 0), (4, 0)]);
    assert_eq!(pair(resized(5).peak()), (4, 0));
}

#[test]
fn more_gpus_on_each_node_peak_at_the_end_and_fewer_at_the_start() {
    let with = |count| {
        let want = at("config.accelerators", cards("nvidia-tesla-t4", count));
        pair(plan_for(want, gpu_pool(json!({}))).peak())
    };
    assert_eq!(with(4), (1, 6 * (4 - 2) + 2));
    assert_eq!(with(1), (1, 1));
}

#[test]
fn a_new_pool_is_all_extra_if_its_zones_are_known() {
    let mut want = nested([
        ("nodeCount", json!(2)),
        ("config.machineType", json!("a2-highgpu-4g")),
    ]);
    assert_eq!(plan(&spec(want.clone()), None).unwrap().peak(), None);
    want["locations"] = json!(["us-central1-a", "us-central1-b"]);
    assert_eq!(pair(plan(&spec(want), None).unwrap().peak()), (4, 16));
}

#[test]
fn without_sizes_the_peak_of_a_rollout_is_unknown() {
    let pool = ObservedPool::from_json(POOL.parse().unwrap(), live(json!({})).as_json().clone());
    let [rollout, tags] = [upgrade(), at("config.tags", json!(["a"]))]
        .map(|want| plan(&spec(want), Some(&pool)).unwrap());
    assert_eq!((rollout.peak(), pair(tags.peak())), (None, (0, 0)));
    assert!(rollout.to_string().contains("peak: unknown"), "{rollout}");
}
