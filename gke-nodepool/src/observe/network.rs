//! The networks of a live pool.

use super::view::view;
use crate::BandwidthTier;

view! {
    /// The networks of a live pool's nodes and pods.
    pub struct ObservedNetwork<'a> {
        /// The path of the nodes' subnetwork.
        subnetwork: Option<&'a str> = "subnetwork",
        /// Whether the nodes have only internal addresses. `None` leaves it to the cluster.
        private_nodes: Option<bool> = "enablePrivateNodes",
        /// The name of the secondary range that pods' addresses come from.
        pod_range: Option<&'a str> = "podRange",
        /// That range's addresses.
        pod_ipv4_cidr_block: Option<&'a str> = "podIpv4CidrBlock",
        /// The share of that range that is in use, from 0 to 1.
        pod_ipv4_range_utilization: f64 = "podIpv4RangeUtilization",
        /// Whether a range was made for the pool. GKE takes this at creation and does not return it.
        create_pod_range: bool = "createPodRange",
        /// The tier of each node's outgoing bandwidth.
        egress_bandwidth_tier: Option<BandwidthTier> = "networkPerformanceConfig.totalEgressBandwidthTier",
        /// The nodes' further network interfaces.
        additional_node_networks: Vec<ObservedNodeNetwork<'a>> = "additionalNodeNetworkConfigs",
        /// The pods' further networks.
        additional_pod_networks: Vec<ObservedPodNetwork<'a>> = "additionalPodNetworkConfigs",
    }
}

impl ObservedNetwork<'_> {
    /// Whether a node gets twice the addresses that its pods need.
    pub fn pod_cidr_overprovisioning(&self) -> bool {
        self.as_json()["podCidrOverprovisionConfig"]["disable"] != true
    }
}

view! {
    /// A further network interface of a live pool's nodes.
    pub struct ObservedNodeNetwork<'a> {
        /// The VPC network.
        network: &'a str = "network",
        /// The subnetwork.
        subnetwork: &'a str = "subnetwork",
    }
}

view! {
    /// A further network of a live pool's pods.
    pub struct ObservedPodNetwork<'a> {
        /// The subnetwork.
        subnetwork: &'a str = "subnetwork",
        /// The name of the range that the addresses come from.
        secondary_pod_range: &'a str = "secondaryPodRange",
        /// The most pods of a node that use it.
        max_pods_per_node: Option<u32> = "maxPodsPerNode.maxPodsPerNode",
    }
}
