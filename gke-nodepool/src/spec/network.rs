//! The nodes' and pods' networks.

use std::net::Ipv4Addr;

use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, Input, InvalidValue, Region, ResourceName};
use serde::{Deserialize, Serialize};

use super::checks::{check_range, check_reference, check_regional_reference, warn};
use super::collect;
use super::wire::{Int64, words, wrapper};

words! {
    /// The bandwidth with which a node may send.
    pub enum BandwidthTier {
        /// The machine type's usual bandwidth.
        Default = "TIER_UNSPECIFIED",
        /// More, on large machines with gVNIC.
        Tier1 = "TIER_1",
    }
}

wrapper!(Performance { "totalEgressBandwidthTier": BandwidthTier });
wrapper!(unchecked Overprovisioning { "disable": bool });
wrapper!(unchecked PodLimit { "maxPodsPerNode": Int64 });

impl Validate for PodLimit {
    fn validate(&self, problems: &mut Diagnostics) {
        check_range("maxPodsPerNode", self.member, 8..=512, problems);
    }
}

/// The secondary range from which a pool's pods get their addresses, in place of the cluster's.
#[derive(Clone, Debug, PartialEq)]
pub struct PodRange {
    create: bool,
    name: Option<Input<ResourceName>>,
    block: Option<String>,
}

impl PodRange {
    /// A range that the subnetwork has already.
    pub fn existing(name: impl Into<Input<ResourceName>>) -> Self {
        Self {
            create: false,
            name: Some(name.into()),
            block: None,
        }
    }

    /// A range that GKE creates with the pool.
    ///
    /// `block` is `10.96.0.0/14`, or `/14` for any block of that size, or empty for the default size.
    pub fn create(block: impl Into<String>) -> Self {
        let block = Some(block.into()).filter(|block| !block.is_empty());
        Self {
            create: true,
            name: None,
            block,
        }
    }

    /// Names the range. GKE makes up a name for a new range that has none.
    #[must_use]
    pub fn named(mut self, name: impl Into<Input<ResourceName>>) -> Self {
        self.name = Some(name.into());
        self
    }
}

/// Where a pool's networking differs from its cluster's.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, bon::Builder)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[builder(derive(Clone, Debug))]
pub struct NetworkConfig {
    #[builder(field)]
    create_pod_range: Option<bool>,
    #[builder(field)]
    pod_range: Option<Input<ResourceName>>,
    #[builder(field)]
    pod_ipv4_cidr_block: Option<String>,
    /// Whether the nodes have internal addresses only.
    #[builder(name = private_nodes)]
    enable_private_nodes: Option<bool>,
    /// Which of the cluster's subnetworks the nodes are in, by name or link.
    #[builder(into)]
    subnetwork: Option<String>,
    /// Whether a node gets twice the addresses that its pods need. GKE's default is `true`.
    #[builder(name = pod_cidr_overprovisioning, with = |enabled: bool| Overprovisioning::new(!enabled))]
    pod_cidr_overprovision_config: Option<Overprovisioning>,
    /// The bandwidth with which a node may send.
    #[builder(name = egress_bandwidth_tier, with = |tier: impl Into<BandwidthTier>| Performance::new(tier))]
    network_performance_config: Option<Performance>,
    /// Further network interfaces of each node.
    #[builder(name = additional_node_networks, with = |networks: impl IntoIterator<Item = NodeNetwork>| collect(networks))]
    additional_node_network_configs: Option<Vec<NodeNetwork>>,
    /// Further address ranges for each node's pods.
    #[builder(name = additional_pod_networks, with = |networks: impl IntoIterator<Item = PodNetwork>| collect(networks))]
    additional_pod_network_configs: Option<Vec<PodNetwork>>,
}

impl<S: network_config_builder::State> NetworkConfigBuilder<S> {
    /// The range from which the pods get their addresses.
    pub fn pod_range(mut self, range: PodRange) -> Self {
        self.create_pod_range = range.create.then_some(true);
        self.pod_range = range.name;
        self.pod_ipv4_cidr_block = range.block;
        self
    }
}

