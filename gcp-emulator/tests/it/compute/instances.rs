use std::time::Duration;

use gcp_emulator::{Fault, ResourceKind};
use gcp_types::ErrorKind;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::fixtures::{Compute, DISKS, INSTANCES, ZONE, vm, with};

const A: &str = "demo-project/zones/us-central1-a/instances/a";

async fn with_vm(body: Value) -> Compute {
    let compute = Compute::start().await;
    compute.change(INSTANCES, body).await;
    compute
}

fn external_address(instance: &Value) -> Option<&str> {
    instance["networkInterfaces"][0]["accessConfigs"][0]["natIP"].as_str()
}

#[tokio::test]
async fn each_vm_answers_ssh_at_its_own_address_on_the_clouds_port() {
    let compute = with_vm(vm("a")).await;
    compute.change(INSTANCES, vm("b")).await;
    let (a, b) = (
        compute.read(INSTANCES, "a").await,
        compute.read(INSTANCES, "b").await,
    );
    assert_ne!(external_address(&a), external_address(&b));

    let address = (
        external_address(&a).unwrap(),
        compute.emulator.cloud().ssh_port(),
    );
    let mut banner = [0; 7];
    TcpStream::connect(address)
        .await
        .unwrap()
        .read_exact(&mut banner)
        .await
        .unwrap();
    assert_eq!(&banner, b"SSH-2.0");
}

#[tokio::test]
async fn a_vm_gets_googles_defaults() {
    let body = with(vm("a"), "serviceAccounts", json!([{"email": "default"}]));
    let compute = with_vm(with(body, "networkInterfaces", json!([{}]))).await;
    let instance = compute.get(A).await.ok();
    let project = compute.get("demo-project").await.ok();
    assert_eq!(
        instance["serviceAccounts"][0]["email"],
        project["defaultServiceAccount"]
    );
    assert_eq!(instance["scheduling"]["onHostMaintenance"], "MIGRATE");
    assert_eq!(instance["disks"][0]["diskSizeGb"], "10");
    assert_eq!(
        instance["disks"][0]["source"],
        compute.read(DISKS, "a").await["selfLink"]
    );
    assert!(instance["networkInterfaces"][0]["networkIP"].is_string());
    assert_eq!(external_address(&instance), None);
}

#[tokio::test]
async fn a_stopped_vm_has_no_external_address_or_serial_port_until_it_starts() {
    let compute = with_vm(vm("a")).await;
    let first = compute.get(A).await.ok();
    compute.change(&format!("{A}/stop"), json!({})).await;
    let stopped = compute.get(A).await.ok();
    assert_eq!(stopped["status"], "TERMINATED");
    assert_eq!(external_address(&stopped), None);
    compute
        .get(&format!("{A}/serialPort"))
        .await
        .assert_refused(400, "resourceNotReady", "instances/a");

    compute.change(&format!("{A}/start"), json!({})).await;
    let started = compute.get(A).await.ok();
    assert_eq!(started["status"], "RUNNING");
    assert!(external_address(&started).is_some());
    let internal = |vm: &Value| vm["networkInterfaces"][0]["networkIP"].clone();
    assert_eq!(internal(&started), internal(&first));
    if cfg!(target_os = "linux") {
        assert_ne!(external_address(&started), external_address(&first));
    }
}

#[tokio::test]
async fn a_vm_whose_disk_has_a_customers_key_starts_only_with_that_key() {
    let key = |letter: &str| json!({"rawKey": format!("{}A=", letter.repeat(42))});
    let compute = with_vm(with(vm("a"), "disks.0.diskEncryptionKey", key("A"))).await;
    compute.change(&format!("{A}/stop"), json!({})).await;
    let plain = compute.post(&format!("{A}/start"), json!({})).await;
    plain.assert_refused(400, "badRequest", "startWithEncryptionKey");

    let start = format!("{A}/startWithEncryptionKey");
    let keys = |disk: &str, key: Value| {
        let source = format!("zones/us-central1-a/disks/{disk}");
        json!({"disks": [{"source": source, "diskEncryptionKey": key}]})
    };
    for (body, reason) in [
        (json!({}), "resourceIsEncryptedWithCustomerEncryptionKey"),
        (keys("a", key("B")), "customerEncryptionKeyIsIncorrect"),
        (keys("ab", key("A")), "invalid"),
    ] {
        let answer = compute.post(&start, body).await;
        answer.assert_refused(400, reason, "disks/a");
    }
    compute.change(&start, keys("a", key("A"))).await;
    assert_eq!(compute.get(A).await.ok()["status"], "RUNNING");
}

