//! A Kubernetes controller for Config Connector's ContainerNodePool objects.
//!
//!     cargo run --example controller -- --kubeconfig ~/.kube/config --gcp --project acme-prod
#![allow(clippy::print_stdout, clippy::print_stderr)]

#[path = "support/log.rs"]
mod log;
#[expect(dead_code, unused_imports, reason = "other examples use the rest")]
mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgGroup, Parser};
use gke_nodepool::controller::{Controller, Election, Kubernetes};
use gke_nodepool::{CancelHandle, GoDuration, ProjectId, Tenant};
use support::{CloudOptions, Result};

/// Keeps GKE node pools as a cluster's ContainerNodePool objects describe them.
#[derive(Parser)]
#[command(name = "controller")]
#[command(group(ArgGroup::new("kubernetes").required(true).args(["kubeconfig", "in_cluster"])))]
// Beside an empty emulator, real objects would be told that their pools are gone.
#[command(group(ArgGroup::new("google").required(true).args(["gcp", "endpoint"])))]
#[command(mut_args(|option| option.help_heading(None)))]
struct Arguments {
    /// Reach Kubernetes through this file.
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Use this context of the file in place of its current one.
    #[arg(long, conflicts_with = "in_cluster")]
    context: Option<String>,
    /// Reach Kubernetes as this pod's service account.
    #[arg(long)]
    in_cluster: bool,
    /// Watch only this namespace. Can be repeated.
    #[arg(long)]
    namespace: Option<Vec<String>>,
    /// Act only on objects with these labels, such as shard=1.
    #[arg(long)]
    selector: Option<String>,
    /// Allow pools only in this project. Can be repeated.
    #[arg(long)]
    project: Option<Vec<ProjectId>>,
    /// The name of the Lease. Each shard needs its own.
    #[arg(long, default_value = "gke-nodepool")]
    lease: String,
    /// The namespace of the Lease.
    #[arg(long, default_value = "gke-nodepool")]
    lease_namespace: String,
    /// This replica's name in the Lease.
    #[arg(long)]
    identity: Option<String>,
    /// How long the others wait for a silent leader.
    #[arg(long, default_value = "30s")]
    lease_duration: GoDuration,
    /// How long after its last renewal a leader still writes.
    #[arg(long, default_value = "15s")]
    renew_deadline: GoDuration,
    /// The pause between renewals.
    #[arg(long, default_value = "3s")]
    retry_period: GoDuration,
    #[command(flatten)]
    cloud: CloudOptions,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = run(Arguments::parse()).await else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {}", support::describe(&*error));
    let is_misused = error.is::<gke_nodepool::Diagnostics>();
    ExitCode::from(if is_misused { 2 } else { 1 })
}

async fn run(arguments: Arguments) -> Result<()> {
    log::to_stderr()?;
    let cancel = support::cancel_on_ctrl_c();
    cancel_on_sigterm(&cancel)?;

    let mut kubernetes = arguments
        .kubeconfig
        .map_or_else(Kubernetes::in_cluster, Kubernetes::from_kubeconfig);
    if let Some(context) = arguments.context {
        kubernetes = kubernetes.context(context);
    }
    let mut election = Election::new(arguments.lease_namespace, arguments.lease)
        .lease_duration(arguments.lease_duration.into())
        .renew_deadline(arguments.renew_deadline.into())
        .retry_period(arguments.retry_period.into());
    if let Some(identity) = arguments.identity {
        election = election.identity(identity);
    }
    let (cloud, _) = arguments.cloud.connect().await?;
    let tenant = match &arguments.project {
        Some(projects) => Tenant::new(&cloud, projects)?,
        None => Tenant::with_any_project(&cloud),
    };

    let controller = Controller::builder()
        .kubernetes(kubernetes)
        .election(election)
        .maybe_namespaces(arguments.namespace)
        .maybe_label_selector(arguments.selector)
        .tenant(tenant)
        .build()?;
    Ok(controller.run(&cancel).await?)
}

/// That is how Kubernetes asks a pod to stop.
fn cancel_on_sigterm(cancel: &CancelHandle) -> Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut sigterm, cancel) = (signal(SignalKind::terminate())?, cancel.clone());
        tokio::spawn(async move {
            sigterm.recv().await;
            cancel.cancel();
        });
    }
    Ok(())
}
