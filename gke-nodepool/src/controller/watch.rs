//! One cache of the objects of all watched namespaces, and which of their changes call for a pass.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::{Error, Event};
use serde_json::json;

use super::object;
use crate::json;
use crate::manifest::live::{LAST_APPLIED, MEMORY, NAMING_FIELDS};

pub(super) type Key = ObjectRef<DynamicObject>;

/// One namespace, or all.
pub(super) type Scope = Option<String>;

/// What follows from one event of a watch.
#[derive(Debug, Default)]
pub(super) struct Changes {
    pub(super) due: Vec<Key>,
    pub(super) gone: Vec<Key>,
}

pub(super) struct Cache {
    writer: Writer<DynamicObject>,
    /// No pass runs until this is empty, since a rival for its pool could be in any namespace.
    unlisted: BTreeSet<Scope>,
    /// What each list that is under way has shown so far.
    listing: BTreeMap<Scope, HashSet<Key>>,
}

impl Cache {
    pub(super) fn new(scopes: &[Scope]) -> Self {
        let mut writer = Writer::new(object::pools());
        // kube's own handling of lists would let each namespace's replace all the others'.
        writer.apply_watcher_event(&Event::InitDone);
        Self {
            writer,
            unlisted: scopes.iter().cloned().collect(),
            listing: BTreeMap::new(),
        }
    }

    pub(super) fn store(&self) -> Store<DynamicObject> {
        self.writer.as_reader()
    }

    pub(super) fn take(&mut self, scope: &Scope, event: Event<DynamicObject>) -> Changes {
        let was_complete = self.unlisted.is_empty();
        let mut changes = Changes::default();
        match event {
            Event::Init => drop(self.listing.remove(scope)),
            Event::InitApply(object) => {
                let listed = self.listing.entry(scope.clone()).or_default();
                listed.insert(key(&object));
                self.put(object, &mut changes);
            }
            Event::InitDone => {
                let listed = self.listing.remove(scope).unwrap_or_default();
                for object in self.store().state() {
                    let is_in_scope = scope.is_none() || *scope == object.metadata.namespace;
                    if is_in_scope && !listed.contains(&key(&object)) {
                        self.remove((*object).clone(), &mut changes);
                    }
                }
                self.unlisted.remove(scope);
            }
            Event::Apply(object) => self.put(object, &mut changes),
            Event::Delete(object) => self.remove(object, &mut changes),
        }
        self.once_complete(was_complete, changes)
    }

    /// A namespace that may no longer be listed must not hold up the others.
    pub(super) fn take_error(&mut self, scope: &Scope, error: &Error) -> Changes {
        let was_complete = self.unlisted.is_empty();
        if matches!(error, Error::InitialListFailed(kube::Error::Api(status)) if status.code == 403)
        {
            self.unlisted.remove(scope);
        }
        self.once_complete(was_complete, Changes::default())
    }

    fn once_complete(&self, was_complete: bool, mut changes: Changes) -> Changes {
        if !self.unlisted.is_empty() {
            changes.due.clear();
        } else if !was_complete {
            changes.due = self.store().state().iter().map(|o| key(o)).collect();
        }
        changes
    }

    fn put(&mut self, object: DynamicObject, changes: &mut Changes) {
        let object = essentials(object);
        let known = self.store().get(&key(&object));
        if known.is_none_or(|known| known.metadata != object.metadata) {
            changes.due.push(key(&object));
            self.writer.apply_watcher_event(&Event::Apply(object));
        }
    }

    fn remove(&mut self, object: DynamicObject, changes: &mut Changes) {
        changes.gone.push(key(&object));
        self.writer.apply_watcher_event(&Event::Delete(object));
    }
}

pub(super) fn key(object: &DynamicObject) -> Key {
    ObjectRef::from_obj_with(object, object::pools())
}

/// A pass reads its object afresh. What it writes itself is left out here, or each status would
/// bring on the next pass, with no backoff.
fn essentials(mut object: DynamicObject) -> DynamicObject {
    object.metadata.managed_fields = None;
    object.metadata.resource_version = None;
    let annotations = object.annotations_mut();
    annotations.retain(|key, _| key != MEMORY && key != LAST_APPLIED);
    let spec = json::without(&object.data["spec"], |key| !NAMING_FIELDS.contains(&key));
    object.data = json!({"spec": spec});
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(namespace: &str, name: &str) -> DynamicObject {
        let object = DynamicObject::new(name, &object::pools());
        object.within(namespace).data(json!({"spec": {}}))
    }

    fn names(keys: &[Key]) -> BTreeSet<&str> {
        keys.iter().map(|key| key.name.as_str()).collect()
    }

    #[test]
    fn passes_wait_for_every_namespace_and_a_new_list_touches_only_its_own() {
        let (a, b) = (Some("a".to_owned()), Some("b".to_owned()));
        let mut cache = Cache::new(&[a.clone(), b.clone()]);
        assert!(
            cache
                .take(&a, Event::InitApply(pool("a", "one")))
                .due
                .is_empty()
        );
        assert!(cache.take(&a, Event::InitDone).due.is_empty());
        cache.take(&b, Event::InitApply(pool("b", "two")));
        assert_eq!(
            names(&cache.take(&b, Event::InitDone).due),
            ["one", "two"].into()
        );

        cache.take(&a, Event::Init);
        assert_eq!(names(&cache.take(&a, Event::InitDone).gone), ["one"].into());
        assert_eq!(cache.store().len(), 1);
    }

    #[test]
    fn passes_wait_for_a_namespace_that_fails_but_not_for_one_that_is_forbidden() {
        let (a, b) = (Some("a".to_owned()), Some("b".to_owned()));
        let mut cache = Cache::new(&[a.clone(), b.clone()]);
        cache.take(&a, Event::InitApply(pool("a", "one")));
        cache.take(&a, Event::InitDone);
        let mut due_after = |code| {
            let status = kube::core::Status::failure("", "").with_code(code);
            let error = Error::InitialListFailed(kube::Error::Api(status.boxed()));
            cache.take_error(&b, &error).due.len()
        };
        assert_eq!([due_after(503), due_after(403), due_after(403)], [0, 1, 0]);
    }

    #[test]
    fn a_status_or_a_memory_brings_on_no_pass_but_an_edit_does() {
        let mut cache = Cache::new(&[None]);
        cache.take(&None, Event::InitDone);
        let mut is_due =
            |o: &DynamicObject| !cache.take(&None, Event::Apply(o.clone())).due.is_empty();
        let mut object = pool("a", "one");
        assert!(is_due(&object));

        object.metadata.resource_version = Some("2".into());
        object.data["status"] = json!({"observedGeneration": 1});
        object.annotations_mut().insert(MEMORY.into(), "m".into());
        assert!(!is_due(&object));

        object.metadata.generation = Some(2);
        assert!(is_due(&object));
        object
            .annotations_mut()
            .insert("gke-nodepool/allow".into(), "keep-nodes".into());
        assert!(is_due(&object));
    }
}
