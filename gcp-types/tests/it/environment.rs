//! Settings that come from environment variables. Each test runs itself again in a child process,
//! since a process cannot safely change its own environment.

use gcp_types::internal::send_grpc;
use gcp_types::{Cloud, Credentials, Service};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;

use crate::google::*;

const CHILD_MARK: &str = "GCP_TYPES_TEST_CHILD";

fn is_child() -> bool {
    std::env::var_os(CHILD_MARK).is_some()
}

async fn run_again_with(variables: &[(&str, &str)]) {
    let test = std::thread::current().name().unwrap().to_owned();
    let output = tokio::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &test])
        .env_clear()
        .env(CHILD_MARK, "1")
        .env("GCE_METADATA_HOST", "127.0.0.1:9")
        .envs(variables.iter().copied())
        .output()
        .await
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{report}");
}

#[tokio::test]
async fn default_credentials_come_from_the_named_file() {
    if is_child() {
        let token = Cloud::from_env()
            .await
            .unwrap()
            .access_token()
            .await
            .unwrap();
        return assert_eq!(signer_of(token.expose()), KEY_ACCOUNT);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, service_account_key().to_string()).unwrap();

    run_again_with(&[(
        "GOOGLE_APPLICATION_CREDENTIALS",
        file.path().to_str().unwrap(),
    )])
    .await;
}

#[cfg(unix)]
#[tokio::test]
async fn default_credentials_are_not_read_from_an_endless_file() {
    if is_child() {
        let error = format!("{:#}", Cloud::from_env().await.unwrap_err());
        return assert!(error.ends_with("larger than the limit of 1 MiB"), "{error}");
    }
    run_again_with(&[("GOOGLE_APPLICATION_CREDENTIALS", "/dev/zero")]).await;
}

#[tokio::test]
async fn calls_and_token_requests_go_through_https_proxy() {
    if is_child() {
        let plain = Credentials::access_token("t");
        for credentials in [plain.clone(), plain.impersonate(KEY_ACCOUNT)] {
            let cloud = without_retries(&cloud_at("https://127.0.0.1:9", credentials).await);
            assert!(
                read_image(&cloud)
                    .await
                    .unwrap_err()
                    .message()
                    .ends_with("cannot connect")
            );
        }
        let cloud = cloud_at("https://127.0.0.1:9", Credentials::access_token("t")).await;
        let call = send_grpc(&cloud, Service::Kms, "/", Default::default(), Vec::new());
        return assert_eq!(call.await.unwrap_err().message(), "cannot connect");
    }
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", proxy.local_addr().unwrap());
    let variables = [("HTTPS_PROXY", address.as_str())];

    let mut first_lines = Vec::new();
    let record = async {
        loop {
            let (socket, _) = proxy.accept().await.unwrap();
            first_lines.push(
                BufReader::new(socket)
                    .lines()
                    .next_line()
                    .await
                    .unwrap()
                    .unwrap(),
            );
        }
    };
    tokio::select! {
        () = run_again_with(&variables) => {}
        () = record => {}
    }

    assert_eq!(first_lines, ["CONNECT 127.0.0.1:9 HTTP/1.1"; 3]);
}

#[tokio::test]
async fn plain_http_to_loopback_does_not_go_through_a_proxy() {
    if is_child() {
        let server = server_answering([]).await;
        let cloud = cloud_at(&server.uri(), Credentials::access_token("t")).await;
        assert_eq!(read_image(&cloud).await.unwrap(), "web");

        let call = send_grpc(&cloud, Service::Kms, "/", Default::default(), Vec::new());
        return assert_eq!(call.await.unwrap_err().http_status(), Some(404));
    }
    let proxy = wiremock::MockServer::builder().start().await;
    let address = proxy.uri();

    run_again_with(&[("HTTP_PROXY", &address), ("ALL_PROXY", &address)]).await;

    assert!(proxy.received_requests().await.unwrap().is_empty());
}
