//! Reads what has happened to a pool since the last pass out of its operations.
//!
//! GKE gives one type to rollouts, rollbacks and edits of labels. So a rollback is known only as an
//! upgrade that succeeded after one that did not.

use gcp_types::{Error, Result};
use serde_json::Value;

use super::digest::Digest;
use super::memory::{Halt, Memory, Sent, changes_of, groups_of};
use super::status::brief;
use crate::google::Operation;
use crate::{ApiCall, Impact, ObservedPool, Plan};

impl Memory {
    /// Takes in the `history` of a pool at rest. The error is that of our last write, if that may
    /// be sent again.
    pub(super) fn recall(
        &mut self,
        history: &[Operation],
        pool: &ObservedPool,
        plan: &Plan,
    ) -> Result<()> {
        let sent = self.sent.take();
        let news = match sent.is_none() && self.is_current(pool) {
            true => &[],
            false => self.news(history),
        };
        let own = sent.as_ref().and_then(|sent| sent.find_in(history, news));
        for upgrade in news.iter().filter(|operation| operation.is_upgrade()) {
            let is_own = own.is_some_and(|own| own.name() == upgrade.name());
            self.note_upgrade(upgrade, sent.as_deref().filter(|_| is_own), pool, plan);
        }
        self.seen = history.last().map(|operation| operation.name().clone());
        self.etag = pool.etag().map(str::to_owned);
        self.spend_approval(sent.as_deref(), own, news);

        let Some(sent) = sent else { return Ok(()) };
        let is_rollout = sent.is_rollout();
        match own {
            Some(own) if own.has_failed() && is_rollout => {}
            Some(own) if own.has_failed() => return Err(sent.failure(own, pool.as_json())),
            // It never arrived.
            None if sent.operation.is_none() => {}
            // Someone has written since, so a difference is new drift.
            Some(own) if !is_rollout && self.seen.as_ref() != Some(own.name()) => {}
            // Pruning keeps only the differences that are still there.
            _ => self.give_up_on(sent.spec, sent.changes),
        }
        Ok(())
    }

    /// Keeps track of a pool through a blue-green upgrade, which renews all its groups.
    pub(super) fn follow_groups(&mut self, pool: &ObservedPool, history: &[Operation]) {
        let seen = self.seen.clone();
        let is_unseen = |it: &&Operation| Some(it.name()) != seen.as_ref();
        let news = || history.iter().rev().take_while(is_unseen);
        // Then it is not our update that has renewed the groups: the pool was made anew.
        if news().any(Operation::is_creation) && !self.shares_a_group(pool) {
            self.sent.take_if(|sent| sent.call == ApiCall::Update);
        }
        if self.groups.is_some()
            && pool.upgrades_blue_green()
            && news().any(Operation::is_upgrade)
            && !news().any(Operation::is_creation)
            && !self.knows(pool)
        {
            self.groups = Some(groups_of(pool));
        }
    }

    /// Whether nothing has been done to the pool since it was last seen at rest.
    pub(super) fn is_current(&self, pool: &ObservedPool) -> bool {
        self.etag.is_some() && self.etag.as_deref() == pool.etag()
    }

    pub(super) fn news<'a>(&self, history: &'a [Operation]) -> &'a [Operation] {
        let is_seen = |operation: &Operation| Some(operation.name()) == self.seen.as_ref();
        let start = match history.iter().position(is_seen) {
            Some(seen) => seen + 1,
            // Without a mark, look back just far enough for a stopped rollout and its rollback.
            None => {
                let upgrades = history.iter().enumerate().filter(|(_, it)| it.is_upgrade());
                upgrades.rev().nth(1).map_or(0, |(place, _)| place)
            }
        };
        // What came before its creation happened to another pool of that name.
        let creation = history.iter().rposition(Operation::is_creation);
        &history[start.max(creation.unwrap_or(0))..]
    }

    pub(super) fn note_upgrade(
        &mut self,
        upgrade: &Operation,
        own: Option<&Sent>,
        pool: &ObservedPool,
        plan: &Plan,
    ) {
        if own.is_some_and(|sent| !sent.is_rollout()) {
            return;
        }
        if !upgrade.has_failed() {
            self.unfinished = None;
            return;
        }
        let name = upgrade.name();
        let why = match upgrade.was_cancelled() {
            true => format!("{name} was cancelled"),
            false => brief(upgrade.failure(pool.as_json()).message()),
        };
        let spec = own.map_or_else(|| Digest::of_spec(plan.spec()), |sent| sent.spec.clone());
        self.halt = Some(Halt { spec, why });
        let shows_new_settings = own.is_some_and(|sent| {
            let left = changes_of(plan.steps());
            sent.changes.keys().any(|field| !left.contains_key(field))
        });
        if upgrade.was_cancelled() || shows_new_settings {
            self.unfinished = Some(name.clone());
        }
    }

    /// Takes in the `history` of a pool that does not exist. The error is that of our creation.
    pub(super) fn recall_absence(&mut self, history: &[Operation]) -> Result<()> {
        let sent = std::mem::take(self).sent;
        let Some(sent) = sent.filter(|sent| sent.call == ApiCall::Create) else {
            return Ok(());
        };
        match sent.find_in(history, &[]) {
            Some(own) if own.has_failed() => Err(sent.failure(own, &Value::Null)),
            _ => Ok(()),
        }
    }
}

impl Sent {
    fn is_rollout(&self) -> bool {
        self.impact >= Impact::RecreateNodes
    }

    /// Its operation. Any new upgrade may be that of an unanswered rollout, and is taken for it.
    pub(super) fn find_in<'a>(
        &self,
        history: &'a [Operation],
        news: &'a [Operation],
    ) -> Option<&'a Operation> {
        match &self.operation {
            Some(name) => history.iter().find(|operation| operation.name() == name),
            None => news.iter().find(|it| self.is_rollout() && it.is_upgrade()),
        }
    }

    pub(super) fn failure(&self, operation: &Operation, pool: &Value) -> Error {
        operation.failure(pool).context(self.doing())
    }
}
