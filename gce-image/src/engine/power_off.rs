//! Lets a last step turn the guest off, and makes sure that nothing else did.

use std::time::Duration;

use gcp_comm::GuestOs;
use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};

use super::{Event, Job};
use crate::provision::Fate;
use crate::{Step, StepContext};

/// How `GCESysprep` ends its output, which shows it even where another script has called it.
const SYSPREP_FAREWELL: &str = "Shutting down.";

impl Job {
    /// One try of the last step. It sets `context.is_off` if the guest has turned itself off.
    pub(super) async fn try_last_step(&self, step: &Step, context: &mut StepContext) -> Result<()> {
        let (timeouts, promised) = (&self.config.timeouts, step.power_off_timeout());
        let is_windows = context.guest_os() == GuestOs::Windows;
        let work = Box::pin(step.try_once(context, timeouts.connect()));
        if promised.is_none() && !is_windows {
            return work.await;
        }
        // A guest that powers off may go silent without closing its connections.
        let outcome = tokio::select! {
            biased;
            outcome = work => Some(outcome),
            () = self.until_vm_is_off() => None,
        };

        let command = &context.last_command;
        let is_farewell = |line: &String| line.trim_end().ends_with(SYSPREP_FAREWELL);
        let is_expected = promised.is_some()
            || command.asks_for_power_off
            || context.log.tail().back().is_some_and(is_farewell);
        let was_cut_off = command.fate == Fate::Unseen && !command.is_followed;
        let is_done = command.fate == Fate::Succeeded && !command.is_followed;
        match outcome {
            None if was_cut_off || (is_done && is_expected) => {}
            None => {
                context.give_up_guest();
                let message = "the guest powered off before the step was done";
                return Err(Error::new(ErrorKind::Unavailable, message));
            }
            Some(Ok(())) if is_expected => {
                let limit = promised.unwrap_or(timeouts.state());
                match self.await_power_off(limit).await {
                    Ok(()) => {}
                    Err(late) if promised.is_some() => return Err(late),
                    // The script may only have named a command that it did not run.
                    Err(late) => {
                        let late = late.message();
                        self.warn(format!(
                            "{late}, as its last step seemed to ask; stopping it"
                        ));
                        return Ok(());
                    }
                }
            }
            Some(Err(error)) if was_cut_off && error.kind() != ErrorKind::Timeout => {
                let is_off = match is_expected {
                    // Sysprep works on for minutes after it has taken the network away.
                    true => {
                        let limit = promised.unwrap_or(timeouts.state().max(timeouts.connect()));
                        self.await_power_off(limit).await.is_ok()
                    }
                    false => self.powers_off_unannounced(context).await,
                };
                if !is_off {
                    return Err(error);
                }
            }
            Some(outcome) => return outcome,
        }
        context.give_up_guest();
        self.check_cause_of_power_off().await?;
        context.is_off = true;
        Ok(())
    }

    async fn await_power_off(&self, limit: Duration) -> Result<()> {
        let resource = self.vm();
        let wait = Wait::new(format!("{resource} to power itself off"), limit);
        self.events.send(Event::Stopping { resource });
        wait.run(self.until_vm_is_off()).await
    }

    /// After a lost link. A guest that answers again had only restarted, or lost its network.
    async fn powers_off_unannounced(&self, context: &mut StepContext) -> bool {
        let limit = self.config.timeouts.state();
        let wait = Wait::new("the guest to power off", limit);
        let comes_back = async {
            if context.reconnect_within(limit).await.is_err() {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            off = wait.run(self.until_vm_is_off()) => off.is_ok(),
            () = Box::pin(comes_back) => false,
        }
    }

    /// A VM that is `STOPPING` may still be writing to its disk.
    async fn until_vm_is_off(&self) {
        let vm = self.vm();
        let mut wait = Wait::new(format!("{vm} to power off"), Duration::MAX);
        while wait.pause().await.is_ok() {
            let state = Box::pin(self.compute.vm_state(&vm)).await;
            if state.is_ok_and(|state| state.is_none_or(|state| state.is_off())) {
                return;
            }
        }
    }

    async fn check_cause_of_power_off(&self) -> Result<()> {
        let vm = self.vm();
        let other_cause = async {
            if let Some(loss) = self.loss_of(&vm).await? {
                return Ok(Some(loss));
            }
            let message = format!("{vm} was stopped from outside, not by its last step");
            let was_stopped = self.compute.was_told_to_stop(&vm).await?;
            Ok::<_, Error>(was_stopped.then(|| Error::new(ErrorKind::Conflict, message)))
        };
        match Box::pin(other_cause).await {
            Ok(None) => Ok(()),
            Err(error) if error.kind() == ErrorKind::Permission => {
                self.warn(format!("skipped a check: {}", error.message()));
                Ok(())
            }
            Ok(Some(error)) | Err(error) => Err(error),
        }
    }
}
