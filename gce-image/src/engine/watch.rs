//! Tells a VM that was taken away from one that merely stopped answering.

use std::time::Duration;

use gcp_types::{Error, ErrorKind, Result};

use super::Job;
use super::launch::RunningVm;
use crate::Resource;
use crate::google::Interruption;

/// A preempted VM may go silent without closing its connections.
const LOOK_EVERY: Duration = Duration::from_secs(15);

impl Job {
    /// Runs `work`. If Google ends the VM meanwhile, that is the error, whatever `work` saw.
    pub(super) async fn while_vm_runs<T>(
        &self,
        vm: &RunningVm,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let vm = &vm.resource;
        let watch = async {
            loop {
                tokio::time::sleep(LOOK_EVERY).await;
                if let Ok(Some(error)) = self.loss_of(vm).await {
                    break error;
                }
            }
        };
        let failure = tokio::select! {
            biased;
            outcome = work => match outcome {
                Err(failure) => failure,
                done => return done,
            },
            loss = watch => return Err(loss),
        };
        Err(match self.loss_of(vm).await {
            Ok(Some(loss)) => loss.with_detail(format!("the build saw: {}", failure.message())),
            Err(error) if self.config.machine.is_interruptible() => {
                failure.with_detail(format!("{vm} may have been preempted: {}", error.message()))
            }
            Ok(None) | Err(_) => failure,
        })
    }

    /// A guest that shut itself down is no loss: that may be its last step.
    pub(super) async fn loss_of(&self, vm: &Resource) -> Result<Option<Error>> {
        let state = self.compute.vm_state(vm).await?;
        let is_down = state.as_ref().is_none_or(|state| state.is_down());
        // A preemption begins with a shutdown of the guest, while the VM still counts as running.
        if (is_down || self.config.machine.is_interruptible())
            && let Some(error) = self.interruption(vm).await?
        {
            return Ok(Some(error));
        }
        let message = format!("{vm} was deleted while the build was using it");
        Ok(state
            .is_none()
            .then(|| Error::new(ErrorKind::Conflict, message)))
    }

    /// The error for a preemption or a host's failure that has struck this attempt's VM.
    pub(super) async fn interruption(&self, vm: &Resource) -> Result<Option<Error>> {
        Ok(match self.compute.interruption(vm).await? {
            Some(Interruption::Preempted) => Some(
                Error::new(ErrorKind::Preempted, format!("{vm} was preempted"))
                    .with_advice("allow more retries after preemption, or use a standard VM"),
            ),
            Some(Interruption::HostEvent) => {
                let message = format!("{vm} was ended by a failure or maintenance of its host");
                Some(Error::new(ErrorKind::Unavailable, message))
            }
            None => None,
        })
    }
}
