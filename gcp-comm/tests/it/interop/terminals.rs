//! Commands on a pseudo-terminal.

use std::time::Duration;

use gcp_comm::{Command, CommunicatorExt, Connector, ErrorKind, Exit, Ssh, Streams};

use super::sshd::{SFTP, Sshd};
use crate::support::{LONG, assert_fails, content, sh};

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_terminal_is_an_xterm_of_80_by_40_without_echo() {
    let server = Sshd::start(SFTP).await.server;
    let ssh = Ssh::builder().port(server.port).pty(true).build();
    let guest = ssh.connect(&server.target()).await.unwrap();
    assert_eq!(
        sh(&*guest, "echo $TERM >&2; stty size").await,
        "xterm\r\n40 80"
    );

    let (command, mut output) = (Command::raw("wc -c; exit 3").timeout(LONG), Vec::new());
    let streams = Streams::new().stdin(&b"secret"[..]).stdout(&mut output);
    assert_eq!(
        guest.execute(&command, streams).await.unwrap(),
        Exit::Code(3)
    );
    assert_eq!(output, b"6\r\n");

    let without = Command::raw("test ! -t 0").pty(false);
    guest.run(&without).await.unwrap();
    let endless = Command::raw("sleep 600").timeout(Duration::from_secs(1));
    assert_fails(
        guest.run(&endless).await,
        ErrorKind::Timeout,
        "has been ended",
    );

    let (bytes, mut back) = (content(100_000), Vec::new());
    guest
        .upload(&mut &bytes[..], "beside-a-terminal", 0o644)
        .await
        .unwrap();
    guest
        .download("beside-a-terminal", &mut back)
        .await
        .unwrap();
    assert!(back == bytes);
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_command_that_is_refused_its_terminal_does_not_run() {
    let server = Sshd::start("PermitTTY no").await.server;
    let (guest, folder) = server.connect_with_folder().await;
    let command = Command::raw(format!("touch {folder}/ran")).pty(true);
    assert_fails(
        guest.run(&command).await,
        ErrorKind::Permission,
        "PermitTTY",
    );
    assert_eq!(sh(&*guest, &format!("ls {folder}")).await, "");
}
