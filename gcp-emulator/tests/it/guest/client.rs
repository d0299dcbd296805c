//! A bare SSH client.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use russh::client::{Config, Handle, Handler, Msg};
use russh::keys::{PrivateKey, PrivateKeyWithHashAlg, PublicKeyOrCertificate};
use russh::{Channel, ChannelMsg};
use russh_sftp::client::SftpSession;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Outcome {
    pub(super) stdout: String,
    pub(super) stderr: String,
    pub(super) status: Option<u32>,
    pub(super) signal: Option<String>,
}

pub(super) struct Client {
    session: Handle<NoteHostKey>,
    pub(super) host_key: String,
}

struct NoteHostKey(Arc<OnceLock<String>>);

impl Handler for NoteHostKey {
    type Error = russh::Error;

    async fn check_server_key(
        &mut self,
        key: &PublicKeyOrCertificate,
    ) -> Result<bool, Self::Error> {
        if let PublicKeyOrCertificate::PublicKey { key, .. } = key {
            self.0.get_or_init(|| key.to_openssh().unwrap());
        }
        Ok(true)
    }
}

impl Client {
    pub(super) async fn connect(address: SocketAddr) -> Result<Self, russh::Error> {
        let config = Config {
            nodelay: true,
            ..Config::default()
        };
        let seen = Arc::default();
        let handler = NoteHostKey(Arc::clone(&seen));
        let session = russh::client::connect(config.into(), address, handler).await?;
        let host_key = seen.get().unwrap().clone();
        Ok(Self { session, host_key })
    }

    pub(super) async fn log_in(
        &mut self,
        user: &str,
        key: &PrivateKey,
    ) -> Result<bool, russh::Error> {
        let key = PrivateKeyWithHashAlg::new(Arc::new(key.clone()), None);
        Ok(self
            .session
            .authenticate_publickey(user, key)
            .await?
            .success())
    }

    pub(super) async fn channel(&self) -> Channel<Msg> {
        self.session.channel_open_session().await.unwrap()
    }

    /// Starts a command, and returns when it has printed something.
    pub(super) async fn start(&self, line: &str) -> Channel<Msg> {
        let mut channel = self.channel().await;
        channel.exec(true, line).await.unwrap();
        while !matches!(channel.wait().await.unwrap(), ChannelMsg::Data { .. }) {}
        channel
    }

    pub(super) async fn run(&self, line: &str, stdin: &[u8]) -> Outcome {
        let (incoming, outgoing) = self.channel().await.split();
        outgoing.exec(true, line).await.unwrap();
        let feed = async {
            // The command may end without reading it.
            outgoing.data(stdin).await.ok();
            outgoing.eof().await.ok();
            std::future::pending().await
        };
        tokio::select! {
            outcome = outcome_of(incoming) => outcome,
            never = feed => never,
        }
    }

    /// The output of a script, every line of which must succeed.
    pub(super) async fn output(&self, script: &str) -> String {
        let outcome = self.run(&format!("set -e\n{script}"), b"").await;
        assert_eq!(outcome.status, Some(0), "{script}: {outcome:?}");
        outcome.stdout
    }

    pub(super) async fn sftp(&self) -> SftpSession {
        let channel = self.channel().await;
        channel.request_subsystem(true, "sftp").await.unwrap();
        let sftp = SftpSession::new(channel.into_stream()).await.unwrap();
        sftp.set_timeout(60);
        sftp
    }
}

pub(super) async fn outcome_of(mut channel: russh::ChannelReadHalf) -> Outcome {
    let mut outcome = Outcome::default();
    while let Some(message) = channel.wait().await {
        match message {
            ChannelMsg::Data { data } => outcome.stdout += &String::from_utf8_lossy(&data),
            ChannelMsg::ExtendedData { data, .. } => {
                outcome.stderr += &String::from_utf8_lossy(&data)
            }
            ChannelMsg::ExitStatus { exit_status } => outcome.status = Some(exit_status),
            ChannelMsg::ExitSignal { signal_name, .. } => {
                outcome.signal = Some(format!("{signal_name:?}"))
            }
            _ => {}
        }
    }
    outcome
}