impl NetworkConfig {
    pub(super) fn check(&self, region: Option<&Region>, problems: &mut Diagnostics) {
        self.check_pod_range(problems);
        check_subnetwork(self.subnetwork.as_deref(), region, problems);
        problems.check("networkPerformanceConfig", &self.network_performance_config);
        for (index, extra) in self
            .additional_node_network_configs
            .iter()
            .flatten()
            .enumerate()
        {
            problems.within(
                &format!("additionalNodeNetworkConfigs[{index}]"),
                |problems| {
                    check_reference("network", extra.network.as_deref(), "networks", problems);
                    check_subnetwork(extra.subnetwork.as_deref(), region, problems);
                },
            );
        }
        for (index, extra) in self
            .additional_pod_network_configs
            .iter()
            .flatten()
            .enumerate()
        {
            problems.within(
                &format!("additionalPodNetworkConfigs[{index}]"),
                |problems| {
                    check_subnetwork(extra.subnetwork.as_deref(), region, problems);
                    problems.check("secondaryPodRange", &extra.secondary_pod_range);
                    problems.check("maxPodsPerNode", &extra.max_pods_per_node);
                },
            );
        }
    }

    fn check_pod_range(&self, problems: &mut Diagnostics) {
        problems.check("podRange", &self.pod_range);
        let Some(block) = self
            .pod_ipv4_cidr_block
            .as_deref()
            .filter(|block| !block.is_empty())
        else {
            return;
        };
        if let Err(rule) = check_block(block) {
            problems.invalid(
                "podIpv4CidrBlock",
                InvalidValue::new("address block", block, rule),
            );
        } else if self.create_pod_range != Some(true) {
            // No error, since a description copied from a live pool looks like this.
            let message = "GKE uses it only for a range that it creates; set createPodRange";
            warn("podIpv4CidrBlock", message, problems);
        }
    }
}

fn check_subnetwork(subnetwork: Option<&str>, region: Option<&Region>, problems: &mut Diagnostics) {
    check_regional_reference("subnetwork", subnetwork, "subnetworks", region, problems);
}

fn check_block(block: &str) -> Result<(), &'static str> {
    const FORM: &str = "expected a form such as 10.96.0.0/14 or /14";
    let (address, prefix) = block.split_once('/').ok_or(FORM)?;
    let prefix = (1..=32_u32)
        .find(|bits| bits.to_string() == prefix)
        .ok_or(FORM)?;
    if address.is_empty() {
        return Ok(());
    }
    let address: Ipv4Addr = address.parse().map_err(|_| FORM)?;
    if address.to_bits().trailing_zeros() < 32 - prefix {
        return Err("the address must be the first of the block");
    }
    Ok(())
}

/// A further network interface of each node.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeNetwork {
    network: Option<String>,
    subnetwork: Option<String>,
}

impl NodeNetwork {
    /// An interface in a network and one of its subnetworks, each by name or link.
    pub fn new(network: impl Into<String>, subnetwork: impl Into<String>) -> Self {
        Self {
            network: Some(network.into()),
            subnetwork: Some(subnetwork.into()),
        }
    }
}

/// A further address range for each node's pods.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PodNetwork {
    subnetwork: Option<String>,
    secondary_pod_range: Option<Input<ResourceName>>,
    max_pods_per_node: Option<PodLimit>,
}

impl PodNetwork {
    /// A secondary range of a subnetwork, which is given by name or link.
    pub fn new(
        subnetwork: impl Into<String>,
        secondary_range: impl Into<Input<ResourceName>>,
    ) -> Self {
        Self {
            subnetwork: Some(subnetwork.into()),
            secondary_pod_range: Some(secondary_range.into()),
            max_pods_per_node: None,
        }
    }

    /// The most pods of a node that use this network, from 8 to 512.
    #[must_use]
    pub fn max_pods_per_node(mut self, pods: u32) -> Self {
        self.max_pods_per_node = Some(PodLimit::new(Int64(pods)));
        self
    }
}
