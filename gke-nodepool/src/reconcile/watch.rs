//! What is remembered of a pool that is only observed. It stays apart from what adoption notes.

use super::decide::in_motion;
use super::memory::{Memory, Watched};
use crate::google::{Operation, OperationName};
use crate::{ObservedPool, Plan};

impl Memory {
    /// Whether only its operations can tell if an observed pool is ready.
    pub(super) fn must_watch(&self, pool: &ObservedPool, plan: &Plan) -> bool {
        plan.is_empty()
            && in_motion(pool).is_none()
            && !self.is_current(pool)
            && self.watched_now(pool).is_none()
    }

    /// Takes in the `history` of an observed pool at rest.
    pub(super) fn watch(&mut self, history: &[Operation], pool: &ObservedPool, plan: &Plan) {
        let mut found = Self::default();
        // GKE lists an operation only for a time.
        if !history.iter().any(Operation::is_creation) {
            found.unfinished = match &self.watched {
                Some(watched) => watched.unfinished.clone(),
                None => self.unfinished.clone(),
            };
        }
        for upgrade in found.news(history).iter().filter(|it| it.is_upgrade()) {
            found.note_upgrade(upgrade, None, pool, plan);
        }
        self.watched = Some(Box::new(Watched {
            etag: pool.etag().map(str::to_owned),
            unfinished: found.unfinished,
        }));
    }

    /// The rollout that has left an observed pool's nodes part old and part new.
    pub(super) fn stopped_rollout(&self, pool: &ObservedPool) -> Option<&OperationName> {
        match self.watched_now(pool) {
            Some(watched) => watched.unfinished.as_ref(),
            None => self.unfinished.as_ref().filter(|_| self.is_current(pool)),
        }
    }

    fn watched_now(&self, pool: &ObservedPool) -> Option<&Watched> {
        let watched = self.watched.as_deref();
        watched.filter(|watched| watched.etag.as_deref() == pool.etag())
    }
}
