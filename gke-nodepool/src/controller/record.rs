//! Keeps an object's status: on the object, and in memory for what the object does not hold.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use gcp_types::Result;
use kube::runtime::events::EventType;
use serde_json::json;

use super::claim::Claim;
use super::object::{Object, merge_patch};
use super::term::Term;
use super::watch::Key;
use crate::manifest::live::MEMORY;
use crate::{Reason, Status, json};

const FIRST_RETRY: Duration = Duration::from_millis(500);
/// Short, since a refusal may wait for another object, and those are not watched.
const LAST_RETRY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Notes(Mutex<HashMap<Key, Note>>);

#[derive(Default)]
struct Note {
    last: Option<Last>,
    setbacks: u32,
}

/// The last pass's status, which counts its failures and outlives a failed write.
struct Last {
    status: Status,
    uid: String,
    /// The annotation as the object is known to have had it.
    stored_memory: Option<String>,
}

impl Notes {
    fn lock(&self) -> MutexGuard<'_, HashMap<Key, Note>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn remove(&self, key: &Key) {
        self.lock().remove(key);
    }

    /// Counts a pass that did not get through, and says when to try again.
    pub(super) fn set_back(&self, key: &Key) -> Duration {
        let mut notes = self.lock();
        let note = notes.entry(key.clone()).or_default();
        let factor = 2_u32.saturating_pow(note.setbacks);
        note.setbacks = note.setbacks.saturating_add(1);
        FIRST_RETRY.saturating_mul(factor).min(LAST_RETRY)
    }

    pub(super) fn got_through(&self, key: &Key) {
        if let Some(note) = self.lock().get_mut(key) {
            note.setbacks = 0;
        }
    }

    fn keep(&self, object: &Object, status: &Status) {
        self.lock().entry(object.key()).or_default().last = Some(Last {
            status: status.clone(),
            uid: object.uid().to_owned(),
            stored_memory: object.annotation(MEMORY).map(str::to_owned),
        });
    }

    /// The kept status, unless someone else has changed the object's memory since.
    fn recall(&self, object: &Object) -> Option<Status> {
        let notes = self.lock();
        let last = notes.get(&object.key())?.last.as_ref()?;
        let is_current =
            last.uid == object.uid() && last.stored_memory.as_deref() == object.annotation(MEMORY);
        is_current.then(|| last.status.clone())
    }
}

impl Term {
    pub(super) fn last_status(&self, object: &Object) -> Option<Status> {
        self.notes.recall(object).or_else(|| {
            let memory = Claim::of(object).and(object.annotation(MEMORY));
            Status::from_kubernetes(object.status(), memory)
        })
    }

    pub(super) fn forget(&self, object: &Object) {
        if let Some(note) = self.notes.lock().get_mut(&object.key()) {
            note.last = None;
        }
    }

    /// Writes what differs, and an Event if the condition does.
    pub(super) async fn record(&self, object: &mut Object, status: &Status) -> Result<()> {
        self.notes.keep(object, status);
        // First, since it is what keeps a write from being sent again.
        let memory = status.memory();
        if Claim::of(object).is_some() && memory.as_deref() != object.annotation(MEMORY) {
            *object = self
                .writer
                .annotate(object, MEMORY, memory.as_deref())
                .await?;
            self.notes.keep(object, status);
        }

        let (old, new) = (object.status(), status.to_kubernetes());
        let changes = merge_patch(old, &new);
        if changes == json!({}) {
            return Ok(());
        }
        self.writer.patch_status(object, changes).await?;
        let (was, is) = (&old["conditions"][0], &new["conditions"][0]);
        if was["reason"] != is["reason"] || was["message"] != is["message"] {
            let type_ = match status.condition().reason() {
                Reason::UpToDate | Reason::Updating | Reason::Deleting => EventType::Normal,
                _ => EventType::Warning,
            };
            let (reason, note) = (json::text(&is["reason"]), json::text(&is["message"]));
            self.writer.announce(object, type_, reason, note).await;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(uid: &str, memory: &str) -> Object {
        let annotations = json!({MEMORY: memory});
        Object(
            json!({"metadata": {"namespace": "a", "name": "web", "uid": uid, "annotations": annotations}}),
        )
    }

    #[test]
    fn retries_slow_down_to_a_limit_and_start_over_after_a_success() {
        let (notes, key) = (Notes::default(), pool("1", "").key());
        let waits: Vec<Duration> = (0..100).map(|_| notes.set_back(&key)).collect();
        assert_eq!(
            [waits[0], waits[1], waits[99]],
            [FIRST_RETRY, 2 * FIRST_RETRY, LAST_RETRY]
        );

        notes.got_through(&key);
        assert_eq!(notes.set_back(&key), FIRST_RETRY);
    }

    #[test]
    fn a_kept_status_yields_to_a_new_object_and_to_a_newer_memory() {
        let notes = Notes::default();
        let status = Status::refused(None, Some(1), Reason::UpdateFailed, "no".into());
        notes.keep(&pool("1", "ours"), &status);

        assert_eq!(notes.recall(&pool("1", "ours")), Some(status));
        assert_eq!(notes.recall(&pool("2", "ours")), None);
        assert_eq!(notes.recall(&pool("1", "theirs")), None);
    }
}
