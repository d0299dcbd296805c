//! Projects, and the metadata that all of a project's VMs see.

use gcp_types::{ProjectId, Result};
use serde_json::{Value, json};

use super::scope::Scope;
use super::stamps::{new_resource, stable_id};
use super::{State, metadata};
use crate::Emulator;
use crate::server::{ApiError, Call, Reply, Routes};

pub(super) fn register(routes: &mut Routes) {
    routes.add(
        "compute.projects.get",
        "GET /compute/v1/projects/{project}",
        get,
    );
}

fn project_path(project: &str) -> String {
    format!("projects/{project}")
}

pub(super) fn default_service_account(project: &str) -> String {
    format!(
        "{}-compute@developer.gserviceaccount.com",
        stable_id(project)
    )
}

impl State {
    pub(crate) fn has_project(&self, project: &str) -> bool {
        self.project(project).is_ok()
    }

    pub(super) fn project(&self, project: &str) -> Result<&Value, ApiError> {
        self.projects.get(&project_path(project))
    }

    pub(super) fn add_project(&mut self, project: &str) -> Result<(), ApiError> {
        let path = project_path(project);
        self.projects.check_free(&path)?;
        let fields = json!({
            "commonInstanceMetadata": metadata::from_items(&Value::Null)?,
            "defaultNetworkTier": "PREMIUM",
            "defaultServiceAccount": default_service_account(project),
            "vmDnsSetting": "ZONAL_ONLY",
            "xpnProjectStatus": "UNSPECIFIED_XPN_PROJECT_STATUS",
        });
        self.projects
            .insert(&path, new_resource("project", &path, fields));
        Ok(())
    }
}

async fn get(call: Call) -> Reply {
    call.accept_query(&[])?;
    let state = &call.shared.world().compute;
    state.project(&Scope::of(&call, state)?.project).cloned()
}

impl Emulator {
    /// Adds an empty project. Fails if the id is malformed or taken.
    pub fn add_project(&self, project: &str) -> Result<()> {
        let project: ProjectId = project.parse()?;
        Ok(self.shared.world().compute.add_project(project.as_str())?)
    }

    /// Sets one item of a project's metadata, such as `ssh-keys`. VMs that run see it at once.
    pub fn set_project_metadata(&self, project: &str, key: &str, value: &str) -> Result<()> {
        let state = &mut self.shared.world().compute;
        let path = project_path(project);
        let common = &mut state.projects.get_mut(&path)?["commonInstanceMetadata"];
        let mut pairs = metadata::to_map(common);
        pairs.insert(key.to_owned(), value.to_owned());
        let items = pairs
            .iter()
            .map(|(key, value)| json!({"key": key, "value": value}));
        *common = metadata::from_items(&items.collect())?;
        for instance in state.instances.under(&path) {
            state.show_metadata_to_guest(instance);
        }
        Ok(())
    }
}
