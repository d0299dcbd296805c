//! Config Connector's `ContainerNodePool` manifests, read unchanged and written back.
//!
//! Needs the feature `manifest`. [`Manifests::builder`] reads YAML and JSON into the same
//! [`NodePoolSpec`] that the builder makes, through the same checks and without the network.
//! [`Manifest::to_yaml`] goes the other way.
//!
//! ```
//! use gke_nodepool::manifest::Manifests;
//!
//! let yaml = "
//! apiVersion: container.cnrm.cloud.google.com/v1beta1
//! kind: ContainerNodePool
//! metadata:
//!   name: web
//! spec:
//!   location: us-central1-a
//!   clusterRef:
//!     external: demo
//!   nodeCount: 3
//! ";
//! let load = |yaml: &str| Manifests::builder().text("web.yaml", yaml).project("acme-prod").load();
//!
//! let manifests = load(yaml)?;
//! assert_eq!(
//!     manifests.pools()[0].spec().id().to_string(),
//!     "projects/acme-prod/locations/us-central1-a/clusters/demo/nodePools/web",
//! );
//!
//! let problems = load(&yaml.replace("nodeCount", "nodeCuont")).unwrap_err();
//! assert!(problems.to_string().starts_with("web.yaml:10: spec.nodeCuont: "));
//! # Ok::<(), gke_nodepool::Diagnostics>(())
//! ```

mod annotations;
mod convert;
mod copied;
mod kinds;
#[cfg(feature = "controller")]
pub(crate) mod live;
mod loader;
mod object;
mod placeholders;
mod pool;
mod references;
mod source;
mod spelling;
pub(crate) mod yaml;

use std::path::{Path, PathBuf};
use std::time::Duration;

use gcp_types::{Input, Result};
use serde_json::Value;

pub use annotations::StateIntoSpec;
pub use loader::{Manifests, ManifestsBuilder};
pub use references::{Reference, Resolver};

use crate::{DeletionPolicy, DesiredPool, NodePoolSpec, NodePools, PoolId};
use annotations::Annotations;

/// One `ContainerNodePool`: a spec, and the annotations that say how to manage its pool.
///
/// It comes from [`Manifests`], from [`NodePools::export`], or from a [`NodePoolSpec`].
#[derive(Clone, Debug)]
pub struct Manifest {
    spec: NodePoolSpec,
    annotations: Annotations,
    place: Option<(PathBuf, u64)>,
}

impl Manifest {
    /// The pool that it describes.
    pub fn spec(&self) -> &NodePoolSpec {
        &self.spec
    }

    /// Whether the pool goes when the manifest does. [`NodePools::delete`] takes only a pool's id,
    /// so ask this first. A pool that is only observed is always abandoned.
    pub fn deletion_policy(&self) -> DeletionPolicy {
        self.annotations.fate()
    }

    /// Whether its pool must be left as it is: the annotation `gke-nodepool/observe-only`.
    pub fn is_observe_only(&self) -> bool {
        self.annotations.observe_only
    }

    /// The annotation `state-into-spec`.
    pub fn state_into_spec(&self) -> StateIntoSpec {
        self.annotations.state_into_spec
    }

    /// How often to look for drift: ten minutes unless `reconcile-interval-in-seconds` says
    /// otherwise, and `None` where that is 0.
    pub fn reconcile_interval(&self) -> Option<Duration> {
        Some(self.annotations.interval).filter(|interval| !interval.is_zero())
    }

    /// The file that it was loaded from.
    pub fn file(&self) -> Option<&Path> {
        self.place.as_ref().map(|(file, _)| file.as_path())
    }

    /// The line on which it starts in that file, counted from 1.
    pub fn line(&self) -> Option<u64> {
        self.place.as_ref().map(|&(_, line)| line)
    }

    /// The Kubernetes object. Its references are all `external`, so it loads by itself.
    pub fn to_json(&self) -> Value {
        let mut object = convert::to_object(&self.spec);
        for (key, value) in self.annotations.entries() {
            object["metadata"]["annotations"][key] = value.into();
        }
        object
    }

    /// The object as one YAML document, which loads back to an equal spec.
    ///
    /// Text that kubectl's YAML 1.1 would take for something else, such as `no`, is quoted.
    pub fn to_yaml(&self) -> String {
        yaml::write(&self.to_json())
    }
}

impl From<NodePoolSpec> for Manifest {
    fn from(spec: NodePoolSpec) -> Self {
        Self {
            spec,
            annotations: Annotations::default(),
            place: None,
        }
    }
}

/// Takes the consent, the deletion policy and the interval from the annotations. Unless they say
/// otherwise, nodes may be recreated, as under Config Connector.
impl From<Manifest> for DesiredPool {
    fn from(manifest: Manifest) -> Self {
        let annotations = manifest.annotations;
        Self::builder(manifest.spec)
            .allow(annotations.allow)
            .disrupt_on_adoption(annotations.disrupt_on_adoption)
            .observe_only(annotations.observe_only)
            .deletion_policy(annotations.fate())
            .interval(annotations.interval)
            .build()
    }
}

impl NodePools {
    /// Reads a pool and describes it in a minimal manifest, which plans no change.
    ///
    /// Needs the feature `manifest`.
    ///
    /// # Errors
    ///
    /// Those of [`get`](Self::get).
    pub async fn export(&self, pool: impl Into<Input<PoolId>>) -> Result<Manifest> {
        let pool = self.get(pool).await?;
        let in_beta = self.google.beta().get_pool(pool.id()).await?;
        convert::minimal_spec(&pool, &in_beta).map(Manifest::from)
    }
}

/// A JSON Schema of a `ContainerNodePool`, for editors to complete and check manifests with.
pub fn json_schema() -> Value {
    convert::json_schema()
}