#[tokio::test]
async fn the_serial_port_is_followed_by_offset() {
    let compute = with_vm(vm("a")).await;
    let whole = compute.get(&format!("{A}/serialPort")).await.ok();
    let contents = whole["contents"].as_str().unwrap();
    assert_eq!(whole["next"], contents.len().to_string());
    let rest = compute
        .get(&format!("{A}/serialPort?port=1&start=3"))
        .await
        .ok();
    assert!(
        rest["contents"]
            .as_str()
            .unwrap()
            .starts_with(&contents[3..])
    );
    compute
        .get(&format!("{A}/serialPort?port=5"))
        .await
        .assert_refused(400, "invalid", "port");
}

#[tokio::test]
async fn guest_attributes_are_read_at_most_ten_times_a_minute() {
    let enabled = json!([{"key": "enable-guest-attributes", "value": "TRUE"}]);
    let compute = with_vm(with(vm("a"), "metadata.items", enabled)).await;
    let read = async |query: &str| {
        compute
            .get(&format!("{A}/getGuestAttributes?{query}"))
            .await
    };
    let first = read("queryPath=hostkeys/").await.ok()["queryValue"]["items"][0].clone();
    let by_key = read(&format!(
        "variableKey=hostkeys/{}",
        first["key"].as_str().unwrap()
    ))
    .await;
    assert_eq!(by_key.ok()["variableValue"], first["value"]);
    for _ in 2..10 {
        read("queryPath=unwritten/")
            .await
            .assert_refused(404, "notFound", "unwritten");
    }
    read("queryPath=hostkeys/")
        .await
        .assert_refused(403, "rateLimitExceeded", "10");
}

#[tokio::test]
async fn of_two_metadata_changes_under_one_fingerprint_only_one_takes_effect() {
    let compute = with_vm(vm("a")).await;
    let fingerprint = compute.get(A).await.ok()["metadata"]["fingerprint"].clone();
    let request =
        |key: &str| json!({"fingerprint": fingerprint, "items": [{"key": key, "value": "v"}]});
    let path = format!("{A}/setMetadata");
    let stall = compute
        .emulator
        .inject(Fault::stall_operation("compute.instances.setMetadata"))
        .unwrap();
    let slow = compute.post(&path, request("slow")).await.ok();
    compute.change(&path, request("quick")).await;
    stall.lift();

    assert_eq!(
        compute.wait(&slow).await["error"]["errors"][0]["code"],
        "CONDITION_NOT_MET"
    );
    compute
        .post(&path, request("late"))
        .await
        .assert_refused(412, "conditionNotMet", "metadata");
    assert_eq!(
        compute.get(A).await.ok()["metadata"]["items"],
        request("quick")["items"]
    );
}

#[tokio::test]
async fn a_protected_vm_is_not_deleted() {
    let compute = with_vm(with(vm("a"), "deletionProtection", true)).await;
    compute
        .delete(A)
        .await
        .assert_refused(400, "invalid", "protected");
}

#[tokio::test]
async fn stopping_a_vm_with_local_ssd_needs_a_decision() {
    let mut body = vm("a");
    let scratch = json!({"type": "SCRATCH", "autoDelete": true, "initializeParams": {"diskType": "zones/us-central1-a/diskTypes/local-ssd"}});
    body["disks"].as_array_mut().unwrap().push(scratch);
    let compute = with_vm(with(
        body,
        "machineType",
        "zones/us-central1-a/machineTypes/n2-standard-2",
    ))
    .await;
    compute
        .post(&format!("{A}/stop"), json!({}))
        .await
        .assert_refused(400, "badRequest", "discardLocalSsd");
    compute
        .change(&format!("{A}/stop?discardLocalSsd=true"), json!({}))
        .await;
}

