//! Converts between a `ContainerNodePool` object and a spec.

mod advice;
mod export;
mod field;
mod link;
mod origins;
mod read;
mod scalar;
mod schema;
mod sizing;
mod table;
mod write;

pub(crate) use export::minimal_spec;
pub(crate) use read::to_spec;
pub(crate) use schema::json_schema;
pub(crate) use write::to_object;

pub(super) const API_VERSION: &str = "container.cnrm.cloud.google.com/v1beta1";
pub(super) const KIND: &str = "ContainerNodePool";
pub(super) const PROJECT_ID: &str = "cnrm.cloud.google.com/project-id";

/// The annotation that holds, as JSON in a spec's stored form, what the CRD cannot say.
pub(crate) const EXTRA_FIELDS: &str = "gke-nodepool/extra-fields";

/// The annotation that holds a spec's [`Replacement`](crate::Replacement).
pub(super) const REPLACEMENT: &str = "gke-nodepool/replacement";

/// Where a pool is, unless its `spec` says otherwise.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    pub(crate) project: Option<String>,
    pub(crate) location: Option<String>,
}

/// A reference by `name` to another Kubernetes object.
#[derive(Clone, Debug)]
pub(crate) struct Reference {
    pub(crate) kind: &'static str,
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    /// Where it is in the manifest.
    pub(crate) path: String,
    /// The pool's project, which a cluster's path may have changed.
    pub(crate) project: Option<String>,
}
