use gcp_emulator::{Emulator, Fault, Guest};
use gcp_types::ErrorKind;
use reqwest::Method;
use serde_json::json;

use crate::api::{Api, http_client};
use crate::fixtures::{Compute, DISKS, INSTANCES, ZONE};

#[tokio::test]
async fn a_call_needs_a_bearer_token_and_a_json_object() {
    let emulator = Compute::start().await.emulator;
    let url = format!("{}/compute/v1/projects/{DISKS}", emulator.endpoint());
    let post = || http_client().post(&url);
    for (request, status) in [
        (post(), 401),
        (post().basic_auth("user", Some("password")), 401),
        (post().bearer_auth(""), 401),
        (post().bearer_auth("any").body("{"), 400),
        (post().bearer_auth("any").body("[]"), 400),
    ] {
        assert_eq!(request.send().await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn what_is_not_implemented_answers_501() {
    let compute = Compute::start().await;
    compute
        .post(&format!("{INSTANCES}/a/suspend"), json!({}))
        .await
        .assert_refused(501, "notImplemented", "/suspend");
    compute
        .get(&format!("{ZONE}?fields=name"))
        .await
        .assert_refused(501, "notImplemented", "fields");
    compute
        .get(&format!("{ZONE}?colour=red"))
        .await
        .assert_refused(400, "invalid", "colour");
}

#[tokio::test]
async fn requests_are_recorded_with_their_answers() {
    let compute = Compute::start().await;
    let answer = compute
        .post(&format!("{DISKS}?quotaUser=a%20b"), json!({"name": "D"}))
        .await;
    let [request] = &compute.emulator.requests()[..] else {
        panic!("expected one request");
    };
    assert_eq!(
        (request.method(), request.verb()),
        ("compute.disks.insert", "POST")
    );
    assert_eq!(request.path(), format!("/compute/v1/projects/{DISKS}"));
    assert_eq!(request.query("quotaUser"), Some("a b"));
    assert_eq!(request.body(), &json!({"name": "D"}));
    assert_eq!(
        (request.status(), request.answer()),
        (Some(400), Some(&answer.json))
    );
}

#[tokio::test]
async fn recording_can_be_turned_off() {
    let emulator = Emulator::builder()
        .guest(Guest::Recorder)
        .record_requests(false)
        .start();
    let compute = Compute::on(emulator.await.unwrap());
    compute.get(ZONE).await.ok();
    assert!(compute.emulator.requests().is_empty());
}

#[tokio::test]
async fn a_taken_port_is_an_error_that_names_it() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let error = Emulator::builder()
        .port(address.port())
        .start()
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert!(error.to_string().contains(&address.to_string()), "{error}");
}

#[tokio::test]
async fn dropping_the_emulator_ends_calls_that_are_under_way() {
    let emulator = Compute::start().await.emulator;
    let api = Api::new(&emulator, "/compute/v1/projects/");
    let stall = emulator.inject(Fault::stall("*")).unwrap();
    let (answer, ()) = tokio::join!(api.try_send(Method::GET, ZONE, None), async move {
        stall.struck().await;
        drop(emulator);
    });
    answer.unwrap_err();
}