#[tokio::test]
async fn a_vm_is_deleted_or_stopped_when_its_run_time_is_over() {
    let limited = |name, action| {
        let limit =
            json!({"maxRunDuration": {"seconds": 3600}, "instanceTerminationAction": action});
        with(vm(name), "scheduling", limit)
    };
    let compute = with_vm(limited("a", "DELETE")).await;
    compute.change(INSTANCES, limited("b", "STOP")).await;
    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(3500)).await;
    assert_eq!(compute.names(ResourceKind::Instance), ["a", "b"]);
    tokio::time::sleep(Duration::from_secs(200)).await;
    tokio::time::resume();
    while compute.names(ResourceKind::Instance) != ["b"] {
        tokio::task::yield_now().await;
    }
    assert_eq!(compute.names(ResourceKind::Disk), ["b"]);
    for (event, vm) in [("deferredDelete", "/a"), ("deferredStop", "/b")] {
        let path = format!("{ZONE}/operations?filter=operationType=compute.instances.{event}");
        let events = compute.get(&path).await.ok();
        let target = events["items"][0]["targetLink"].as_str().unwrap();
        assert!(target.ends_with(vm), "{event}: {target}");
    }
}

#[tokio::test]
async fn preemption_carries_out_the_termination_action_and_is_recorded() {
    let spot = |name, action| {
        with(
            vm(name),
            "scheduling",
            json!({"provisioningModel": "SPOT", "instanceTerminationAction": action}),
        )
    };
    let compute = with_vm(spot("a", "STOP")).await;
    compute.change(INSTANCES, spot("b", "DELETE")).await;
    compute.emulator.preempt("a").await.unwrap();
    compute.emulator.preempt("b").await.unwrap();

    assert_eq!(compute.get(A).await.ok()["status"], "TERMINATED");
    assert_eq!(compute.names(ResourceKind::Instance), ["a"]);
    assert!(compute.emulator.guest_activity("b").is_some());
    let events = compute
        .get(&format!(
            "{ZONE}/operations?filter=operationType=compute.instances.preempted"
        ))
        .await;
    assert_eq!(events.ok()["items"].as_array().unwrap().len(), 2);
    assert_eq!(
        compute.emulator.preempt("a").await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
}

#[tokio::test]
async fn a_reboot_breaks_connections_and_leaves_the_vm_running() {
    let compute = with_vm(vm("a")).await;
    let instance = compute.get(A).await.ok();
    let address = (
        external_address(&instance).unwrap(),
        compute.emulator.ssh_port(),
    );
    let mut connection = TcpStream::connect(address).await.unwrap();
    connection.read_u8().await.unwrap();

    compute.emulator.reboot("a").await.unwrap();
    while connection.read_u8().await.is_ok() {}
    assert_eq!(compute.get(A).await.ok()["status"], "RUNNING");
    assert_eq!(
        TcpStream::connect(address)
            .await
            .unwrap()
            .read_u8()
            .await
            .unwrap(),
        b'S'
    );
}

#[tokio::test]
async fn a_deleted_vms_preemption_is_found_by_its_link() {
    let spot = json!({"provisioningModel": "SPOT", "instanceTerminationAction": "DELETE"});
    let compute = with_vm(with(vm("a"), "scheduling", spot)).await;
    compute.change(INSTANCES, vm("aa")).await;
    let id = compute.get(A).await.ok()["id"].clone();
    compute.emulator.preempt("a").await.unwrap();
    assert_eq!(compute.names(ResourceKind::Disk), ["aa"]);

    let path = format!("{ZONE}/operations?filter=targetLink eq \".*/instances/a\"");
    let history = compute.get(&path).await.ok();
    let history = history["items"].as_array().unwrap();
    assert_eq!(history.len(), 2);
    assert!(history.iter().all(|operation| operation["targetId"] == id));
    assert!(
        history
            .iter()
            .any(|operation| operation["operationType"] == "compute.instances.preempted")
    );
}

#[tokio::test]
async fn a_vms_labels_are_replaced_under_the_current_fingerprint() {
    let compute = with_vm(with(vm("a"), "labels.old", "x")).await;
    let request = json!({"labels": {"new": "y"}, "labelFingerprint": compute.get(A).await.ok()["labelFingerprint"]});
    let path = format!("{A}/setLabels");
    compute.change(&path, request.clone()).await;
    assert_eq!(compute.get(A).await.ok()["labels"], request["labels"]);
    compute
        .post(&path, request)
        .await
        .assert_refused(412, "conditionNotMet", "labels");
}
