use std::time::Duration;

use gcp_types::internal::{Call, send_json};
use gcp_types::{CancelHandle, Cloud, Credentials, ErrorKind, RetryPolicy, Service};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use wiremock::http::Method;
use wiremock::{MockServer, ResponseTemplate};

use crate::google::*;

async fn cloud_for(server: &MockServer) -> Cloud {
    cloud_at(&server.uri(), Credentials::access_token("fixed")).await
}

async fn tries(server: &MockServer) -> usize {
    server.received_requests().await.unwrap().len()
}

fn html(status: u16) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_raw("<html>\n  <h1>Oops</h1>\n</html>", "text/html")
}

fn cut_off_json() -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_raw(r#"{"name": "w"#, "application/json")
}

fn stalled() -> ResponseTemplate {
    ResponseTemplate::new(200).set_delay(Duration::from_secs(3600))
}

#[tokio::test]
async fn failures_that_may_pass_are_tried_again() {
    let server = server_answering([
        refusal(429, "tooManyRequests"),
        refusal(403, "rateLimitExceeded"),
        refusal(403, "userRateLimitExceeded"),
        refusal(503, "backendError"),
        html(502),
        cut_off_json(),
    ])
    .await;

    assert_eq!(read_image(&cloud_for(&server).await).await.unwrap(), "web");
    assert_eq!(tries(&server).await, 7);
}

#[tokio::test]
async fn lasting_failures_end_the_call_at_once() {
    let cases = [
        (refusal(400, "invalid"), ErrorKind::InvalidInput),
        (refusal(403, "forbidden"), ErrorKind::Permission),
        (refusal(403, "quotaExceeded"), ErrorKind::Quota),
        (refusal(404, "notFound"), ErrorKind::NotFound),
        (refusal(409, "alreadyExists"), ErrorKind::Conflict),
        (refusal(501, "notImplemented"), ErrorKind::Unsupported),
        (
            refusal(503, "ZONE_RESOURCE_POOL_EXHAUSTED"),
            ErrorKind::Stockout,
        ),
        (html(200), ErrorKind::Other),
    ];
    let server = server_answering(cases.iter().map(|(answer, _)| answer.clone())).await;
    let cloud = cloud_for(&server).await;

    for (_, kind) in &cases {
        assert_eq!(read_image(&cloud).await.unwrap_err().kind(), *kind);
    }
    assert_eq!(tries(&server).await, cases.len());
}

#[tokio::test]
async fn an_html_404_does_not_mean_that_the_resource_is_gone() {
    let server = server_answering([html(404)]).await;

    let error = read_image(&cloud_for(&server).await).await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Other);
    assert_eq!(
        error.to_string(),
        "reading image web: HTTP 404 with a body that is no API error: \
         \"<html> <h1>Oops</h1> </html>\"\n\
         help: check the endpoint, and any proxy on the way to it"
    );
}

#[tokio::test]
async fn at_the_deadline_the_last_failure_is_reported() {
    let server = server_answering([refusal(403, "rateLimitExceeded")]).await;

    let error = read_image(&without_retries(&cloud_for(&server).await))
        .await
        .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::RateLimit);
    assert_eq!(
        error.message(),
        "reading image web: Refused. (403 rateLimitExceeded)"
    );
    assert_eq!(
        (error.http_status(), error.reason()),
        (Some(403), Some("rateLimitExceeded"))
    );
    assert!(!error.outcome_is_unknown());
}

#[tokio::test]
async fn a_call_that_is_not_repeatable_is_resent_only_after_a_refusal() {
    let server = server_answering([refusal(429, "x"), refusal(503, "x"), cut_off_json()]).await;
    let cloud = cloud_for(&server).await;

    for tries_so_far in [2, 3] {
        let call = Call::new(&cloud, "writing").not_repeatable();
        assert!(
            read_image_by(&cloud, call)
                .await
                .unwrap_err()
                .outcome_is_unknown()
        );
        assert_eq!(tries(&server).await, tries_so_far);
    }
}

#[tokio::test]
async fn a_refusal_after_a_lost_answer_leaves_the_outcome_unknown() {
    let server = server_answering([cut_off_json(), refusal(403, "forbidden")]).await;

    let error = read_image(&cloud_for(&server).await).await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Permission);
    assert!(error.outcome_is_unknown());
}

