//! Static external addresses. Each holds a loopback address, at which the VM that uses it listens.

use std::sync::Arc;

use serde_json::{Value, json};

use super::errors::invalid;
use super::rules::{check_name, text};
use super::scope::{Scope, link};
use super::stamps::{new_resource, overlay};
use super::{State, listing};
use crate::Emulator;
use crate::guest::Address;
use crate::server::{ApiError, Call, Reply, Routes};

const FILTER_FIELDS: [&str; 6] = [
    "address",
    "addressType",
    "networkTier",
    "region",
    "status",
    "users",
];

#[derive(Debug)]
pub(super) struct StaticAddress {
    /// Without `status` and `users`, which follow from the VMs.
    json: Value,
    lease: Arc<Address>,
}

pub(super) fn register(routes: &mut Routes) {
    routes.add(
        "compute.addresses.get",
        regional!("GET", "addresses/{name}"),
        get,
    );
    routes.add(
        "compute.addresses.list",
        regional!("GET", "addresses"),
        list,
    );
}

async fn get(call: Call) -> Reply {
    call.accept_query(&[])?;
    let state = &call.shared.world().compute;
    let path = Scope::of(&call, state)?.path("addresses", call.path("name"));
    Ok(state.show_address(state.addresses.get(&path)?))
}

async fn list(call: Call) -> Reply {
    let state = &call.shared.world().compute;
    let collection = Scope::of(&call, state)?.collection("addresses");
    let addresses = state
        .addresses
        .under(&collection)
        .map(|address| state.show_address(address));
    listing::list(&call, "addressList", &collection, &FILTER_FIELDS, addresses)
}

impl State {
    fn show_address(&self, address: &StaticAddress) -> Value {
        let user = self.user_of_address(text(&address.json["address"]));
        let mut json = address.json.clone();
        let fields = json!({
            "status": if user.is_some() { "IN_USE" } else { "RESERVED" },
            "users": user.map(|user| [link(user)]),
        });
        overlay(&mut json, fields);
        json
    }

    fn user_of_address(&self, ip: &str) -> Option<&str> {
        let (path, _) = self.instances.iter().find(|(_, vm)| vm.holds_address(ip))?;
        Some(path)
    }

    /// The lease of the static address that an access config names, if a VM in `scope` may take it.
    pub(super) fn free_address(
        &self,
        scope: &Scope,
        field: &str,
        config: &Value,
    ) -> Result<Arc<Address>, ApiError> {
        let ip = text(&config["natIP"]);
        let refuse = |rule: String| invalid(&format!("{field}.natIP"), ip, rule);
        let region = scope.regional();
        let address = self
            .addresses
            .under(&region.root())
            .find(|address| address.json["address"] == ip)
            .ok_or_else(|| {
                refuse(format!(
                    "The specified external IP address was not found in '{}'.",
                    region.root()
                ))
            })?;
        if let Some(user) = self.user_of_address(ip) {
            return Err(refuse(format!(
                "The specified external IP address is already in use by '{user}'."
            )));
        }
        if config["networkTier"] != address.json["networkTier"] {
            return Err(refuse(
                "The network tier must be that of the address, PREMIUM.".into(),
            ));
        }
        Ok(Arc::clone(&address.lease))
    }
}

impl Emulator {
    /// Reserves a static external address, and returns its IP, which is on loopback.
    ///
    /// A VM of that project and region that gives it as its `natIP` answers SSH there. Fails if the
    /// project or region does not exist, or the name is malformed or taken.
    pub fn add_address(
        &self,
        project: &str,
        region: &str,
        name: &str,
    ) -> gcp_types::Result<String> {
        let state = &mut self.shared.world().compute;
        let scope = Scope::global(state, project)?.in_region(region)?;
        let path = scope.path("addresses", check_name("resource.name", &name.into())?);
        state.addresses.check_free(&path)?;
        let lease = self.shared.hypervisor.lease_address(None, name)?;
        let ip = lease.ip().to_string();
        let fields = json!({
            "address": ip,
            "addressType": "EXTERNAL",
            "networkTier": "PREMIUM",
            "region": link(&scope.root()),
        });
        let json = new_resource("address", &path, fields);
        state.addresses.insert(&path, StaticAddress { json, lease });
        Ok(ip)
    }
}
