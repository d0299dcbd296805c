//! The claims of a fleet, and the caller's changes to them.

mod passes;
mod retired;

use std::collections::{HashMap, HashSet};
use std::task::Poll;
use std::time::Duration;

use gcp_types::internal::FormatVersion;
use gcp_types::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::claim::{Claim, Name};
use super::limits::Limits;
use super::owners::Owners;
use super::schedule::{Reads, Schedule, Sweep};
use super::updates::Outbox;
use super::{Settled, StatusUpdate};
use crate::{ClusterId, Plan, PoolId, Reason, Status};
use retired::Retired;

/// Claims that are set one by one within this time still share their first reads.
const GATHERING: Duration = Duration::from_millis(20);

pub(super) struct Book {
    entries: HashMap<Name, Entry>,
    last_version: u64,
    /// The pools with a write in flight, and its job's version. They outlast a removed claim.
    writing: HashMap<PoolId, u64>,
    retired: Retired,
    owners: Owners,
    schedule: Schedule,
    limits: Limits,
    outbox: Outbox,
}

struct Entry {
    claim: Claim,
    version: u64,
    /// The version whose job is under way. Meanwhile the claim is not in the schedule.
    at_work: Option<u64>,
    /// Whether this version has had an update since its last refresh.
    is_reported: bool,
    /// Whether a refresh has come since a pass last began to read the pool.
    needs_reading: bool,
    /// What the last pass found beside the status, for callers who wait.
    error: Option<Error>,
    drift: Option<Box<Plan>>,
}

impl Entry {
    fn update(&self, status: &Status, is_retired: bool) -> StatusUpdate {
        StatusUpdate {
            format_version: FormatVersion,
            claim: self.claim.name.clone(),
            pool: self.claim.pool().clone(),
            status: status.clone(),
            error: self.error.clone(),
            plan: self.drift.clone(),
            is_retired,
        }
    }
}

impl Book {
    pub(super) fn new(limits: Limits, outbox: Outbox) -> Self {
        Self {
            entries: HashMap::new(),
            last_version: 0,
            writing: HashMap::new(),
            retired: Retired::default(),
            owners: Owners::default(),
            schedule: Schedule::default(),
            limits,
            outbox,
        }
    }

    pub(super) fn set(&mut self, mut claim: Claim, now: Instant) -> Result<()> {
        let allowed = claim.tenant.pools_for(claim.pool());
        allowed.map_err(|error| error.context(format!("claiming {}", claim.pool())))?;
        let name = claim.name.clone();
        let mut at_work = None;
        match self.entries.get_mut(&name) {
            Some(old) if old.claim.asks_the_same_as(&claim) => return Ok(()),
            Some(old) if !old.claim.has_the_pool_of(&claim) => {
                return Err(moved(&old.claim, &claim));
            }
            Some(old) => {
                claim.status = old.claim.status.take().or(claim.status);
                at_work = old.at_work;
            }
            None => {
                self.owners.add(&claim)?;
                self.retired.remove(&name);
                if claim
                    .status
                    .as_deref()
                    .and_then(Status::operation)
                    .is_some()
                {
                    self.limits.hold(&name, claim.pool().cluster_id());
                }
            }
        }
        self.last_version += 1;
        let entry = Entry {
            claim,
            version: self.last_version,
            at_work,
            is_reported: false,
            needs_reading: false,
            error: None,
            drift: None,
        };
        self.entries.insert(name.clone(), entry);
        self.schedule_first_pass(&name, now);
        Ok(())
    }

    pub(super) fn retire(&mut self, name: &str, now: Instant) -> Result<()> {
        let claim = self
            .entries
            .get(name)
            .ok_or_else(|| unknown(name))?
            .claim
            .clone();
        self.set(claim.retiring(), now)
    }

