use gcp_emulator::{Fault, ResourceKind};
use reqwest::Method;
use serde_json::json;

use crate::fixtures::{Compute, DISKS, IMAGES, INSTANCES, ZONE, image_of_disk, vm};

async fn statuses_under(faults: impl IntoIterator<Item = Fault>) -> Vec<u16> {
    let compute = Compute::start().await;
    for fault in faults {
        compute.emulator.inject(fault).unwrap();
    }
    let mut statuses = Vec::new();
    for _ in 0..4 {
        statuses.push(compute.get(ZONE).await.status);
    }
    statuses
}

#[tokio::test]
async fn a_fault_strikes_the_calls_that_it_names() {
    let refuse = |status| Fault::refuse("compute.zones.get", status, "backendError");
    assert_eq!(statuses_under([refuse(503)]).await, [503, 200, 200, 200]);
    assert_eq!(
        statuses_under([refuse(503).nth(2).times(2)]).await,
        [200, 503, 503, 200]
    );
    assert_eq!(statuses_under([refuse(503).always()]).await, [503; 4]);
    assert_eq!(
        statuses_under([refuse(503), refuse(429)]).await,
        [503, 429, 200, 200]
    );
    assert_eq!(
        statuses_under([refuse(503).path_containing("us-west1")]).await,
        [200; 4]
    );
    assert_eq!(
        statuses_under([Fault::refuse("compute.zones.list", 503, "x")]).await,
        [200; 4]
    );
    assert_eq!(
        statuses_under([Fault::refuse("*", 500, "x").nth(4)]).await,
        [200, 200, 200, 500]
    );
}

#[tokio::test]
async fn a_refused_call_has_no_effect_until_the_fault_is_lifted() {
    let compute = Compute::start().await;
    let fault = Fault::refuse("compute.disks.insert", 403, "rateLimitExceeded")
        .message("Slow down")
        .always();
    let fault = compute.emulator.inject(fault).unwrap();
    compute
        .post(DISKS, json!({"name": "d"}))
        .await
        .assert_refused(403, "rateLimitExceeded", "Slow down");
    fault.lift();
    compute.change(DISKS, json!({"name": "d"})).await;
    assert_eq!(fault.strikes(), 1);
}

#[tokio::test]
async fn a_call_whose_reply_is_lost_is_carried_out() {
    let compute = Compute::start().await;
    compute
        .emulator
        .inject(Fault::lose_reply("compute.disks.insert"))
        .unwrap();
    compute
        .try_send(Method::POST, DISKS, Some(json!({"name": "d"})))
        .await
        .unwrap_err();
    assert_eq!(compute.names(ResourceKind::Disk), ["d"]);
    assert_eq!(compute.emulator.requests()[0].status(), None);
}

#[tokio::test]
async fn a_stall_holds_the_call_or_only_its_reply() {
    let method = "compute.disks.insert";
    for (fault, disks_meanwhile) in [(Fault::stall(method), 0), (Fault::stall_reply(method), 1)] {
        let compute = Compute::start().await;
        let fault = compute.emulator.inject(fault).unwrap();
        tokio::join!(compute.change(DISKS, json!({"name": "d"})), async {
            fault.struck().await;
            compute.get(ZONE).await.ok();
            assert_eq!(compute.names(ResourceKind::Disk).len(), disks_meanwhile);
            assert_eq!(compute.emulator.requests()[0].status(), None);
            fault.lift();
        });
        assert_eq!(compute.names(ResourceKind::Disk), ["d"]);
    }
}

#[tokio::test]
async fn a_stockout_is_reported_by_the_operation() {
    let compute = Compute::start().await;
    compute
        .emulator
        .inject(Fault::stockout("compute.instances.insert"))
        .unwrap();
    let ended = compute
        .wait(&compute.post(INSTANCES, vm("a")).await.ok())
        .await;
    assert_eq!(
        ended["error"]["errors"][0]["code"],
        "ZONE_RESOURCE_POOL_EXHAUSTED"
    );
    assert_eq!(ended["httpErrorStatusCode"], 503);
}

#[tokio::test]
async fn a_failed_operation_leaves_everything_as_it_was() {
    let compute = Compute::start().await;
    compute.change(INSTANCES, vm("a")).await;
    compute.change(DISKS, json!({"name": "d"})).await;
    compute.change(IMAGES, image_of_disk("i", "d")).await;
    let before = compute.emulator.resources();

    compute
        .emulator
        .inject(Fault::fail_operation("*", "QUOTA_EXCEEDED").always())
        .unwrap();
    for (verb, path, body) in [
        (Method::POST, INSTANCES.to_owned(), vm("b")),
        (Method::POST, DISKS.to_owned(), json!({"name": "e"})),
        (Method::POST, IMAGES.to_owned(), image_of_disk("j", "d")),
        (Method::POST, format!("{INSTANCES}/a/stop"), json!({})),
        (
            Method::POST,
            format!("{IMAGES}/i/deprecate"),
            json!({"state": "OBSOLETE"}),
        ),
        (Method::DELETE, format!("{INSTANCES}/a"), json!({})),
        (Method::DELETE, format!("{DISKS}/d"), json!({})),
        (Method::DELETE, format!("{IMAGES}/i"), json!({})),
    ] {
        let operation = compute
            .try_send(verb, &path, Some(body))
            .await
            .unwrap()
            .ok();
        assert_eq!(
            compute.wait(&operation).await["error"]["errors"][0]["code"],
            "QUOTA_EXCEEDED"
        );
        assert_eq!(compute.emulator.resources(), before, "{path}");
    }
}

#[tokio::test]
async fn a_fault_that_could_never_strike_is_an_error() {
    let emulator = Compute::start().await.emulator;
    for (fault, flaw) in [
        (Fault::stall("compute.instance.insert"), "no such method"),
        (Fault::stockout("compute.images.get"), "starts no operation"),
        (Fault::stall("*").message("slow"), "shows no message"),
        (Fault::stall("*").nth(0), "from 1"),
        (Fault::refuse("*", 200, "fine"), "400 to 599"),
    ] {
        let error = emulator.inject(fault).unwrap_err().to_string();
        assert!(error.contains(flaw), "{error}");
    }
}
