//! Bake Compute Engine images from Rust, without Packer.
//!
//! A build starts a temporary VM, runs your steps on it over SSH, makes an image of its disk and
//! deletes the VM. Describe it with an [`ImageConfig`] and run it with [`Build`]:
//!
//! ```
//! use gce_image::{Build, File, ImageConfig, Shell, Source};
//!
//! # #[tokio::main] async fn main() -> gce_image::Result<()> {
//! # let emulator = gcp_emulator::Emulator::builder().guest(gcp_emulator::Guest::Recorder).start().await?;
//! let cloud = emulator.cloud(); // or `Cloud::from_env().await?` for Google Cloud
//!
//! let config = ImageConfig::builder()
//!     .project("demo-project")
//!     .zone("us-central1-a")
//!     .source(Source::family("debian-12"))
//!     .image_name("web-1")
//!     .image_family("web")
//!     .provision(File::content("Welcome\n", "/tmp/motd"))
//!     .provision(Shell::inline(["sudo mv /tmp/motd /etc/motd"]))
//!     .build()?;
//!
//! let mut build = Build::start(&cloud, config);
//! while let Some(event) = build.next_event().await {
//!     eprintln!("{event}");
//! }
//! let outcome = build.finish().await?;
//! assert_eq!(outcome.to_string(), "projects/demo-project/global/images/web-1");
//! # Ok(()) }
//! ```
//!
//! # What a build promises
//!
//! - Success means that the image is `READY`.
//! - A build that fails, is cancelled or is dropped deletes what it made, and nothing else. What
//!   it could not delete is in the result, as [`Leftover`]s.
//! - Secrets that a step declares are masked in every event and error.
//!
//! Implement [`Provisioner`] for a step of your own.

mod cache;
mod config;
mod engine;
mod family;
mod google;
mod ownership;
mod post;
mod provision;
mod resource;
mod set;
mod sweep;
#[cfg(feature = "template")]
pub mod template;

pub use cache::{Cache, CacheBuilder, CacheMiss, Inputs, Reuse};
pub use cache::{Prune, PruneBuilder, PruneReport, PrunedCheckpoint};
pub use config::{
    Access, AccessBuilder, Architecture, BootDisk, BootDiskBuilder, ConfidentialVm, DiskInterface,
    DiskMode, DiskType, ExistingDisk, ExistingDiskBuilder, ExtraDisk, HostMaintenance, ImageConfig,
    ImageConfigBuilder, ImageOptions, ImageOptionsBuilder, Machine, MachineBuilder, Network,
    NetworkBuilder, NewDisk, NewDiskBuilder, NicType, Provisioning, Reservation, Scheduling,
    SchedulingBuilder, ScratchDisk, ScratchDiskBuilder, SecureBootKeys, SecureBootKeysBuilder,
    ServiceAccount, ShieldedVm, ShieldedVmBuilder, Source, StartupScript, TerminationAction,
    Timeouts, TimeoutsBuilder,
};
pub use config::{HostKeyCheck, IapOptions, IapOptionsBuilder, Protocol, Route};
pub use config::{OsLogin, OsLoginBuilder, OsLoginUser};
pub use config::{Verify, VerifyBuilder};
pub use engine::{Build, BuildError, DryRun, Event, Leftover, Outcome, PlannedRequest};
pub use engine::{Phase, PhaseTime, StepDigest};
pub use family::{
    FamilyAction, FamilyChange, FamilyPlan, FamilyRollback, FamilyRollbackBuilder, FamilyUpkeep,
    FamilyUpkeepBuilder, ImageCopy, ImageCopyBuilder, ImageShare, ImageShareBuilder, Principal,
    Retire,
};
pub use gcp_comm::{
    Agent, Bastion, Certificate, Challenge, Connector, Dialer, Duplex, HostKeys, KeyKind, Login,
    PrivateKey, Prompt, PublicKey, Socks5, Socks5Builder, Ssh, SshBuilder, Tcp, TcpBuilder,
    TransferMethod, Tunnel,
};
pub use gcp_comm::{Command, Communicator, CommunicatorExt, Exit, GuestOs, Streams, Target};
pub use gcp_comm::{
    HttpProxy, HttpProxyBuilder, ServerTrust, Thumbprint, WinRm, WinRmAuth, WinRmBuilder,
};
pub use gcp_types::{
    Accelerator, AffinityOperator, CancelHandle, Cloud, Credentials, Diagnostic, DiagnosticCode,
    Diagnostics, EncryptionKey, Error, ErrorKind, GoDuration, KmsKeyName, Labels, NodeAffinity,
    ProjectId, RateLimit, Region, ResourceName, Result, RetryPolicy, Secret, ServiceAccountEmail,
    Severity, Zone, async_trait,
};
pub use post::{
    Artifact, BuildFacts, Export, ExportBuilder, Import, ImportBuilder, Manifest, ManifestBuilder,
    PostContext, PostProcessor, PostSequence,
};
pub use provision::{
    Ansible, AnsibleLocal, File, LocalShell, OutputStream, PowerOff, Provisioner, Reboot, Shell,
    Step, StepContext, WindowsRestart,
};
pub use provision::{ExecutionPolicy, PowerShell, WindowsShell};
pub use resource::{Image, Resource, ResourceKind};
pub use set::{BuildSet, BuildSetBuilder, SetEvent, SetReport};
pub use sweep::{Sweep, SweepBuilder, SweepReport, SweepStatus, SweptResource};
