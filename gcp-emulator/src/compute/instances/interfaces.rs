//! The network interfaces of a VM, and their addresses.

use std::net::Ipv4Addr;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Instance;
use crate::Policy;
use crate::compute::State;
use crate::compute::catalog::MachineType;
use crate::compute::errors::invalid;
use crate::compute::rules::{has_feature, items, text};
use crate::compute::scope::{Scope, last_segment, link};
use crate::compute::stamps::{fingerprint, overlay};
use crate::guest::Address;
use crate::server::ApiError;

const FIELD: &str = "resource.networkInterfaces";

#[derive(Debug, Default)]
pub(super) struct Interfaces {
    /// The VM's field `networkInterfaces`.
    pub(super) json: Vec<Value>,
    pub(super) static_addresses: Vec<Arc<Address>>,
}

impl Interfaces {
    pub(super) fn check(
        state: &State,
        scope: &Scope,
        request: &Value,
        machine: &MachineType,
        boot_disk: &Value,
    ) -> Result<Self, ApiError> {
        let requested = items(&request["networkInterfaces"]);
        if requested.is_empty() {
            return Err(invalid(
                FIELD,
                "",
                "At least one network interface is required.",
            ));
        }
        let most = machine.most_interfaces();
        if requested.len() as u64 > most {
            let rule = format!(
                "Machine type {} takes at most {most} network interfaces.",
                machine.name
            );
            return Err(invalid(FIELD, requested.len(), rule));
        }
        let mut interfaces = Self::default();
        for (index, entry) in requested.iter().enumerate() {
            let field = format!("{FIELD}[{index}]");
            if entry
                .get("stackType")
                .is_some_and(|stack| stack != "IPV4_ONLY")
            {
                return Err(ApiError::unimplemented("IPv6"));
            }
            check_nic_type(&field, text(&entry["nicType"]), machine, boot_disk)?;
            let (network, subnetwork) = network_of(scope, &field, entry)?;
            if interfaces
                .json
                .iter()
                .any(|other| other["network"] == network)
            {
                return Err(invalid(
                    &format!("{field}.network"),
                    network,
                    "Networks must be distinct for NICs attached to a VM.",
                ));
            }
            check_internal_address(state, &field, entry, &network)?;
            let config = interfaces.access_config(state, scope, &field, entry)?;
            let mut interface = entry.clone();
            let fields = json!({
                "kind": "compute#networkInterface",
                "name": format!("nic{index}"),
                "stackType": "IPV4_ONLY",
                "fingerprint": fingerprint(entry),
                "network": network,
                "subnetwork": subnetwork,
                "accessConfigs": config.map(|config| [config]),
            });
            overlay(&mut interface, fields);
            interfaces.json.push(interface);
        }
        Ok(interfaces)
    }

    fn access_config(
        &mut self,
        state: &State,
        scope: &Scope,
        field: &str,
        entry: &Value,
    ) -> Result<Option<Value>, ApiError> {
        let field = format!("{field}.accessConfigs");
        let requested = match items(&entry["accessConfigs"]) {
            [] => return Ok(None),
            [only] => only,
            _ => {
                return Err(invalid(
                    &field,
                    "",
                    "At most one access config is supported.",
                ));
            }
        };
        state.check_policy(Policy::NoExternalIp, &scope.project)?;
        let mut config = json!({
            "kind": "compute#accessConfig",
            "type": "ONE_TO_ONE_NAT",
            "name": "external-nat",
            "networkTier": "PREMIUM",
        });
        overlay(&mut config, requested.clone());
        if let Some(ip) = config["natIP"].as_str() {
            if is_among(&self.static_addresses, ip) {
                return Err(invalid(
                    &format!("{field}[0].natIP"),
                    ip,
                    "Another interface of the instance has the same.",
                ));
            }
            self.static_addresses.push(state.free_address(
                scope,
                &format!("{field}[0]"),
                &config,
            )?);
        }
        Ok(Some(config))
    }
}

fn is_among(addresses: &[Arc<Address>], ip: &str) -> bool {
    addresses
        .iter()
        .any(|address| ip.parse() == Ok(address.ip()))
}

