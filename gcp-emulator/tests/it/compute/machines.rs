use serde_json::{Value, json};

use crate::fixtures::{Compute, INSTANCES, on_machine, vm, with, with_disk};

async fn assert_outcome(compute: &Compute, body: Value, refusal: Option<&str>) {
    let answer = compute.post(INSTANCES, body.clone()).await;
    let Some(message_part) = refusal else {
        compute.done(answer).await;
        return compute.remove(&format!("{INSTANCES}/a")).await;
    };
    let message = answer.json["error"]["message"].as_str().unwrap_or_default();
    assert_eq!(answer.status, 400, "{body}");
    assert!(message.contains(message_part), "{body}: {message}");
}

#[tokio::test]
async fn a_machine_series_takes_only_its_disk_types() {
    let compute = Compute::start().await;
    for (machine, disk_type, is_taken) in [
        ("c3-standard-4", "pd-standard", false),
        ("c3-standard-4", "pd-ssd", true),
        ("n4-standard-2", "pd-balanced", false),
        ("n4-standard-2", "hyperdisk-balanced", true),
        ("e2-medium", "hyperdisk-throughput", false),
        ("e2-medium", "local-ssd", false),
        ("custom-2-4096", "local-ssd", true),
    ] {
        let disk = json!({
            "type": if disk_type == "local-ssd" { "SCRATCH" } else { "PERSISTENT" },
            "autoDelete": true,
            "initializeParams": {"diskType": format!("zones/us-central1-a/diskTypes/{disk_type}")},
        });
        let body = on_machine(with_disk(vm("a"), disk), machine);
        assert_outcome(&compute, body, (!is_taken).then_some("cannot be used by")).await;
    }
}

#[tokio::test]
async fn an_option_that_needs_a_guest_os_feature_is_refused_without_it() {
    let compute = Compute::start().await;
    compute
        .emulator
        .add_image("demo-project", json!({"name": "plain"}))
        .unwrap();
    for (field, value, message_part) in [
        (
            "networkInterfaces.0.nicType",
            json!("GVNIC"),
            "feature GVNIC",
        ),
        (
            "shieldedInstanceConfig.enableSecureBoot",
            json!(true),
            "UEFI",
        ),
        (
            "confidentialInstanceConfig.enableConfidentialCompute",
            json!(true),
            "SEV_CAPABLE",
        ),
    ] {
        let body = with(on_machine(vm("a"), "n2d-standard-2"), field, value);
        let plain = with(
            body.clone(),
            "disks.0.initializeParams.sourceImage",
            "global/images/plain",
        );
        assert_outcome(&compute, plain, Some(message_part)).await;
        assert_outcome(&compute, body, None).await;
    }
}

#[tokio::test]
async fn a_new_series_refuses_virtio_networking() {
    let body = with(
        on_machine(vm("a"), "c3-standard-4"),
        "networkInterfaces.0.nicType",
        "VIRTIO_NET",
    );
    assert_outcome(&Compute::start().await, body, Some("only GVNIC")).await;
}

#[tokio::test]
async fn a_confidential_vm_needs_its_series_and_mostly_cannot_migrate() {
    let compute = Compute::start().await;
    for (technology, machine, maintenance, refusal) in [
        ("SEV", "n2-standard-2", "TERMINATE", Some("series")),
        ("SEV", "c2d-standard-2", "MIGRATE", Some("live migration")),
        (
            "SEV_SNP",
            "n2d-standard-2",
            "MIGRATE",
            Some("live migration"),
        ),
        ("SEV_SNP", "n2d-standard-2", "TERMINATE", None),
        ("TDX", "n2d-standard-2", "TERMINATE", Some("series")),
        ("TDX", "c3-standard-4", "TERMINATE", None),
    ] {
        let body = with(
            on_machine(vm("a"), machine),
            "scheduling.onHostMaintenance",
            maintenance,
        );
        let body = with(
            body,
            "confidentialInstanceConfig.confidentialInstanceType",
            technology,
        );
        assert_outcome(&compute, body, refusal).await;
    }
}
