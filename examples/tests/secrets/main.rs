//! Plants a marker in each kind of secret, and finds it in no output of passing and failing work.
//!
//! It is a program of its own, since it listens to the whole process.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod builds;
mod credentials;
mod doors;
mod kubeconfigs;
mod logins;
mod pools;
mod templates;
mod transcript;

use axum::Router;
use gcp_emulator::{Emulator, Guest};
use gcp_types::{Cloud, Credentials};
use tokio::net::TcpListener;

use transcript::note;

const MARKER: &str = "MARKERxMARKER";
/// What base64 makes of it, as in an HTTP login, at each of the three offsets.
const IN_BASE64: [&str; 3] = ["TUFSS0VSeE1BUktF", "1BUktFUnhNQVJLRV", "NQVJLRVJ4TUFSS0VS"];

fn secret(kind: &str) -> String {
    format!("{MARKER}-{kind}")
}

async fn start(guest: Guest) -> (Emulator, Cloud) {
    let emulator = Emulator::builder().guest(guest).start().await.unwrap();
    let credentials = Credentials::access_token(secret("token"));
    note(format_args!("{credentials:?}"));
    let cloud = emulator.cloud().with_credentials(credentials).await;
    (emulator, cloud.unwrap())
}

/// Gives the URL.
async fn serve(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
    url
}

#[tokio::test]
#[cfg_attr(not(unix), ignore = "a kubeconfig's plugin is a shell script")]
async fn no_secret_shows_at_trace_level() {
    let _alone = transcript::start().await;
    Box::pin(builds::on_windows()).await;
    Box::pin(builds::with_ansible()).await;
    Box::pin(logins::refused()).await;
    Box::pin(logins::with_an_encrypted_key()).await;
    Box::pin(credentials::of_each_kind()).await;
    Box::pin(templates::with_passwords()).await;
    Box::pin(pools::with_a_registry_token()).await;
    Box::pin(kubeconfigs::refused()).await;

    let learnt = transcript::learnt().len();
    assert_eq!(learnt, 5, "a key in two forms, two passwords and a token");
    assert_only_harmless_lines(&["gce_image::", "russh::", "kube_client::"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn no_secret_shows_when_guest_commands_print_it() {
    let _alone = transcript::start().await;
    Box::pin(builds::on_linux()).await;
    Box::pin(templates::with_sensitive_values()).await;

    assert_eq!(transcript::learnt().len(), 10, "five keys in two forms");
    assert_only_harmless_lines(&["gce_image::", "russh::", "<secret> <secret>"]);
}

fn assert_only_harmless_lines(proofs_of_listening: &[&str]) {
    for proof in proofs_of_listening {
        let heard = transcript::lines_with(proof.as_bytes());
        assert!(!heard.is_empty(), "{proof}");
    }
    let planted = IN_BASE64.into_iter().chain([MARKER]).map(Vec::from);
    for secret in planted.chain(transcript::learnt()) {
        assert_eq!(transcript::lines_with(&secret), [""; 0]);
    }
}
