//! A `ContainerNodePool` object, and the controller's marks on it.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use serde_json::{Value, json};

use super::watch::Key;
use crate::json;
use crate::manifest::live::{CLAIM, MEMORY};

pub(super) const FINALIZER: &str = "gke-nodepool/finalizer";

/// With Config Connector gone, nobody else would remove its two.
pub(super) const ALL_FINALIZERS: &[&str] = &[
    FINALIZER,
    "cnrm.cloud.google.com/finalizer",
    "cnrm.cloud.google.com/deletion-defender",
];

/// One of Config Connector's kinds.
pub(super) fn resource(service: &str, kind: &str, plural: &str) -> ApiResource {
    let group = format!("{service}.cnrm.cloud.google.com");
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(&group, "v1beta1", kind), plural)
}

pub(super) fn pools() -> ApiResource {
    resource("container", "ContainerNodePool", "containernodepools")
}

#[derive(Clone, Debug)]
pub(super) struct Object(pub(super) Value);

impl From<&DynamicObject> for Object {
    fn from(object: &DynamicObject) -> Self {
        Self(json!(object))
    }
}

impl Object {
    pub(super) fn metadata(&self, field: &str) -> &Value {
        &self.0["metadata"][field]
    }

    pub(super) fn name(&self) -> &str {
        json::text(self.metadata("name"))
    }

    pub(super) fn namespace(&self) -> &str {
        json::text(self.metadata("namespace"))
    }

    pub(super) fn key(&self) -> Key {
        Key::new_with(self.name(), pools()).within(self.namespace())
    }

    pub(super) fn uid(&self) -> &str {
        json::text(self.metadata("uid"))
    }

    pub(super) fn generation(&self) -> Option<i64> {
        self.metadata("generation").as_i64()
    }

    pub(super) fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata("annotations")[key].as_str()
    }

    pub(super) fn status(&self) -> &Value {
        &self.0["status"]
    }

    pub(super) fn is_deleted(&self) -> bool {
        !self.metadata("deletionTimestamp").is_null()
    }

    /// Whether it was already being deleted at `time`, which is in Kubernetes' format.
    pub(super) fn was_deleted_by(&self, time: &str) -> bool {
        self.metadata("deletionTimestamp")
            .as_str()
            .is_some_and(|deleted| deleted <= time)
    }

    /// The older object sorts first. Timestamps have whole seconds, so names break ties.
    pub(super) fn seniority(&self) -> (&str, &str, &str) {
        let created = json::text(self.metadata("creationTimestamp"));
        (created, self.namespace(), self.name())
    }

    pub(super) fn has_finalizer(&self, any_of: &[&str]) -> bool {
        self.finalizers().any(|name| any_of.contains(&name))
    }

    pub(super) fn finalizers(&self) -> impl Iterator<Item = &str> {
        json::items(self.metadata("finalizers"))
            .iter()
            .map(json::text)
    }

    /// Whether both are one object, whose author asks the same of it.
    pub(super) fn asks_the_same_as(&self, other: &Self) -> bool {
        let wishes = |object: &Self| {
            json::without(object.metadata("annotations"), |key| {
                [CLAIM, MEMORY].contains(&key)
            })
        };
        let mut fields = ["uid", "generation", "deletionTimestamp"].into_iter();
        fields.all(|field| self.metadata(field) == other.metadata(field))
            && wishes(self) == wishes(other)
    }
}

/// The JSON merge patch that turns `old` into `new`.
pub(super) fn merge_patch(old: &Value, new: &Value) -> Value {
    if !(old.is_object() && new.is_object()) {
        return new.clone();
    }
    let gone = json::entries(old).filter(|(key, _)| new.get(key).is_none());
    let changed = json::entries(new).filter(|(key, value)| old[key] != **value);
    gone.map(|(key, _)| (key, Value::Null))
        .chain(changed.map(|(key, value)| (key, merge_patch(&old[key], value))))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_patch_has_only_the_differences() {
        let old = json!({"same": 1, "gone": "x", "list": [1, 2], "inner": {"a": 1, "b": 2}});
        let new = json!({"same": 1, "list": [1], "inner": {"a": 1}, "new": {"c": 3}});
        assert_eq!(
            merge_patch(&old, &new),
            json!({"gone": null, "list": [1], "inner": {"b": null}, "new": {"c": 3}})
        );
        assert_eq!(merge_patch(&new, &new), json!({}));
    }

    #[test]
    fn a_deletion_counts_from_its_own_second() {
        let deleted = Object(json!({"metadata": {"deletionTimestamp": "2026-01-02T03:04:05Z"}}));
        assert!(deleted.was_deleted_by("2026-01-02T03:04:05Z"));
        assert!(!deleted.was_deleted_by("2026-01-02T03:04:04Z"));
        assert!(!Object(json!({})).was_deleted_by("2026-01-02T03:04:05Z"));
    }

    #[test]
    fn our_own_annotations_are_no_new_wish() {
        let with = |annotations: Value| Object(json!({"metadata": {"annotations": annotations}}));
        let plain = with(Value::Null);
        assert!(plain.asks_the_same_as(&with(json!({MEMORY: "m", CLAIM: "c"}))));
        assert!(!plain.asks_the_same_as(&with(json!({"gke-nodepool/allow": "keep-nodes"}))));
    }
}
