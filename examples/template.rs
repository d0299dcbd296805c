//! Checks or builds a Packer template, as it is.
//!
//!     cargo run --example template -- build examples/data/web.pkr.hcl --var greeting=Hello
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use gce_image::template::{ResolvedBuild, Template};
use gce_image::{Build, Cache, CancelHandle, Diagnostics, Event};
use gcp_emulator::Emulator;
use serde_json::{Value, json};
use support::{CloudOptions, Output, Progress, Result};
use tokio::task::JoinSet;

/// Checks or builds a Packer template, as it is.
#[derive(Parser)]
#[command(name = "template")]
struct Arguments {
    action: Action,
    /// A .pkr.hcl, .pkr.json or legacy JSON file, or a folder.
    path: PathBuf,
    /// Set a variable.
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    var: Vec<(String, String)>,
    /// Read variables from a file.
    #[arg(long, value_name = "FILE")]
    var_file: Vec<PathBuf>,
    /// Take only the builds whose name matches.
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    only: Vec<String>,
    /// Leave out the builds whose name matches.
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    except: Vec<String>,
    /// Leave out the provisioners and post-processors of this type.
    #[arg(long, value_name = "TYPE")]
    skip_provisioner: Vec<String>,
    /// Replace an image that has the new one's name.
    #[arg(long)]
    force: bool,
    /// Reuse the image of an earlier build that had the same inputs.
    #[arg(long)]
    cache: bool,
    /// Let shell-local and ansible run on this machine without --gcp.
    #[arg(long)]
    allow_local: bool,
    /// Print one JSON document on stdout, also on failure.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cloud: CloudOptions,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    /// Check the template, with no network call.
    Validate,
    /// Run its builds side by side.
    Build,
}

fn assignment(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Arguments = support::parse_arguments();
    let mut output = Output::new(arguments.json, json!({"builds": [], "diagnostics": []}));
    let outcome = run(&arguments, &mut output).await;
    output.finish(outcome)
}

async fn run(arguments: &Arguments, output: &mut Output) -> Result<()> {
    let template = load(arguments).map_err(|problems| refuse(&problems, output))?;
    show(template.warnings(), output);
    if arguments.action == Action::Validate {
        for build in template.builds() {
            output.text(format_args!("{} is valid", build.name()));
            output.push("builds", json!(build));
        }
        return Ok(());
    }

    let (cloud, emulator) = arguments.cloud.connect().await?;
    // On Google Cloud the template's own credentials apply.
    let cloud = Some(&cloud).filter(|_| !arguments.cloud.gcp);
    let builds = template
        .resolve(cloud)
        .await
        .map_err(|error| match error.diagnostics() {
            Some(problems) => refuse(problems, output),
            None => error.into(),
        })?;

    let cancel = support::cancel_on_ctrl_c();
    let mut running = JoinSet::new();
    for (index, build) in builds.into_iter().enumerate() {
        if let Some(emulator) = &emulator {
            add_projects(emulator, build.summary().options());
        }
        let work = follow(build, cancel.clone());
        running.spawn(async move { (index, work.await) });
    }
    let mut results = running.join_all().await;
    results.sort_by_key(|(index, _)| *index);

    let mut failures = 0;
    for (_, (text, result)) in results {
        failures += usize::from(!result["error"].is_null());
        output.text(text);
        output.push("builds", result);
    }
    match failures {
        0 => Ok(()),
        _ => Err(format!("{failures} of the builds failed").into()),
    }
}

fn load(arguments: &Arguments) -> std::result::Result<Template, Diagnostics> {
    // A trial on an emulator should not change this machine, or what it can reach.
    let is_trial = arguments.action == Action::Build && !arguments.cloud.gcp;
    let mut template = Template::builder()
        .path(&arguments.path)
        .maybe_cache(arguments.cache.then(Cache::default))
        .force(arguments.force)
        .local_commands(arguments.allow_local || !is_trial);
    for file in &arguments.var_file {
        template = template.var_file(file);
    }
    for (name, value) in &arguments.var {
        template = template.var(name, value);
    }
    for glob in &arguments.only {
        template = template.only(glob);
    }
    for glob in &arguments.except {
        template = template.except(glob);
    }
    for kind in &arguments.skip_provisioner {
        template = template.skip_provisioner(kind);
    }
    template.load()
}

/// Runs one build, and gives its result as text and as JSON.
async fn follow(resolved: ResolvedBuild, cancel: CancelHandle) -> (String, Value) {
    let (name, skipped) = (resolved.summary().name(), resolved.summary().skipped());
    let progress = Progress::new(name);
    let mut build = Build::start_cancelled_by(resolved.cloud(), resolved.config().clone(), &cancel);
    let mut image = None;
    let mut reuse = None;
    while let Some(event) = build.next_event().await {
        match &event {
            Event::StepStarted { step, steps, .. } => {
                progress.set_fraction(Some((*step as u64 - 1, *steps as u64)));
            }
            Event::ImageReady { image: ready, .. } => image = Some(ready.name().clone()),
            _ => {}
        }
        progress.report(event);
    }
    let (text, error, leftovers) = match build.finish().await {
        Ok(outcome) => {
            reuse = outcome.reuse().cloned();
            (outcome.to_string(), None, outcome.leftovers().to_vec())
        }
        Err(error) => {
            let text = support::describe(&error);
            (text.clone(), Some(text), error.leftovers().to_vec())
        }
    };
    let result = json!({
        "name": name, "image": image, "error": error, "leftovers": leftovers, "skipped": skipped,
        "reuse": reuse,
    });
    (format!("{name}: {text}"), result)
}

/// So that a template can be tried as it is. A project that exists is left as it was.
fn add_projects(emulator: &Emulator, options: &Value) {
    for option in ["project_id", "image_project_id"] {
        if let Some(project) = options[option].as_str() {
            let _ = emulator.add_project(project);
        }
    }
}

fn show(problems: &Diagnostics, output: &mut Output) {
    for problem in problems {
        eprintln!("{problem}");
        output.push("diagnostics", json!(problem));
    }
}

fn refuse(problems: &Diagnostics, output: &mut Output) -> Box<dyn std::error::Error> {
    show(problems, output);
    "the template has errors".into()
}
