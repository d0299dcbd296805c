use std::time::Duration;

use gcp_types::{Cloud, Credentials, Error, ErrorKind, Result, Token, TokenSource};
use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::google::*;

const NOWHERE: &str = "http://127.0.0.1:9";
const TARGET: &str = "builder@acme.iam.gserviceaccount.com";

async fn answer_in_turn(server: &MockServer, at: &str, answers: Vec<ResponseTemplate>) {
    for answer in answers {
        Mock::given(path(at))
            .respond_with(answer)
            .up_to_n_times(1)
            .mount(server)
            .await;
    }
}

async fn answer_impersonation(server: &MockServer, account: &str, answers: Vec<ResponseTemplate>) {
    let at = format!("/v1/projects/-/serviceAccounts/{account}:generateAccessToken");
    answer_in_turn(server, &at, answers).await;
}

fn oauth_token(token: &str) -> ResponseTemplate {
    ok(json!({"access_token": token, "token_type": "Bearer", "expires_in": 3600}))
}

fn user_credentials(server: &MockServer) -> Value {
    json!({
        "type": "authorized_user", "client_id": "id", "client_secret": "s", "refresh_token": "r",
        "quota_project_id": "from-file", "token_uri": format!("{}/token", server.uri()),
    })
}

#[tokio::test]
async fn a_key_file_reads_the_same_however_it_was_saved() {
    let text = serde_json::to_string_pretty(&service_account_key())
        .unwrap()
        .replace('\n', "\r\n");
    let marked = format!("\u{feff}{text}");
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let file = tempfile::NamedTempFile::new().unwrap();

    for bytes in [text.as_bytes(), marked.as_bytes(), &utf16] {
        std::fs::write(&file, bytes).unwrap();
        let cloud = cloud_at(NOWHERE, Credentials::key_file(file.path())).await;
        assert_eq!(
            signer_of(cloud.access_token().await.unwrap().expose()),
            KEY_ACCOUNT
        );
    }
}

#[tokio::test]
async fn a_key_file_may_have_a_mebibyte_and_no_more() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut text = service_account_key().to_string();
    text += &" ".repeat((1 << 20) - text.len());
    std::fs::write(&file, &text).unwrap();
    let cloud = cloud_at(NOWHERE, Credentials::key_file(file.path())).await;

    std::fs::write(&file, text + " ").unwrap();
    let endless = cfg!(unix).then(|| std::path::Path::new("/dev/zero"));
    for path in std::iter::once(file.path()).chain(endless) {
        let refused = cloud.with_credentials(Credentials::key_file(path)).await;
        assert_eq!(
            refused.unwrap_err().message(),
            format!(
                "key file {}: cannot read it: it is larger than the limit of 1 MiB",
                path.display()
            )
        );
    }
}

