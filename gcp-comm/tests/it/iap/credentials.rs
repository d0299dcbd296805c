//! The tunnel has the cloud's identity, whatever kind that is.

use std::sync::atomic::{AtomicU32, Ordering};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use base64::prelude::{BASE64_STANDARD, Engine};
use gcp_comm::{Credentials, async_trait};
use gcp_types::internal::send_json;
use gcp_types::{Service, Token, TokenSource};
use serde_json::json;
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::*;

const TARGET: &str = "builder@acme.iam.gserviceaccount.com";

/// Gives `t1`, `t2` and so on.
#[derive(Default)]
struct NumberedTokens(AtomicU32);

#[async_trait]
impl TokenSource for NumberedTokens {
    async fn token(&self) -> Result<Token> {
        let number = self.0.fetch_add(1, Ordering::SeqCst) + 1;
        Ok(Token::new(format!("t{number}")))
    }
}

pub(super) async fn cloud_with_numbered_tokens(site: &Site) -> Cloud {
    let cloud = Cloud::builder().endpoint(site.emulator.endpoint());
    let credentials = Credentials::token_source(NumberedTokens::default());
    cloud.credentials(credentials).build().await.unwrap()
}

fn service_account_key() -> String {
    let der = KeyPair::generate(KeySize::Rsa2048)
        .unwrap()
        .as_der()
        .unwrap();
    let body = BASE64_STANDARD.encode(der.as_ref());
    let key = json!({
        "type": "service_account", "project_id": "acme", "private_key_id": "1",
        "client_email": "key@acme.iam.gserviceaccount.com",
        "private_key": format!("-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----\n"),
    });
    key.to_string()
}

async fn start_token_service() -> MockServer {
    let server = MockServer::start().await;
    let impersonation = format!("/v1/projects/-/serviceAccounts/{TARGET}:generateAccessToken");
    let user = json!({"access_token": "user", "token_type": "Bearer", "expires_in": 3600});
    let target = json!({"accessToken": "target"});
    for (at, answer) in [("/token", user), (&impersonation, target)] {
        let answer = ResponseTemplate::new(200).set_body_json(answer);
        Mock::given(path(at))
            .respond_with(answer)
            .mount(&server)
            .await;
    }
    server
}

#[tokio::test]
async fn the_relay_sees_the_token_that_compute_sees() {
    let (site, tokens) = (Site::start().await, start_token_service().await);
    let key = service_account_key();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &key).unwrap();
    let user = json!({
        "type": "authorized_user", "client_id": "id", "client_secret": "s", "refresh_token": "r",
        "token_uri": format!("{}/token", tokens.uri()),
    });
    // A key signs its own token, which is a JWT.
    let kinds = [
        (Credentials::access_token("fixed"), "fixed"),
        (Credentials::token_source(NumberedTokens::default()), "t1"),
        (Credentials::key_json(user.to_string()), "user"),
        (Credentials::key_json(key), "eyJ"),
        (Credentials::key_file(file.path()), "eyJ"),
        (
            Credentials::key_file(file.path()).impersonate(TARGET),
            "target",
        ),
    ];

    for (credentials, start) in kinds {
        let cloud = Cloud::builder()
            .credentials(credentials)
            .endpoint(site.emulator.endpoint())
            .service_endpoint(Service::IamCredentials, tokens.uri());
        let cloud = cloud.build().await.unwrap();
        let vm = format!("/compute/v1/projects/{DEMO_PROJECT}/zones/{DEMO_ZONE}/instances/vm");
        let read = send_json(&cloud, Service::Compute, reqwest::Method::GET, &vm, None);
        read.await.unwrap();
        hear_the_ssh_server(&cloud).await;

        let shown = site.tokens_shown_to("iap.connect").pop().unwrap();
        assert!(shown.starts_with(start), "{shown}");
        assert_eq!(
            site.tokens_shown_to("compute.instances.get").pop(),
            Some(shown)
        );
    }
}

#[tokio::test]
async fn the_cloud_forgets_a_token_that_the_relay_refuses() {
    for fault in [
        Fault::refuse("iap.connect", 401, "authError"),
        Fault::close("iap.connect", 4004),
    ] {
        let site = Site::start().await;
        let cloud = cloud_with_numbered_tokens(&site).await;
        site.emulator.inject(fault).unwrap();

        hear_the_ssh_server(&cloud).await;

        assert_eq!(site.tokens_shown_to("iap.connect"), ["t1", "t2"]);
        assert_eq!(cloud.access_token().await.unwrap().expose(), "t2");
    }
}

#[tokio::test]
async fn a_refused_token_that_cannot_be_replaced_ends_the_wait() {
    let site = Site::start().await;
    let fault = Fault::refuse("iap.connect", 401, "authError").always();
    let fault = site.emulator.inject(fault).unwrap();

    let guest = site.connect(dialer(&site.emulator.cloud())).await;

    assert_fails(guest, ErrorKind::Unauthenticated, "renew the credentials");
    assert_eq!(fault.strikes(), 1);
}