// wiremock cannot send fewer bytes than it announces.
#[tokio::test]
async fn a_connection_that_closes_inside_the_body_is_tried_again() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let server = tokio::spawn(async move {
        for body in [r#"{"na"#, r#"{"name":"web"}"#] {
            let (mut socket, _) = listener.accept().await.unwrap();
            let mut request = Vec::new();
            while !request.ends_with(b"\r\n\r\n") {
                request.push(socket.read_u8().await.unwrap());
            }
            let answer = format!("HTTP/1.1 200 OK\r\ncontent-length: 14\r\n\r\n{body}");
            socket.write_all(answer.as_bytes()).await.unwrap();
        }
    });

    let cloud = cloud_at(&endpoint, Credentials::access_token("fixed")).await;

    assert_eq!(read_image(&cloud).await.unwrap(), "web");
    server.await.unwrap();
}

#[tokio::test]
async fn a_stalled_try_is_given_up_for_another() {
    let server = server_answering([stalled()]).await;
    let impatient = RetryPolicy::builder()
        .attempt_timeout(Duration::from_millis(300))
        .build();

    let cloud = cloud_for(&server).await.with_retry(impatient).unwrap();

    assert_eq!(read_image(&cloud).await.unwrap(), "web");
}

#[tokio::test]
async fn cancelling_a_request_in_flight_leaves_its_outcome_unknown() {
    let server = server_answering([stalled()]).await;
    let cloud = cloud_for(&server).await;
    let cancel = CancelHandle::new();

    let call = Call::new(&cloud, "writing").cancelled_by(&cancel);
    let (result, ()) = tokio::join!(read_image_by(&cloud, call), async {
        while tries(&server).await == 0 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        cancel.cancel();
    });

    let error = result.unwrap_err();
    assert_eq!(
        (error.kind(), error.outcome_is_unknown()),
        (ErrorKind::Cancelled, true)
    );

    let too_late = Call::new(&cloud, "writing").cancelled_by(&cancel);
    assert!(
        !read_image_by(&cloud, too_late)
            .await
            .unwrap_err()
            .outcome_is_unknown()
    );
    assert_eq!(tries(&server).await, 1);
}

#[tokio::test]
async fn an_expired_token_is_renewed_once() {
    let expired = || refusal(401, "authError");
    let server =
        server_answering([expired(), ok(serde_json::json!({})), expired(), expired()]).await;
    let cloud = cloud_at(
        &server.uri(),
        Credentials::token_source(NumberedTokens::default()),
    )
    .await;

    read_image(&cloud).await.unwrap();
    let error = read_image(&cloud).await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Unauthenticated);
    assert_eq!(
        headers_seen(&server, "authorization").await,
        ["Bearer t1", "Bearer t2", "Bearer t2", "Bearer t3"]
    );
}

#[tokio::test]
async fn an_expired_fixed_token_fails_at_once_with_advice() {
    let server = server_answering([refusal(401, "authError")]).await;

    let error = read_image(&cloud_for(&server).await).await.unwrap_err();

    assert!(error.advice().unwrap().contains("renew the credentials"));
    assert_eq!(tries(&server).await, 1);
}

#[tokio::test]
async fn plain_json_calls_share_the_classifier() {
    let server = server_answering([html(502), cut_off_json(), refusal(404, "notFound")]).await;
    let cloud = cloud_for(&server).await;
    let read = || {
        Call::new(&cloud, "reading")
            .send(|| send_json(&cloud, Service::Compute, Method::GET, IMAGE_PATH, None))
    };

    assert_eq!(read().await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(read().await.unwrap()["name"], "web");
    assert_eq!(
        headers_seen(&server, "authorization").await,
        ["Bearer fixed"; 4]
    );
}

#[tokio::test]
async fn a_large_request_does_not_make_its_callers_large() {
    let cloud = cloud_at("http://127.0.0.1:9", Credentials::access_token("t")).await;
    let call = Call::new(&cloud, "waiting").send(|| async {
        let large = [0_u8; 64 * 1024];
        tokio::task::yield_now().await;
        Ok(std::hint::black_box(&large).len())
    });

    assert!(size_of_val(&call) < 8 * 1024, "{}", size_of_val(&call));
    assert_eq!(call.await.unwrap(), 64 * 1024);
}

#[tokio::test]
async fn an_answer_past_the_limit_fails_the_call_and_is_not_fetched_again() {
    let padded_to = |size: usize| {
        let image = r#"{"name": "padded"}"#;
        ResponseTemplate::new(200).set_body_string(" ".repeat(size - image.len()) + image)
    };
    let server = server_answering([padded_to(64 << 20), padded_to((64 << 20) + 1)]).await;
    let cloud = cloud_at(&server.uri(), Credentials::access_token("t")).await;
    assert_eq!(read_image(&cloud).await.unwrap(), "padded");

    let error = read_image(&cloud).await.unwrap_err();
    assert_eq!(
        error.message(),
        "reading image web: the answer is larger than 64 MiB"
    );
    assert!(error.outcome_is_unknown());
}