#[tokio::test]
async fn a_bad_key_is_named_with_its_cause_and_never_shown() {
    let cases = [
        (
            Credentials::key_file("/no/such/key.json"),
            "key file /no/such/key.json: cannot read it",
        ),
        (
            Credentials::key_json("{\"private_key\": \"MARKER"),
            "key JSON: it is not JSON: EOF",
        ),
        (
            Credentials::key_json(r#"{"installed": "MARKER"}"#),
            r#"its "type" is """#,
        ),
        (
            Credentials::key_json(r#"{"type": "service_account", "private_key": "MARKER"}"#),
            "missing field",
        ),
        (
            Credentials::access_token("Bearer MARKER"),
            "access_token: not a valid access token",
        ),
    ];
    for (credentials, expected) in cases {
        assert!(!format!("{credentials:?}").contains("MARKER"));
        let built = Cloud::builder()
            .endpoint(NOWHERE)
            .credentials(credentials)
            .build()
            .await;
        let text = format!("{:?}", built.unwrap_err());
        assert!(
            text.contains(expected) && !text.contains("MARKER"),
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_refresh_token_outlives_an_outage_and_an_expired_token() {
    let server = server_answering([refusal(401, "authError")]).await;
    let answers = vec![
        ResponseTemplate::new(503),
        oauth_token("u1"),
        oauth_token("u2"),
    ];
    answer_in_turn(&server, "/token", answers).await;
    let credentials = Credentials::key_json(user_credentials(&server).to_string());

    read_image(&cloud_at(&server.uri(), credentials).await)
        .await
        .unwrap();

    assert_eq!(
        headers_seen(&server, "authorization").await,
        ["", "", "Bearer u1", "", "Bearer u2"]
    );
    assert_eq!(
        headers_seen(&server, "x-goog-user-project")
            .await
            .last()
            .unwrap(),
        "from-file"
    );
}

#[tokio::test]
async fn a_given_quota_project_wins_over_the_files() {
    let server = server_answering([]).await;
    answer_in_turn(&server, "/token", vec![oauth_token("u1")]).await;
    let cloud = Cloud::builder()
        .endpoint(server.uri())
        .credentials(Credentials::key_json(user_credentials(&server).to_string()))
        .quota_project("billing")
        .build();

    read_image(&cloud.await.unwrap()).await.unwrap();

    assert_eq!(
        headers_seen(&server, "x-goog-user-project").await,
        ["", "billing"]
    );
}

#[tokio::test]
async fn impersonation_works_on_top_of_every_kind() {
    let key = service_account_key();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, key.to_string()).unwrap();
    let googles = google_cloud_auth::credentials::service_account::Builder::new(key.clone());
    let kinds = [
        (Credentials::access_token("fixed\n"), "Bearer fixed"),
        (
            Credentials::token_source(NumberedTokens::default()),
            "Bearer t1",
        ),
        (Credentials::key_json(key.to_string()), KEY_ACCOUNT),
        (Credentials::key_file(file.path()), KEY_ACCOUNT),
        (
            Credentials::google_cloud_auth_v1(googles.build().unwrap()),
            KEY_ACCOUNT,
        ),
    ];

    for (base, identity) in kinds {
        let server = server_answering([]).await;
        answer_impersonation(&server, TARGET, vec![ok(json!({"accessToken": "target"}))]).await;
        let cloud = cloud_at(&server.uri(), base.impersonate(TARGET)).await;

        read_image(&cloud).await.unwrap();
        read_image(&cloud.clone()).await.unwrap();

        let seen = headers_seen(&server, "authorization").await;
        assert!(seen[0] == identity || signer_of(&seen[0]) == identity);
        assert_eq!(seen[1..], ["Bearer target"; 2]);
    }
}

#[tokio::test]
async fn impersonation_chains_and_rides_out_failures() {
    let middle = "middle@acme.iam.gserviceaccount.com";
    let server = server_answering([]).await;
    let answers = vec![
        refusal(503, "x"),
        refusal(401, "x"),
        ok(json!({"accessToken": "middle"})),
    ];
    answer_impersonation(&server, middle, answers).await;
    answer_impersonation(&server, TARGET, vec![ok(json!({"accessToken": "target"}))]).await;
    let base = Credentials::token_source(NumberedTokens::default());

    let cloud = cloud_at(&server.uri(), base.impersonate(middle).impersonate(TARGET)).await;
    read_image(&cloud).await.unwrap();

    assert_eq!(
        headers_seen(&server, "authorization").await,
        [
            "Bearer t1",
            "Bearer t1",
            "Bearer t2",
            "Bearer middle",
            "Bearer target"
        ]
    );
}

#[tokio::test]
async fn refused_impersonation_is_not_mistaken_for_the_resources_answer() {
    let server = server_answering([]).await;
    answer_impersonation(
        &server,
        TARGET,
        vec![refusal(403, "forbidden"), refusal(404, "notFound")],
    )
    .await;
    let cloud = cloud_at(
        &server.uri(),
        Credentials::access_token("t").impersonate(TARGET),
    )
    .await;

    let denied = read_image(&cloud).await.unwrap_err();
    assert!(
        denied
            .message()
            .contains(&format!("impersonating {TARGET}"))
    );
    assert!(
        denied
            .advice()
            .unwrap()
            .contains("serviceAccountTokenCreator")
    );

    assert_eq!(
        read_image(&cloud).await.unwrap_err().kind(),
        ErrorKind::Unauthenticated
    );
}

#[tokio::test(start_paused = true)]
async fn a_token_is_fetched_once_for_all_and_renewed_before_its_end() {
    let cloud = cloud_at(
        NOWHERE,
        Credentials::token_source(NumberedTokens::default()),
    )
    .await;
    let token = async || cloud.access_token().await.unwrap().expose().to_owned();

    assert_eq!(tokio::join!(token(), token()), ("t1".into(), "t1".into()));
    tokio::time::advance(Duration::from_secs(55 * 60)).await;
    assert_eq!(token().await, "t1");
    tokio::time::advance(Duration::from_secs(2 * 60)).await;
    assert_eq!(token().await, "t2");
}

#[tokio::test]
async fn a_token_sources_failure_is_not_mistaken_for_the_resources_answer() {
    struct Failing(ErrorKind);

    #[gcp_types::async_trait]
    impl TokenSource for Failing {
        async fn token(&self) -> Result<Token> {
            Err(Error::new(self.0, "the vault says no")
                .with_http_status(404)
                .with_unknown_outcome())
        }
    }

    for kind in [
        ErrorKind::NotFound,
        ErrorKind::InvalidInput,
        ErrorKind::Permission,
    ] {
        let cloud = cloud_at(NOWHERE, Credentials::token_source(Failing(kind))).await;
        let error = read_image(&cloud).await.unwrap_err();
        assert_eq!(error.message(), "reading image web: the vault says no");
        assert_eq!(
            (
                error.kind(),
                error.http_status(),
                error.outcome_is_unknown()
            ),
            (ErrorKind::Unauthenticated, None, false)
        );
    }
}

#[tokio::test]
async fn other_credentials_keep_the_settings_and_leave_the_first_cloud_alone() {
    let server = server_answering([]).await;
    let first = Cloud::builder()
        .endpoint(server.uri())
        .credentials(Credentials::access_token("first"))
        .quota_project("acme-billing");
    let first = without_retries(&first.build().await.unwrap());
    read_image(&first).await.unwrap();

    let second = first.with_credentials(Credentials::access_token("second"));
    let second = second.await.unwrap();
    read_image(&second).await.unwrap();
    read_image(&first).await.unwrap();

    assert_eq!(
        headers_seen(&server, "authorization").await,
        ["Bearer first", "Bearer second", "Bearer first"]
    );
    assert_eq!(
        headers_seen(&server, "x-goog-user-project").await,
        ["acme-billing"; 3]
    );
    assert_eq!(
        format!("{:?}", second.retry()),
        format!("{:?}", first.retry())
    );
    let malformed = first.with_credentials(Credentials::access_token("a\nb"));
    assert_eq!(malformed.await.unwrap_err().kind(), ErrorKind::InvalidInput);
}
