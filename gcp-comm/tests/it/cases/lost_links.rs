use std::fs;
use std::sync::Arc;
use std::time::Duration;

use gcp_comm::{
    Command, Communicator, CommunicatorExt, ConnectorExt, ErrorKind, Patience, Ssh, Target,
};

use crate::support::relay::Cut;
use crate::support::{Server, assert_fails, sh};

async fn connect_watchfully(server: &Server, target: &Target) -> Box<dyn Communicator> {
    let ssh = Ssh::builder()
        .port(server.port)
        .keep_alive_interval(Duration::from_millis(100))
        .keep_alive_timeout(Duration::from_secs(2))
        .build();
    ssh.connect_when_ready(target, &Patience::default())
        .await
        .unwrap()
}

async fn connect_until(cut: Cut, server: &Server) -> Box<dyn Communicator> {
    connect_watchfully(server, &server.target().via(Arc::new(cut))).await
}

pub(crate) async fn a_command_whose_link_is_cut_has_no_exit_code(server: &Server) {
    for cut in Cut::ALL {
        let guest = connect_until(cut, server).await;
        let result = guest.run(&Command::raw("head -c 500000 /dev/zero")).await;
        let error = assert_fails(result, ErrorKind::Disconnected, "was lost");
        assert!(error.outcome_is_unknown());
        assert_eq!(
            error.message().contains("silent"),
            matches!(cut, Cut::Silence)
        );

        let result = guest.run(&Command::new("true")).await;
        assert_fails(result, ErrorKind::Unavailable, "is gone");
    }
}

pub(crate) async fn an_upload_whose_link_is_cut_fails(server: &Server) {
    let (_, folder) = server.connect_with_folder().await;
    for cut in Cut::ALL {
        let (guest, remote) = (connect_until(cut, server).await, format!("{folder}/file"));
        let result = guest
            .upload(&mut tokio::io::repeat(1), &remote, 0o644)
            .await;
        assert_fails(result, ErrorKind::Disconnected, "was lost");
    }
}

pub(crate) async fn a_download_whose_link_is_cut_leaves_the_old_file(server: &Server) {
    let (guest, folder) = server.connect_with_folder().await;
    let remote = format!("{folder}/file");
    sh(&*guest, &format!("head -c 500000 /dev/zero >{remote}")).await;
    let here = tempfile::tempdir().unwrap();
    let local = here.path().join("file");
    fs::write(&local, "old").unwrap();

    for cut in Cut::ALL {
        let guest = connect_until(cut, server).await;
        let result = guest.download_file(&remote, &local).await;
        assert_fails(result, ErrorKind::Disconnected, "was lost");
        assert_eq!(fs::read_to_string(&local).unwrap(), "old");
        assert_eq!(fs::read_dir(here.path()).unwrap().count(), 1);
    }
}

pub(crate) async fn a_quiet_command_outlasts_the_keep_alive_timeout(server: &Server) {
    let guest = connect_watchfully(server, &server.target()).await;
    assert_eq!(sh(&*guest, "sleep 3; echo awake").await, "awake");
}

pub(crate) async fn nothing_starts_on_a_closed_connection(server: &Server) {
    let guest = server.connect().await;
    guest.close().await;
    let result = guest.run(&Command::new("true")).await;
    assert_fails(result, ErrorKind::Unavailable, "we closed it");
    let result = guest.download("/proc/version", &mut Vec::new()).await;
    assert_fails(result, ErrorKind::Unavailable, "we closed it");
}
