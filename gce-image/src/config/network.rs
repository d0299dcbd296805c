use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use gcp_types::internal::open_enum;
use gcp_types::{
    DiagnosticCode, Diagnostics, Input, InvalidValue, ProjectId, Region, ResourceName, Zone,
};
use serde_json::Value;

use super::Overlay;
use super::reference::{Reference, Zones};
use super::words::{check_form, upper_case};
use crate::Inputs;
use crate::google::Shape;

const MAX_TAGS: usize = 64;
const MAX_INTERFACES: usize = 10;

open_enum! {
    /// The device behind a network interface. The source image needs its driver.
    pub enum NicType {
        /// Google's virtual NIC, which the newer machine series require.
        Gvnic = "GVNIC",
        /// VirtIO.
        VirtioNet = "VIRTIO_NET",
    }
}

/// A network interface of the VM. The build connects to the first, whose firewall must admit it.
#[derive(Clone, Debug, bon::Builder)]
pub struct Network {
    /// The network's name or link. The default is the subnetwork's network, or else `default`.
    #[builder(with = |text: impl Into<String>| Reference::new("networks", text))]
    network: Option<Reference>,
    /// The subnetwork's name or link. It must be in the zone's region.
    #[builder(with = |text: impl Into<String>| Reference::new("subnetworks", text))]
    subnetwork: Option<Reference>,
    /// The project that holds them, for a Shared VPC. The default is the build's.
    #[builder(into)]
    project: Option<Input<ProjectId>>,
    /// The region that holds the subnetwork and the address, in which every zone of the build
    /// must then be. The default is the region of the zone in use.
    #[builder(into)]
    region: Option<Input<Region>>,
    /// The name of a static external address in the build's project. The default is an
    /// ephemeral address.
    #[builder(into)]
    address: Option<Input<ResourceName>>,
    /// The internal IPv4 address. The default is a free one of the subnetwork.
    #[builder(into)]
    pub(crate) internal_ip: Option<String>,
    /// The kind of device. By default Compute Engine picks one for the machine series.
    #[builder(with = |word: impl Into<NicType>| upper_case(word))]
    pub(crate) nic_type: Option<NicType>,
    /// Whether the VM gets an external address. The default is that it does.
    external_ip: Option<bool>,
    /// Network tags, by which firewall rules pick the VM. They hold for all its interfaces.
    #[builder(default, with = |tags: impl IntoIterator<Item = impl Into<Input<ResourceName>>>| {
        tags.into_iter().map(Into::into).collect()
    })]
    tags: Vec<Input<ResourceName>>,
    /// Further fields of the API's `NetworkInterface`, as a JSON merge patch. It may replace a
    /// default, but not what a setter was given.
    #[builder(default, with = |patch: Value| Overlay::new(patch))]
    pub(crate) overlay: Overlay,
}

impl Network {
    pub(crate) fn has_external_ip(&self) -> bool {
        self.external_ip.unwrap_or(true)
    }

    pub(crate) fn address(&self) -> Option<&ResourceName> {
        self.address.as_ref().and_then(Input::get)
    }

    pub(crate) fn network_path(&self, build_project: &ProjectId) -> Option<String> {
        let project = self.host_project(build_project);
        match (&self.network, &self.subnetwork) {
            (Some(network), _) => Some(network.path(project, "global")),
            (None, Some(_)) => None,
            (None, None) => Some(format!("projects/{project}/global/networks/default")),
        }
    }

    pub(crate) fn subnetwork_path(&self, build_project: &ProjectId, zone: &Zone) -> Option<String> {
        let scope = format!("regions/{}", zone.region());
        let project = self.host_project(build_project);
        Some(self.subnetwork.as_ref()?.path(project, &scope))
    }

    fn host_project<'a>(&'a self, build_project: &'a ProjectId) -> &'a ProjectId {
        let project = self.project.as_ref().and_then(Input::get);
        project.unwrap_or(build_project)
    }

    /// The subnetwork that it joins, or the network if it names none, however that was written.
    fn attachment(&self, build_project: Option<&ProjectId>, zones: Zones<'_>) -> Option<String> {
        // An overlay may put the interface anywhere.
        if !self.overlay.is_empty() {
            return None;
        }
        let project = build_project?;
        let subnetwork = self.subnetwork_path(project, zones.first?);
        subnetwork.or_else(|| self.network_path(project))
    }

