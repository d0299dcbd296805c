//! The steps for a pool that does not exist.

use serde_json::{Value, json};

use super::matching::overlay;
use super::rules::field_paths;
use super::{ApiCall, Change, Impact, PlanStep, taints};
use crate::json;

/// Switches that are on by default, but that GKE reads as off if their block comes without them.
const ON_BY_DEFAULT: &[(&str, &str)] = &[
    ("management", "autoRepair"),
    ("management", "autoUpgrade"),
    ("config.shieldedInstanceConfig", "enableIntegrityMonitoring"),
];

/// `declared` is shown, and `pool` is what the request is made from.
pub(super) fn steps(declared: &Value, mut pool: Value) -> Vec<PlanStep> {
    for (path, switch) in ON_BY_DEFAULT {
        let block = json::at(&pool, path);
        if block.is_object() {
            let block = overlay(path, &json!({*switch: true}), block);
            json::put(&mut pool, path, block);
        }
    }
    if let Some(settings) = pool.get_mut("upgradeSettings") {
        super::compare::complete_surge(settings);
    }
    let follow_up = hold_back_taints(&mut pool);
    let changes = field_paths(declared).into_iter().map(|field| Change {
        old: Value::Null,
        new: json::at(declared, &field).clone(),
        field,
    });
    let create = PlanStep {
        changes: changes.collect(),
        request: json!({"nodePool": pool}),
        ..PlanStep::new(Some(ApiCall::Create), Impact::KeepNodes)
    };
    [create].into_iter().chain(follow_up).collect()
}

/// GKE refuses a new pool that has a taint which it would add itself, yet does not always add it.
/// So such a taint waits for a second step, which is sent only if the pool turns out to lack it.
fn hold_back_taints(pool: &mut Value) -> Option<PlanStep> {
    let config = &pool["config"];
    let all = config["taints"].as_array()?.clone();
    let mut sent = all.clone();
    sent.retain(|taint| !taints::may_come_with(config, taint));
    if sent.len() == all.len() {
        return None;
    }
    json::put(pool, taints::PATH, sent.clone().into());
    Some(PlanStep {
        request: json!({"taints": {"taints": all}}),
        changes: vec![Change {
            field: taints::PATH.to_owned(),
            old: sent.into(),
            new: all.into(),
        }],
        ..PlanStep::new(Some(ApiCall::Update), Impact::KeepNodes)
    })
}
