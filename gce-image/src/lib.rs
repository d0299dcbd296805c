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
#![cfg_attr(docsrs, feature(doc_cfg))]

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

pub use cache::{
    Cache, CacheBuilder, CacheMiss, Inputs, Prune, PruneBuilder, PruneReport, PrunedCheckpoint,
    Reuse,
};
pub use config::{
    Access, AccessBuilder, Architecture, BootDisk, BootDiskBuilder, ConfidentialVm, DiskInterface,
    DiskMode, DiskType, ExistingDisk, ExistingDiskBuilder, ExtraDisk, HostKeyCheck,
    HostMaintenance, IapOptions, IapOptionsBuilder, ImageConfig, ImageConfigBuilder, ImageOptions,
    ImageOptionsBuilder, Machine, MachineBuilder, Network, NetworkBuilder, NewDisk, NewDiskBuilder,
    NicType, OsLogin, OsLoginBuilder, OsLoginUser, Protocol, Provisioning, Reservation, Route,
    Scheduling, SchedulingBuilder, ScratchDisk, ScratchDiskBuilder, SecureBootKeys,
    SecureBootKeysBuilder, ServiceAccount, ShieldedVm, ShieldedVmBuilder, Source, StartupScript,
    TerminationAction, Timeouts, TimeoutsBuilder, Verify, VerifyBuilder,
};
pub use engine::{
    Build, BuildError, DryRun, Event, Leftover, Outcome, Phase, PhaseTime, PlannedRequest,
    StepDigest,
};
pub use family::{
    FamilyAction, FamilyChange, FamilyPlan, FamilyRollback, FamilyRollbackBuilder, FamilyUpkeep,
    FamilyUpkeepBuilder, ImageCopy, ImageCopyBuilder, ImageShare, ImageShareBuilder, Principal,
    Retire,
};
pub use gcp_comm::{
    Agent, Bastion, Certificate, Challenge, Command, Communicator, CommunicatorExt, Connector,
    Dialer, Duplex, Exit, GuestOs, HostKeys, HttpProxy, HttpProxyBuilder, KeyKind, Login,
    PrivateKey, Prompt, PublicKey, ServerTrust, Socks5, Socks5Builder, Ssh, SshBuilder, Streams,
    Target, Tcp, TcpBuilder, Thumbprint, TransferMethod, Tunnel, WinRm, WinRmAuth, WinRmBuilder,
};
pub use gcp_types::{
    Accelerator, AffinityOperator, CancelHandle, Cloud, Credentials, Diagnostic, DiagnosticCode,
    Diagnostics, EncryptionKey, Error, ErrorKind, GoDuration, Input, InvalidValue, KmsKeyName,
    Labels, NodeAffinity, ProjectId, RateLimit, Region, ResourceName, Result, RetryPolicy, Secret,
    Service, ServiceAccountEmail, Severity, Token, TokenSource, Zone, async_trait,
};
pub use post::{
    Artifact, BuildFacts, Export, ExportBuilder, Import, ImportBuilder, Manifest, ManifestBuilder,
    PostContext, PostProcessor, PostSequence,
};
pub use provision::{
    Ansible, AnsibleLocal, ExecutionPolicy, File, LocalShell, OutputStream, PowerOff, PowerShell,
    Provisioner, Reboot, Shell, Step, StepContext, WindowsRestart, WindowsShell,
};
pub use resource::{Image, Resource, ResourceKind};
pub use set::{BuildSet, BuildSetBuilder, SetEvent, SetReport};
pub use sweep::{Sweep, SweepBuilder, SweepReport, SweepStatus, SweptResource};
