//! What the machine type in a `NodeConfig` says about the nodes.

use serde_json::Value;

use crate::json;

fn series(config: &Value) -> &str {
    let name = json::text(&config["machineType"]);
    name.split('-').next().unwrap_or(name)
}

pub(super) fn is_arm(config: &Value) -> bool {
    ["a4x", "c4a", "n4a", "t2a"].contains(&series(config))
}

pub(super) fn is_tpu(config: &Value) -> bool {
    ["ct", "tpu"]
        .iter()
        .any(|tpu| series(config).starts_with(tpu))
}

pub(super) fn takes_no_local_ssd(config: &Value) -> bool {
    ["e2", "f1", "g1", "n4", "t2a", "t2d"].contains(&series(config))
}

/// The physical GPUs of one node: those that come with its machine type, or else those attached.
pub(super) fn gpus(config: &Value) -> u64 {
    let size = json::text(&config["machineType"]).split('-').nth(2);
    let size = size.unwrap_or_default();
    let cpus = size.parse::<u64>().ok();
    let built_in = match series(config) {
        "a2" | "a3" | "a4" | "a4x" => size.strip_suffix('g').and_then(|n| n.parse().ok()),
        "g2" => cpus.map(|cpus| if cpus % 24 == 0 { cpus / 12 } else { 1 }),
        "g4" => cpus.map(|cpus| cpus.div_ceil(48)),
        _ => None,
    };
    built_in.unwrap_or_else(|| {
        let cards = json::items(&config["accelerators"]).iter();
        let counts = cards.filter_map(|card| json::count(&card["acceleratorCount"]));
        counts.fold(0, u64::saturating_add)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn gpus_come_with_some_machine_types() {
        for (machine, count) in [
            ("a2-highgpu-4g", 4),
            ("a3-ultragpu-8g-nolssd", 8),
            ("g2-standard-12", 1),
            ("g2-standard-24", 2),
            ("g2-standard-32", 1),
            ("g2-standard-96", 8),
            ("g4-standard-192", 4),
            ("n1-standard-8", 0),
        ] {
            assert_eq!(gpus(&json!({"machineType": machine})), count, "{machine}");
        }
    }
}
