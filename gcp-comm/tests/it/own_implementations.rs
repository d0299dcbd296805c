//! The traits as a user implements them, and what is built on top of them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use gcp_comm::{
    CancelHandle, Command, Communicator, CommunicatorExt, Connector, ConnectorExt, Dialer, Duplex,
    Error, ErrorKind, Exit, HostKeys, Login, Patience, Reader, Result, Ssh, Streams, Target,
    Transferred, Writer, async_trait,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::time::Instant;

use crate::support::{LONG, assert_fails};

/// Echoes commands, swallows uploads and never finishes a download.
#[derive(Debug)]
struct Parrot;

#[async_trait]
impl Communicator for Parrot {
    async fn execute(&self, command: &Command, streams: Streams<'_>) -> Result<Exit> {
        let (_, mut stdout, _) = streams.into_parts();
        stdout
            .write_all(command.posix_line()?.as_bytes())
            .await
            .unwrap();
        Ok(Exit::Code(0))
    }

    async fn upload(&self, source: &mut Reader<'_>, _: &str, _: u32) -> Result<Transferred> {
        let length = tokio::io::copy(source, &mut tokio::io::sink()).await;
        Ok(Transferred::new(length.unwrap()))
    }

    async fn download(&self, _: &str, sink: &mut Writer<'_>) -> Result<Transferred> {
        sink.write_all(b"half").await.unwrap();
        sink.flush().await.unwrap();
        std::future::pending().await
    }
}

/// Fails with one kind until it is up.
#[derive(Debug)]
struct Booting {
    failure: ErrorKind,
    up_at: Instant,
    attempts: Mutex<Vec<Instant>>,
}

impl Booting {
    fn new(failure: ErrorKind, boot_time: Duration) -> Self {
        Self {
            failure,
            up_at: Instant::now() + boot_time,
            attempts: Mutex::default(),
        }
    }
}

#[async_trait]
impl Connector for Booting {
    async fn connect(&self, _: &Target) -> Result<Box<dyn Communicator>> {
        self.attempts.lock().unwrap().push(Instant::now());
        if Instant::now() < self.up_at {
            return Err(Error::new(self.failure, "not yet").with_advice("wait"));
        }
        Ok(Box::new(Parrot))
    }
}

/// Leads to a server that never speaks.
#[derive(Debug, Default)]
struct Mute(Mutex<Option<DuplexStream>>);

#[async_trait]
impl Dialer for Mute {
    async fn dial(&self, _: &str, _: u16) -> Result<Box<dyn Duplex>> {
        let (ours, mut theirs) = tokio::io::duplex(1 << 16);
        theirs.write_all(b"SSH-2.0-mute\r\n").await.unwrap();
        *self.0.lock().unwrap() = Some(theirs);
        Ok(Box::new(ours))
    }
}

fn target_via(dialer: Arc<Mute>) -> Target {
    let target = Target::new("web", Login::new("me"));
    target.via(dialer).host_keys(HostKeys::unchecked())
}

fn target() -> Target {
    target_via(Arc::default())
}

#[tokio::test(start_paused = true)]
async fn a_guest_is_reached_within_half_a_second_of_coming_up() {
    for kind in [
        ErrorKind::Unavailable,
        ErrorKind::Disconnected,
        ErrorKind::Timeout,
    ] {
        let booting = Booting::new(kind, LONG);
        let connector: &dyn Connector = &booting;
        let guest = connector
            .connect_when_ready(&target(), &Patience::default())
            .await;

        assert!(booting.up_at.elapsed() <= Duration::from_millis(501));
        let echo = guest.unwrap().run(&Command::new("ls").arg("a b")).await;
        assert_eq!(echo.unwrap(), "ls 'a b'");
    }
}

#[tokio::test(start_paused = true)]
async fn refused_logins_are_repeated_too_slowly_to_earn_a_penalty() {
    let booting = Booting::new(ErrorKind::Unauthenticated, LONG);
    booting
        .connect_when_ready(&target(), &Patience::default())
        .await
        .unwrap();

    let attempts = booting.attempts.into_inner().unwrap();
    let mut paid_off_at = attempts[0];
    for attempt in attempts {
        paid_off_at = paid_off_at.max(attempt) + Duration::from_secs(5);
        assert!(paid_off_at - attempt < Duration::from_secs(15));
    }
}

