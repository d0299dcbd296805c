//! Managed instance groups. GKE makes and sizes them; the Compute API only reads them.

use serde_json::json;

use super::scope::{Scope, link};
use super::stamps::{fingerprint, new_resource, overlay};
use super::{State, catalog, listing};
use crate::server::{Call, Reply, Routes};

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
}

fn group_path(project: &str, zone: &str, name: &str) -> String {
    format!("projects/{project}/zones/{zone}/{COLLECTION}/{name}")
}

impl State {
    /// Creates or resizes a group, and gives its link.
    pub(crate) fn put_group(
        &mut self,
        project: &str,
        zone: &str,
        name: &str,
        target_size: u64,
    ) -> String {
        let path = group_path(project, zone, name);
        let mut group = self.groups.get(&path).cloned().unwrap_or_else(|_| {
            let base_name = name.trim_end_matches("-grp");
            let region = catalog::region_of(zone);
            let fields = json!({
                "zone": link(&format!("projects/{project}/zones/{zone}")),
                "baseInstanceName": base_name,
                "instanceGroup": link(&format!("projects/{project}/zones/{zone}/instanceGroups/{name}")),
                "instanceTemplate": link(&format!("projects/{project}/regions/{region}/instanceTemplates/{base_name}")),
                "status": {"isStable": true, "versionTarget": {"isReached": true}},
            });
            new_resource("instanceGroupManager", &path, fields)
        });
        let size = json!({
            "targetSize": target_size,
            "currentActions": {"none": target_size, "creating": 0, "deleting": 0, "recreating": 0},
            "fingerprint": fingerprint(&json!([name, target_size])),
        });
        overlay(&mut group, size);
        self.groups.insert(&path, group);
        link(&path)
    }

    pub(crate) fn group_size(&self, project: &str, zone: &str, name: &str) -> Option<u64> {
        self.groups.get(&group_path(project, zone, name)).ok()?["targetSize"].as_u64()
    }

    pub(crate) fn remove_group(&mut self, project: &str, zone: &str, name: &str) {
        self.groups.remove(&group_path(project, zone, name));
    }
}

async fn get(call: Call) -> Reply {
    call.accept_query(&[])?;
    let state = &call.shared.world().compute;
    let path = Scope::of(&call, state)?.path(COLLECTION, call.path("name"));
    state.groups.get(&path).cloned()
}

async fn list(call: Call) -> Reply {
    let state = &call.shared.world().compute;
    let collection = Scope::of(&call, state)?.collection(COLLECTION);
    let groups = state.groups.under(&collection).cloned();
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
    let groups = state.groups.under(&project).cloned();
    listing::aggregated(&call, "instanceGroupManager", &FILTER_FIELDS, groups)
}
