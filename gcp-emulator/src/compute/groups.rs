//! Managed instance groups. GKE makes and sizes them; the Compute API only reads them.

use serde_json::{Value, json};

use super::errors::invalid;
use super::rules::text;
use super::scope::{Scope, link};
use super::stamps::{fingerprint, new_resource, overlay};
use super::{State, catalog, listing};
use crate::server::{ApiError, Call, Reply, Routes};

const COLLECTION: &str = "instanceGroupManagers";
const FILTER_FIELDS: [&str; 7] = [
    "baseInstanceName",
    "currentActions",
    "instanceGroup",
    "instanceTemplate",
    "status",
    "targetSize",
    "zone",
];

pub(super) fn register(routes: &mut Routes) {
    routes.add(
        "compute.instanceGroupManagers.get",
        zonal!("GET", "instanceGroupManagers/{name}"),
        get,
    );
    routes.add(
        "compute.instanceGroupManagers.list",
        zonal!("GET", "instanceGroupManagers"),
        list,
    );
    routes.add(
        "compute.instanceGroupManagers.aggregatedList",
        "GET /compute/v1/projects/{project}/aggregated/instanceGroupManagers",
        aggregated_list,
    );
    routes.add(
        "compute.instanceGroupManagers.listManagedInstances",
        zonal!("POST", "instanceGroupManagers/{name}/listManagedInstances"),
        list_managed_instances,
    );
}

fn group_path(project: &str, zone: &str, name: &str) -> String {
    format!("projects/{project}/zones/{zone}/{COLLECTION}/{name}")
}

/// An instance group manager. Its instances are only counted.
#[derive(Debug)]
pub(crate) struct Group {
    /// What never changes.
    fixed: Value,
    size: u64,
    /// How many of them have come up. The rest are being created.
    started: u64,
    is_draining: bool,
}

impl Group {
    fn new(project: &str, zone: &str, name: &str) -> Self {
        let base_name = name.trim_end_matches("-grp");
        let region = catalog::region_of(zone);
        let fields = json!({
            "zone": link(&format!("projects/{project}/zones/{zone}")),
            "baseInstanceName": base_name,
            "instanceGroup": link(&format!("projects/{project}/zones/{zone}/instanceGroups/{name}")),
            "instanceTemplate": link(&format!("projects/{project}/regions/{region}/instanceTemplates/{base_name}")),
            "listManagedInstancesResults": "PAGINATED",
        });
        let path = group_path(project, zone, name);
        Self {
            fixed: new_resource("instanceGroupManager", &path, fields),
            size: 0,
            started: 0,
            is_draining: false,
        }
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    /// The instances that are up and are not on their way out.
    pub(crate) fn running(&self) -> u64 {
        if self.is_draining { 0 } else { self.started }
    }

    pub(crate) fn set_started(&mut self, instances: u64) {
        self.started = instances.min(self.size);
    }

    pub(crate) fn set_draining(&mut self, is_draining: bool) {
        self.is_draining = is_draining;
    }

    pub(super) fn show(&self) -> Value {
        let deleting = if self.is_draining { self.size } else { 0 };
        let creating = self.size - self.running() - deleting;
        let mut group = self.fixed.clone();
        let changing = json!({
            "targetSize": self.size,
            "currentActions": {"none": self.running(), "creating": creating, "deleting": deleting, "recreating": 0},
            "status": {"isStable": self.running() == self.size, "versionTarget": {"isReached": true}},
            "fingerprint": fingerprint(&json!([self.fixed["name"], self.size])),
        });
        overlay(&mut group, changing);
        group
    }

    /// The API's `ManagedInstance`. One that does not exist yet has no id and no status.
    fn show_instance(&self, index: u64) -> Value {
        let name = format!("{}-{index:04x}", text(&self.fixed["baseInstanceName"]));
        let exists = index < self.started;
        let action = match (self.is_draining, exists) {
            (true, _) => "DELETING",
            (false, true) => "NONE",
            (false, false) => "CREATING",
        };
        let mut instance = json!({
            "instance": format!("{}/instances/{name}", text(&self.fixed["zone"])),
            "name": name,
            "currentAction": action,
            "version": {"instanceTemplate": self.fixed["instanceTemplate"]},
        });
        if exists {
            let group_id: u64 = text(&self.fixed["id"]).parse().unwrap_or_default();
            instance["id"] = group_id.wrapping_add(index + 1).to_string().into();
            instance["instanceStatus"] = "RUNNING".into();
        }
        instance
    }
}

impl State {
    /// Creates or resizes a group, and gives its link. Instances that are not up are the first to go.
    pub(crate) fn put_group(&mut self, project: &str, zone: &str, name: &str, size: u64) -> String {
        let path = group_path(project, zone, name);
        if self.groups.check_free(&path).is_ok() {
            self.groups.insert(&path, Group::new(project, zone, name));
        }
        if let Ok(group) = self.groups.get_mut(&path) {
            let added = if self.holds_new_nodes {
                0
            } else {
                size.saturating_sub(group.size)
            };
            group.size = size;
            group.set_started(group.started + added);
        }
        link(&path)
    }

