//! Starts the temporary VM.

use gcp_comm::PublicKey;
use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};

use super::{Event, Job, UndoLog, requests};
use crate::google::{Mutation, VmState};
use crate::{Image, Resource};

#[derive(Debug)]
pub(super) struct RunningVm {
    pub(super) resource: Resource,
    /// The address at which the build reaches it.
    pub(super) host: String,
}

impl Job {
    #[tracing::instrument(skip_all, fields(vm = self.names.vm.name().as_str()))]
    pub(super) async fn launch(
        &self,
        source: &Image,
        key: &PublicKey,
        undo: &mut UndoLog,
    ) -> Result<RunningVm> {
        let vm = &self.names.vm;
        self.events.send(Event::Creating {
            resource: vm.clone(),
        });
        let mut wait = Wait::new(format!("{vm} to run"), self.config.timeouts.state());

        let body = requests::vm(&self.config, &self.names, &self.id, source, key);
        let insert = undo.register(Mutation::insert_vm(vm, body)?, [vm, &self.names.boot_disk]);
        self.compute
            .carry_out(insert, self.config.timeouts.state())
            .await?;

        loop {
            let state = wait.run(self.compute.vm_state(vm)).await??;
            if let Some(host) = self.address_once_running(state)? {
                return Ok(RunningVm {
                    resource: vm.clone(),
                    host,
                });
            }
            wait.pause().await?;
        }
    }

    fn address_once_running(&self, state: VmState) -> Result<Option<String>> {
        let vm = &self.names.vm;
        let (address, side) = match self.config.access.internal_ip {
            true => (state.internal_ip, "internal"),
            false => (state.external_ip, "external"),
        };
        let problem = match state.status.as_str() {
            "RUNNING" if address.is_some() => return Ok(address),
            "RUNNING" => format!("{vm} has no {side} address"),
            status @ ("STOPPING" | "STOPPED" | "TERMINATED" | "SUSPENDING" | "SUSPENDED") => {
                format!("{vm} is {status}, though it has only just started")
            }
            _ => return Ok(None),
        };
        Err(Error::new(ErrorKind::Other, problem))
    }
}
