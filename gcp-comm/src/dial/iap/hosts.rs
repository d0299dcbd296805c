//! The hosts that a dialer reaches, and how the relay's URLs name them.

use gcp_types::{Diagnostics, Input, Region, ResourceName, Zone};

use super::relay::Query;
use crate::dial::tcp::check_host;
use crate::{Error, Result};

/// Which hosts an [`Iap`](super::Iap) dialer reaches, and so what a host's name means.
#[derive(Clone, Debug)]
pub struct IapHosts(Unchecked);

#[derive(Clone, Debug)]
enum Unchecked {
    Instances(Input<Zone>, String),
    Network(Input<Region>, Input<ResourceName>, Option<String>),
}

impl IapHosts {
    /// The VMs of `zone`. A host is a VM's name.
    pub fn instances(zone: impl Into<Input<Zone>>) -> Self {
        Self::instances_on(zone, "nic0")
    }

    /// The VMs of `zone`, each on the network interface named, such as `nic1`.
    pub fn instances_on(zone: impl Into<Input<Zone>>, interface: impl Into<String>) -> Self {
        Self(Unchecked::Instances(zone.into(), interface.into()))
    }

    /// The members of an IAP destination group, such as machines on your own premises, reached
    /// through a VPC network. A host is a private IP address or a domain name.
    pub fn group(
        region: impl Into<Input<Region>>,
        network: impl Into<Input<ResourceName>>,
        group: impl Into<String>,
    ) -> Self {
        let group = Some(group.into());
        Self(Unchecked::Network(region.into(), network.into(), group))
    }

    /// Like [`group`](Self::group), but leaves it to the relay to find the host's group.
    pub fn network(
        region: impl Into<Input<Region>>,
        network: impl Into<Input<ResourceName>>,
    ) -> Self {
        Self(Unchecked::Network(region.into(), network.into(), None))
    }

    pub(super) fn check(self, problems: &mut Diagnostics) -> Option<Hosts> {
        match self.0 {
            Unchecked::Instances(zone, interface) => {
                let zone = problems.take("zone", zone);
                let number = interface.strip_prefix("nic").unwrap_or_default();
                if !number.starts_with(|c: char| c.is_ascii_digit()) {
                    let message = format!("{interface:?} is not a name such as nic0");
                    problems.invalid("interface", message);
                }
                Some(Hosts::Instances(zone?, interface))
            }
            Unchecked::Network(region, network, group) => {
                let region = problems.take("region", region);
                let network = problems.take("network", network);
                if group.as_deref() == Some("") {
                    problems.invalid("group", "the name is empty");
                }
                Some(Hosts::Network(region?, network?, group))
            }
        }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Hosts {
    Instances(Zone, String),
    Network(Region, ResourceName, Option<String>),
}

impl Hosts {
    /// The parameter that leads a request to the right relay.
    pub(super) fn place(&self) -> (&'static str, String) {
        match self {
            Self::Instances(zone, _) => ("zone", zone.to_string()),
            Self::Network(region, ..) => ("region", region.to_string()),
        }
    }

    /// The parameters that name `host` in that place.
    pub(super) fn name(&self, host: &str) -> Result<Query> {
        match self {
            Self::Instances(_, interface) => {
                host.parse::<ResourceName>().map_err(|invalid| {
                    Error::from(invalid).with_advice("IAP finds a VM by its name, not its address")
                })?;
                let interface = ("interface", interface.clone());
                Ok(vec![("instance", host.into()), interface])
            }
            Self::Network(_, network, group) => {
                check_host(host)?;
                let mut query = vec![("network", network.to_string()), ("host", host.into())];
                query.extend(group.clone().map(|group| ("group", group)));
                Ok(query)
            }
        }
    }
}
