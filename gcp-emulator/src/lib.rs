//! A local, stateful Compute Engine and GKE for tests, with fault injection and guests that answer SSH.

mod compute;
mod emulator;
mod fault;
mod gke;
mod guest;
mod inspect;
mod server;
mod world;

pub use emulator::{Emulator, EmulatorBuilder};
pub use fault::{Fault, InjectedFault};
pub use gke::{BusyMessage, ClusterOperation};
pub use guest::{BootDelays, Guest, GuestActivity, GuestCommand, GuestUpload};
pub use inspect::{Request, Resource, ResourceKind};

/// The project that every emulator has.
pub const DEMO_PROJECT: &str = "demo-project";

/// The zone of the cluster `demo`, which every emulator has.
pub const DEMO_ZONE: &str = "us-central1-a";
