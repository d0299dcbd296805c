//! Read, plan and apply GKE node pools, knowing beforehand what a change does to running nodes.
//!
//! Describe a pool with a [`NodePoolSpec`]. [`NodePools::plan`] compares it with the live pool and
//! returns a [`Plan`], whose every [`PlanStep`] has an [`Impact`]. [`NodePools::apply`] carries the plan
//! out, but only up to the impact that you [`Allow`].
//!
//! ```
//! use gke_nodepool::{Allow, ErrorKind, NodeConfig, NodePoolSpec, NodePools};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let emulator = gcp_emulator::Emulator::start().await?;
//! let pools = NodePools::new(&emulator.cloud()); // or `Cloud::from_env().await?`
//!
//! let web = |machine_type: &str| {
//!     NodePoolSpec::builder()
//!         .project("demo-project")
//!         .location("us-central1-a")
//!         .cluster("demo")
//!         .name("web")
//!         .node_count(3)
//!         .config(NodeConfig::builder().machine_type(machine_type).build())
//!         .build()
//! };
//! let create = pools.plan(&web("e2-medium")?).await?;
//! pools.apply(create, Allow::KeepNodes).await?;
//!
//! let larger = web("e2-standard-4")?;
//! let plan = pools.plan(&larger).await?;
//! let line = "~ machineType e2-medium -> e2-standard-4 (recreates 3 nodes)";
//! assert!(plan.to_string().contains(line));
//!
//! let refusal = pools.apply(plan.clone(), Allow::KeepNodes).await.unwrap_err();
//! assert_eq!(refusal.kind(), ErrorKind::ConsentRequired);
//!
//! let pool = pools.apply(plan, Allow::RecreateNodes).await?;
//! assert_eq!(pool.config().machine_type(), Some("e2-standard-4"));
//! assert!(pools.plan(&larger).await?.is_empty());
//! # Ok(())
//! # }
//! ```
//!
//! | To | Start at | In the repository's `docs` folder |
//! |---|---|---|
//! | Describe a pool | [`NodePoolSpec`], [`NodeConfig`] | `node-pool-specs.md` |
//! | Read pools | [`NodePools::get`], [`ObservedPool`] | `node-pools.md` |
//! | Review a change, and make it | [`Plan`], [`NodePools::apply`], [`Action`] | `node-pool-plans.md`, `node-pool-rollouts.md` |
//! | Keep one pool converged from your own loop | [`NodePools::reconcile`], [`DesiredPool`], [`Status`] | `reconciling.md` |
//! | Keep many converged in a service | [`Fleet`], [`Claim`] | `fleet.md` |
//! | Let a person consent to one held change | [`Approval`] | `fleet.md`, `reconciling.md` |
//! | Hold each customer to its own projects | [`Tenant`] | `fleet.md` |
//! | Load Config Connector's files | The module and feature `manifest` | `manifests.md` |
//! | Run as a Kubernetes controller | The module and feature `controller` | `controller.md` |
//!
//! The calls need a Tokio runtime.

#![cfg_attr(docsrs, feature(doc_cfg))]

mod apply;
mod concurrent;
#[cfg(feature = "controller")]
pub mod controller;
mod fleet;
mod google;
mod id;
mod json;
#[cfg(feature = "manifest")]
pub mod manifest;
mod observe;
mod plan;
mod pools;
mod reconcile;
mod redacted;
mod replace;
mod spec;
mod stable_hash;
mod survey;
mod tenant;

pub use gcp_types::{
    AffinityOperator, CancelHandle, Cloud, CloudBuilder, Credentials, Diagnostic, DiagnosticCode,
    Diagnostics, Error, ErrorKind, FromText, GoDuration, Input, InvalidValue, KmsKeyName, Labels,
    Location, NodeAffinity, ProjectId, RateLimit, Region, ResourceName, Result, RetryPolicy,
    RetryPolicyBuilder, Secret, Service, ServiceAccountEmail, Severity, Token, TokenSource, Zone,
    async_trait,
};

pub use apply::{
    Action, Applied, ApplyError, ApplyOutcome, BlueGreenPhase, InProgress, PoolEvent, Running,
    StepReport,
};
pub use fleet::{Claim, Fleet, FleetBuilder, Settled, StatusUpdate, StatusUpdates};
pub use id::{ClusterId, PoolId, PoolName};
pub use observe::{ObservedPool, PoolStatus};
pub use plan::{Allow, ApiCall, Change, Impact, Notice, Peak, Plan, PlanStep, plan};
pub use pools::NodePools;
pub use reconcile::{
    Approval, Condition, DeletionPolicy, DesiredPool, DesiredPoolBuilder, Reason, Reconciled,
    Status, StatusTaint,
};
pub use spec::{
    AdvancedMachineFeatures, AdvancedMachineFeaturesBuilder, Autoscaling, BandwidthTier, BatchSize,
    BestEffortProvisioning, BlueGreenSettings, BlueGreenSettingsBuilder, CertificateAuthority,
    CgroupMode, ClientCertificate, ConfidentialInstanceType, ConfidentialNodes, ContainerdConfig,
    ContainerdConfigBuilder, CpuManagerPolicy, EphemeralStorage, EphemeralStorageBuilder,
    GpuDriverVersion, GpuSharingStrategy, HostCapability, KubeletConfig, KubeletConfigBuilder,
    LinuxNodeConfig, LinuxNodeConfigBuilder, LocationPolicy, LoggingVariant, MaintenanceInterval,
    Management, ManagementBuilder, NetworkConfig, NetworkConfigBuilder, NodeAccelerator,
    NodeConfig, NodeConfigBuilder, NodeDrainConfig, NodeDrainConfigBuilder, NodeNetwork,
    NodePoolSpec, NodePoolSpecBuilder, PlacementPolicy, PlacementPolicyBuilder, PlacementType,
    PodNetwork, PodRange, PrivateRegistryAccess, ProvisioningModel, Registry, RegistryHost,
    RegistryHostBuilder, Replacement, ReservationAffinity, ReservationType, SandboxType,
    SecretVersionName, ShieldedInstanceConfig, ShieldedInstanceConfigBuilder, Swap, SwapSize,
    Taint, TaintEffect, UpgradeSettings, UpgradeStrategy, WindowsOsVersion, WorkloadMetadata,
};
pub use tenant::Tenant;

/// The typed views that an [`ObservedPool`]'s accessors return. Each borrows a part of GKE's answer.
pub mod observed {
    pub use crate::observe::{
        ObservedAccelerator, ObservedAutoscaling, ObservedBlueGreen, ObservedCertificateAuthority,
        ObservedClientCertificate, ObservedCondition, ObservedConfig, ObservedContainerd,
        ObservedKubelet, ObservedLinux, ObservedManagement, ObservedNetwork, ObservedNodeAffinity,
        ObservedNodeNetwork, ObservedPlacement, ObservedPodNetwork, ObservedRegistry,
        ObservedRegistryHeader, ObservedRegistryHost, ObservedReservationAffinity, ObservedSecret,
        ObservedSwap, ObservedSwapSize, ObservedTaint, ObservedUpgradeSettings,
    };
}
