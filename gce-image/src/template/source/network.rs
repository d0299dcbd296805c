//! The VM's one network interface.

use super::options::Options;
use crate::{Access, Network};

pub(super) fn read(options: &mut Options<'_, '_>, project: &str, access: &Access) -> Network {
    let host_project = options.text("network_project_id");
    let mut network = options.text("network");
    let mut subnetwork = options.text("subnetwork");
    if host_project.is_some() && project.parse::<gcp_types::ProjectId>().is_ok() {
        // Packer looks in `network_project_id` only for plain names, and never for `default`.
        let is_default = network
            .as_ref()
            .map_or(subnetwork.is_none(), |name| name == "default");
        if is_default {
            network = Some("global/networks/default".to_owned());
        }
        for link in network.iter_mut().chain(&mut subnetwork) {
            if link.starts_with("global/") || link.starts_with("regions/") {
                *link = format!("projects/{project}/{link}");
            }
        }
    }

    let address = options.text("address");
    // Packer uses the region only to find these two.
    let needs_region = address.is_some() || subnetwork.as_ref().is_some_and(|s| !s.contains('/'));
    let region = options.text("region").filter(|_| needs_region);

    let mut internal_ip = options.text("network_ip");
    if access.internal_ip && access.route.as_iap().is_none() {
        // Seen from here, an address of the template's choice may be any other host's.
        let what = "choose the address that the build connects to";
        internal_ip = options.unrestricted("network_ip", what, internal_ip);
    }
    Network::builder()
        .maybe_network(network)
        .maybe_subnetwork(subnetwork)
        .maybe_project(host_project)
        .maybe_region(region)
        .maybe_address(address)
        .maybe_internal_ip(internal_ip)
        .external_ip(!options.flag("omit_external_ip"))
        .tags(options.list("tags"))
        .build()
}
