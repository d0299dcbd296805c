//! The kinds of pool that are replaced.

use gke_nodepool::{NodePoolSpec, Replacement};
use serde_json::{Value, json};

use crate::support::{merged, spec};

pub(super) const ZONES: [&str; 2] = ["us-central1-a", "us-central1-b"];

/// What the specs leave to others.
pub(super) const CARRIED_OVER: [&str; 14] = [
    "/locations",
    "/version",
    "/management",
    "/upgradeSettings",
    "/maxPodsConstraint",
    "/autoscaling/minNodeCount",
    "/autoscaling/maxNodeCount",
    "/autoscaling/locationPolicy",
    "/config/machineType",
    "/config/diskSizeGb",
    "/config/labels",
    "/config/tags",
    "/config/metadata/owner",
    "/config/taints",
];

#[derive(Clone, Copy, Debug)]
pub(super) struct Case {
    pub(super) has_prefix: bool,
    pub(super) is_autoscaled: bool,
    pub(super) deletes_first: bool,
}

pub(super) const NAMED: Case = Case {
    has_prefix: false,
    is_autoscaled: true,
    deletes_first: false,
};
pub(super) const PREFIXED: Case = Case {
    has_prefix: true,
    ..NAMED
};

impl Case {
    pub(super) fn fixed_size(self) -> Self {
        Self {
            is_autoscaled: false,
            ..self
        }
    }

    pub(super) fn delete_first(self) -> Self {
        Self {
            deletes_first: true,
            ..self
        }
    }

    /// A spec that leaves all but these fields to others.
    pub(super) fn spec(self, mut fields: Value) -> NodePoolSpec {
        if self.has_prefix {
            fields = merged(fields, json!({"name": null, "namePrefix": "web-"}));
        }
        if self.deletes_first {
            fields["replacement"] = json!(Replacement::DeleteFirst);
        }
        spec(fields)
    }

    pub(super) fn spot(self) -> NodePoolSpec {
        self.spec(json!({"config": {"spot": true}}))
    }

    pub(super) fn hops(self) -> usize {
        if self.has_prefix { 1 } else { 2 }
    }

    pub(super) fn old_pool(self) -> Value {
        let mut pool = json!({
            "initialNodeCount": 1,
            "locations": ZONES,
            "management": {"autoRepair": true},
            "upgradeSettings": {"maxSurge": 3},
            "maxPodsConstraint": {"maxPodsPerNode": "32"},
            "config": {
                "machineType": "e2-standard-4",
                "diskSizeGb": 55,
                "labels": {"team": "shop"},
                "tags": ["web"],
                "metadata": {"owner": "ada"},
                "taints": [{"key": "only", "value": "web", "effect": "NO_SCHEDULE"}],
            },
        });
        if self.is_autoscaled {
            pool["autoscaling"] = json!({"enabled": true, "minNodeCount": 1, "maxNodeCount": 9});
        }
        if self.has_prefix {
            pool["config"]["metadata"]["gke-nodepool-name-prefix"] = "web-".into();
        }
        pool
    }
}
