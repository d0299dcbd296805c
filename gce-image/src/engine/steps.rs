//! Runs the provisioners in turn.

use gcp_types::{Error, Result};
use tokio::time::Instant;
use tracing::Instrument;

use super::launch::RunningVm;
use super::preflight::Findings;
use super::{Connection, Event, Job, catching_panics};
use crate::StepContext;
use crate::provision::StepLog;

const MAX_NAME_CHARACTERS: usize = 100;

impl Job {
    #[tracing::instrument(skip_all)]
    pub(super) async fn provision(
        &self,
        connection: Option<Connection>,
        vm: &RunningVm,
        findings: &Findings,
    ) -> Result<Option<Connection>> {
        let Some(connection) = connection else {
            return Ok(None);
        };
        let provisioners = &self.config.steps;
        let steps = provisioners.len();
        let mask = &self.mask;
        let mut context = StepContext {
            connection,
            vm: vm.resource.clone(),
            source_image: findings.source.image.clone(),
            cancel: self.cancel.clone(),
            log: StepLog::new(0, mask, &self.events),
        };

        for (step, provisioner) in (1..).zip(provisioners) {
            // Masked before it is cut, since half a secret would not be recognised.
            let name = shortened(&mask.text(&provisioner.name()));
            self.events.send(Event::StepStarted {
                step,
                steps,
                name: name.clone(),
            });
            context.log = StepLog::new(step, mask, &self.events);

            let started = Instant::now();
            let outcome = catching_panics(async { provisioner.provision(&mut context).await })
                .instrument(tracing::info_span!("step", step, name))
                .await;
            if let Err(error) = outcome {
                let error = mask
                    .error(error)
                    .context(format!("step {step} of {steps} ({name})"));
                return Err(with_last_output(error, &context.log));
            }
            self.events
                .send(Event::step_finished(step, started.elapsed()));
        }
        Ok(Some(context.connection))
    }
}

fn shortened(name: &str) -> String {
    let first_line = name.lines().next().unwrap_or_default();
    let mut short: String = first_line.chars().take(MAX_NAME_CHARACTERS).collect();
    if short.len() < name.len() {
        short.push('…');
    }
    short
}

fn with_last_output(error: Error, log: &StepLog) -> Error {
    let tail = log.tail();
    if tail.is_empty() {
        return error;
    }
    let lines = tail.iter().map(|line| format!("  | {line}"));
    lines.fold(error.with_detail("its last output:"), Error::with_detail)
}
