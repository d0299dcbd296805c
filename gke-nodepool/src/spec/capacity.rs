//! How a pool obtains its machines, and where they stand.

use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, InvalidValue, NodeAffinity, ProjectId, Region};
use serde::{Deserialize, Serialize};

use super::checks::{INT32_MAX, check_range, check_regional_reference, missing};
use super::collect;
use super::wire::{words, wrapper};

const RESERVATION_NAME_KEY: &str = "compute.googleapis.com/reservation-name";

/// The terms on which the nodes' VMs are rented.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProvisioningModel {
    /// At the full price, for as long as you like.
    OnDemand,
    /// At a discount, until Google needs them back.
    Spot,
    /// The same, for 24 hours at most.
    Preemptible,
    /// Once there is capacity, for a limited time.
    FlexStart,
}

words! {
    /// How close together the nodes stand.
    pub enum PlacementType {
        /// Close enough for low network latency.
        Compact = "COMPACT",
    }

    /// How often the nodes' hosts are maintained.
    pub enum MaintenanceInterval {
        /// Whenever there is an update.
        AsNeeded = "AS_NEEDED",
        /// Rarely, with updates gathered together.
        Periodic = "PERIODIC",
    }

    /// Which reservations the nodes use.
    pub enum ReservationType {
        /// None.
        NoReservation = "NO_RESERVATION",
        /// Any that fits, or else none.
        AnyReservation = "ANY_RESERVATION",
        /// Any that fits. Without one, the node is not created.
        AnyReservationThenFail = "ANY_RESERVATION_THEN_FAIL",
        /// Those that [`ReservationAffinity::specific`] selects.
        SpecificReservation = "SPECIFIC_RESERVATION",
    }
}

wrapper!(HostMaintenance { "maintenanceInterval": MaintenanceInterval });
wrapper!(SoleTenancy { "nodeAffinities": Vec<NodeAffinity> });

/// Where the nodes stand in relation to each other.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, bon::Builder)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[builder(derive(Clone, Debug))]
pub struct PlacementPolicy {
    /// How close together they stand.
    #[builder(into)]
    #[serde(rename = "type")]
    placement_type: Option<PlacementType>,
    /// The shape of a TPU slice, such as `2x2x4`.
    #[builder(into)]
    tpu_topology: Option<String>,
    /// A resource policy of your own, by name or link, in the pool's project and region.
    #[builder(into)]
    policy_name: Option<String>,
}

impl PlacementPolicy {
    /// Puts the nodes close together.
    pub fn compact() -> Self {
        Self::builder()
            .placement_type(PlacementType::Compact)
            .build()
    }

    pub(super) fn check(
        &self,
        project: Option<&ProjectId>,
        region: Option<&Region>,
        problems: &mut Diagnostics,
    ) {
        problems.check("type", &self.placement_type);
        if let Some(topology) = self
            .tpu_topology
            .as_deref()
            .filter(|text| !is_topology(text))
        {
            let rule = "expected a form such as 2x4 or 2x2x4";
            problems.invalid(
                "tpuTopology",
                InvalidValue::new("TPU topology", topology, rule),
            );
        }
        let policy = self.policy_name.as_deref();
        let link =
            check_regional_reference("policyName", policy, "resourcePolicies", region, problems);
        // A project's number cannot be compared with an id offline.
        let is_number = |project: &ProjectId| project.as_str().parse::<u64>().is_ok();
        if let Some((theirs, ours)) = link.as_ref().and_then(|link| link.project()).zip(project)
            && theirs != ours
            && is_number(theirs) == is_number(ours)
        {
            let message =
                format!("the policy is in {theirs}, and must be in the pool's project, {ours}");
            problems.invalid("policyName", message);
        }
    }
}

fn is_topology(text: &str) -> bool {
    let is_side = |side: &str| side.parse::<u32>().is_ok_and(|chips| chips > 0);
    matches!(text.split('x').count(), 2 | 3) && text.split('x').all(is_side)
}

/// Which of Compute Engine's reservations the nodes use.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReservationAffinity {
    consume_reservation_type: Option<ReservationType>,
    key: Option<String>,
    values: Option<Vec<String>>,
}

impl ReservationAffinity {
    /// The reservations with these names.
    pub fn named(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::specific(RESERVATION_NAME_KEY, names)
    }

    /// The reservations whose label `key` has one of `values`.
    pub fn specific(
        key: impl Into<String>,
        values: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            consume_reservation_type: Some(ReservationType::SpecificReservation),
            key: Some(key.into()),
            values: Some(collect(values)),
        }
    }
}

impl From<ReservationType> for ReservationAffinity {
    fn from(kind: ReservationType) -> Self {
        Self {
            consume_reservation_type: Some(kind),
            key: None,
            values: None,
        }
    }
}

impl Validate for ReservationAffinity {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("consumeReservationType", &self.consume_reservation_type);
        let selectors = [
            ("key", self.key.as_ref().is_some_and(|key| !key.is_empty())),
            (
                "values",
                self.values
                    .as_ref()
                    .is_some_and(|values| !values.is_empty()),
            ),
        ];
        for (path, is_set) in selectors {
            match (&self.consume_reservation_type, is_set) {
                (Some(ReservationType::SpecificReservation), false) => {
                    missing(
                        path,
                        "SPECIFIC_RESERVATION needs a key and values that select it",
                        problems,
                    );
                }
                (Some(ReservationType::SpecificReservation | ReservationType::Other(_)), _)
                | (_, false) => {}
                (_, true) => problems.invalid(path, "it applies only to SPECIFIC_RESERVATION"),
            }
        }
    }
}

/// Whether creating the pool succeeds although some of its machines are out of stock.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BestEffortProvisioning {
    enabled: Option<bool>,
    min_provision_nodes: Option<u32>,
}

impl BestEffortProvisioning {
    /// It fails unless all nodes can be had.
    pub fn off() -> Self {
        Self {
            enabled: Some(false),
            min_provision_nodes: None,
        }
    }

    /// It succeeds with so many nodes, and GKE adds the rest when it can.
    pub fn at_least(nodes: u32) -> Self {
        Self {
            enabled: Some(true),
            min_provision_nodes: Some(nodes),
        }
    }
}

impl Validate for BestEffortProvisioning {
    fn validate(&self, problems: &mut Diagnostics) {
        check_range(
            "minProvisionNodes",
            self.min_provision_nodes,
            0..=INT32_MAX,
            problems,
        );
        if self.enabled != Some(true) && self.min_provision_nodes > Some(0) {
            problems.invalid("minProvisionNodes", "it applies only when enabled is true");
        }
    }
}
