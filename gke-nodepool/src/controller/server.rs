//! The calls to Kubernetes. Reads bypass every cache, and each call has a time limit.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use gcp_types::{Error, ErrorKind, Result};
use k8s_openapi::api::core::v1::{Namespace, ObjectReference};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams};
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Api, Client};
use serde_json::{Value, json};

use super::connection::api_error;
use super::lease::Leadership;
use super::object::{self, Object};
use crate::json;

const MANAGER: &str = "gke-nodepool";
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// Kubernetes refuses an Event with a longer note.
const MAX_NOTE_BYTES: usize = 1024;

/// The answer to a read of one object.
pub(super) enum Lookup {
    Found(Value),
    Absent,
    /// The server has no CRD for it.
    UnknownKind,
}

#[derive(Clone)]
pub(super) struct Reader {
    pub(super) client: Client,
    pub(super) selector: Option<String>,
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").finish_non_exhaustive()
    }
}

impl Reader {
    /// The pools of one namespace, or of all.
    pub(super) fn pools(&self, namespace: Option<&str>) -> Api<DynamicObject> {
        let client = self.client.clone();
        match namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &object::pools()),
            None => Api::all_with(client, &object::pools()),
        }
    }

    fn shard(&self) -> ListParams {
        ListParams {
            label_selector: self.selector.clone(),
            ..ListParams::default()
        }
    }

    /// Fails if the server refuses the selector or the credentials.
    pub(super) async fn probe(&self, namespace: Option<&str>) -> Result<()> {
        let (pools, one) = (self.pools(namespace), self.shard().limit(1));
        call("listing ContainerNodePools", pools.list(&one)).await?;
        Ok(())
    }

    /// The object, if it exists and the selector matches it.
    pub(super) async fn in_shard(&self, namespace: &str, name: &str) -> Result<Option<Object>> {
        let named = self.shard().fields(&format!("metadata.name={name}"));
        let pools = self.pools(Some(namespace));
        let list = call("reading the ContainerNodePool", pools.list(&named)).await?;
        Ok(list.items.first().map(Object::from))
    }

    pub(super) async fn get(
        &self,
        kind: &ApiResource,
        namespace: &str,
        name: &str,
    ) -> Result<Lookup> {
        let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, kind);
        let doing = format!("reading the {} {namespace}/{name}", kind.kind);
        let lookup = api.get(name).map(|answer| match answer {
            // Only a server that has the kind says which object it lacks.
            Err(kube::Error::Api(status)) if status.code == 404 => match status.details {
                Some(details) if details.name == name => Ok(Lookup::Absent),
                _ => Ok(Lookup::UnknownKind),
            },
            answer => answer.map(|object| Lookup::Found(json!(object))),
        });
        call(&doing, lookup).await
    }

    pub(super) async fn namespace(&self, name: &str) -> Result<Value> {
        let api = Api::<Namespace>::all(self.client.clone());
        let doing = format!("reading the namespace {name} for its project");
        Ok(json!(call(&doing, api.get(name)).await?))
    }

    /// Whether the CRD's deletion may be what deletes the object.
    ///
    /// Kubernetes marks a CRD before it deletes its objects. If the CRD is then forced out, they
    /// come back with the next one, still marked.
    pub(super) async fn goes_with_crd(&self, object: &Object) -> Result<bool> {
        let ApiResource { plural, group, .. } = object::pools();
        let name = format!("{plural}.{group}");
        let api = Api::<CustomResourceDefinition>::all(self.client.clone());
        let doing = "reading the CRD, to see that it is not being deleted";
        let crd = call(doing, api.get_metadata(&name)).await?;
        let created = json!(crd.metadata.creation_timestamp);
        Ok(
            crd.metadata.deletion_timestamp.is_some()
                || object.was_deleted_by(json::text(&created)),
        )
    }
}

/// Writes only while this replica leads.
pub(super) struct Writer {
    pub(super) reader: Reader,
    pub(super) leadership: Arc<Leadership>,
}

