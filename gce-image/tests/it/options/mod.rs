//! The options of the machine, the disks, the network and the image.

mod builds;
mod disks;
mod effects;
mod files;
mod interop;
mod mistakes;
mod overlays;

use gce_image::Machine;
use serde_json::Value;

const VM: &str = "compute.instances.insert";
const DISK: &str = "compute.disks.insert";
const REGIONAL_DISK: &str = "compute.regionDisks.insert";
const IMAGE: &str = "compute.images.insert";

const RAW_KEY: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";
const KMS_KEY: &str = "projects/demo-project/locations/us-central1/keyRings/r/cryptoKeys/k";

fn machine(machine_type: &str) -> Machine {
    Machine::builder().machine_type(machine_type).build()
}

fn metadata<'a>(vm: &'a Value, key: &str) -> &'a str {
    let items = vm["metadata"]["items"].as_array().unwrap();
    let item = items.iter().find(|item| item["key"] == key).unwrap();
    item["value"].as_str().unwrap()
}
