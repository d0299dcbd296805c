//! A Kubernetes controller for Config Connector's `ContainerNodePool` objects.
//!
//! Needs the feature `controller`, and `k8s-earliest` unless your program picks a version feature
//! of `k8s-openapi` for its own use.
//!
//! ```
//! use gke_nodepool::controller::{Controller, Election, Kubernetes};
//! use gke_nodepool::{CancelHandle, Result, Tenant};
//!
//! async fn serve(cluster: Kubernetes, tenant: Tenant, stop: &CancelHandle) -> Result<()> {
//!     let controller = Controller::builder()
//!         .kubernetes(cluster) // in a pod, Kubernetes::in_cluster()
//!         .election(Election::new("platform", "gke-nodepool"))
//!         .tenant(tenant)
//!         .build()?;
//!     controller.run(stop).await
//! }
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # // An API server that is down, and stops the controller when asked for its Lease.
//! # let (server, stop) = (wiremock::MockServer::start().await, CancelHandle::new());
//! # let stopper = stop.clone();
//! # let answer = move |request: &wiremock::Request| {
//! #     if request.url.path().ends_with("/namespaces/platform/leases/gke-nodepool") {
//! #         stopper.cancel();
//! #     }
//! #     wiremock::ResponseTemplate::new(503)
//! # };
//! # wiremock::Mock::given(wiremock::matchers::any()).respond_with(answer).mount(&server).await;
//! # let kubeconfig = tempfile::NamedTempFile::new()?;
//! # std::fs::write(&kubeconfig, serde_json::json!({
//! #     "clusters": [{"name": "mock", "cluster": {"server": server.uri()}}],
//! #     "users": [{"name": "mock", "user": {"token": "any"}}],
//! #     "contexts": [{"name": "mock", "context": {"cluster": "mock", "user": "mock"}}],
//! #     "current-context": "mock",
//! # }).to_string())?;
//! # let emulator = gcp_emulator::Emulator::start().await?;
//! # let tenant = Tenant::new(&emulator.cloud(), ["demo-project"])?;
//! # let serving = serve(Kubernetes::from_kubeconfig(kubeconfig.path()), tenant, &stop);
//! # tokio::time::timeout(std::time::Duration::from_secs(120), serving).await??;
//! # assert!(stop.is_cancelled());
//! # Ok(())
//! # }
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
