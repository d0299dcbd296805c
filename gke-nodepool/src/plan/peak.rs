//! How many nodes each step disturbs, and how many more it needs while it runs.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::display::counted;
use super::replacement::declared_size;
use super::size::{Sizes, count};
use super::{ApiCall, Impact, PlanStep, machine, rules};
use crate::{NodePoolSpec, ObservedPool, Replacement, json};

/// The most nodes that GKE upgrades at once in a Standard cluster.
const WIDEST_SURGE: u64 = 100;

/// The most nodes and GPUs that exist at one time beyond those at the start.
///
/// Quota and reservations must have this much room. What the autoscaler adds is not counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Peak {
    extra_nodes: u64,
    extra_gpus: u64,
}

impl Peak {
    /// The extra nodes, over all zones.
    pub fn extra_nodes(&self) -> u64 {
        self.extra_nodes
    }

    /// The extra physical GPUs, of whatever type.
    pub fn extra_gpus(&self) -> u64 {
        self.extra_gpus
    }
}

/// `3 extra nodes and 6 extra GPUs`.
impl fmt::Display for Peak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes = counted(self.extra_nodes, "extra node");
        let gpus = counted(self.extra_gpus, "extra GPU");
        match (self.extra_nodes, self.extra_gpus) {
            (_, 0) => f.write_str(&nodes),
            (0, _) => f.write_str(&gpus),
            _ => write!(f, "{nodes} and {gpus}"),
        }
    }
}

/// The nodes and GPUs that exist at one moment.
#[derive(Clone, Copy, Default)]
struct Usage {
    nodes: u64,
    gpus: u64,
}

impl Usage {
    fn of(nodes: u64, gpus_each: u64) -> Self {
        let gpus = nodes.saturating_mul(gpus_each);
        Self { nodes, gpus }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            nodes: self.nodes.saturating_add(other.nodes),
            gpus: self.gpus.saturating_add(other.gpus),
        }
    }

    fn max(self, other: Self) -> Self {
        Self {
            nodes: self.nodes.max(other.nodes),
            gpus: self.gpus.max(other.gpus),
        }
    }

    fn beyond(self, start: Self) -> Peak {
        Peak {
            extra_nodes: self.nodes.saturating_sub(start.nodes),
            extra_gpus: self.gpus.saturating_sub(start.gpus),
        }
    }
}

/// A new pool is all extra. Without `locations` it gets the cluster's zones, which are not known.
pub(super) fn measure_creation(steps: &mut [PlanStep], pool: &Value) -> Option<Peak> {
    let per_zone = count(&pool["initialNodeCount"]);
    let zones = json::items(&pool["locations"]).len() as u64;
    let nodes = (per_zone == 0 || zones > 0).then(|| per_zone.saturating_mul(zones));
    let gpus_each = machine::gpus(&pool["config"]);
    let peak = nodes.map(|nodes| Usage::of(nodes, gpus_each).beyond(Usage::default()));
    for step in steps {
        step.nodes = Some(0);
        step.peak = match step.call {
            Some(ApiCall::Create) => peak.clone(),
            _ => Some(Peak::default()),
        };
    }
    peak
}

