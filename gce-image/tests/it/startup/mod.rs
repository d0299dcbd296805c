//! Startup scripts: what runs, how its end is learnt, and what the image keeps of it.

mod channels;
mod metadata;
mod reboots;
mod running;

use gce_image::{Event, Machine, Shell, Source};
use gcp_emulator::Emulator;
use gcp_types::Service;
use gcp_types::internal::send_json;
use serde_json::Value;

use crate::support::{Run, body_of, config, run};

fn with_metadata<const N: usize>(pairs: [(&str, &str); N]) -> Machine {
    Machine::builder().metadata(pairs).build()
}

/// The lines that the startup script printed.
fn script_output(run: &Run) -> Vec<&str> {
    let lines = run.events.iter().filter_map(|event| match event {
        Event::StartupOutput { line, .. } => Some(line.as_str()),
        _ => None,
    });
    lines.collect()
}

fn has_waited(run: &Run) -> bool {
    let mut events = run.events.iter();
    events.any(|event| matches!(event, Event::AwaitingStartupScript { .. }))
}

/// The `startup-script` with which the first VM was made.
fn script_sent(emulator: &Emulator) -> String {
    let body = body_of(emulator, "compute.instances.insert");
    let mut items = body["metadata"]["items"].as_array().unwrap().iter();
    let item = items.find(|item| item["key"] == "startup-script").unwrap();
    item["value"].as_str().unwrap().to_owned()
}

/// An image of Debian, changed by `command`.
async fn image_after(emulator: &Emulator, command: &str) -> Source {
    let config = config!()
        .image_family("base")
        .provision(Shell::inline([command]));
    run(emulator, config.build().unwrap()).await.outcome();
    Source::family("base")
}

/// Keeps the guest from writing attributes.
const BREAK_HTTP_TOOLS: &str = "echo 'exit 1' | sudo tee /usr/local/bin/curl >/dev/null";

/// Calls a method of the only VM, as somebody other than the build.
async fn call_vm(emulator: &Emulator, method: &str, body: Option<&Value>) -> Value {
    let mut resources = emulator.resources().into_iter();
    let vm = resources.find(|resource| resource.path().contains("/instances/"));
    let path = format!("/compute/v1/{}{method}", vm.unwrap().path());
    let verb = if body.is_some() { "POST" } else { "GET" };
    let cloud = emulator.cloud();
    send_json(&cloud, Service::Compute, verb.parse().unwrap(), &path, body)
        .await
        .unwrap()
}

async fn console(emulator: &Emulator) -> String {
    let output = call_vm(emulator, "/serialPort", None).await;
    output["contents"].as_str().unwrap().to_owned()
}
