//! Bake Compute Engine images from Rust, without Packer.
//!
//! A build starts a temporary VM, runs your steps on it over SSH or WinRM, makes an image of its
//! disk and deletes the VM. Describe it with an [`ImageConfig`] and run it with [`Build`]:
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
//! # Where to look
//!
//! | To | Use | Page of the manual |
//! |---|---|---|
//! | Choose the VM | [`Machine`], [`BootDisk`], [`Network`], [`ImageOptions`] | `image-options.md` |
//! | Reach it | [`Access`], [`Route`], [`OsLogin`] | `access.md` |
//! | Change it | [`Shell`], [`File`], [`Reboot`], [`Ansible`], [`Step`], your own [`Provisioner`] | `steps.md` |
//! | Build Windows | [`PowerShell`], [`WindowsRestart`], [`PowerOff`] | `windows.md` |
//! | See what a build would do | [`DryRun`] | `preflight.md` |
//! | Skip work that is done | [`Cache`], [`Inputs`], [`Prune`] | `cache.md` |
//! | Test an image before publishing it | [`Verify`] | `verifying.md` |
//! | Export, import or record it | [`Export`], [`Import`], [`Manifest`], your own [`PostProcessor`] | `post-processors.md` |
//! | Look after a family | [`FamilyUpkeep`], [`FamilyRollback`], [`ImageShare`], [`ImageCopy`] | `families.md` |
//! | Run many builds | [`BuildSet`] | `build-sets.md` |
//! | Remove what builds left | [`Sweep`] | `sweep.md` |
//! | Run a Packer template | The module `template`, under the feature of that name | `templates.md` |
//!
//! The manual is in the repository's `docs` folder.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod cache;
mod config;
mod engine;
mod family;
mod google;
mod local_file;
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
    Dialer, Duplex, Exit, GuestOs, HostKeys, HttpProxy, HttpProxyBuilder, KeyKind, Login, Output,
    PrivateKey, Progress, Prompt, PublicKey, Reader, ServerTrust, Socks5, Socks5Builder, Ssh,
    SshBuilder, Streams, Target, Tcp, TcpBuilder, Thumbprint, TransferEvent, TransferEvents,
    TransferMethod, Transferred, Tunnel, WinRm, WinRmAuth, WinRmBuilder, Writer,
};
pub use gcp_types::{
    Accelerator, AffinityOperator, CancelHandle, Cloud, CloudBuilder, Credentials, Diagnostic,
    DiagnosticCode, Diagnostics, EncryptionKey, Error, ErrorKind, FromText, GoDuration, Input,
    InvalidValue, KmsKeyName, Labels, Location, NodeAffinity, ProjectId, RateLimit, Region,
    ResourceName, Result, RetryPolicy, RetryPolicyBuilder, Secret, Service, ServiceAccountEmail,
    Severity, Token, TokenSource, Zone, async_trait,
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