impl Writer {
    /// Merges `metadata` into the object's, unless the object has changed since it was read.
    pub(super) async fn amend(&self, object: &Object, mut metadata: Value) -> Result<Object> {
        metadata["resourceVersion"] = object.metadata("resourceVersion").clone();
        self.patch(object, metadata).await
    }

    /// Sets or removes an annotation, whatever else has changed.
    pub(super) async fn annotate(
        &self,
        object: &Object,
        key: &str,
        value: Option<&str>,
    ) -> Result<Object> {
        let metadata = json!({"uid": object.uid(), "annotations": {key: value}});
        self.patch(object, metadata).await
    }

    pub(super) async fn remove_finalizers(&self, object: &Object, names: &[&str]) -> Result<()> {
        let rest: Vec<&str> = object.finalizers().filter(|f| !names.contains(f)).collect();
        self.amend(object, json!({"finalizers": rest})).await?;
        Ok(())
    }

    async fn patch(&self, object: &Object, metadata: Value) -> Result<Object> {
        let (pools, params) = (self.reader.pools(Some(object.namespace())), params());
        let patch = Patch::Merge(json!({"metadata": metadata}));
        self.leadership.check()?;
        let patched = pools.patch(object.name(), &params, &patch);
        Ok(Object::from(
            &call("writing the object's metadata", patched).await?,
        ))
    }

    pub(super) async fn patch_status(&self, object: &Object, changes: Value) -> Result<()> {
        let (pools, params) = (self.reader.pools(Some(object.namespace())), params());
        let metadata = json!({"resourceVersion": object.metadata("resourceVersion")});
        let patch = Patch::Merge(json!({"metadata": metadata, "status": changes}));
        self.leadership.check()?;
        let patched = pools.patch_status(object.name(), &params, &patch);
        call("writing the object's status", patched).await?;
        Ok(())
    }

    /// Records an Event. Nothing depends on one, so a failure is only logged.
    pub(super) async fn announce(
        &self,
        object: &Object,
        type_: EventType,
        reason: &str,
        note: &str,
    ) {
        if self.leadership.check().is_err() {
            return;
        }
        let kind = object::pools();
        let regarding = ObjectReference {
            api_version: Some(kind.api_version),
            kind: Some(kind.kind),
            namespace: Some(object.namespace().to_owned()),
            name: Some(object.name().to_owned()),
            uid: Some(object.uid().to_owned()),
            ..ObjectReference::default()
        };
        let event = event(type_, reason, note);
        tracing::info!(reason, note);
        // A recorder that is kept would fold this into an earlier Event, and drop the new note.
        let recorder = Recorder::new(self.reader.client.clone(), MANAGER.into());
        if let Err(error) = call("recording an Event", recorder.publish(&event, &regarding)).await {
            tracing::warn!("{error:#}");
        }
    }
}

fn event(type_: EventType, reason: &str, note: &str) -> Event {
    Event {
        type_,
        reason: reason.to_owned(),
        note: Some(note[..note.floor_char_boundary(MAX_NOTE_BYTES)].to_owned()),
        action: "Reconcile".to_owned(),
        secondary: None,
    }
}

fn params() -> PatchParams {
    PatchParams {
        field_manager: Some(MANAGER.to_owned()),
        ..PatchParams::default()
    }
}

async fn call<T>(doing: &str, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let error = match tokio::time::timeout(TIME_LIMIT, request).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(error)) => api_error(error),
        Err(_) => Error::new(ErrorKind::Timeout, "Kubernetes did not answer in time"),
    };
    Err(error.context(doing))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_events_note_is_cut_to_1024_bytes_between_characters() {
        let note = |text: &str| event(EventType::Warning, "Failed", text).note.unwrap();
        let full = "é".repeat(512);
        assert_eq!(note(&full), full);
        assert_eq!(note(&format!("x{full}")), format!("x{}", "é".repeat(511)));
    }
}
