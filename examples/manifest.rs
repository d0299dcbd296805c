//! Checks, plans and applies Config Connector's `ContainerNodePool` manifests, without Kubernetes.
//!
//!     cargo run --example manifest -- apply examples/data/pools.yaml
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod support;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use gcp_emulator::Emulator;
use gke_nodepool::DeletionPolicy;
use gke_nodepool::manifest::{Manifests, json_schema};
use gke_nodepool::{
    Allow, CancelHandle, Diagnostic, DiagnosticCode, Diagnostics, ErrorKind, Location, NodePools,
    Plan, PoolEvent, PoolId, ProjectId,
};
use serde_json::{Value, json};
use support::{CloudOptions, Output, Progress, Result};

const DEMO_PROJECT: &str = "demo-project";

/// Checks, plans and applies ContainerNodePool manifests.
#[derive(Parser)]
#[command(name = "manifest")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON document on stdout, also on failure.
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    cloud: CloudOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Check manifests, without any network call.
    Validate(Files),
    /// Show what applying would do to each pool and its nodes.
    Plan(Files),
    /// Make the pools match their manifests.
    Apply(Files),
    /// Delete the pools, except those whose deletion-policy is abandon.
    Delete(Files),
    /// Print a live pool as Pulumi's getNodePool gives it.
    Get(Pool),
    /// Print a live pool as a manifest.
    Export(Pool),
    /// Print a JSON Schema of manifests, for editors.
    Schema,
}

#[derive(Args)]
struct Files {
    /// YAML or JSON files, or folders of them.
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// The project of manifests that name none.
    #[arg(long)]
    project: Option<ProjectId>,
    /// The zone or region of manifests that name none.
    #[arg(long)]
    location: Option<Location>,
    /// The most that apply may do: keep-nodes (the default), remove-nodes, recreate-nodes or
    /// replace-pool. Delete refuses an explicit keep-nodes.
    #[arg(long)]
    allow: Option<Allow>,
}

#[derive(Args)]
struct Pool {
    /// projects/P/locations/L/clusters/C/nodePools/N
    id: PoolId,
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Arguments = support::parse_arguments();
    let empty = match arguments.command {
        Command::Validate(_) | Command::Delete(_) => json!({"pools": [], "diagnostics": []}),
        Command::Plan(_) | Command::Apply(_) => json!({"plans": [], "diagnostics": []}),
        Command::Get(_) | Command::Export(_) | Command::Schema => json!({}),
    };
    let mut session = Session {
        cloud: arguments.cloud,
        emulator: None,
        cancel: support::cancel_on_ctrl_c(),
        output: Output::new(arguments.json, empty),
    };
    let outcome = session.run(&arguments.command).await;
    session.output.finish(outcome)
}

struct Session {
    cloud: CloudOptions,
    emulator: Option<Emulator>,
    cancel: CancelHandle,
    output: Output,
}

impl Session {
    async fn run(&mut self, command: &Command) -> Result<()> {
        match command {
            Command::Validate(files) => {
                for spec in self.load(files)?.specs() {
                    self.output.text(format!("{} is valid", spec.id()));
                    self.output.push("pools", json!(spec.as_json()));
                }
            }
            Command::Plan(files) => drop(self.plan(files).await?),
            Command::Apply(files) => self.apply(files).await?,
            Command::Delete(files) => self.delete(files).await?,
            Command::Get(Pool { id }) => {
                let pools = self.connect(None).await?;
                self.show(json!(self.unless_cancelled(pools.get(id)).await??));
            }
            Command::Export(Pool { id }) => {
                let pools = self.connect(None).await?;
                let manifest = self.unless_cancelled(pools.export(id)).await??;
                self.output.text(manifest.to_yaml().trim_end());
                self.output.document = manifest.to_json();
            }
            Command::Schema => self.show(json_schema()),
        }
        Ok(())
    }

