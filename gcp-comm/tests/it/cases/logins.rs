use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gcp_comm::{Connector, Error, ErrorKind, HostKeys};

use crate::support::{Server, USER, assert_fails, new_key, sh};

pub(crate) async fn each_kind_of_key_logs_in(server: &Server) {
    for key in &server.keys {
        let guest = server.connect_to(&server.target_with(key)).await.unwrap();
        assert_eq!(sh(&*guest, "echo $USER").await, USER);
    }
}

pub(crate) async fn a_refusal_names_the_user_and_the_key(server: &Server) {
    server.connect().await;
    let stranger = new_key().await;
    let result = server.ssh().connect(&server.target_with(&stranger)).await;
    let error = assert_fails(result, ErrorKind::Unauthenticated, USER);
    assert!(
        error
            .message()
            .contains(&stranger.public_key().fingerprint())
    );
}

pub(crate) async fn only_a_pinned_host_key_passes(server: &Server) {
    let (real, other) = (server.host_key().await, new_key().await.public_key());
    let both = HostKeys::pinned([other.clone(), real.clone()]);
    server
        .connect_to(&server.target().host_keys(both))
        .await
        .unwrap();

    for pins in [vec![other], vec![]] {
        let target = server.target().host_keys(HostKeys::pinned(pins));
        let result = server.connect_to(&target).await;
        assert_fails(result, ErrorKind::HostKey, &real.fingerprint());
    }
}

pub(crate) async fn a_known_hosts_file_decides(server: &Server) {
    let (real, other) = (server.host_key().await, new_key().await.public_key());
    let name = format!("[{}]:{}", server.host, server.port);
    let file = tempfile::NamedTempFile::new().unwrap();
    let target = server
        .target()
        .host_keys(HostKeys::known_hosts(file.path()));
    let connect_with = async |text: String| {
        std::fs::write(&file, text).unwrap();
        server.connect_to(&target).await
    };

    connect_with(format!("\u{feff}{name} {real}\r\n"))
        .await
        .unwrap();
    for (text, words) in [
        (format!("{name} {other}"), "not listed"),
        (format!("elsewhere {real}"), "not listed"),
        (
            format!("# cut\n{name} ssh-ed25519 AAAAC3"),
            "line 2 cannot be read",
        ),
        (format!("{name} {real}\n@revoked * {real}"), "revoked"),
    ] {
        assert_fails(connect_with(text).await, ErrorKind::HostKey, words);
    }
    drop(file);
    assert_fails(
        server.connect_to(&target).await,
        ErrorKind::Io,
        "known_hosts",
    );
}

pub(crate) async fn a_callback_can_put_off_and_refuse(server: &Server) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let check = HostKeys::verify_with(move |_| {
        let kind = match counter.fetch_add(1, Ordering::SeqCst) {
            0 | 1 => ErrorKind::Unavailable,
            _ => ErrorKind::HostKey,
        };
        async move { Err(Error::new(kind, "not the published key")) }
    });

    let result = server.connect_to(&server.target().host_keys(check)).await;

    assert_fails(result, ErrorKind::HostKey, "not the published key");
    assert_eq!(calls.load(Ordering::SeqCst), 3);
}
