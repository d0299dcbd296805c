use gce_image::{ErrorKind, ImageShare};
use gcp_emulator::{Emulator, Fault};
use serde_json::{Value, json};

use super::{call, count, family_of};
use crate::support::cloud;

const USER: &str = "roles/compute.imageUser";
const ADA: &str = "user:ada@example.com";
const OPS: &str = "group:ops@example.com";
const SET: &str = "compute.images.setIamPolicy";

fn share(principals: &[&str]) -> ImageShare {
    let share = ImageShare::builder().project("demo-project").image("web-1");
    share
        .principals(principals.iter().copied())
        .build()
        .unwrap()
}

async fn set_bindings(emulator: &Emulator, bindings: Value) {
    let body = json!({"policy": {"version": 3, "bindings": bindings}});
    call(emulator, "web-1/setIamPolicy", Some(body)).await;
}

async fn bindings(emulator: &Emulator) -> Value {
    let path = "web-1/getIamPolicy?optionsRequestedPolicyVersion=3";
    call(emulator, path, None).await["bindings"].take()
}

#[tokio::test]
async fn granting_and_revoking_leave_the_rest_of_the_policy() {
    let emulator = family_of(1).await;
    let condition = json!({"title": "for now", "expression": "true"});
    let limited =
        |members: &[&str]| json!({"role": USER, "members": members, "condition": condition});
    let viewer = json!({"role": "roles/viewer", "members": [ADA]});
    set_bindings(&emulator, json!([limited(&[ADA, OPS]), viewer])).await;

    share(&[ADA, ADA]).grant(&cloud(&emulator)).await.unwrap();
    share(&["user:Ada@example.com"])
        .grant(&cloud(&emulator))
        .await
        .unwrap();
    let plain = json!({"role": USER, "members": [ADA]});
    assert_eq!(
        bindings(&emulator).await,
        json!([limited(&[ADA, OPS]), viewer, plain])
    );
    assert_eq!(count(&emulator, SET), 2);

    share(&[ADA]).revoke(&cloud(&emulator)).await.unwrap();
    assert_eq!(bindings(&emulator).await, json!([limited(&[OPS]), viewer]));
}

#[tokio::test]
async fn an_edit_between_the_read_and_the_write_is_kept() {
    let emulator = family_of(1).await;
    let held = emulator.inject(Fault::stall(SET)).unwrap();
    let (share, cloud) = (share(&[ADA]), cloud(&emulator));
    let (granted, ()) = tokio::join!(share.grant(&cloud), async {
        held.struck().await;
        set_bindings(&emulator, json!([{"role": USER, "members": [OPS]}])).await;
        held.lift();
    });
    granted.unwrap();
    assert_eq!(
        bindings(&emulator).await,
        json!([{"role": USER, "members": [OPS, ADA]}])
    );
}

#[tokio::test]
async fn a_lost_reply_is_no_failure_and_a_forbidding_policy_is_not_retried() {
    let emulator = family_of(1).await;
    emulator.inject(Fault::lose_reply(SET)).unwrap();
    share(&[ADA]).grant(&cloud(&emulator)).await.unwrap();

    let refusal = Fault::refuse(SET, 412, "conditionNotMet");
    let refusal = refusal.message("Violates constraints/iam.allowedPolicyMemberDomains.");
    emulator.inject(refusal).unwrap();
    let error = share(&[OPS]).grant(&cloud(&emulator)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Permission);
    assert_eq!(
        bindings(&emulator).await,
        json!([{"role": USER, "members": [ADA]}])
    );
}

#[tokio::test]
async fn a_write_that_may_have_landed_is_not_forgotten_when_the_next_read_fails() {
    let emulator = family_of(1).await;
    emulator.inject(Fault::lose_reply(SET)).unwrap();
    let refusal = Fault::refuse("compute.images.getIamPolicy", 403, "forbidden");
    emulator.inject(refusal.nth(2)).unwrap();
    let error = share(&[ADA]).grant(&cloud(&emulator)).await.unwrap_err();
    assert!(error.outcome_is_unknown(), "{error}");
}

#[test]
fn every_mistake_is_reported() {
    let share = ImageShare::builder().project("demo-project").image("web-1");
    let principals = [
        "ada@example.com",
        ADA,
        "user:ada",
        "domain:",
        "user:a b@example.com",
    ];
    let problems = share
        .principals(principals)
        .role("imageUser")
        .build()
        .unwrap_err();
    let paths: Vec<_> = problems.iter().map(|problem| problem.path()).collect();
    assert_eq!(
        paths,
        [
            "principals[0]",
            "principals[2]",
            "principals[3]",
            "principals[4]",
            "role"
        ]
    );
}
