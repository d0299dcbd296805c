//! Restarts the VM between two steps, and saves its disk while it is off.
//!
//! The guest cannot tell whether its disk was saved, so the cache does not change the image.

mod rate;
mod save;
mod shutdown_scripts;

use gcp_comm::GuestOs;
use gcp_types::{Error, ErrorKind, Result};

pub(super) use self::rate::ImagingRate;
pub(super) use self::save::Saved;
use super::guest_work::Attempt;
use super::preflight::Findings;
use super::{Event, Job, Phase, UndoLog};
use crate::google::{Mutation, key_body};
use crate::provision::Request;
use crate::{HostKeyCheck, StepContext};

impl Job {
    /// Windows publishes WinRM's certificate in the set-up that follows a sysprep, and no
    /// checkpoint has had one.
    pub(super) fn check_resumable(&self, findings: &Findings) -> Result<()> {
        let (config, access) = (&self.config, &self.config.access);
        let needs_set_up = findings.source.is_windows()
            && access.protocol.winrm(GuestOs::Windows).is_some()
            && matches!(access.host_keys, HostKeyCheck::RequirePublished);
        if needs_set_up && config.cache.is_some() && !config.checkpoints.is_empty() {
            let message = "access.host_keys requires a published certificate, which a Windows VM \
                           that boots from a checkpoint does not have";
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_advice("do not require one, or build without checkpoints"));
        }
        Ok(())
    }

    /// Leaves `context` logged in to the restarted guest.
    #[tracing::instrument(skip_all, fields(steps_done = steps_done))]
    pub(super) async fn pass_checkpoint(
        &self,
        steps_done: usize,
        attempt: &mut Attempt<'_>,
        context: &mut StepContext,
        undo: &mut UndoLog,
    ) -> Result<()> {
        self.enter(Phase::Checkpoint);
        self.events.send(Event::CheckpointReached { steps_done });
        let (findings, login) = (attempt.findings, attempt.login);
        if context.guest_os() == GuestOs::Windows && context.earlier_request == Request::Sysprep {
            return Err(too_late("a step has run sysprep"));
        }
        let tidied = self.tidy_for_checkpoint(context, login, findings).await;
        context.communicator().close().await;
        let state = self.compute.vm_state(&attempt.vm.resource).await?;
        if state.is_none_or(|state| state.is_down()) {
            return Err(too_late("the guest has powered off"));
        }

        self.hold_shutdown_scripts(findings).await?;
        self.stop(attempt.vm.clone(), attempt.blueprint).await?;
        Box::pin(self.save_checkpoint(steps_done, tidied, attempt, undo)).await?;
        self.restore_shutdown_scripts(findings).await?;

        let resource = attempt.vm.resource.clone();
        self.events.send(Event::Restarting { resource });
        let limit = self.config.timeouts.state();
        self.compute.change(self.start_request(), limit).await?;
        let vm = self.wait_until_running(&attempt.vm.resource).await?;
        if let Err(error) = self
            .connect_again(&mut context.connection, &vm, login)
            .await
        {
            return Err(self.with_serial_tail(error).await);
        }
        context.earlier_request = Request::Nothing;
        Ok(())
    }

    /// What the checkpoints that lie ahead send, apart from changes of metadata.
    pub(super) async fn checkpoint_requests(&self, findings: &Findings) -> Result<Vec<Mutation>> {
        let (mut requests, mut rate) = (Vec::new(), ImagingRate::default());
        for steps_done in self.checkpoints_after(Saved::found(findings).as_ref()) {
            requests.push(Mutation::stop_vm(&self.vm(), false));
            if let Some(labels) = self.checkpoint_labels(findings, steps_done).await
                && rate.admit()
            {
                requests.push(self.save_request(steps_done, &labels)?);
            }
            requests.push(self.start_request());
        }
        Ok(requests)
    }

    pub(super) fn checkpoints_after(&self, saved: Option<&Saved>) -> Vec<usize> {
        let mut ahead = self.config.checkpoints.clone();
        ahead.retain(|&position| saved.is_none_or(|saved| position > saved.steps_done));
        ahead
    }

    fn start_request(&self) -> Mutation {
        let vm = self.vm();
        match self.config.boot_disk.supplied_key() {
            Some(key) => Mutation::start_vm_with_key(&vm, &self.boot_disk(), key_body(key)),
            None => Mutation::start_vm(&vm),
        }
    }
}

/// What errors and warnings call the checkpoint.
pub(super) fn title(steps_done: usize) -> String {
    match steps_done {
        0 => "the checkpoint before step 1".to_owned(),
        _ => format!("the checkpoint after step {steps_done}"),
    }
}

fn too_late(cause: &str) -> Error {
    Error::new(ErrorKind::InvalidInput, cause).with_advice("move the checkpoint before that step")
}
