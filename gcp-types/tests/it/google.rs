//! A mock of Google, and one call to it.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use gcp_types::internal::{Call, ComputeRequest, with_retry_deadline};
use gcp_types::{Cloud, Credentials, Result, RetryPolicy, Token, TokenSource};
use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, ResponseTemplate};

pub(crate) const IMAGE_PATH: &str = "/compute/v1/projects/acme/global/images/web";

pub(crate) async fn cloud_at(endpoint: &str, credentials: Credentials) -> Cloud {
    let retry = RetryPolicy::builder()
        .first_pause(Duration::from_millis(1))
        .build();
    let cloud = Cloud::builder()
        .endpoint(endpoint)
        .credentials(credentials)
        .retry(retry);
    cloud.build().await.unwrap()
}

pub(crate) fn without_retries(cloud: &Cloud) -> Cloud {
    with_retry_deadline(cloud, Duration::ZERO)
}

pub(crate) async fn read_image(cloud: &Cloud) -> Result<String> {
    read_image_by(cloud, Call::new(cloud, "reading image web")).await
}

pub(crate) async fn read_image_by(cloud: &Cloud, call: Call<'_>) -> Result<String> {
    let request = ComputeRequest::get("projects/acme/global/images/web");
    let image: Value = call.send(|| request.send(cloud)).await?;
    Ok(image["name"].as_str().unwrap_or_default().to_owned())
}

/// Gives each of `first` once, in order, and the image from then on.
pub(crate) async fn server_answering(
    first: impl IntoIterator<Item = ResponseTemplate>,
) -> MockServer {
    let server = MockServer::builder().start().await;
    for answer in first {
        Mock::given(path(IMAGE_PATH))
            .respond_with(answer)
            .up_to_n_times(1)
            .mount(&server)
            .await;
    }
    Mock::given(path(IMAGE_PATH))
        .respond_with(ok(json!({"name": "web"})))
        .mount(&server)
        .await;
    server
}

pub(crate) fn ok(body: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(body)
}

pub(crate) fn refusal(status: u16, reason: &str) -> ResponseTemplate {
    let errors = json!([{"reason": reason, "domain": "global"}]);
    ResponseTemplate::new(status)
        .set_body_json(json!({"error": {"code": status, "message": "Refused.", "errors": errors}}))
}

/// One header of each request so far, empty where it was absent.
pub(crate) async fn headers_seen(server: &MockServer, name: &str) -> Vec<String> {
    let text = |value: &wiremock::http::HeaderValue| value.to_str().unwrap().to_owned();
    let requests = server.received_requests().await.unwrap();
    requests
        .iter()
        .map(|request| request.headers.get(name).map(text).unwrap_or_default())
        .collect()
}

/// Gives `t1`, `t2` and so on, each valid for an hour.
#[derive(Default)]
pub(crate) struct NumberedTokens(AtomicU32);

#[gcp_types::async_trait]
impl TokenSource for NumberedTokens {
    async fn token(&self) -> Result<Token> {
        tokio::task::yield_now().await;
        let number = self.0.fetch_add(1, Ordering::Relaxed) + 1;
        Ok(Token::new(format!("t{number}")).valid_for(Duration::from_secs(3600)))
    }
}

pub(crate) const KEY_ACCOUNT: &str = "base@acme.iam.gserviceaccount.com";

pub(crate) fn service_account_key() -> Value {
    let der = KeyPair::generate(KeySize::Rsa2048)
        .unwrap()
        .as_der()
        .unwrap();
    let body = BASE64_STANDARD.encode(der.as_ref());
    json!({
        "type": "service_account",
        "project_id": "acme",
        "client_email": KEY_ACCOUNT,
        "private_key_id": "1",
        "private_key": format!("-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----\n"),
    })
}

/// A service account key signs its own tokens, which name the account.
pub(crate) fn signer_of(token: &str) -> String {
    let claims = BASE64_URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1).unwrap())
        .unwrap();
    serde_json::from_slice::<Value>(&claims).unwrap()["iss"]
        .as_str()
        .unwrap()
        .to_owned()
}
