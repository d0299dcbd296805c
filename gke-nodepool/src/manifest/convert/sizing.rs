//! The zeros by which Config Connector says that autoscaling, or a card, does not apply.

use serde_json::{Value, json};

use crate::json;

const LIMITS: [&str; 4] = [
    "minNodeCount",
    "maxNodeCount",
    "totalMinNodeCount",
    "totalMaxNodeCount",
];

/// Adds the API's `enabled`, which a manifest says with its limits alone.
pub(super) fn read_autoscaling(block: &Value) -> Value {
    let has_maximum = block["maxNodeCount"].is_number() || block["totalMaxNodeCount"].is_number();
    let is_off = has_maximum
        && LIMITS
            .iter()
            .all(|key| block[key].is_null() || block[key] == 0);
    let mut stored = json::without(block, |key| is_off && LIMITS.contains(&key));
    json::put(&mut stored, "enabled", (!is_off).into());
    stored
}

/// The block without `enabled`, if limits alone can say the same.
pub(super) fn write_autoscaling(stored: &Value) -> Option<Value> {
    let mut block = json::without(stored, |key| key == "enabled");
    if stored["enabled"] == false {
        json::put(&mut block, "minNodeCount", json!(0));
        json::put(&mut block, "maxNodeCount", json!(0));
    }
    (read_autoscaling(&block) == *stored).then_some(block)
}

/// Whether a list's item stands for no cards.
pub(super) fn is_no_accelerator(item: &Value) -> bool {
    item["acceleratorCount"] == "0"
}