    fn load(&mut self, files: &Files) -> Result<Manifests> {
        let load = |project: Option<&str>| {
            Manifests::builder()
                .paths(&files.paths)
                .maybe_project(project)
                .maybe_location(files.location.as_ref())
                .load()
        };
        let mut loaded = load(files.project.as_ref().map(ProjectId::as_str));
        if self.cloud.is_embedded() && loaded.as_ref().is_err_and(lacks_project) {
            eprintln!(
                "A manifest names no project, so --project is the emulator's {DEMO_PROJECT}."
            );
            loaded = load(Some(DEMO_PROJECT));
        }
        let diagnostics = loaded.as_ref().map_or_else(|all| all, Manifests::warnings);
        for diagnostic in diagnostics {
            eprintln!("{diagnostic}");
            self.output.push("diagnostics", json!(diagnostic));
        }
        Ok(loaded.map_err(|_| "the manifests are not valid")?)
    }

    /// The embedded emulator is given the clusters that the manifests name.
    async fn connect(&mut self, manifests: Option<&Manifests>) -> Result<NodePools> {
        let (cloud, emulator) = self.unless_cancelled(self.cloud.connect()).await??;
        let pools = NodePools::new(&cloud);
        if let (Some(emulator), Some(manifests)) = (&emulator, manifests) {
            let mut projects = BTreeSet::from([DEMO_PROJECT]);
            let ids = manifests.pools().iter().map(|pool| pool.spec().id());
            for cluster in ids.map(PoolId::cluster_id).collect::<BTreeSet<_>>() {
                if pools.list(cluster).await.is_err() {
                    eprintln!("Adding the cluster {cluster} to the emulator.");
                    if projects.insert(cluster.project().as_str()) {
                        emulator.add_project(cluster.project().as_str())?;
                    }
                    emulator.put_cluster(&cluster.to_string(), json!({}))?;
                }
            }
        }
        self.emulator = emulator;
        Ok(pools)
    }

    async fn plan(&mut self, files: &Files) -> Result<(NodePools, Vec<Plan>)> {
        let manifests = self.load(files)?;
        let pools = self.connect(Some(&manifests)).await?;
        let specs = manifests.specs();
        let (mut plans, mut failures) = (Vec::new(), Vec::new());
        let all = self.unless_cancelled(pools.plan_all(&specs)).await?;
        for (manifest, planned) in manifests.pools().iter().zip(all) {
            match planned {
                Ok(plan) => {
                    self.output.text(&plan);
                    self.output.push("plans", without_headers(plan_json(&plan)));
                    if manifest.is_observe_only() {
                        eprintln!("{} is only observed, and is left as it is.", plan.pool());
                    } else {
                        plans.push(plan);
                    }
                }
                Err(error) => failures.push(support::describe(&error)),
            }
        }
        if !failures.is_empty() {
            return Err(failures.join("\n").into());
        }
        Ok((pools, plans))
    }

    async fn apply(&mut self, files: &Files) -> Result<()> {
        let (pools, plans) = self.plan(files).await?;
        let allow = files.allow.unwrap_or_default();
        // The library checks each plan by itself, which could stop a set of pools halfway.
        let refusals = plans.iter().filter_map(|plan| refusal(plan, allow));
        let refusals: Vec<String> = refusals.collect();
        if !refusals.is_empty() {
            return Err(format!("nothing was changed:\n  {}", refusals.join("\n  ")).into());
        }
        for plan in plans.into_iter().filter(|plan| !plan.is_empty()) {
            let pool = plan.pool().clone();
            let progress = Progress::new(pool.name());
            let apply = pools.apply(plan, allow);
            let mut running = apply.cancelled_by(&self.cancel).start();
            while let Some(event) = running.next_event().await {
                report(&progress, &event);
            }
            drop(progress);
            let outcome = running.finish().await;
            let steps = outcome
                .as_ref()
                .map_or_else(|e| e.steps(), |done| done.steps());
            self.output.push(
                "applied",
                without_headers(json!({"pool": pool, "steps": steps})),
            );
            outcome?;
            self.output.text(format!("Applied {pool}"));
        }
        Ok(())
    }