#[tokio::test(start_paused = true)]
async fn only_refused_logins_use_up_attempts() {
    let booting = Booting::new(ErrorKind::Unavailable, LONG);
    let patience = Patience::builder().handshake_attempts(1).build();
    booting
        .connect_when_ready(&target(), &patience)
        .await
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_deadline_names_the_last_failure() {
    let booting = Booting::new(ErrorKind::Unauthenticated, LONG * 2);
    let patience = Patience::builder().timeout(LONG).build();
    let result = booting.connect_when_ready(&target(), &patience).await;
    let words = "gave up waiting for a login to web after 1m0s: not yet\nhelp: wait";
    assert_fails(result, ErrorKind::Timeout, words);
}

#[tokio::test(start_paused = true)]
async fn cancelling_ends_the_wait_in_mid_handshake() {
    let cancel = CancelHandle::new();
    let patience = Patience::builder().cancelled_by(&cancel).build();
    let (ssh, target) = (Ssh::default(), target());
    let (result, ()) = tokio::join!(ssh.connect_when_ready(&target, &patience), async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        cancel.cancel();
    });
    assert_fails(result, ErrorKind::Cancelled, "web");
}

#[tokio::test(start_paused = true)]
async fn a_stalled_handshake_times_out_and_lets_go_of_the_stream() {
    let mute = Arc::<Mute>::default();
    let ssh = Ssh::builder()
        .handshake_timeout(Duration::from_secs(7))
        .build();
    let result = ssh.connect(&target_via(Arc::clone(&mute))).await;
    assert_fails(
        result,
        ErrorKind::Timeout,
        "SSH handshake with web:22 after 7s",
    );

    let mut theirs = mute.0.lock().unwrap().take().unwrap();
    let end = tokio::time::timeout(LONG, theirs.read_to_end(&mut Vec::new())).await;
    assert!(end.is_ok());
}

#[tokio::test]
async fn bad_options_are_reported_together_before_any_dial() {
    let mute = Arc::<Mute>::default();
    let ssh = Ssh::builder()
        .port(0)
        .keep_alive_timeout(Duration::ZERO)
        .build();
    let target = Target::new("web", Login::new("")).via(mute.clone());
    let error = ssh.connect(&target).await.unwrap_err();

    let paths: Vec<_> = error
        .diagnostics()
        .unwrap()
        .iter()
        .map(|d| d.path())
        .collect();
    assert_eq!(paths, ["ssh.port", "ssh.keep_alive_timeout", "login.user"]);
    assert!(mute.0.lock().unwrap().is_none());
}

#[tokio::test]
async fn a_closed_port_is_named() {
    // Bound but not listening, so that the port is ours and refuses.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    let result = gcp_comm::Tcp::default()
        .dial("127.0.0.1", address.port())
        .await;
    assert_fails(
        result.map(drop),
        ErrorKind::Unavailable,
        &address.to_string(),
    );
}

#[tokio::test]
async fn a_dropped_download_leaves_no_file() {
    let here = tempfile::tempdir().unwrap();
    let files = || std::fs::read_dir(here.path()).unwrap().flatten();
    let half_written = async {
        while !files().any(|file| file.metadata().unwrap().len() > 0) {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        result = Parrot.download_file("file", here.path().join("file")) => panic!("{result:?}"),
        () = half_written => {}
    }
    assert_eq!(files().count(), 0);
}

/// Has one file, whatever its name.
#[derive(Debug, Default)]
struct OneFile(tokio::sync::Mutex<Vec<u8>>);

#[async_trait]
impl Communicator for OneFile {
    async fn execute(&self, _: &Command, _: Streams<'_>) -> Result<Exit> {
        Err(Error::new(ErrorKind::Unsupported, "only files"))
    }

    async fn upload(&self, source: &mut Reader<'_>, _: &str, mode: u32) -> Result<Transferred> {
        let mut file = self.0.lock().await;
        file.clear();
        let length = source.read_to_end(&mut file).await.unwrap();
        Ok(Transferred::new(length as u64).with_mode(mode))
    }

    async fn download(&self, _: &str, sink: &mut Writer<'_>) -> Result<Transferred> {
        let file = self.0.lock().await;
        let failed = |cause| Error::new(ErrorKind::Io, "cannot write").with_source(cause);
        sink.write_all(&file).await.map_err(failed)?;
        Ok(Transferred::new(file.len() as u64))
    }
}

#[tokio::test]
async fn bytes_go_up_from_memory_and_come_back_up_to_16_mib() {
    let guest = OneFile::default();
    let sent = guest.upload_bytes("é", "f", 0o600).await.unwrap();
    let json = serde_json::json!({"bytes": 2, "files": 1, "mode": 0o600});
    assert_eq!(serde_json::to_value(sent).unwrap(), json);
    assert_eq!(guest.download_bytes("f").await.unwrap(), "é".as_bytes());

    guest.upload_bytes(vec![0; 16 << 20], "f", 0).await.unwrap();
    assert_eq!(guest.download_bytes("f").await.unwrap().len(), 16 << 20);
    guest.0.lock().await.push(0);
    let result = guest.download_bytes("f").await.map(drop);
    assert_fails(
        result,
        ErrorKind::Io,
        "over 16 MiB; stream it with `download`",
    );
}