    pub(crate) fn group(&self, project: &str, zone: &str, name: &str) -> Option<&Group> {
        self.groups.get(&group_path(project, zone, name)).ok()
    }

    pub(crate) fn group_mut(
        &mut self,
        project: &str,
        zone: &str,
        name: &str,
    ) -> Option<&mut Group> {
        self.groups.get_mut(&group_path(project, zone, name)).ok()
    }

    pub(crate) fn remove_group(&mut self, project: &str, zone: &str, name: &str) {
        self.groups.remove(&group_path(project, zone, name));
    }
}

async fn get(call: Call) -> Reply {
    call.accept_query(&[])?;
    let state = &call.shared.world().compute;
    let path = Scope::of(&call, state)?.path(COLLECTION, call.path("name"));
    state.groups.get(&path).map(Group::show)
}

async fn list(call: Call) -> Reply {
    let state = &call.shared.world().compute;
    let collection = Scope::of(&call, state)?.collection(COLLECTION);
    let groups = state.groups.under(&collection).map(Group::show);
    listing::list(
        &call,
        "instanceGroupManagerList",
        &collection,
        &FILTER_FIELDS,
        groups,
    )
}

async fn aggregated_list(call: Call) -> Reply {
    let state = &call.shared.world().compute;
    let project = format!("projects/{}", Scope::of(&call, state)?.project);
    let groups = state.groups.under(&project).map(Group::show);
    listing::aggregated(&call, "instanceGroupManager", &FILTER_FIELDS, groups)
}

async fn list_managed_instances(call: Call) -> Reply {
    call.accept_query(&listing::PARAMETERS)?;
    let given = |name| call.query(name).filter(|value| !value.is_empty());
    if let Some(order) = given("orderBy") {
        return Err(invalid("orderBy", order, "Sorting is not supported."));
    }
    if given("filter").is_some() {
        return Err(ApiError::unimplemented("a filter on managed instances"));
    }
    let first: u64 = match given("pageToken") {
        None => 0,
        Some(token) => (token
            .strip_prefix("from-")
            .and_then(|index| index.parse().ok()))
        .ok_or_else(|| invalid("pageToken", token, "Supply a valid page token."))?,
    };
    let page_size = listing::page_size(&call)?;
    let state = &call.shared.world().compute;
    let path = Scope::of(&call, state)?.path(COLLECTION, call.path("name"));
    let group = state.groups.get(&path)?;
    let end = first.saturating_add(page_size as u64).min(group.size);
    let mut answer = json!({});
    if first < end {
        answer["managedInstances"] = (first..end)
            .map(|index| group.show_instance(index))
            .collect();
    }
    if end < group.size {
        answer["nextPageToken"] = format!("from-{end}").into();
    }
    Ok(answer)
}
