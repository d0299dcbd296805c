//! Lists, or deletes, what killed image builds have left in a project.
//!
//!     cargo run --example sweep -- --project demo-project --delete
#![allow(clippy::print_stdout, clippy::print_stderr)]

#[expect(dead_code, unused_imports, reason = "other examples use the rest")]
mod support;

use std::process::ExitCode;

use clap::Parser;
use gce_image::{GoDuration, ProjectId, Sweep};
use serde_json::json;
use support::{CloudOptions, Output, Progress, Result};

/// Lists, or deletes, what killed image builds have left in a project.
#[derive(Parser)]
#[command(name = "sweep")]
struct Arguments {
    /// The project in which the builds ran.
    #[arg(long)]
    project: ProjectId,
    /// Take only what builds of this owner made.
    #[arg(long)]
    owner: Option<String>,
    /// Take what is at least this old, such as 2h, even from a running build. Without it, only
    /// what has expired is taken.
    #[arg(long, value_name = "AGE")]
    older_than: Option<GoDuration>,
    /// Delete what is found.
    #[arg(long)]
    delete: bool,
    /// Print one JSON document on stdout, also on failure.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cloud: CloudOptions,
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Arguments = support::parse_arguments();
    let mut output = Output::new(arguments.json, json!({"resources": []}));
    let sweep = Sweep::builder()
        .project(&arguments.project)
        .maybe_owner(arguments.owner.as_deref())
        .maybe_older_than(arguments.older_than)
        .cancelled_by(&support::cancel_on_ctrl_c())
        .build();
    match sweep {
        Ok(sweep) => {
            let outcome = run(&sweep, &arguments, &mut output).await;
            output.finish(outcome)
        }
        Err(wrong_usage) => {
            output.finish(Err(wrong_usage.into()));
            ExitCode::from(2)
        }
    }
}

async fn run(sweep: &Sweep, arguments: &Arguments, output: &mut Output) -> Result<()> {
    let (cloud, _emulator) = arguments.cloud.connect().await?;
    let progress = Progress::new(&arguments.project);
    let report = if arguments.delete {
        progress.report("Sweeping");
        sweep.delete(&cloud).await?
    } else {
        progress.report("Searching; nothing is deleted without --delete");
        sweep.find(&cloud).await?
    };
    drop(progress);

    output.text(&report);
    output.document = json!(report);
    if !report.is_complete() {
        return Err("the sweep is incomplete".into());
    }
    Ok(())
}
