//! When each claim's next pass is due.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use gcp_types::ProjectId;
use tokio::time::Instant;

use super::claim::{Claim, Name};
use crate::ClusterId;

/// How a pass learns what the cloud shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reads {
    /// From lists that it shares with the other claims that are due.
    Shared,
    Own,
    /// It first asks after its operation, and reads no more while that is running.
    Operation,
}

/// Why some claims of a scope are read together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sweep {
    /// They are new or changed.
    First,
    /// They are at rest, with this period.
    Every(Duration),
    /// Their cluster could not be read.
    Retry(ClusterId),
}

/// The claims that can share reads: clusters share their project's lists of instance groups, and
/// nobody sees what another tenant's credentials have read.
pub(super) type Scope = (usize, ProjectId);

pub(super) fn scope_of(claim: &Claim) -> Scope {
    (claim.tenant.identity(), claim.pool().project().clone())
}

#[derive(Default)]
pub(super) struct Schedule {
    by_time: BTreeSet<(Instant, Name)>,
    by_name: HashMap<Name, (Instant, Reads)>,
    sweeps: HashMap<(Scope, Sweep), Instant>,
}

impl Schedule {
    pub(super) fn put(&mut self, name: &Name, at: Instant, reads: Reads) {
        self.remove(name);
        self.by_time.insert((at, name.clone()));
        self.by_name.insert(name.clone(), (at, reads));
    }

    /// Joins the scope's next sweep of this kind, which is at `proposed` if none is planned yet.
    ///
    /// So the jitter of one claim moves them all, and they stay together.
    pub(super) fn join_sweep(&mut self, claim: &Claim, sweep: Sweep, proposed: Instant) {
        let sweep = self.sweeps.entry((scope_of(claim), sweep));
        let at = *sweep.or_insert(proposed);
        self.put(&claim.name, at, Reads::Shared);
    }

    pub(super) fn remove(&mut self, name: &Name) {
        if let Some((at, _)) = self.by_name.remove(name) {
            self.by_time.remove(&(at, name.clone()));
        }
    }

    pub(super) fn is_due_by(&self, name: &Name, time: Instant) -> bool {
        self.by_name.get(name).is_some_and(|(at, _)| *at <= time)
    }

    pub(super) fn next(&self) -> Option<Instant> {
        self.by_time.first().map(|(at, _)| *at)
    }

    pub(super) fn take_due(&mut self, now: Instant) -> Vec<(Name, Reads)> {
        let mut due = Vec::new();
        while self.next().is_some_and(|at| at <= now)
            && let Some((_, name)) = self.by_time.pop_first()
        {
            due.extend(self.by_name.remove(&name).map(|(_, reads)| (name, reads)));
        }
        if !due.is_empty() {
            self.sweeps.retain(|_, at| *at > now);
        }
        due
    }
}
