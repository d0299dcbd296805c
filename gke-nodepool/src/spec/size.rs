//! The rules for a pool's node counts.

use gcp_types::{DiagnosticCode, Diagnostics};

use super::checks::warn;
use super::{Autoscaling, Fields, NodeConfig};

const MAX_NODES_PER_ZONE: u64 = 1_000;
const MAX_TPU_NODES_PER_ZONE: u64 = 2_000;

impl Fields {
    pub(super) fn check_size(&self, problems: &mut Diagnostics) {
        self.check_nodes("nodeCount", self.node_count, 1, problems);
        self.check_nodes("initialNodeCount", self.initial_node_count, 1, problems);
        match (self.node_count, self.initial_node_count) {
            (Some(1..), Some(1..)) => {
                problems.invalid(
                    "initialNodeCount",
                    "nodeCount also sizes a new pool; set only one",
                );
            }
            (Some(0), Some(1..)) => {
                warn(
                    "initialNodeCount",
                    "nodeCount also sizes a new pool, so it starts empty",
                    problems,
                );
            }
            _ => {}
        }
        if let Some(autoscaling) = &self.autoscaling {
            self.check_autoscaled_size(autoscaling, problems);
        }
    }

    fn check_autoscaled_size(&self, autoscaling: &Autoscaling, problems: &mut Diagnostics) {
        let (per_zone, total) = autoscaling.maximums();
        self.check_nodes("autoscaling.maxNodeCount", per_zone, 1, problems);
        if let Some(zones @ 1..) = self.locations.as_ref().map(Vec::len) {
            self.check_nodes(
                "autoscaling.totalMaxNodeCount",
                total,
                zones as u64,
                problems,
            );
        }
        if autoscaling.is_on() && self.node_count.is_some() {
            let message =
                "under autoscaling it only sizes a new pool; say so with initialNodeCount";
            warn("nodeCount", message, problems);
        }
    }

    fn check_nodes(&self, path: &str, count: Option<u32>, zones: u64, problems: &mut Diagnostics) {
        // A spec without a machine type may describe an existing TPU pool.
        let may_have_tpus = self.config.as_ref().and_then(NodeConfig::has_tpus) != Some(false);
        let limit = if may_have_tpus {
            MAX_TPU_NODES_PER_ZONE
        } else {
            MAX_NODES_PER_ZONE
        };
        if let Some(count) = count.filter(|count| u64::from(*count) > limit * zones) {
            let message = format!(
                "{count} nodes are too many; GKE allows {MAX_NODES_PER_ZONE} in a zone, or {MAX_TPU_NODES_PER_ZONE} with TPUs"
            );
            problems.error(path, DiagnosticCode::Limit, message);
        }
    }
}
