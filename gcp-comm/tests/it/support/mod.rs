//! A server under test, whichever program it is.

pub(crate) mod doorman;
pub(crate) mod relay;
pub(crate) mod wire;

use std::any::Any;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use gcp_comm::{
    Command, Communicator, CommunicatorExt, ConnectorExt, Error, ErrorKind, HostKeys, KeyKind,
    Login, Patience, PrivateKey, PublicKey, Result, Ssh, Streams, Target,
};

pub(crate) const USER: &str = "packer";

/// Only a test that has already failed waits this long.
pub(crate) const LONG: Duration = Duration::from_secs(60);

pub(crate) struct Server {
    pub(crate) host: String,
    pub(crate) port: u16,
    /// The keys that the server admits: ECDSA P-256, Ed25519 and RSA.
    pub(crate) keys: Vec<PrivateKey>,
    /// Stops the server when dropped.
    pub(crate) _running: Box<dyn Any>,
}

impl Server {
    pub(crate) async fn new_keys() -> Vec<PrivateKey> {
        let mut keys = Vec::new();
        for kind in [
            KeyKind::default(),
            KeyKind::Ed25519,
            KeyKind::Rsa { bits: 2048 },
        ] {
            keys.push(PrivateKey::generate(kind).await.unwrap());
        }
        keys
    }

    pub(crate) fn ssh(&self) -> Ssh {
        Ssh::builder().port(self.port).build()
    }

    pub(crate) fn target_with(&self, key: &PrivateKey) -> Target {
        Target::new(&self.host, Login::key(USER, key.clone())).host_keys(HostKeys::unchecked())
    }

    pub(crate) fn target(&self) -> Target {
        self.target_with(&self.keys[0])
    }

    pub(crate) async fn connect_to(&self, target: &Target) -> Result<Box<dyn Communicator>> {
        let patience = Patience::builder().timeout(LONG).build();
        self.ssh().connect_when_ready(target, &patience).await
    }

    pub(crate) async fn connect(&self) -> Box<dyn Communicator> {
        self.connect_to(&self.target()).await.unwrap()
    }

    /// A connection, and an empty folder in the guest.
    pub(crate) async fn connect_with_folder(&self) -> (Box<dyn Communicator>, String) {
        let guest = self.connect().await;
        let folder = sh(&*guest, r#"mktemp -d "$HOME/test.XXXXXX""#).await;
        (guest, folder)
    }

    pub(crate) async fn host_key(&self) -> PublicKey {
        let shown = Arc::new(Mutex::new(None));
        let slot = Arc::clone(&shown);
        let note = HostKeys::verify_with(move |key| {
            *slot.lock().unwrap() = Some(key);
            async { Ok(()) }
        });
        self.connect_to(&self.target().host_keys(note))
            .await
            .unwrap();
        shown.lock().unwrap().take().unwrap()
    }
}

pub(crate) async fn new_key() -> PrivateKey {
    PrivateKey::generate(KeyKind::Ed25519).await.unwrap()
}

/// The output of a shell line that must succeed, without its last line break.
pub(crate) async fn sh(guest: &dyn Communicator, line: &str) -> String {
    let output = guest.run(&Command::raw(line)).await.unwrap();
    output.trim_end().into()
}

/// Bytes of every value, in which a chunk that is out of place shows.
pub(crate) fn content(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at + at / 257) as u8).collect()
}

/// Has more under way, in both directions at once, than the buffers of any route hold.
pub(crate) async fn assert_busy_commands_echo(guest: &dyn Communicator) {
    let (input, command) = (content(8 << 20), Command::new("cat").timeout(LONG));
    join_all([(); 9].map(async |()| {
        let mut output = Vec::new();
        let streams = Streams::new().stdin(&input[..]).stdout(&mut output);
        assert!(guest.execute(&command, streams).await.unwrap().success());
        assert!(output == input);
    }))
    .await;
}

#[track_caller]
pub(crate) fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, words: &str) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error:?}");
    assert!(format!("{error:#}").contains(words), "{error:?}");
    error
}

/// A source that yields `start` and then breaks.
pub(crate) fn breaking_after(start: &[u8]) -> impl tokio::io::AsyncRead + Send + Unpin {
    tokio::io::AsyncReadExt::chain(start, Broken)
}

struct Broken;

impl tokio::io::AsyncRead for Broken {
    fn poll_read(
        self: std::pin::Pin<&mut Self>,
        _: &mut std::task::Context<'_>,
        _: &mut tokio::io::ReadBuf<'_>,
    ) -> std::task::Poll<std::io::Result<()>> {
        std::task::Poll::Ready(Err(std::io::Error::other("the source broke")))
    }
}