    /// It neither stops nor puts off a pass, or frequent calls would keep the claim from writing.
    pub(super) fn refresh(&mut self, name: &str, now: Instant) -> Result<()> {
        let entry = self.entries.get_mut(name).ok_or_else(|| unknown(name))?;
        (entry.needs_reading, entry.is_reported) = (true, false);
        let name = entry.claim.name.clone();
        if !self.schedule.is_due_by(&name, now + GATHERING) {
            self.schedule_first_pass(&name, now);
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, name: &str, now: Instant) -> bool {
        let existed = self.forget(name, now);
        if existed {
            self.outbox.withdraw(name);
        }
        existed
    }

    pub(super) fn remove_all_but(&mut self, kept: &HashSet<Name>, now: Instant) {
        let claims = self.entries.values().map(|entry| &entry.claim);
        let left_out = claims.filter(|claim| !claim.is_retiring && !kept.contains(&claim.name));
        for name in Vec::from_iter(left_out.map(|claim| claim.name.clone())) {
            self.remove(&name, now);
        }
    }

    pub(super) fn status(&self, name: &str) -> Option<&Status> {
        self.entries.get(name)?.claim.status.as_deref()
    }

    /// Where the claim's current version has come to rest, if it has.
    pub(super) fn settled(&self, name: &str) -> Poll<Result<Settled>> {
        let Some(entry) = self.entries.get(name) else {
            let retired = self.retired.has(name).then_some(Settled::Retired);
            return Poll::Ready(retired.ok_or_else(|| unknown(name)));
        };
        let is_at_work = |status: &Status| {
            use ErrorKind::{Busy, RateLimit, Unavailable};
            matches!(status.reason(), Reason::Updating | Reason::Deleting)
                || matches!(status.error_kind(), Some(Busy | RateLimit | Unavailable))
        };
        match entry.claim.status.as_deref() {
            Some(status) if entry.is_reported && !is_at_work(status) => {
                let update = entry.update(status, false);
                Poll::Ready(Ok(match status.is_ready() {
                    true => Settled::Ready(update),
                    false => Settled::NotReady(update),
                }))
            }
            _ => Poll::Pending,
        }
    }

    pub(super) fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.entries.keys().map(Name::to_string).collect();
        names.sort_unstable();
        names
    }

    pub(super) fn end_updates(&self) {
        self.outbox.end();
    }

    fn forget(&mut self, name: &str, now: Instant) -> bool {
        let Some(Entry { claim, .. }) = self.entries.remove(name) else {
            return false;
        };
        self.owners.remove(&claim);
        self.schedule.remove(&claim.name);
        self.release(&claim.name, claim.pool().cluster_id(), false, now);
        true
    }

    /// If a job is under way, its end comes here again.
    fn schedule_first_pass(&mut self, name: &Name, now: Instant) {
        let Some(Entry { claim, .. }) = self.entries.get(name).filter(|it| it.at_work.is_none())
        else {
            return;
        };
        match claim.is_retiring {
            true => self.schedule.put(name, now, Reads::Own),
            false => self
                .schedule
                .join_sweep(claim, Sweep::First, now + GATHERING),
        }
    }

    fn release(&mut self, name: &Name, cluster: &ClusterId, waits: bool, now: Instant) {
        let next = self.limits.release(name, cluster, waits);
        self.wake(next, now);
    }

    /// A claim that is at work needs no waking: the end of its job passes the turn on.
    fn wake(&mut self, name: Option<Name>, now: Instant) {
        let is_idle = |name: &Name| {
            self.entries
                .get(name)
                .is_some_and(|it| it.at_work.is_none())
        };
        if let Some(name) = name.filter(is_idle) {
            self.schedule.put(&name, now, Reads::Own);
        }
    }
}

fn unknown(name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no claim {name:?}"))
}

fn moved(old: &Claim, new: &Claim) -> Error {
    let (name, from, to) = (&old.name, old.pool(), new.pool());
    let message = format!("claim {name:?} is for {from}, and cannot turn to {to}");
    Error::new(ErrorKind::Conflict, message)
        .with_advice("retire or forget the claim first, or give the new pool a claim of its own")
}