    async fn delete(&mut self, files: &Files) -> Result<()> {
        if files.allow == Some(Allow::KeepNodes) {
            return Err(
                "nothing was deleted: --allow keep-nodes forbids removing a pool's nodes".into(),
            );
        }
        let manifests = self.load(files)?;
        let pools = self.connect(Some(&manifests)).await?;
        for manifest in manifests.pools() {
            let mut pool = manifest.spec().id().clone();
            let result = if manifest.deletion_policy() == DeletionPolicy::Abandon {
                "abandoned"
            } else {
                let mut result = "absent";
                // A name prefix or a half-done replacement leaves pools under other names.
                loop {
                    match self.unless_cancelled(pools.find(manifest.spec())).await? {
                        Ok(Some(found)) => pool = found.id().clone(),
                        Err(error) if error.kind() != ErrorKind::MissingDependency => Err(error)?,
                        _ => break result,
                    }
                    if !self.delete_pool(&pools, &pool).await? {
                        break result;
                    }
                    result = "deleted";
                }
            };
            self.output.text(format!("{pool}: {result}"));
            self.output
                .push("pools", json!({"pool": pool, "result": result}));
        }
        Ok(())
    }

    async fn delete_pool(&self, pools: &NodePools, pool: &PoolId) -> Result<bool> {
        let progress = Progress::new(pool.name());
        let mut running = pools.delete(pool).cancelled_by(&self.cancel).start();
        while let Some(event) = running.next_event().await {
            report(&progress, &event);
        }
        Ok(running.finish().await?)
    }

    /// For reads, which can simply be dropped.
    async fn unless_cancelled<T>(&self, read: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            value = read => Ok(value),
            () = self.cancel.cancelled() => Err("cancelled".into()),
        }
    }

    fn show(&mut self, document: Value) {
        self.output.text(format!("{document:#}"));
        self.output.document = document;
    }
}

fn lacks_project(problems: &Diagnostics) -> bool {
    let is_missing = |problem: &&Diagnostic| problem.code() == DiagnosticCode::MissingValue;
    let mut missing = problems.iter().filter(is_missing);
    missing.any(|problem| problem.path().ends_with("/project-id"))
}

fn plan_json(plan: &Plan) -> Value {
    let steps = plan.steps().iter().map(|step| {
        json!({
            "fields": step.fields().collect::<Vec<_>>(),
            "impact": step.impact(),
            "call": step.call(),
            "changes": step.changes(),
            "nodes": step.nodes(),
        })
    });
    json!({"pool": plan.pool(), "steps": steps.collect::<Value>(), "notices": plan.notices()})
}

/// A registry's headers carry its credentials, and plans end up in logs.
fn without_headers(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_headers).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, value)| match key == "header" && value.is_array() {
                true => (key, "(hidden)".into()),
                false => (key, without_headers(value)),
            })
            .collect(),
        other => other,
    }
}

fn refusal(plan: &Plan, allow: Allow) -> Option<String> {
    let (pool, impact) = (plan.pool(), plan.impact());
    let worst = plan.steps().iter().filter(|step| step.impact() == impact);
    let fields = worst
        .flat_map(|step| step.fields())
        .collect::<Vec<_>>()
        .join(", ");
    (!allow.permits(impact)).then(|| format!("{pool}: {fields} needs --allow {impact}"))
}

fn report(progress: &Progress, event: &PoolEvent) {
    match *event {
        PoolEvent::StepStarted { .. } => progress.set_fraction(None),
        PoolEvent::NodesDone { done, total, .. } => progress.set_fraction(Some((done, total))),
        _ => {}
    }
    progress.report(event);
}
