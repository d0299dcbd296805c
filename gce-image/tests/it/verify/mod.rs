//! An image is tested on a VM of its own, and published only if it passes.

mod mistakes;
mod publishing;
mod replacing;
mod results;
mod test_vm;

use gce_image::{Error, ErrorKind, Provisioner, Result, StepContext, Verify, async_trait};
use gcp_emulator::Emulator;
use serde_json::{Value, json};

use crate::support::{json_of, recorder};

const OLD_PATH: &str = "projects/demo-project/global/images/web-0";
const INSERT_VM: &str = "compute.instances.insert";
const PATCH: &str = "compute.images.patch";
const RAW_KEY: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";

/// A builder for `web-1` in the family `web`.
macro_rules! web {
    () => {
        crate::support::config!()
            .image_name("web-1")
            .image_family("web")
    };
}
use web;

#[derive(Debug)]
enum Check {
    Passes,
    Fails,
}

#[async_trait]
impl Provisioner for Check {
    fn name(&self) -> String {
        "port 80".to_owned()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        context.say(&format!("on {}\n", context.source_image().name()));
        match self {
            Self::Passes => Ok(()),
            Self::Fails => Err(Error::new(ErrorKind::CommandFailed, "nothing listens")),
        }
    }
}

fn checking(check: Check) -> Verify {
    Verify::builder().check(check).build()
}

/// The family `web` has the one image `name`.
async fn with_family(name: &str) -> Emulator {
    let emulator = recorder().await;
    let old = json!({"name": name, "family": "web", "description": "old"});
    emulator.add_image("demo-project", old).unwrap();
    emulator
}

/// The method of each change, without `compute.`.
fn changes(emulator: &Emulator) -> Vec<String> {
    let requests = emulator.requests();
    let changes = requests
        .iter()
        .filter(|call| call.query("requestId").is_some() || call.method().ends_with("setLabels"));
    let methods = changes.map(|call| call.method().replace("compute.", ""));
    methods.collect()
}

fn bodies(emulator: &Emulator, method: &str) -> Vec<Value> {
    let requests = emulator.requests();
    let calls = requests.iter().filter(|call| call.method() == method);
    calls.map(|call| call.body().clone()).collect()
}

fn is_temporary(emulator: &Emulator, path: &str) -> bool {
    json_of(emulator, path)["labels"]["gce-image-expires"].is_string()
}

/// Not even a sweep of all that is temporary, however young, finds anything.
async fn assert_a_sweep_takes_nothing(emulator: &Emulator) {
    let sweep = gce_image::Sweep::builder().project("demo-project");
    let sweep = sweep.older_than(std::time::Duration::ZERO).build().unwrap();
    let report = sweep.delete(&emulator.cloud()).await.unwrap();
    assert!(report.resources().is_empty(), "{report:?}");
}
