//! Lets a last step turn the guest off, and makes sure that nothing else did.

use std::collections::VecDeque;
use std::time::Duration;

use gcp_comm::GuestOs;
use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};

use super::{Event, Job};
use crate::provision::{Fate, Request};
use crate::{Step, StepContext};

impl Job {
    /// One try of the last step. It sets `context.is_off` if the VM is off by its end.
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
        let is_sysprep = command.asks == Request::Sysprep || shows_sysprep(&context.log.tail());
        let is_expected = promised.is_some() || is_sysprep || command.asks == Request::PowerOff;
        // Sysprep may work on for minutes after its command has ended or the network has gone.
        let long_wait = promised.unwrap_or(timeouts.state().max(timeouts.connect()));
        let was_cut_off = command.fate == Fate::Unseen && !command.is_followed;
        let is_done = command.fate == Fate::Succeeded && !command.is_followed;
        match outcome {
            None if was_cut_off || (is_done && is_expected) => {}
            None => {
                context.note_power_off();
                let message = "the guest powered off before the step was done";
                return Err(Error::new(ErrorKind::Unavailable, message));
            }
            Some(Ok(())) if promised.is_some() || is_sysprep => {
                self.await_power_off(long_wait).await?;
            }
            Some(Ok(())) if is_expected => {
                // The script may only have named a command that it did not run.
                if let Err(late) = self.await_power_off(timeouts.state()).await {
                    let late = late.message();
                    self.warn(format!(
                        "{late}, as its last step seemed to ask; stopping it"
                    ));
                    return Ok(());
                }
            }
            Some(Err(error)) if was_cut_off && error.kind() != ErrorKind::Timeout => {
                let is_off = match is_expected {
                    true => self.await_power_off(long_wait).await.is_ok(),
                    false => self.powers_off_unannounced(context).await,
                };
                if !is_off {
                    return Err(error);
                }
            }
            Some(outcome) => return outcome,
        }
        context.note_power_off();
        self.check_cause_of_power_off(was_cut_off).await?;
        if !is_expected && context.earlier_request != Request::Nothing {
            let message =
                "the guest powered off before the step was done, as an earlier step asked";
            let error = Error::new(ErrorKind::Unavailable, message);
            return Err(error.with_advice("power off in the last step"));
        }
        if !is_expected {
            let message = "the guest powered off during the last step, whose end was not seen";
            self.warn(message.to_owned());
        }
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

    /// For a step that `was_cut_off`, the cause is all that tells success from failure.
    async fn check_cause_of_power_off(&self, was_cut_off: bool) -> Result<()> {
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
            Err(error) if error.kind() == ErrorKind::Permission && !was_cut_off => {
                self.warn(format!("skipped a check: {}", error.message()));
                Ok(())
            }
            Ok(Some(error)) | Err(error) => Err(error),
        }
    }
}

/// Whether a step's last lines are those of a `GCESysprep` that powers off, which another script
/// may have called. After its farewell it logs the command that it runs, if the link lasts.
fn shows_sysprep(tail: &VecDeque<String>) -> bool {
    let is_farewell = |line: &String| line.trim_end().ends_with("Shutting down.");
    let is_command = |line: &String| line.contains("Running 'shutdown' with arguments '/s ");
    tail.back().is_some_and(is_farewell) || tail.iter().any(is_command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sysprep_is_known_by_its_last_lines_wherever_the_link_ends() {
        let shows =
            |lines: &[&str]| shows_sysprep(&lines.iter().map(|&line| line.into()).collect());
        let lines = [
            "2026/01/02 03:04:05 GCESysprep: Shutting down.",
            "2026/01/02 03:04:05 GCESysprep: Running 'shutdown' with arguments '/s /t 00 /d p:2:4'",
            "the caller's own last word",
        ];
        assert!((1..=lines.len()).all(|seen| shows(&lines[..seen])));
        assert!(!shows(&["GCESysprep complete, not shutting down."]));
        assert!(!shows(&["Shutting down.", "The service has stopped."]));
    }
}
