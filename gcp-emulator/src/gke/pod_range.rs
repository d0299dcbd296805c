//! The secondary ranges that a cluster's pods use.

use std::net::Ipv4Addr;

use serde_json::Value;

use super::cluster::Cluster;
use super::errors::require;
use super::json::text;
use crate::server::ApiError;

/// Refuses a `networkConfig` that would create a range whose name or addresses are taken.
pub(super) fn check_free(network: &Value, cluster: &Cluster) -> Result<(), ApiError> {
    if network["createPodRange"] != true {
        return Ok(());
    }
    let policy = &cluster.settings["ipAllocationPolicy"];
    let of_cluster = (
        &policy["clusterSecondaryRangeName"],
        &policy["clusterIpv4CidrBlock"],
    );
    let of_pools = cluster.pools.values().map(|pool| {
        let network = &pool.resource["networkConfig"];
        (&network["podRange"], &network["podIpv4CidrBlock"])
    });
    let asked = text(&network["podIpv4CidrBlock"]);
    for (name, block) in of_pools.chain([of_cluster]) {
        require(
            name.is_null() || *name != network["podRange"],
            format_args!("Pod range {name} already exists."),
        )?;
        require(
            overlap(asked, text(block)) != Some(true),
            format_args!("Pod CIDR block \"{asked}\" overlaps the existing range {name}."),
        )?;
    }
    Ok(())
}

/// `None` unless both are whole blocks. A bare `/14` leaves the place to GKE.
fn overlap(one: &str, other: &str) -> Option<bool> {
    let parse = |block: &str| {
        let (address, length) = block.split_once('/')?;
        Some((
            address.parse::<Ipv4Addr>().ok()?.to_bits(),
            length.parse::<u32>().ok()?,
        ))
    };
    let ((one, one_length), (other, other_length)) = (parse(one)?, parse(other)?);
    Some((one ^ other).leading_zeros() >= one_length.min(other_length))
}
