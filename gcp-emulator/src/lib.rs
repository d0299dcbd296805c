//! A local, stateful Compute Engine and GKE for tests, with fault injection and guests that answer SSH.
//!
//! An [`Emulator`] is a real HTTP server on loopback. Give its [`cloud`](Emulator::cloud) to
//! `gce-image` or `gke-nodepool`, or its [`endpoint`](Emulator::endpoint) to any other client. It
//! refuses what Google refuses, and answers 501 to what it does not implement.
//!
//! ```
//! use gcp_emulator::{Emulator, Fault};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let emulator = Emulator::start().await?;
//! emulator.inject(Fault::refuse("compute.images.getFromFamily", 503, "backendError"))?;
//!
//! let base = emulator.endpoint();
//! let url = format!("{base}/compute/v1/projects/debian-cloud/global/images/family/debian-12");
//! let client = reqwest::Client::builder().no_proxy().build()?;
//! for expected in [503, 200] {
//!     assert_eq!(client.get(&url).bearer_auth("any").send().await?.status(), expected);
//! }
//! assert_eq!(emulator.requests().len(), 2);
//! # Ok(()) }
//! ```
//!
//! # What exists at the start
//!
//! - The project `demo-project`, with the cluster `demo` in `us-central1-a`, which has no pools.
//! - The zones of 34 regions, with the common machine and accelerator types.
//! - The public image projects, with families such as `debian-12`, `ubuntu-2404-lts-amd64`,
//!   `rocky-linux-9`, `cos-stable` and `windows-2022`.
//!
//! Any token may do anything, and [`Emulator::add_token`] only says whose it is. To deny a project,
//! inject `Fault::refuse("*", 403, "forbidden").path_containing("projects/shop/").always()`.
//!
//! # Whether commands really run
//!
//! By default that depends on the machine. Where the [sandbox](Guest::Sandbox) does not work, the
//! [recorder](Guest::Recorder) takes its place, and **every command succeeds without running**. A
//! test that depends on what a command does should start with
//! `Emulator::builder().guest(Guest::Sandbox)`, which fails there. To test a failing step or check
//! on any machine, choose the recorder and give it a [`GuestAnswer`].
//!
//! # Compatibility
//!
//! Items marked `#[doc(hidden)]` are hooks for the repository's own tests. They are outside the
//! compatibility promise: any release may change or remove them.
//!
//! The manual has more, in the repository's `docs/emulator.md` and `docs/guests.md`.

// First, so that rustdoc shows `start` and `cloud` above the other modules' methods.
mod emulator;

mod compute;
mod fault;
mod gke;
mod grpc;
mod guest;
mod iap;
mod identity;
mod inspect;
mod json;
mod kms;
mod os_login;
mod secrets;
mod server;
mod storage;
mod world;

pub use compute::Policy;
pub use emulator::{Emulator, EmulatorBuilder};
pub use fault::{Fault, InjectedFault};
pub use gcp_types::{Cloud, Error, ErrorKind, InvalidValue, Result};
#[doc(hidden)]
pub use gke::{BusyMessage, ClusterOperation};
pub use guest::{BootDelays, Guest, GuestActivity, GuestAnswer, GuestCommand, GuestUpload};
#[doc(hidden)]
pub use iap::LinkDrop;
pub use inspect::{Request, Resource, ResourceKind};

/// The project that every emulator has.
pub const DEMO_PROJECT: &str = "demo-project";

/// The account of every token that was given no other.
pub const DEMO_ACCOUNT: &str = "builder@demo-project.iam.gserviceaccount.com";

/// The zone of the cluster `demo`, which every emulator has.
pub const DEMO_ZONE: &str = "us-central1-a";
