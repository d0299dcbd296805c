//! A cluster: its settings, its pools, and which operations may run together.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::errors::pool_not_found;
use super::groups::Groups;
use super::json::{set, text};
use super::operation::{Ending, Operation, Work};
use super::path::ClusterPath;
use super::pool::Pool;
use super::version::DEFAULT_VERSION;
use crate::compute;
use crate::server::ApiError;

#[derive(Debug)]
pub(super) struct Cluster {
    pub(super) path: ClusterPath,
    /// The API's `Cluster`, without its pools.
    pub(super) settings: Value,
    pub(super) pools: BTreeMap<String, Pool>,
    pub(super) running: Vec<Operation>,
    /// Ended operations, by name.
    pub(super) ended: BTreeMap<String, Value>,
    pub(super) operation_limit: usize,
    /// The fewest nodes that ran in each zone, once a test has asked.
    pub(super) fewest_running: Option<BTreeMap<String, u64>>,
}

impl Cluster {
    pub(super) fn new(path: ClusterPath) -> Self {
        let ClusterPath {
            project,
            location,
            name,
        } = &path;
        let mut zones = if path.is_zonal() {
            vec![location.clone()]
        } else {
            compute::zones_of(location)
        };
        zones.truncate(3);
        let settings = json!({
            "name": name,
            "id": uuid::Uuid::new_v4().simple().to_string(),
            "selfLink": path.self_link(),
            "location": location,
            "zone": location,
            "locations": zones,
            "status": "RUNNING",
            "createTime": format!("{:.0}", jiff::Timestamp::now()),
            "currentMasterVersion": DEFAULT_VERSION,
            "defaultMaxPodsConstraint": {"maxPodsPerNode": "110"},
            "workloadIdentityConfig": {"workloadPool": format!("{project}.svc.id.goog")},
            "network": "default",
            "subnetwork": "default",
            "networkConfig": {"network": format!("projects/{project}/global/networks/default")},
            "ipAllocationPolicy": {
                "useIpAliases": true,
                "clusterIpv4CidrBlock": "10.112.0.0/14",
                "clusterSecondaryRangeName": format!("gke-{name}-pods-{:08x}", fastrand::u32(..)),
            },
        });
        let mut cluster = Self {
            path,
            settings,
            pools: BTreeMap::new(),
            running: Vec::new(),
            ended: BTreeMap::new(),
            operation_limit: 100,
            fewest_running: None,
        };
        cluster.settings["networkConfig"]["subnetwork"] = cluster.subnetwork("default").into();
        cluster
    }

    pub(super) fn master_version(&self) -> &str {
        text(&self.settings["currentMasterVersion"])
    }

    pub(super) fn subnetwork(&self, name: &str) -> String {
        format!(
            "projects/{}/regions/{}/subnetworks/{name}",
            self.path.project,
            self.path.region()
        )
    }

    pub(super) fn pool(&mut self, name: &str) -> Result<&mut Pool, ApiError> {
        self.pools.get_mut(name).ok_or_else(|| pool_not_found(name))
    }

    pub(super) fn resource(&self) -> Value {
        let mut resource = self.settings.clone();
        set(&mut resource, "nodePools", self.show_pools());
        if self
            .running
            .iter()
            .any(|operation| operation.pool.is_none())
        {
            resource["status"] = "RECONCILING".into();
        }
        resource
    }

    pub(super) fn show(&self, compute: &compute::State) -> Value {
        let counts = self
            .pools
            .values()
            .map(|pool| pool.groups.node_count(compute));
        let nodes = counts.fold(0, u64::saturating_add);
        let mut resource = self.resource();
        set(
            &mut resource,
            "currentNodeCount",
            json!((nodes > 0).then_some(nodes)),
        );
        resource
    }

    /// Null if there are none.
    pub(super) fn show_pools(&self) -> Value {
        if self.pools.is_empty() {
            return Value::Null;
        }
        self.pools
            .values()
            .map(|pool| self.show_pool(pool))
            .collect()
    }

    pub(super) fn show_named_pool(&self, name: &str) -> Result<Value, ApiError> {
        let pool = self.pools.get(name).ok_or_else(|| pool_not_found(name))?;
        Ok(self.show_pool(pool))
    }

    pub(super) fn show_pool(&self, pool: &Pool) -> Value {
        let mut resource = pool.resource.clone();
        let green_urls = || pool.green.iter().flat_map(Groups::urls);
        resource["instanceGroupUrls"] = pool.groups.urls().chain(green_urls()).collect();
        let Some(operation) = self
            .running
            .iter()
            .find(|running| running.pool.as_deref() == Some(pool.name()))
        else {
            return resource;
        };
        resource["status"] = match operation.work {
            Work::Create => "PROVISIONING",
            Work::Delete => "STOPPING",
            _ => "RECONCILING",
        }
        .into();
        let wanted = match &operation.work {
            Work::Rollout(wanted) => wanted,
            Work::Rollback => &pool.resource,
            _ => return resource,
        };
        if pool.green.is_some() {
            resource["updateInfo"]["blueGreenInfo"] = json!({
                "phase": operation.blue_green_phase(),
                "blueInstanceGroupUrls": pool.groups.urls().collect::<Value>(),
                "greenInstanceGroupUrls": green_urls().collect::<Value>(),
                "greenPoolVersion": wanted["version"],
            });
        }
        resource
    }

    /// Refuses work on `pool` that cannot start now.
    pub(super) fn admit(&self, pool: &str) -> Result<(), ApiError> {
        let blocks =
            |operation: &&Operation| operation.pool.as_ref().is_none_or(|busy| busy == pool);
        if let Some(operation) = self.running.iter().find(blocks) {
            return Err(operation.in_the_way(&self.path));
        }
        if self.running.len() >= self.operation_limit {
            let message = format!(
                "Cluster {} has exceeded its concurrent operations quota of {}. Try again later.",
                self.path.name, self.operation_limit
            );
            return Err(ApiError::new(429, "rateLimitExceeded", message));
        }
        Ok(())
    }

    pub(super) fn end(&mut self, name: &str, ending: &Ending, compute: &mut compute::State) {
        let Some(operation) = self
            .running
            .extract_if(.., |running| running.name == name)
            .next()
        else {
            return;
        };
        self.ended
            .insert(name.to_owned(), operation.show_ended(ending));
        let Some(pool) = operation.pool else { return };
        if matches!((&operation.work, ending), (Work::Delete, Ending::Done)) {
            if let Some(pool) = self.pools.remove(&pool) {
                pool.delete(compute);
            }
        } else if let Some(pool) = self.pools.get_mut(&pool) {
            pool.end(operation.work, ending, compute);
        }
    }
}
