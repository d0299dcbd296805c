//! The background task, which starts each job when it is due.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{JoinSet, coop};
use tokio::time::{Instant, sleep_until};
use tracing::Instrument;

use super::Shared;
use super::job::Job;
use super::schedule::{Reads, Scope, scope_of};
use super::turn::{Turn, Write};
use super::workers::Workers;
use crate::ClusterId;
use crate::reconcile::SweepReads;

struct Runner {
    fleet: Arc<Shared>,
    workers: Workers,
}

pub(super) fn run(fleet: Arc<Shared>) -> impl Future<Output = ()> {
    // Made before the first poll, so that it is dropped however the task ends.
    let runner = Arc::new(Runner {
        fleet,
        workers: Workers::new(),
    });
    let run = async move {
        let (fleet, mut tasks) = (&runner.fleet, JoinSet::new());
        while !fleet.stop.is_cancelled() {
            let due = fleet.book().take_due(Instant::now());
            runner.start(due, &mut tasks);
            let next = fleet.book().next_due();
            tokio::select! {
                () = fleet.stop.cancelled() => {}
                () = fleet.schedule_changed.notified() => {}
                () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
                Some(_) = tasks.join_next() => {}
            }
        }
        while tasks.join_next().await.is_some() {}
    };
    run.in_current_span()
}

impl Runner {
    fn start(self: &Arc<Self>, due: Vec<(Job, Reads)>, tasks: &mut JoinSet<()>) {
        let mut scopes = HashMap::<Scope, Vec<Job>>::new();
        for (job, reads) in due {
            match reads {
                Reads::Shared => scopes.entry(scope_of(&job.claim)).or_default().push(job),
                Reads::Own => drop(tasks.spawn(self.clone().pass(job).in_current_span())),
                Reads::Operation => drop(tasks.spawn(self.clone().poll(job).in_current_span())),
            }
        }
        for jobs in scopes.into_values() {
            match <[Job; 1]>::try_from(jobs) {
                // One pool's groups are cheaper to read than all those of its zones.
                Ok([job]) => drop(tasks.spawn(self.clone().pass(job).in_current_span())),
                Err(jobs) => self.start_sweep(jobs, tasks),
            }
        }
    }

    fn start_sweep(self: &Arc<Self>, jobs: Vec<Job>, tasks: &mut JoinSet<()>) {
        let mut clusters = HashMap::<(ClusterId, bool), Vec<Job>>::new();
        for job in jobs {
            let list = (job.cluster().clone(), job.needs_beta());
            clusters.entry(list).or_default().push(job);
        }
        let shared = Arc::new(SweepReads::default());
        for jobs in clusters.into_values() {
            let (runner, shared) = (self.clone(), shared.clone());
            let survey = async move {
                let survey = runner.workers.survey(|| runner.survey(jobs, &shared));
                runner.unless_stopped(survey).await;
            };
            tasks.spawn(survey.in_current_span());
        }
    }

    /// Settles what it can of one cluster's jobs from shared reads. The rest get a whole pass.
    async fn survey(&self, jobs: Vec<Job>, shared: &SweepReads) {
        let Some(first) = jobs.first() else { return };
        let view = first.read_cluster(&jobs, shared).await;
        for job in jobs {
            coop::consume_budget().await;
            match view.as_ref().map(|view| job.settled_by(view)) {
                Ok(Some(result)) => self
                    .fleet
                    .edit(|book, now| book.finish(&job, result, None, now)),
                Ok(None) => self.put_off(&job, Duration::ZERO, Reads::Own),
                Err(error) => {
                    let result = job.failed(error.clone());
                    self.fleet
                        .edit(|book, now| book.finish_unread(&job, result, now));
                }
            }
        }
    }

    async fn poll(self: Arc<Self>, job: Job) {
        match self.unless_stopped(Box::pin(job.poll())).await.flatten() {
            Some(pause) => self.put_off(&job, pause, Reads::Operation),
            None => self.put_off(&job, Duration::ZERO, Reads::Own),
        }
    }

    async fn pass(self: Arc<Self>, job: Job) {
        let turn = Turn::new(&self.fleet, &job);
        let mut pass = pin!(self.workers.pass(job.cluster(), || job.run(turn.clone())));
        let result = match self.unless_stopped(&mut pass).await {
            Some(result) => result,
            None if turn.write() == Some(Write::Sent) => pass.await,
            None => return,
        };
        self.fleet
            .edit(|book, now| book.finish(&job, result, turn.write(), now));
    }

    fn put_off(&self, job: &Job, pause: Duration, reads: Reads) {
        self.fleet
            .edit(|book, now| book.put_off(job, now + pause, reads, now));
    }

    async fn unless_stopped<F: Future>(&self, work: F) -> Option<F::Output> {
        tokio::select! {
            biased;
            () = self.fleet.stop.cancelled() => None,
            output = work => Some(output),
        }
    }
}

/// Nobody is left waiting, even if the runtime ends first.
impl Drop for Runner {
    fn drop(&mut self) {
        self.fleet.stop.cancel();
        self.fleet.book().end_updates();
        self.fleet.stopped.cancel();
    }
}
