//! Makes the disks and starts the temporary VM.

use std::time::Duration;

use futures_util::future::try_join_all;
use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};

use super::blueprint::Blueprint;
use super::undo::Undo;
use super::{Event, Job, Phase, UndoLog};
use crate::Resource;
use crate::google::{Mutation, VmState};

#[derive(Clone, Debug)]
pub(super) struct RunningVm {
    pub(super) resource: Resource,
    /// As it was when it first ran.
    pub(super) state: VmState,
}

impl Job {
    #[tracing::instrument(skip_all, fields(vm = blueprint.vm.name().as_str()))]
    pub(super) async fn launch(
        &self,
        blueprint: &Blueprint,
        undo: &mut UndoLog,
    ) -> Result<RunningVm> {
        self.enter(Phase::Launch);
        let limit = self.config.timeouts.state();
        let (vm, disks) = (&blueprint.vm, &blueprint.disks);

        let (mut inserts, mut comes_with_vm) = (Vec::new(), vec![vm.clone()]);
        for disk in disks {
            match &disk.insert {
                Some(body) => inserts.push(Mutation::insert(&disk.resource, body.clone())?),
                None => comes_with_vm.push(disk.resource.clone()),
            }
        }
        let insert_vm = Mutation::insert(vm, blueprint.vm_body.clone())?;
        let inserts = undo.register_all(inserts).iter_mut();
        try_join_all(inserts.map(|entry| self.create(entry, limit))).await?;
        self.create(undo.register(insert_vm, comes_with_vm), limit)
            .await?;

        let vm = self.wait_until_running(vm).await?;
        // Not sooner, since a disk that no VM has written to is not worth its cost.
        for disk in disks.iter().filter(|disk| disk.is_kept) {
            undo.keep(&disk.resource);
        }
        Ok(vm)
    }

    /// Carries out a logged insert. An operation that fails for a passing reason is followed by
    /// another, once whatever it left is gone.
    pub(super) async fn create(&self, entry: &mut Undo, limit: Duration) -> Result<()> {
        self.events.send(Event::Creating {
            resource: entry.insert.target().clone(),
        });
        loop {
            let error = match self.compute.carry_out(&mut entry.insert, limit).await {
                Err(error) if entry.insert.deserves_another_try(&error) => error,
                outcome => return outcome,
            };
            self.warn(format!("{}; trying again", error.message()));
            for resource in &entry.resources {
                if self.remove(resource, &entry.insert, false).await.is_err() {
                    return Err(error);
                }
            }
            self.compute.renew(&mut entry.insert).await;
        }
    }

    pub(super) async fn wait_until_running(&self, vm: &Resource) -> Result<RunningVm> {
        let mut wait = Wait::new(format!("{vm} to run"), self.config.timeouts.state());
        loop {
            match wait.run(self.compute.vm_state(vm)).await?? {
                Some(state) if state.status == "RUNNING" => {
                    let resource = vm.clone();
                    return Ok(RunningVm { resource, state });
                }
                Some(state) if !state.is_down() => wait.pause().await?,
                state => {
                    let status = state.as_ref().map_or("gone", |state| &state.status);
                    let message = format!("{vm} is {status}, though it has only just started");
                    let error = Error::new(ErrorKind::Other, message);
                    return Err(self.interruption(vm).await.ok().flatten().unwrap_or(error));
                }
            }
        }
    }
}
