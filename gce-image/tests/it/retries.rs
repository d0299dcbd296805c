//! How a build's calls meet Google's failures, against scripted answers.
//!
//! Each build ends when its VM's operation fails for lack of quota, so none needs a guest.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use gce_image::{Build, Cloud, Credentials, ErrorKind, Result, async_trait};
use gcp_types::{Token, TokenSource};
use serde_json::{Value, json};
use wiremock::matchers::{any, path_regex};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::support::{Run, hasty, trial};

const INSERT: &str = "/instances$";
const WAIT: &str = "/operations/op-1/wait$";
const FAMILY: &str = "/family/debian-12$";

/// Gives `token-1`, then `token-2` and so on.
struct CountingTokens(AtomicU32);

#[async_trait]
impl TokenSource for CountingTokens {
    async fn token(&self) -> Result<Token> {
        Ok(Token::new(format!(
            "token-{}",
            self.0.fetch_add(1, Ordering::Relaxed)
        )))
    }
}

fn ok(body: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(body)
}

fn refusal(status: u16, reason: &str) -> ResponseTemplate {
    let error = json!({"code": status, "message": "Refused.", "errors": [{"reason": reason}]});
    ResponseTemplate::new(status).set_body_json(json!({"error": error}))
}

fn html(status: u16) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_raw("<html>\n<h1>Proxy says no</h1></html>", "text/html")
}

fn running() -> ResponseTemplate {
    ok(json!({"name": "op-1", "status": "RUNNING"}))
}

/// Builds against a server that gives `first` to the first call of `path`, and gives back the
/// calls of that path.
async fn build_meeting(path: &str, first: ResponseTemplate) -> (Run, Vec<Request>) {
    let server = MockServer::builder().start().await;
    Mock::given(path_regex(path))
        .respond_with(first)
        .up_to_n_times(1)
        .mount(&server)
        .await;
    let out_of_quota = json!({
        "name": "op-1",
        "status": "DONE",
        "httpErrorStatusCode": 403,
        "error": {"errors": [{"code": "QUOTA_EXCEEDED", "message": "Quota 'CPUS' exceeded."}]},
    });
    for (path, answer) in [
        (
            "/zones/us-central1-a$",
            ok(json!({"name": "us-central1-a"})),
        ),
        (
            FAMILY,
            ok(json!({"name": "debian-12-v1", "status": "READY"})),
        ),
        ("/machineTypes/", ok(json!({"architecture": "X86_64"}))),
        (INSERT, running()),
        (WAIT, ok(out_of_quota)),
    ] {
        Mock::given(path_regex(path))
            .respond_with(answer)
            .mount(&server)
            .await;
    }
    Mock::given(any())
        .respond_with(refusal(404, "notFound"))
        .mount(&server)
        .await;

    let cloud = Cloud::builder()
        .endpoint(server.uri())
        .credentials(Credentials::token_source(CountingTokens(1.into())))
        .retry(hasty(Duration::from_secs(60)));
    let run = Run::of(Build::start(
        &cloud.build().await.unwrap(),
        trial!().build().unwrap(),
    ))
    .await;
    let mut requests = server.received_requests().await.unwrap();
    requests.retain(|request| request.url.path().ends_with(path.trim_end_matches('$')));
    (run, requests)
}

fn passing_failures() -> [(&'static str, ResponseTemplate); 6] {
    let cut_off = ResponseTemplate::new(200).set_body_raw(r#"{"name": "op"#, "application/json");
    [
        ("429", refusal(429, "rateLimitExceeded")),
        ("403 rateLimitExceeded", refusal(403, "rateLimitExceeded")),
        ("503", refusal(503, "backendError")),
        ("an HTML 502", html(502)),
        ("a cut-off body", cut_off),
        ("an expired token", refusal(401, "authError")),
    ]
}

fn request_id(request: &Request) -> String {
    request
        .url
        .query_pairs()
        .find(|(name, _)| name == "requestId")
        .unwrap()
        .1
        .into_owned()
}

#[tokio::test]
async fn an_insert_is_sent_again_with_the_same_request_id() {
    for (failure, answer) in passing_failures() {
        let (run, inserts) = build_meeting(INSERT, answer).await;
        assert_eq!(
            run.error().kind(),
            ErrorKind::Quota,
            "{failure}: {}",
            run.error()
        );
        let [first, second] = inserts.as_slice() else {
            panic!("{failure}: {inserts:?}")
        };
        assert_eq!(request_id(first), request_id(second), "{failure}");
    }
}

#[tokio::test]
async fn look_ups_and_polls_are_tried_again() {
    for path in [FAMILY, WAIT] {
        for (failure, answer) in passing_failures() {
            let (run, calls) = build_meeting(path, answer).await;
            assert_eq!(
                (run.error().kind(), calls.len()),
                (ErrorKind::Quota, 2),
                "{failure} at {path}"
            );
        }
    }
}

#[tokio::test]
async fn an_expired_token_is_replaced() {
    let (_, inserts) = build_meeting(INSERT, refusal(401, "authError")).await;
    let tokens: Vec<_> = inserts
        .iter()
        .map(|request| &request.headers["authorization"])
        .collect();
    assert_eq!(tokens, ["Bearer token-1", "Bearer token-2"]);
}

#[tokio::test]
async fn an_operation_that_is_done_with_an_error_fails_the_build_even_after_an_early_poll() {
    let (run, polls) = build_meeting(WAIT, running()).await;

    insta::assert_snapshot!(run.error_text(), @r"
    creating VM gce-image-ID: the operation failed: Quota 'CPUS' exceeded. (403 QUOTA_EXCEEDED)
    help: free some of that quota or ask for more; zones of a region share it
    ");
    assert_eq!(run.error().error().reason(), Some("QUOTA_EXCEEDED"));
    assert_eq!(run.error().leftovers(), []);
    assert_eq!(polls.len(), 2);
}

#[tokio::test]
async fn a_lasting_refusal_is_not_sent_again() {
    let (run, inserts) = build_meeting(INSERT, refusal(403, "forbidden")).await;
    assert_eq!(
        (run.error().kind(), inserts.len()),
        (ErrorKind::Permission, 1)
    );
}

#[tokio::test]
async fn a_proxys_html_404_is_not_taken_for_a_missing_image() {
    let (run, _) = build_meeting(FAMILY, html(404)).await;
    insta::assert_snapshot!(run.error_text(), @r#"
    looking up image family debian-12 in project debian-cloud: HTTP 404 with a body that is no API error: "<html> <h1>Proxy says no</h1></html>"
    help: check the endpoint, and any proxy on the way to it
    "#);
}

#[tokio::test]
async fn an_insert_whose_answer_makes_no_sense_fails_and_is_settled() {
    for answer in [html(200), ok(json!({}))] {
        let (run, inserts) = build_meeting(INSERT, answer).await;
        assert!(run.error().error().outcome_is_unknown(), "{}", run.error());
        assert_eq!(request_id(&inserts[0]), request_id(&inserts[1]));
        assert_eq!(run.error().leftovers(), []);
    }
}
