//! Runs the steps in turn.

use std::ops::Range;
use std::time::Duration;

use gcp_comm::GuestOs;
use gcp_types::internal::Wait;
use gcp_types::{ErrorKind, Result};
use jiff::Timestamp;
use tokio::time::Instant;
use tracing::Instrument;

use super::launch::RunningVm;
use super::preflight::Findings;
use super::serial::with_lines;
use super::{Chore, Connection, Event, Job, Phase, catching_panics};
use crate::provision::{Request, StepLog};
use crate::{Step, StepContext};

const MAX_NAME_CHARACTERS: usize = 100;
/// The `on_error` step ends this long before the build's deadline, whose error would hide the first.
const DEADLINE_MARGIN: Duration = Duration::from_secs(4);

impl Job {
    pub(super) fn step_context(
        &self,
        connection: Connection,
        chores: Vec<Chore>,
        vm: &RunningVm,
        findings: &Findings,
    ) -> StepContext {
        StepContext {
            connection,
            build_id: self.ownership.id().to_string(),
            vm: vm.resource.clone(),
            source_image: findings.source.image.clone(),
            cancel: self.cancel.clone(),
            log: StepLog::new(0, &self.mask, &self.events),
            reconnect_timeout: self.config.timeouts.connect(),
            recovery: Default::default(),
            last_command: Default::default(),
            earlier_request: Request::Nothing,
            chores,
            is_off: false,
        }
    }

    /// Runs the steps at `indices`.
    #[tracing::instrument(name = "provision", skip_all)]
    pub(super) async fn run_steps(
        &self,
        indices: Range<usize>,
        context: &mut StepContext,
        findings: &Findings,
    ) -> Result<()> {
        self.enter(Phase::Provision);
        let steps = self.config.steps.len();
        let numbered = (1..).zip(&self.config.steps);
        for (number, step) in numbered.take(indices.end).skip(indices.start) {
            let name = self.name_of(step);
            let title = format!("{} {number} of {steps} ({name})", self.step_noun());
            self.current_step.set(Some(number));
            self.events.send(Event::StepStarted {
                step: number,
                steps,
                name: name.clone(),
                is_check: self.is_test,
            });
            let span = tracing::info_span!("step", step = number, name);
            let work = self.run_step(step, number, &title, context);
            let outcome = work.instrument(span).await;
            let asks = context.last_command.asks;
            context.earlier_request = context.earlier_request.max(asks);
            let Err(error) = outcome else {
                if asks == Request::Sysprep
                    && !self.is_last(number)
                    && context.guest_os() == GuestOs::Windows
                {
                    self.warn(format!(
                        "{title} seems to run sysprep with a power-off, which is awaited only in \
                         the last step"
                    ));
                }
                continue;
            };
            if step.continues_on_error && !context.is_off {
                self.warn(format!("going on after {}", error.message()));
                findings.cache.spoil();
                continue;
            }
            let is_lost = context.has_lost_guest()
                || matches!(
                    error.kind(),
                    ErrorKind::Disconnected | ErrorKind::Unavailable
                );
            let mut error = with_lines(error, "its last output:", context.log.tail().iter());
            if is_lost {
                error = self.with_serial_tail(error).await;
            }
            self.run_on_error_step(context).await;
            return Err(error);
        }
        self.current_step.set(None);
        self.remove_last_script(context).await;
        Ok(())
    }

    /// Whether neither a step nor a checkpoint follows step `number`.
    fn is_last(&self, number: usize) -> bool {
        number == self.config.steps.len() && !self.config.checkpoints.contains(&number)
    }

    pub(super) fn step_noun(&self) -> &'static str {
        if self.is_test { "check" } else { "step" }
    }

    pub(super) fn name_of(&self, step: &Step) -> String {
        // Masked before it is cut, since half a secret would not be recognised.
        shortened(&self.mask.text(&step.title()))
    }

    /// Gives the last try's error, masked and under `title`.
    async fn run_step(
        &self,
        step: &Step,
        number: usize,
        title: &str,
        context: &mut StepContext,
    ) -> Result<()> {
        let started = Instant::now();
        let mut retries = 1..=step.max_retries;
        loop {
            context.log = StepLog::new(number, &self.mask, &self.events);
            let work = async {
                match self.is_last(number) || step.power_off_timeout().is_some() {
                    true => Box::pin(self.try_last_step(step, context)).await,
                    false => step.try_once(context, self.config.timeouts.connect()).await,
                }
            };
            let Err(error) = catching_panics(work).await else {
                self.events.send(Event::step_finished(
                    number,
                    started.elapsed(),
                    self.is_test,
                ));
                return Ok(());
            };
            context.expect_disconnect();
            let error = self.mask.error(error).context(title);
            let Some(retry) = retries.next().filter(|_| !context.is_off) else {
                return Err(error);
            };
            let (limit, failure) = (step.max_retries, error.message());
            self.warn(format!("retry {retry} of {limit} after {failure}"));
        }
    }

    async fn run_on_error_step(&self, context: &mut StepContext) {
        let Some(step) = &self.config.on_error else {
            return;
        };
        if self.cancel.is_cancelled() {
            return;
        }
        let (number, name) = (self.config.steps.len() + 1, self.name_of(step));
        let title = format!("the on_error step ({name})");
        if context.has_lost_guest() {
            return self.warn(format!("{title} was not run: the guest cannot be reached"));
        }
        self.events
            .send(Event::OnErrorStepStarted { step: number, name });
        let left = self.ownership.expires().duration_since(Timestamp::now());
        let left = Duration::try_from(left).unwrap_or_default();
        let outcome = Wait::new(title.as_str(), left.saturating_sub(DEADLINE_MARGIN))
            .run(self.run_step(step, number, &title, context))
            .await;
        if let Ok(Err(error)) | Err(error) = outcome {
            self.warn(error.message().to_owned());
        }
    }

    /// The last step may have shut the guest down or removed the user, so this never fails.
    async fn remove_last_script(&self, context: &mut StepContext) {
        let Some(path) = context.unremoved_script().map(str::to_owned) else {
            return;
        };
        if context.is_off {
            let message = format!("{path} may stay in the image: the guest has powered off");
            return self.warn(self.mask.text(&message));
        }
        let removal = async {
            if context.recover_on_this_link().await.is_ok() {
                return Ok(());
            }
            let limit = self.config.timeouts.connect();
            context.connection.reopen_unless_refused(limit).await?;
            context.recover().await
        };
        let outcome = tokio::select! {
            outcome = removal => outcome,
            // The script's launcher has removed its files on the shutdown's signal.
            () = self.until_vm_is_down() => Ok(()),
        };
        if let Err(error) = outcome {
            let message = format!("{path} may stay in the image: {}", error.message());
            self.warn(self.mask.text(&message));
        }
    }
}

pub(super) fn shortened(name: &str) -> String {
    let first_line = name.lines().next().unwrap_or_default();
    let mut short: String = first_line.chars().take(MAX_NAME_CHARACTERS).collect();
    if short.len() < name.len() {
        short.push('…');
    }
    short
}