    fn check(&self, zones: Zones<'_>, problems: &mut Diagnostics) {
        problems.check("network", &self.network);
        problems.check("subnetwork", &self.subnetwork);
        if let Some(place) = self.subnetwork.as_ref().and_then(Reference::location) {
            zones.check_region("subnetwork", place.region(), problems);
        }
        problems.check("project", &self.project);
        problems.check("region", &self.region);
        if let Some(region) = self.region.as_ref().and_then(Input::get) {
            zones.check_region("region", region.clone(), problems);
        }
        self.check_addresses(zones, problems);
        check_form("nic_type", self.nic_type.as_ref(), problems);
        problems.check("tags", &self.tags);
        problems.within("overlay", |problems| self.check_overlay(problems));
    }

    fn check_overlay(&self, problems: &mut Diagnostics) {
        // With neither name, the project picks its default network.
        let picks_default = self.project.is_some() && self.subnetwork.is_none();
        let typed = [
            ("network", self.network.is_some() || picks_default),
            ("subnetwork", self.subnetwork.is_some()),
            ("networkIP", self.internal_ip.is_some()),
            ("nicType", self.nic_type.is_some()),
            (
                "accessConfigs",
                self.external_ip.is_some() || self.address.is_some(),
            ),
        ];
        self.overlay
            .check(Shape::NetworkInterface, &[], &typed, problems);
    }

    fn check_addresses(&self, zones: Zones<'_>, problems: &mut Diagnostics) {
        if let Some(address) = &self.address {
            problems.check("address", address);
            zones.check_one_region("address", problems);
            if !self.has_external_ip() {
                problems.invalid("address", "it is external, but external_ip is off");
            }
        }
        if let Some(ip) = &self.internal_ip {
            if ip.parse::<Ipv4Addr>().is_err() {
                let rule = "expected four numbers, such as 10.128.0.9";
                problems.invalid("internal_ip", InvalidValue::new("IPv4 address", ip, rule));
            }
            zones.check_one_region("internal_ip", problems);
        }
    }

    /// Its part of a cache key: what decides which servers the steps reach.
    pub(super) fn inputs(&self) -> Inputs {
        let Self {
            network,
            subnetwork,
            project,
            nic_type,
            tags,
            overlay,
            // It counts with its default filled in.
            external_ip: _,
            // These do not count.
            region: _,
            address: _,
            internal_ip: _,
        } = self;
        let tags: BTreeSet<_> = tags.iter().filter_map(Input::get).collect();
        Inputs::new("network")
            .each("network", network.as_ref().map(Reference::spelling))
            .each("subnetwork", subnetwork.as_ref().map(Reference::spelling))
            .each("project", project.as_ref().and_then(Input::get))
            .each("nic_type", nic_type)
            .flag("external_ip", self.has_external_ip())
            .each("tag", tags)
            .secrets("overlay", &overlay.as_secret())
    }
}

impl Default for Network {
    fn default() -> Self {
        Self::builder().build()
    }
}

/// The VM's network tags, each once.
pub(crate) fn tags_of<'a>(
    networks: impl Iterator<Item = &'a Network>,
) -> BTreeSet<&'a ResourceName> {
    let tags = networks.flat_map(|network| &network.tags);
    tags.filter_map(Input::get).collect()
}

pub(super) fn check_all(
    first: &Network,
    others: &[Network],
    project: Option<&ProjectId>,
    zones: Zones<'_>,
    problems: &mut Diagnostics,
) {
    problems.within("network", |problems| first.check(zones, problems));
    let mut addresses = BTreeSet::from_iter(first.address());
    let mut attachments = BTreeSet::from_iter(first.attachment(project, zones));
    for (index, network) in others.iter().enumerate() {
        problems.within(&format!("add_network[{index}]"), |problems| {
            network.check(zones, problems);
            if (network.address()).is_some_and(|name| !addresses.insert(name)) {
                problems.invalid("address", "another interface has this address");
            }
            let attachment = network.attachment(project, zones);
            if let Some(path) = attachment.and_then(|path| attachments.replace(path)) {
                let message =
                    format!("another interface is on {path}; give each its own subnetwork");
                problems.invalid("", message);
            }
        });
    }
    let tags = tags_of(others.iter().chain([first])).len();
    for (path, things, count, limit) in [
        ("network.tags", "tags", tags, MAX_TAGS),
        (
            "add_network",
            "interfaces",
            others.len() + 1,
            MAX_INTERFACES,
        ),
    ] {
        if count > limit {
            let message = format!("there are {count} {things}; the limit is {limit}");
            problems.error(path, DiagnosticCode::Limit, message);
        }
    }
}