fn check_nic_type(
    field: &str,
    nic_type: &str,
    machine: &MachineType,
    boot_disk: &Value,
) -> Result<(), ApiError> {
    let rule = match nic_type {
        "GVNIC" if !has_feature(boot_disk, "GVNIC") => {
            "The boot disk must have the guest OS feature GVNIC.".to_owned()
        }
        "VIRTIO_NET" if machine.needs_gvnic() => {
            format!("Machine type {} supports only GVNIC.", machine.name)
        }
        _ => return Ok(()),
    };
    Err(invalid(&format!("{field}.nicType"), nic_type, rule))
}

/// The links of an interface's network and subnetwork. One that is left out has the other's name,
/// as in a network in auto mode.
fn network_of(scope: &Scope, field: &str, entry: &Value) -> Result<(String, String), ApiError> {
    let resolve = |name: &str, collection: &str| {
        let url = entry[name].as_str();
        url.map(|url| scope.resolve(&format!("{field}.{name}"), url, collection))
            .transpose()
    };
    let region = format!(
        "/regions/{}/subnetworks/",
        last_segment(&scope.regional().root())
    );
    let subnetwork = resolve("subnetwork", "subnetworks")?;
    if let Some(elsewhere) = subnetwork.as_ref().filter(|path| !path.contains(&region)) {
        return Err(invalid(
            &format!("{field}.subnetwork"),
            elsewhere,
            "The subnetwork must be in the region of the instance.",
        ));
    }
    let network = resolve("network", "networks")?
        .or_else(|| Some(subnetwork.as_ref()?.replace(&region, "/global/networks/")))
        .unwrap_or_else(|| format!("projects/{}/global/networks/default", scope.project));
    let subnetwork = subnetwork.unwrap_or_else(|| network.replace("/global/networks/", &region));
    Ok((link(&network), link(&subnetwork)))
}

fn check_internal_address(
    state: &State,
    field: &str,
    entry: &Value,
    network: &str,
) -> Result<(), ApiError> {
    let Some(ip) = entry["networkIP"].as_str() else {
        return Ok(());
    };
    let field = format!("{field}.networkIP");
    if ip.parse::<Ipv4Addr>().is_err() {
        return Err(invalid(&field, ip, "Must be an IPv4 address."));
    }
    let has_it = |other: &Value| other["network"] == network && other["networkIP"] == ip;
    match state
        .instances
        .iter()
        .find(|(_, vm)| vm.interfaces().iter().any(has_it))
    {
        Some((user, _)) => Err(invalid(
            &field,
            ip,
            format!("The IP is already being used by '{user}'."),
        )),
        None => Ok(()),
    }
}

impl Instance {
    pub(super) fn interfaces(&self) -> &[Value] {
        items(&self.json["networkInterfaces"])
    }

    pub(in crate::compute) fn holds_address(&self, ip: &str) -> bool {
        is_among(&self.static_addresses, ip)
    }

    pub(super) fn has_ephemeral_address(&self) -> bool {
        let is_external = |interface: &Value| interface["accessConfigs"].is_array();
        self.static_addresses.is_empty() && self.interfaces().iter().any(is_external)
    }

    /// The internal address that was asked for, if a guest can listen there.
    pub(super) fn wanted_address(&self) -> Option<Ipv4Addr> {
        let ip = text(&self.interfaces().first()?["networkIP"]).parse().ok();
        ip.filter(Ipv4Addr::is_loopback)
    }

    /// Shows the guest's address wherever none was chosen. A VM that is off has only static external ones.
    pub(super) fn show_addresses(&mut self) {
        let Some(machine) = &self.machine else {
            return;
        };
        let own = machine.address().to_string();
        let external = machine.external_address().to_string();
        for interface in self.json["networkInterfaces"]
            .as_array_mut()
            .into_iter()
            .flatten()
        {
            if interface.get("networkIP").is_none() {
                interface["networkIP"] = own.as_str().into();
            }
            if let Some(config) = interface.pointer_mut("/accessConfigs/0")
                && !is_among(&self.static_addresses, text(&config["natIP"]))
            {
                overlay(config, json!({"natIP": self.is_on.then_some(&external)}));
            }
        }
    }
}
