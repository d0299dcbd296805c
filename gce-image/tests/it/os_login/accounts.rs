//! Whose profile gets the key, and which user logs in.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use base64::prelude::{BASE64_STANDARD, Engine};
use gce_image::{Build, Cloud, Credentials, ErrorKind, Event, OsLogin, OsLoginUser, Timeouts};
use gcp_emulator::{DEMO_ACCOUNT, Emulator, Fault};
use gcp_types::Service;
use serde_json::json;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::{IMPORT, TOKEN_INFO, access, calls, config, config_with};
use crate::support::{Run, assert_nothing_remains, recorder, run, trial};

const ADA: &str = "ada@example.com";

async fn cloud_of(emulator: &Emulator, credentials: Credentials) -> Cloud {
    let cloud = Cloud::builder().credentials(credentials);
    let cloud = cloud.endpoint(emulator.endpoint());
    cloud.ssh_port(emulator.ssh_port()).build().await.unwrap()
}

async fn ada_from_outside(emulator: &Emulator) -> Cloud {
    emulator.add_token("adas-token", ADA).unwrap();
    emulator.make_account_external(ADA).unwrap();
    cloud_of(emulator, Credentials::access_token("adas-token")).await
}

fn key_of_demo_account() -> Credentials {
    let key = KeyPair::generate(KeySize::Rsa2048).unwrap();
    let text = BASE64_STANDARD.encode(key.as_der().unwrap().as_ref());
    let file = json!({
        "type": "service_account",
        "project_id": "demo-project",
        "client_email": DEMO_ACCOUNT,
        "private_key_id": "1",
        "private_key": format!("-----BEGIN PRIVATE KEY-----\n{text}\n-----END PRIVATE KEY-----\n"),
    });
    Credentials::key_json(file.to_string())
}

fn user_of(run: &Run) -> &str {
    let user = run.events.iter().find_map(|event| match event {
        Event::Connecting { user, .. } => Some(user),
        _ => None,
    });
    user.unwrap()
}

fn assert_imported_for(emulator: &Emulator, account: &str) {
    let expected = format!("/v1/users/{account}:importSshPublicKey");
    assert_eq!(calls(emulator, IMPORT)[0].path(), expected);
}

#[tokio::test]
async fn a_key_file_that_impersonates_logs_in_as_the_target() {
    let emulator = recorder().await;
    let target = "baker@demo-project.iam.gserviceaccount.com";
    let cloud = cloud_of(&emulator, key_of_demo_account().impersonate(target)).await;
    Run::of(Build::start(&cloud, config())).await.outcome();

    assert_imported_for(&emulator, target);
    let requests = emulator.requests();
    let (grant, later) = requests.split_first().unwrap();
    assert_eq!(grant.bearer_token().unwrap().split('.').count(), 3);
    let granted = grant.answer().unwrap()["accessToken"].as_str();
    assert!(later.iter().all(|call| call.bearer_token() == granted));
}

#[tokio::test]
async fn a_key_file_or_a_given_account_needs_no_look_up() {
    let given = OsLogin::builder().account(DEMO_ACCOUNT).build();
    for (credentials, settings) in [
        (key_of_demo_account(), OsLogin::default()),
        (Credentials::access_token("any"), given),
    ] {
        let emulator = recorder().await;
        let cloud = cloud_of(&emulator, credentials).await;
        let build = Build::start(&cloud, config_with(settings));
        Run::of(build).await.outcome();

        assert_imported_for(&emulator, DEMO_ACCOUNT);
        assert!(calls(&emulator, TOKEN_INFO).is_empty());
    }
}

#[tokio::test]
async fn an_account_that_cannot_be_found_is_asked_for() {
    let emulator = recorder().await;
    let fault = Fault::refuse(TOKEN_INFO, 400, "invalid_token");
    emulator.inject(fault).unwrap();
    let run = run(&emulator, config()).await;

    assert!(run.error_text().contains("name the account"));
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_person_from_another_organisation_logs_in_unconfigured() {
    let emulator = recorder().await;
    let cloud = ada_from_outside(&emulator).await;
    let run = Run::of(Build::start(&cloud, config())).await;

    run.outcome();
    assert_imported_for(&emulator, ADA);
    assert_eq!(user_of(&run), "ext_ada_example_com");
}

#[tokio::test]
async fn a_refused_login_names_the_account_and_the_user() {
    let emulator = recorder().await;
    let cloud = ada_from_outside(&emulator).await;
    let settings = OsLogin::builder().user(OsLoginUser::named("ada_example_com"));
    let config = trial!().access(access(settings.build()));
    let config = config.timeouts(Timeouts::builder().connect("1s").build());
    let run = Run::of(Build::start(&cloud, config.build().unwrap())).await;

    let text = run.error_text();
    assert!(
        text.contains(ADA) && text.contains(" ada_example_com"),
        "{text}"
    );
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn an_endpoint_that_does_not_speak_grpc_is_named_as_the_cause() {
    let (emulator, other) = (recorder().await, MockServer::start().await);
    let page = ResponseTemplate::new(403).set_body_string("<h1>Blocked</h1>");
    Mock::given(any()).respond_with(page).mount(&other).await;
    let cloud = Cloud::builder()
        .credentials(Credentials::access_token("any"))
        .quota_project("acme-billing")
        .endpoint(emulator.endpoint())
        .service_endpoint(Service::OsLogin, format!("{}/v1/", other.uri()));
    let run = Run::of(Build::start(&cloud.build().await.unwrap(), config())).await;

    assert_eq!(run.error().kind(), ErrorKind::Permission);
    assert!(run.error_text().contains("Blocked"), "{}", run.error());
    let sent = &other.received_requests().await.unwrap()[0];
    let path = "/google.cloud.oslogin.v1.OsLoginService/ImportSshPublicKey";
    assert_eq!(sent.url.path(), path);
    assert_eq!(sent.headers["x-goog-user-project"], "acme-billing");
}
