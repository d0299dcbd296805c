//! OpenTofu and its Google provider, led to an emulator.

use super::OLD_TEAM;
use crate::Result;
use crate::harness::{sh, tools};

/// A folder with the configuration and the state of some pools.
pub(super) struct Workspace {
    folder: String,
    pools: usize,
}

impl Workspace {
    /// Has OpenTofu create the pools, so that its state is its own.
    pub(super) async fn create(endpoint: &str, pools: usize) -> Result<Self> {
        let folder = format!("tofu-{pools}");
        let plugins = tools()?.join("opentofu/plugins");
        let mirror =
            format!("provider_installation {{ filesystem_mirror {{ path = {plugins:?} }} }}");
        std::fs::create_dir(&folder)?;
        std::fs::write(format!("{folder}/tofurc"), mirror)?;
        std::fs::write(format!("{folder}/pools.tf"), include_str!("pools.tf"))?;

        let workspace = Self { folder, pools };
        for command in ["init", &format!("apply -auto-approve -parallelism={pools}")] {
            sh(&workspace.line(command, endpoint, OLD_TEAM)).await?;
        }
        Ok(workspace)
    }

    pub(super) async fn copy(&self, number: u32) -> Result<Self> {
        let folder = format!("{}-copy-{number}", self.folder);
        sh(&format!("cp -aT {} {folder}", self.folder)).await?;
        Ok(Self { folder, ..*self })
    }

    /// The provider asks Google who it is, whatever the endpoints. As its proxy, the emulator refuses.
    pub(super) fn line(&self, command: &str, endpoint: &str, team: &str) -> String {
        let Self { folder, pools } = self;
        format!(
            "TF_CLI_CONFIG_FILE=$PWD/{folder}/tofurc HTTPS_PROXY={endpoint} \
             TF_VAR_endpoint={endpoint} TF_VAR_pools={pools} TF_VAR_team={team} \
             tofu -chdir={folder} {command} -no-color"
        )
    }
}
