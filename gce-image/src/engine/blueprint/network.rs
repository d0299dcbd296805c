//! The VM's `networkInterfaces`.

use gcp_types::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use super::{Findings, Job, pruned};
use crate::Network;

pub(super) fn interfaces(job: &Job, findings: &Findings) -> Result<Vec<Value>> {
    let networks = job.config.networks();
    networks
        .map(|network| interface(job, findings, network))
        .collect()
}

fn interface(job: &Job, findings: &Findings, network: &Network) -> Result<Value> {
    let project = &job.config.project;
    // Firewalls elsewhere may trust that address alone, so an ephemeral one is no substitute.
    let static_ip = network.address().map(|name| {
        findings.addresses.get(name).ok_or_else(|| {
            let message = format!("the static address {name} could not be looked up");
            Error::new(ErrorKind::Permission, message).with_advice("grant compute.addresses.get")
        })
    });
    let external = pruned(json!({
        "name": "External NAT",
        "type": "ONE_TO_ONE_NAT",
        "natIP": static_ip.transpose()?,
    }));
    Ok(network.overlay.over(pruned(json!({
        "network": network.network_path(project),
        "subnetwork": network.subnetwork_path(project, &job.zone),
        "networkIP": network.internal_ip,
        "nicType": network.nic_type,
        "accessConfigs": network.has_external_ip().then_some([external]),
    }))))
}