/// Follows the pool through the steps, notes each one's nodes and peak, and gives the plan's peak.
pub(super) fn measure(
    steps: &mut [PlanStep],
    spec: &NodePoolSpec,
    pool: &ObservedPool,
) -> Option<Peak> {
    let Some(sizes) = Sizes::of(pool) else {
        for step in steps.iter_mut() {
            step.peak = (!may_add_nodes(step)).then(Peak::default);
        }
        return steps
            .iter()
            .try_fold(Peak::default(), |_, step| step.peak.clone());
    };
    let mut state = State {
        sizes,
        config: pool.as_json()["config"].clone(),
        upgrades: pool.as_json()["upgradeSettings"].clone(),
    };
    let start = state.usage();
    let mut highest = start;
    for step in steps {
        let next = state.after(step);
        step.nodes = match step.impact {
            Impact::KeepNodes => Some(0),
            // The autoscaler and the pods' tolerations decide the others.
            Impact::RemoveNodes => {
                (next.sizes != state.sizes).then(|| state.sizes.lost_in(&next.sizes))
            }
            Impact::RecreateNodes => Some(next.sizes.total()),
            Impact::ReplacePool => Some(state.sizes.total()),
        };
        let high = match step.impact {
            Impact::ReplacePool => state.highest_in_replacement(spec, pool, &next),
            _ => state.highest_on_the_way(step, &next),
        };
        step.peak = Some(high.beyond(state.usage()));
        highest = highest.max(high);
        state = next;
    }
    Some(highest.beyond(start))
}

fn may_add_nodes(step: &PlanStep) -> bool {
    step.impact >= Impact::RecreateNodes || step.fields().any(|field| field == "locations")
}

#[derive(Clone)]
struct State {
    sizes: Sizes,
    config: Value,
    upgrades: Value,
}

impl State {
    fn usage(&self) -> Usage {
        Usage::of(self.sizes.total(), machine::gpus(&self.config))
    }

    fn after(&self, step: &PlanStep) -> Self {
        let mut next = self.clone();
        for change in &step.changes {
            let new = change.new.clone();
            match change.field.as_str() {
                super::size::NODE_COUNT => next.sizes.resize(count(&new)),
                "locations" => next.sizes.move_zones(&change.old, &new),
                "upgradeSettings" if step.call.is_some() => {
                    next.upgrades = step.request["upgradeSettings"].clone()
                }
                "config.machineType" => json::put(&mut next.config, "machineType", new),
                "config.accelerators" => json::put(&mut next.config, "accelerators", new),
                _ => {}
            }
        }
        next
    }

    fn highest_on_the_way(&self, step: &PlanStep, next: &Self) -> Usage {
        let (old_gpus, new_gpus) = (machine::gpus(&self.config), machine::gpus(&next.config));
        let overlap = match step.impact {
            Impact::RecreateNodes | Impact::ReplacePool => self.overlap_in_rollout(step),
            // New nodes may be there before those that go have drained.
            Impact::KeepNodes | Impact::RemoveNodes => {
                let added = next.sizes.lost_in(&self.sizes);
                return self.usage().plus(Usage::of(added, new_gpus));
            }
        };
        let first = self.usage().plus(Usage::of(overlap, new_gpus));
        let last = next.usage().plus(Usage::of(overlap, old_gpus));
        first.max(last)
    }

    fn highest_in_replacement(
        &self,
        spec: &NodePoolSpec,
        pool: &ObservedPool,
        next: &Self,
    ) -> Usage {
        let nodes = self
            .sizes
            .of_successor(&next.sizes, |zones| declared_size(spec, pool, zones));
        let successor = Usage::of(nodes, machine::gpus(&next.config));
        let beside_it = match (spec.replacement(), spec.name_prefix()) {
            (Replacement::DeleteFirst, _) => Usage::default(),
            (_, Some(_)) => self.usage(),
            // In the second hop, that is the interim pool.
            (_, None) => self.usage().max(successor),
        };
        successor
            .plus(beside_it)
            .max(self.usage())
            .max(next.usage())
    }

    /// How many nodes exist at once with their replacements.
    fn overlap_in_rollout(&self, step: &PlanStep) -> u64 {
        let max_surge = count(&self.upgrades["maxSurge"]);
        let surge = match json::text(&self.upgrades["strategy"]) {
            "" | "SURGE" if self.upgrades.is_object() => max_surge,
            "" => 1,
            "BLUE_GREEN" if step.fields().all(rules::always_surges) => max_surge.max(1),
            _ => return self.sizes.total(),
        };
        // Zones take their turns.
        surge.min(WIDEST_SURGE).min(self.sizes.largest())
    }
}
