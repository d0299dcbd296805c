//! The stream of statuses, in which a claim's newer update takes the place of an unread one.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Poll, Waker};

use futures_util::{Stream, StreamExt};
use gcp_types::Error;
use gcp_types::internal::FormatVersion;
use serde::Serialize;

use super::claim::Name;
use crate::{Plan, PoolId, Status};

/// Retired claims are the only ones whose number the fleet's size does not bound.
const MOST_UNREAD_RETIREMENTS: usize = 65_536;

/// A claim's new status.
///
/// It serialises with a `formatVersion`, under its methods' names in camel case; an error
/// inside has its own keys. The plan in that form has the spec, with the values of any registry headers.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusUpdate {
    pub(super) format_version: FormatVersion,
    pub(super) claim: Name,
    pub(super) pool: PoolId,
    pub(super) status: Status,
    pub(super) error: Option<Error>,
    pub(super) plan: Option<Box<Plan>>,
    pub(super) is_retired: bool,
}

impl StatusUpdate {
    /// The claim's name.
    pub fn claim(&self) -> &str {
        &self.claim
    }

    /// The [id](crate::NodePoolSpec::id) in the claim's spec.
    pub fn pool(&self) -> &PoolId {
        &self.pool
    }

    /// The status, to show, and to store for [`Claim::last_status`](crate::Claim::last_status).
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// What went wrong, if anything did. Waiting for a limit is not an error.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// How the pool differed from its spec, if it did.
    pub fn plan(&self) -> Option<&Plan> {
        self.plan.as_deref()
    }

    /// Whether the pool is now deleted or abandoned, and the fleet has forgotten the claim.
    pub fn is_retired(&self) -> bool {
        self.is_retired
    }
}

/// Prints the claim, the reason and the message.
impl fmt::Display for StatusUpdate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.claim, self.status)
    }
}

/// An update after each claim's first pass, and whenever its status changes.
///
/// A slow reader stalls nothing. It skips a claim's earlier statuses and gets the latest.
pub struct StatusUpdates(Arc<Mutex<Unread>>);

impl StatusUpdates {
    /// The next update, or `None` once the fleet has stopped and all were read. Cancel-safe.
    pub async fn next_update(&mut self) -> Option<StatusUpdate> {
        self.next().await
    }
}

impl Stream for StatusUpdates {
    type Item = StatusUpdate;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<StatusUpdate>> {
        let mut unread = lock(&self.0);
        let first = unread.in_order.keys().next().copied();
        let update = first.and_then(|place| unread.take(place));
        if update.is_some() || unread.has_ended {
            return Poll::Ready(update);
        }
        unread.reader = Some(context.waker().clone());
        Poll::Pending
    }
}

impl fmt::Debug for StatusUpdates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StatusUpdates").finish_non_exhaustive()
    }
}

#[derive(Default)]
struct Unread {
    in_order: BTreeMap<u64, StatusUpdate>,
    places: HashMap<Name, u64>,
    retirements: BTreeSet<u64>,
    last_place: u64,
    has_ended: bool,
    reader: Option<Waker>,
}

impl Unread {
    /// An update keeps the place of the one that it replaces, so a restless claim is still read.
    fn put(&mut self, update: StatusUpdate) {
        self.last_place += 1;
        let place = self.places.entry(update.claim.clone());
        let place = *place.or_insert(self.last_place);
        match update.is_retired {
            true => self.retirements.insert(place),
            false => self.retirements.remove(&place),
        };
        self.in_order.insert(place, update);
        if self.retirements.len() > MOST_UNREAD_RETIREMENTS
            && let Some(&oldest) = self.retirements.first()
        {
            self.take(oldest);
        }
    }

    fn take(&mut self, place: u64) -> Option<StatusUpdate> {
        let update = self.in_order.remove(&place)?;
        self.places.remove(&update.claim);
        self.retirements.remove(&place);
        Some(update)
    }
}

/// The writing end. It keeps nothing once the stream is dropped.
pub(super) struct Outbox(Weak<Mutex<Unread>>);

pub(super) fn channel() -> (Outbox, StatusUpdates) {
    let unread = Arc::default();
    (Outbox(Arc::downgrade(&unread)), StatusUpdates(unread))
}

impl Outbox {
    pub(super) fn send(&self, update: StatusUpdate) {
        self.edit(|unread| unread.put(update));
    }

    pub(super) fn withdraw(&self, claim: &str) {
        self.edit(|unread| {
            if let Some(&place) = unread.places.get(claim) {
                unread.take(place);
            }
        });
    }

    pub(super) fn end(&self) {
        self.edit(|unread| unread.has_ended = true);
    }

    fn edit(&self, change: impl FnOnce(&mut Unread)) {
        let reader = self.0.upgrade().and_then(|unread| {
            let mut unread = lock(&unread);
            change(&mut unread);
            unread.reader.take()
        });
        if let Some(reader) = reader {
            reader.wake();
        }
    }
}

fn lock(unread: &Mutex<Unread>) -> MutexGuard<'_, Unread> {
    unread.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Reason;

    fn update(claim: &str, generation: i64) -> StatusUpdate {
        let pool = "projects/demo-project/locations/us-central1/clusters/demo/nodePools/web";
        StatusUpdate {
            format_version: FormatVersion,
            claim: claim.into(),
            pool: pool.parse().unwrap(),
            status: Status::refused(None, Some(generation), Reason::Updating, String::new()),
            error: None,
            plan: None,
            is_retired: false,
        }
    }

    #[test]
    fn an_update_serialises_under_its_methods_names() {
        let update = update("web", 1);
        let expected = serde_json::json!({
            "formatVersion": 1,
            "claim": "web",
            "pool": update.pool(),
            "status": update.status(),
            "error": null,
            "plan": null,
            "isRetired": false,
        });
        assert_eq!(serde_json::json!(update), expected);
    }

    #[tokio::test]
    async fn a_slow_reader_gets_the_latest_of_each_claim_in_the_order_of_their_first() {
        let (outbox, updates) = channel();
        for (claim, generation) in [("b", 1), ("a", 1), ("gone", 1), ("b", 2), ("b", 3)] {
            outbox.send(update(claim, generation));
        }
        outbox.withdraw("gone");
        outbox.end();
        let read = updates.map(|it| (it.claim().to_owned(), it.status().observed_generation()));
        let expected = [("b".to_owned(), Some(3)), ("a".to_owned(), Some(1))];
        assert_eq!(read.collect::<Vec<_>>().await, expected);
    }

    #[tokio::test]
    async fn unread_retirements_are_bounded_and_push_out_no_living_claim() {
        let (outbox, mut updates) = channel();
        let living = update("living", 1);
        outbox.send(living.clone());
        for number in 0..=MOST_UNREAD_RETIREMENTS {
            outbox.send(StatusUpdate {
                claim: number.to_string().into(),
                is_retired: true,
                ..living.clone()
            });
        }
        assert_eq!(lock(&updates.0).places.len(), MOST_UNREAD_RETIREMENTS + 1);
        for expected in ["living", "1"] {
            assert_eq!(updates.next_update().await.unwrap().claim(), expected);
        }
    }
}
