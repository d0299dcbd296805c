//! Commands and connections that do not end by themselves, or end too soon.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use gcp_comm::{Command, CommunicatorExt, ConnectorExt, ErrorKind, Exit, Patience, Ssh, Streams};
use tokio::io::AsyncReadExt;

use crate::support::relay::Cut;
use crate::support::wire::Wire;
use crate::support::{LONG, Server, assert_fails, sh};

pub(crate) async fn a_timeout_ends_the_command_and_its_children(server: &Server) {
    let guest = server.connect().await;
    let command = Command::raw("sleep 600 & echo $$ $!; wait").timeout(Duration::from_secs(2));
    let mut pids = Vec::new();
    let result = guest
        .execute(&command, Streams::new().stdout(&mut pids))
        .await;
    assert_fails(
        result,
        ErrorKind::Timeout,
        "longer than 2s and has been ended",
    );

    let pids = String::from_utf8(pids).unwrap();
    assert_eq!(pids.split_whitespace().count(), 2);
    for pid in pids.split_whitespace() {
        let while_asleep = format!("while grep -qs '^State:.[RSD]' /proc/{pid}/status; do :; done");
        sh(&*guest, &while_asleep).await;
    }
    let in_time = Command::new("printf").arg("done").timeout(LONG);
    assert_eq!(guest.run(&in_time).await.unwrap(), "done");
}

pub(crate) async fn a_timeout_holds_while_the_writer_is_stuck(server: &Server) {
    let guest = server.connect().await;
    let (_unread, stdout) = tokio::io::duplex(64);
    let command = Command::new("yes").timeout(Duration::from_millis(500));
    let result = guest.execute(&command, Streams::new().stdout(stdout)).await;
    assert_fails(result, ErrorKind::Timeout, "500ms");
    assert_eq!(sh(&*guest, "echo next").await, "next");
}

pub(crate) async fn a_background_child_does_not_hold_the_command(server: &Server) {
    let guest = server.connect().await;
    let quiet = async {
        // The limit is no longer than the usual wait for children, and must not strike.
        let command = Command::raw("sleep 100 & echo $!; exit 3").timeout(Duration::from_secs(2));
        let output = guest.output(&command).await.unwrap();
        assert_eq!(output.exit(), &Exit::Code(3));
        let pid = str::from_utf8(output.stdout()).unwrap().trim();
        sh(
            &*guest,
            &format!("grep '^State:.S' /proc/{pid}/status && kill {pid}"),
        )
        .await;
    };
    let ends = async |line| {
        let exit = guest.execute(&Command::raw(line), Streams::new()).await;
        assert_eq!(exit.unwrap(), Exit::Code(0));
    };
    tokio::join!(quiet, ends("while echo tick; do sleep 0.1; done &"));
    ends("yes &").await;
}

pub(crate) async fn output_from_before_the_exit_outlasts_a_slow_writer(server: &Server) {
    let guest = server.connect().await;
    let (mut ours, stdout) = tokio::io::duplex(64 << 10);
    let command = Command::raw("sleep 20 & head -c 3000000 /dev/zero");
    let run = guest.execute(&command, Streams::new().stdout(stdout));
    let read_slowly = async {
        let (mut buffer, mut total) = (vec![0; 64 << 10], 0);
        while let length @ 1.. = ours.read(&mut buffer).await.unwrap() {
            total += length;
            tokio::time::sleep(Duration::from_millis(70)).await;
        }
        total
    };
    let (exit, total) = tokio::join!(run, read_slowly);
    assert_eq!((exit.unwrap(), total), (Exit::Code(0), 3_000_000));
}

pub(crate) async fn the_read_write_timeout_ends_silence_but_not_quiet_work(server: &Server) {
    let ssh = || {
        Ssh::builder()
            .port(server.port)
            .read_write_timeout(Duration::from_secs(2))
    };
    let patience = Patience::default();
    let silent = async {
        let ssh = ssh().keep_alive_interval(Duration::ZERO).build();
        let target = server.target().via(Arc::new(Cut::Silence));
        let guest = ssh.connect_when_ready(&target, &patience).await.unwrap();
        let result = guest.run(&Command::raw("head -c 500000 /dev/zero")).await;
        assert_fails(result, ErrorKind::Disconnected, "silent for 2s");
    };
    let quiet = async {
        let (ssh, target) = (ssh().build(), server.target());
        let guest = ssh.connect_when_ready(&target, &patience).await.unwrap();
        assert_eq!(sh(&*guest, "sleep 3; echo awake").await, "awake");
    };
    tokio::join!(silent, quiet);
}

pub(crate) async fn reconnecting_serves_the_next_call_and_repeats_nothing(server: &Server) {
    let ((_, folder), wire) = (server.connect_with_folder().await, Wire::new());
    let ssh = Ssh::builder().port(server.port).reconnect(true).build();
    let (target, patience) = (server.target().via(wire.clone()), Patience::default());
    let guest = ssh.connect_when_ready(&target, &patience).await.unwrap();
    let file = format!("{folder}/runs");
    guest.upload(&mut &b"0"[..], &file, 0o644).await.unwrap();

    let (mut ours, stdout) = tokio::io::duplex(64);
    let command = Command::raw(format!("printf 1 >>{file}; echo; sleep 20"));
    let cut = async {
        ours.read_u8().await.unwrap();
        wire.reset();
    };
    let (result, ()) = tokio::join!(guest.execute(&command, Streams::new().stdout(stdout)), cut);
    assert_fails(result, ErrorKind::Disconnected, "was lost");
    let mut runs = Vec::new();
    guest.download(&file, &mut runs).await.unwrap();
    assert_eq!(runs, b"01");

    // This time the calls come before the reset has been noticed.
    let (dials, command) = (wire.dials(), Command::new("true"));
    wire.reset();
    try_join_all([(); 3].map(|()| guest.run(&command)))
        .await
        .unwrap();
    assert_eq!(wire.dials(), dials + 1);

    guest.close().await;
    assert_fails(
        guest.run(&command).await,
        ErrorKind::Unavailable,
        "we closed it",
    );
}

pub(crate) async fn a_timeout_holds_while_reconnecting_asks_a_silent_guest(server: &Server) {
    let ssh = Ssh::builder().port(server.port).reconnect(true).build();
    let target = server.target().via(Arc::new(Cut::Silence));
    let patience = Patience::default();
    let guest = ssh.connect_when_ready(&target, &patience).await.unwrap();
    let past_the_cut = Command::raw("head -c 500000 /dev/zero").timeout(Duration::from_secs(2));
    assert_fails(guest.run(&past_the_cut).await, ErrorKind::Timeout, "2s");

    let command = Command::new("true").timeout(Duration::from_millis(100));
    let error = assert_fails(
        guest.run(&command).await,
        ErrorKind::Timeout,
        "a connection",
    );
    assert!(!error.outcome_is_unknown());
}
