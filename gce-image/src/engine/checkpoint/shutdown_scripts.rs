//! Keeps a checkpoint's stop from running scripts that are meant for the end of the build.

use gcp_types::{ErrorKind, Result};

use crate::engine::Job;
use crate::engine::blueprint::Metadata;
use crate::engine::preflight::Findings;

impl Job {
    pub(super) async fn hold_shutdown_scripts(&self, findings: &Findings) -> Result<()> {
        // The agent would take the project's scripts if the VM had none.
        let (key, idle) = match findings.source.is_windows() {
            true => ("windows-shutdown-script-cmd", "@rem A checkpoint.\r\n"),
            false => ("shutdown-script", "#!/bin/sh\n# A checkpoint.\n"),
        };
        let stand_in = Metadata::from([(key.to_owned(), idle.to_owned())]);
        self.swap_shutdown_scripts(findings, &stand_in).await
    }

    pub(super) async fn restore_shutdown_scripts(&self, findings: &Findings) -> Result<()> {
        self.swap_shutdown_scripts(findings, &findings.metadata)
            .await
    }

    /// Gives the VM those of `wanted`, if the build has any of its own.
    async fn swap_shutdown_scripts(&self, findings: &Findings, wanted: &Metadata) -> Result<()> {
        if !findings.metadata.keys().any(|key| is_shutdown_script(key)) {
            return Ok(());
        }
        let swap = |metadata: &mut Metadata| {
            metadata.retain(|key, _| !is_shutdown_script(key));
            let scripts = wanted.iter().filter(|(key, _)| is_shutdown_script(key));
            metadata.extend(scripts.map(|(key, script)| (key.clone(), script.clone())));
        };
        let (vm, limit) = (self.vm(), self.config.timeouts.state());
        let swapped = Box::pin(self.compute.edit_all_metadata(&vm, swap, limit)).await;
        swapped.map_err(|error| match error.kind() {
            ErrorKind::Permission => error.with_advice(
                "grant compute.instances.setMetadata, with which a checkpoint holds back the \
                 shutdown script",
            ),
            _ => error,
        })
    }
}

fn is_shutdown_script(key: &str) -> bool {
    matches!(
        key.strip_prefix("windows-shutdown-script-"),
        Some("ps1" | "cmd" | "bat" | "url")
    ) || matches!(key, "shutdown-script" | "shutdown-script-url")
}
