use gcp_types::ErrorKind;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::fixtures::{Compute, INSTANCES, REGION, on_machine, vm, with};

const NAT_IP: &str = "networkInterfaces.0.accessConfigs.0.natIP";

async fn assert_answers_ssh(compute: &Compute, ip: &str) {
    let mut connection = TcpStream::connect((ip, compute.emulator.ssh_port()))
        .await
        .unwrap();
    assert_eq!(connection.read_u8().await.unwrap(), b'S');
}

fn on_networks(names: &[&str]) -> Value {
    let interface =
        |name: &&str| json!({"subnetwork": format!("regions/us-central1/subnetworks/{name}")});
    with(
        vm("a"),
        "networkInterfaces",
        names.iter().map(interface).collect::<Value>(),
    )
}

#[tokio::test]
async fn a_static_address_serves_one_vm_at_a_time_even_a_stopped_one() {
    let compute = Compute::start().await;
    let ip = compute
        .emulator
        .add_address("demo-project", "us-central1", "door")
        .unwrap();
    let ip = ip.as_str();
    let addresses = format!("{REGION}/addresses");
    compute.change(INSTANCES, with(vm("a"), NAT_IP, ip)).await;
    assert_answers_ssh(&compute, ip).await;

    compute
        .change(&format!("{INSTANCES}/a/stop"), json!({}))
        .await;
    let (a, address) = (
        compute.read(INSTANCES, "a").await,
        compute.read(&addresses, "door").await,
    );
    assert_eq!(a["networkInterfaces"][0]["accessConfigs"][0]["natIP"], ip);
    assert_eq!(address["status"], "IN_USE");
    assert_eq!(address["users"], json!([a["selfLink"]]));
    compute
        .post(INSTANCES, with(vm("b"), NAT_IP, ip))
        .await
        .assert_refused(400, "invalid", "already in use");

    compute.remove(&format!("{INSTANCES}/a")).await;
    assert_eq!(
        compute.get(&addresses).await.ok()["items"][0]["status"],
        "RESERVED"
    );
    compute.change(INSTANCES, with(vm("b"), NAT_IP, ip)).await;
    assert_answers_ssh(&compute, ip).await;
}

#[tokio::test]
async fn a_static_address_must_be_of_the_vms_region_and_tier() {
    let compute = Compute::start().await;
    let add = |region| compute.emulator.add_address("demo-project", region, "door");
    let (near, far) = (add("us-central1").unwrap(), add("us-west1").unwrap());
    assert_eq!(add("us-west1").unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(add("mars1").unwrap_err().kind(), ErrorKind::InvalidInput);

    compute
        .post(INSTANCES, with(vm("a"), NAT_IP, far))
        .await
        .assert_refused(400, "invalid", "not found");
    let config = json!({"natIP": near, "networkTier": "STANDARD"});
    compute
        .post(
            INSTANCES,
            with(vm("a"), "networkInterfaces.0.accessConfigs.0", config),
        )
        .await
        .assert_refused(400, "invalid", "tier");
}

#[tokio::test]
async fn interfaces_are_on_distinct_networks_and_limited_by_machine_size() {
    let compute = Compute::start().await;
    compute
        .post(INSTANCES, on_networks(&["x", "x"]))
        .await
        .assert_refused(400, "invalid", "distinct");
    let three = on_networks(&["x", "y", "z"]);
    compute
        .post(INSTANCES, three.clone())
        .await
        .assert_refused(400, "invalid", "at most 2");

    compute
        .change(INSTANCES, on_machine(three, "e2-standard-4"))
        .await;
    let last = &compute.read(INSTANCES, "a").await["networkInterfaces"][2];
    assert_eq!(last["name"], "nic2");
    assert!(
        last["network"]
            .as_str()
            .unwrap()
            .ends_with("/global/networks/z")
    );
    assert!(last["networkIP"].is_string());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_chosen_internal_address_is_shown_and_taken_within_its_network() {
    let compute = Compute::start().await;
    let ip = "127.9.9.9";
    let at = |name| with(vm(name), "networkInterfaces.0.networkIP", ip);
    compute.change(INSTANCES, at("a")).await;
    assert_eq!(
        compute.read(INSTANCES, "a").await["networkInterfaces"][0]["networkIP"],
        ip
    );
    assert_answers_ssh(&compute, ip).await;

    compute
        .post(INSTANCES, at("b"))
        .await
        .assert_refused(400, "invalid", "already being used");
    compute
        .change(
            INSTANCES,
            with(
                at("b"),
                "networkInterfaces.0.network",
                "global/networks/other",
            ),
        )
        .await;
}
