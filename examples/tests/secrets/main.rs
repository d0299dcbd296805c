//! Plants a marker in each kind of secret, and finds it in no output of passing and failing work.
//!
//! It is a program of its own, since it listens to the whole process.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod builds;
mod credentials;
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

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn no_secret_shows_at_trace_level() {
    transcript::start();
    Box::pin(builds::on_linux()).await;
    Box::pin(builds::on_windows()).await;
    Box::pin(builds::with_ansible()).await;
    Box::pin(logins::refused()).await;
    Box::pin(logins::with_an_encrypted_key()).await;
    Box::pin(credentials::of_each_kind()).await;
    Box::pin(templates::with_sensitive_values()).await;
    Box::pin(templates::with_passwords()).await;
    Box::pin(pools::with_a_registry_token()).await;
    Box::pin(kubeconfigs::refused()).await;

    for proof_of_listening in [
        "gce_image::",
        "russh::",
        "kube_client::",
        "<secret> <secret>",
    ] {
        let heard = transcript::lines_with(proof_of_listening);
        assert!(!heard.is_empty(), "{proof_of_listening}");
    }
    let learnt = transcript::learnt();
    assert_eq!(learnt.len(), 9, "six keys, two passwords and a token");
    let learnt = learnt.iter().map(String::as_str);
    for secret in learnt.chain([MARKER]).chain(IN_BASE64) {
        assert_eq!(transcript::lines_with(secret), [""; 0]);
    }
}
