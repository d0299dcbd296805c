use std::time::Duration;

use gcp_emulator::{Emulator, Fault, Guest, ResourceKind};
use serde_json::json;

use crate::fixtures::{Compute, DISKS, INSTANCES, relative, vm};

#[tokio::test]
async fn a_change_takes_effect_when_the_operation_time_is_over() {
    let hour = Duration::from_secs(3600);
    let emulator = Emulator::builder()
        .guest(Guest::Recorder)
        .operation_time(hour)
        .start();
    let compute = Compute::on(emulator.await.unwrap());
    let operation = compute.post(INSTANCES, vm("a")).await.ok();
    assert_eq!(
        compute.get(relative(&operation)).await.ok()["status"],
        "RUNNING"
    );
    assert_eq!(compute.read(INSTANCES, "a").await["status"], "PROVISIONING");
    assert_eq!(compute.read(DISKS, "a").await["status"], "CREATING");
    compute
        .delete(&format!("{INSTANCES}/a"))
        .await
        .assert_refused(400, "resourceNotReady", "instances/a");

    tokio::time::pause();
    tokio::time::advance(hour).await;
    tokio::time::resume();
    let ended = compute.wait(&operation).await;
    let instance = compute.read(INSTANCES, "a").await;
    assert_eq!(instance["status"], "RUNNING");
    assert_eq!(ended["targetId"], instance["id"]);
}

#[tokio::test]
async fn a_repeated_request_id_gives_the_first_operation() {
    let compute = Compute::start().await;
    let id = "6f1c1f0e-8a57-4b0c-9d55-0c4b7e0f3a11";
    let path = format!("{DISKS}?requestId={id}");
    let first = compute.change(&path, json!({"name": "d"})).await;
    assert_eq!(first["clientOperationId"], id);
    compute.remove(&format!("{DISKS}/d")).await;

    assert_eq!(compute.post(&path, json!({"name": "d"})).await.ok(), first);
    assert!(compute.names(ResourceKind::Disk).is_empty());
}

#[tokio::test]
async fn a_request_id_is_a_uuid_other_than_zero() {
    let compute = Compute::start().await;
    for id in ["retry-1", "00000000-0000-0000-0000-000000000000"] {
        let answer = compute
            .post(&format!("{DISKS}?requestId={id}"), json!({"name": "d"}))
            .await;
        answer.assert_refused(400, "invalid", "requestId");
    }
}

#[tokio::test]
async fn a_late_operation_never_touches_a_new_vm_of_the_same_name() {
    let compute = Compute::start().await;
    compute.change(INSTANCES, vm("a")).await;
    let stall = compute
        .emulator
        .inject(Fault::stall_operation("compute.instances.stop"))
        .unwrap();
    let stop = compute
        .post(&format!("{INSTANCES}/a/stop"), json!({}))
        .await
        .ok();
    assert_eq!(compute.read(INSTANCES, "a").await["status"], "STOPPING");
    compute.remove(&format!("{INSTANCES}/a")).await;
    compute.change(INSTANCES, vm("a")).await;

    stall.lift();
    assert_eq!(compute.wait(&stop).await["httpErrorStatusCode"], 404);
    assert_eq!(compute.read(INSTANCES, "a").await["status"], "RUNNING");
}
