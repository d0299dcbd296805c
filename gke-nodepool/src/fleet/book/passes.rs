//! Hands out the jobs that are due, and takes in their results.

use std::time::Duration;

use gcp_types::{ErrorKind, Result};
use tokio::time::Instant;

use super::{Book, Entry};
use crate::fleet::claim::{Claim, Name};
use crate::fleet::job::Job;
use crate::fleet::limits::Full;
use crate::fleet::schedule::{Reads, Sweep};
use crate::fleet::turn::Write;
use crate::{PoolId, Reconciled};

/// A claim that waits for room in its cluster is woken when there is some. It also looks this often.
const WHILE_QUEUED: Duration = Duration::from_secs(300);
const WHILE_WRITTEN_TO: Duration = Duration::from_millis(250);

impl Book {
    pub(in crate::fleet) fn next_due(&self) -> Option<Instant> {
        self.schedule.next()
    }

    pub(in crate::fleet) fn take_due(&mut self, now: Instant) -> Vec<(Job, Reads)> {
        let due = self.schedule.take_due(now);
        let begin = |(name, reads): (Name, Reads)| {
            let entry = self.entries.get_mut(&name)?;
            // It might not see the write of the pool's last claim yet, and send the same.
            if self.writing.contains_key(entry.claim.pool()) {
                self.schedule.put(&name, now + WHILE_WRITTEN_TO, reads);
                return None;
            }
            entry.at_work = Some(entry.version);
            // Asking after an operation does not read the pool.
            entry.needs_reading &= reads == Reads::Operation;
            let (claim, version) = (entry.claim.clone(), entry.version);
            Some((Job { claim, version }, reads))
        };
        due.into_iter().filter_map(begin).collect()
    }

    pub(in crate::fleet) fn is_current(&self, name: &Name, version: u64) -> bool {
        self.entries
            .get(name)
            .is_some_and(|it| it.version == version)
    }

    /// Decides on a write, and counts it if it may go out.
    pub(in crate::fleet) fn admit(
        &mut self,
        name: &Name,
        pool: &PoolId,
        now: Instant,
    ) -> Result<Write> {
        // A mark can lead a claim to a pool of any name.
        self.owners.require_no_rival(name, pool)?;
        let admitted = self.limits.admit(name, pool.cluster_id(), now);
        if let (Ok(()), Some(entry)) = (admitted, self.entries.get(name)) {
            self.writing
                .insert(entry.claim.pool().clone(), entry.version);
        }
        Ok(admitted.map_or_else(Write::Waits, |()| Write::Sent))
    }

    /// Ends a job that has no result.
    pub(in crate::fleet) fn put_off(&mut self, job: &Job, at: Instant, reads: Reads, now: Instant) {
        let Some(entry) = self.end(job) else { return };
        match (entry.version == job.version, entry.needs_reading) {
            (true, false) => self.schedule.put(&job.claim.name, at, reads),
            (true, true) => self.schedule.put(&job.claim.name, now, Reads::Own),
            (false, _) => self.schedule_first_pass(&job.claim.name, now),
        }
    }

    /// Ends a job whose cluster could not be read. The cluster's claims back off together.
    pub(in crate::fleet) fn finish_unread(&mut self, job: &Job, result: Reconciled, now: Instant) {
        let at = now + result.come_back_in().unwrap_or_default();
        self.finish(job, result, None, now);
        let entry = self.entries.get(&job.claim.name);
        if entry.is_some_and(|it| it.version == job.version && !it.needs_reading) {
            let sweep = Sweep::Retry(job.cluster().clone());
            self.schedule.join_sweep(&job.claim, sweep, at);
        }
    }

    pub(in crate::fleet) fn finish(
        &mut self,
        job: &Job,
        result: Reconciled,
        write: Option<Write>,
        now: Instant,
    ) {
        if write == Some(Write::Sent) {
            self.writing.remove(job.claim.pool());
        }
        let Some(entry) = self.end(job) else { return };
        let (name, is_current) = (&job.claim.name, entry.version == job.version);
        let is_fresh = is_current && !entry.needs_reading;
        // Of an outdated pass only the write matters, which the next pass must know of.
        if is_current || write == Some(Write::Sent) {
            let is_retired = is_current && result.is_retired();
            let is_news =
                !entry.is_reported || entry.claim.status.as_deref() != Some(result.status());
            entry.is_reported = is_fresh;
            let drift = result.plan().filter(|plan| !plan.is_empty());
            (entry.error, entry.drift) = (result.error().cloned(), drift.cloned().map(Box::new));
            if is_news || is_retired {
                entry.claim.status = Some(result.status().clone().into());
                let update = entry.update(result.status(), is_retired);
                self.outbox.send(update);
            }
            if is_retired {
                self.forget(name, now);
                self.retired.add(name);
                return;
            }
        }
        match is_fresh {
            true => self.schedule_next_pass(&job.claim, &result, write, now),
            false => self.schedule_first_pass(name, now),
        }
        if result.status().operation().is_some() {
            self.limits.hold(name, job.cluster());
        }
        if result.status().operation().is_some() || may_hide_an_operation(&result) {
            let next = self.limits.call_next(job.cluster());
            self.wake(next, now);
        } else {
            self.release(
                name,
                job.cluster(),
                write == Some(Write::Waits(Full::Cluster)),
                now,
            );
        }
    }

    /// The job's entry, unless its claim has been removed since.
    fn end(&mut self, job: &Job) -> Option<&mut Entry> {
        let entry = self.entries.get_mut(&job.claim.name)?;
        entry.at_work.take_if(|version| *version == job.version)?;
        Some(entry)
    }

    fn schedule_next_pass(
        &mut self,
        claim: &Claim,
        result: &Reconciled,
        write: Option<Write>,
        now: Instant,
    ) {
        let at = match write {
            Some(Write::Waits(Full::Project { turn })) => Some(turn),
            Some(Write::Waits(Full::Cluster)) => Some(now + WHILE_QUEUED),
            _ => result
                .come_back_in()
                .and_then(|pause| now.checked_add(pause)),
        };
        let Some(at) = at else { return };
        match (result.status().operation(), result.period()) {
            (Some(_), _) => self.schedule.put(&claim.name, at, Reads::Operation),
            (None, Some(period)) if !claim.is_retiring => {
                self.schedule.join_sweep(claim, Sweep::Every(period), at);
            }
            (None, _) => self.schedule.put(&claim.name, at, Reads::Own),
        }
    }
}

/// A write got no answer, or a read did: a place that the claim has in its cluster is still needed.
fn may_hide_an_operation(result: &Reconciled) -> bool {
    use ErrorKind::{Disconnected, Timeout, Unavailable};
    result.error().is_some_and(|error| {
        error.outcome_is_unknown() || matches!(error.kind(), Disconnected | Timeout | Unavailable)
    })
}
