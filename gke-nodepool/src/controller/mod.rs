//! A Kubernetes controller for Config Connector's `ContainerNodePool` objects.
//!
//! Needs the feature `controller`, and `k8s-earliest` unless your program picks a version feature
//! of `k8s-openapi` for its own use.
//!
//! ```no_run
//! use gke_nodepool::controller::{Controller, Election, Kubernetes};
//! use gke_nodepool::{CancelHandle, Result, Tenant};
//!
//! async fn serve(tenant: Tenant, stop: &CancelHandle) -> Result<()> {
//!     let controller = Controller::builder()
//!         .kubernetes(Kubernetes::in_cluster())
//!         .election(Election::new("platform", "gke-nodepool"))
//!         .tenant(tenant)
//!         .build()?;
//!     controller.run(stop).await
//! }
//! ```

// `run` wins the `lease` and starts a `term`, whose `watch` says which objects are due. A pass is
// `converge` or `finalize`: it calls the reconciler, and `record` writes the status.
mod claim;
mod connection;
mod converge;
mod crd;
mod finalize;
mod guard;
mod lease;
mod names;
mod object;
mod record;
mod refusal;
mod reservations;
mod resolve;
mod rivals;
mod run;
mod server;
mod settings;
mod shares;
mod term;
mod watch;

pub use connection::Kubernetes;
pub use crd::crd;
pub use lease::Election;
pub use settings::{Controller, ControllerBuilder};
