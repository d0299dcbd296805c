//! A VM's SSH server: key login, commands and SFTP.

mod channel;
mod sftp;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use russh::keys::{Algorithm, EcdsaCurve, PrivateKey, PublicKey, PublicKeyBase64};
use russh::server::{
    Auth, ChannelOpenHandle, Config, Handler, Msg, PublicKeyOffer, Session, VerifiedPublicKey,
};
use russh::{Channel, ChannelId, MethodKind, MethodSet, Pty};
use tokio::net::TcpStream;
use tokio::sync::oneshot;

use self::channel::Program;
use super::agent::Agent;
use super::machine::Tasks;
use super::network::Address;
use super::system::System;

/// A server's keys. There is no RSA key, which would take seconds to make in a debug build.
#[derive(Clone)]
pub(super) struct HostKeys(Vec<PrivateKey>);

impl HostKeys {
    pub(super) fn generate() -> io::Result<Self> {
        let curve = EcdsaCurve::NistP256;
        [Algorithm::Ed25519, Algorithm::Ecdsa { curve }]
            .into_iter()
            .map(|algorithm| PrivateKey::random(&mut rand::rng(), algorithm))
            .collect::<Result<_, _>>()
            .map(Self)
            .map_err(io::Error::other)
    }

    /// The algorithm and the base64 blob of each public key.
    pub(super) fn public(&self) -> Vec<(String, String)> {
        let public = |key: &PrivateKey| (key.algorithm().to_string(), key.public_key_base64());
        self.0.iter().map(public).collect()
    }
}

#[derive(Clone)]
pub(super) struct Server {
    pub(super) agent: Arc<Agent>,
    pub(super) system: Arc<dyn System>,
    pub(super) tasks: Tasks,
}

impl Server {
    /// With no `delay`, it is listening when this returns.
    pub(super) async fn start(self, address: Arc<Address>, delay: Duration) -> io::Result<()> {
        let (port, tasks) = (address.ports().ssh, self.tasks.clone());
        let serve = move |stream| {
            let server = self.clone();
            async move {
                if let Err(error) = server.serve(stream).await {
                    tracing::debug!(%error, "an SSH connection to a guest broke off");
                }
            }
        };
        address.serve(port, delay, &tasks, serve).await
    }

    async fn serve(self, stream: TcpStream) -> Result<(), russh::Error> {
        stream.set_nodelay(true)?;
        let config = Config {
            keys: self.agent.host_keys().0.clone(),
            methods: MethodSet::from(&[MethodKind::PublicKey][..]),
            auth_rejection_time: Duration::ZERO,
            inactivity_timeout: None,
            ..Config::default()
        };
        let connection = Connection {
            server: self,
            user: String::new(),
            idle_channels: HashMap::new(),
        };
        let (_, session) = russh::server::start_stream(config.into(), stream, connection).await?;
        session.await
    }
}

struct Connection {
    server: Server,
    user: String,
    /// Channels that are open and have not yet been told what to run.
    idle_channels: HashMap<ChannelId, oneshot::Sender<Program>>,
}

type Handled = Result<(), russh::Error>;

impl Connection {
    async fn check(&self, user: &str, key: &PublicKey) -> Auth {
        if self.server.agent.admits(user, key).await {
            return Auth::Accept;
        }
        Auth::Reject {
            proceed_with_methods: Some(MethodSet::from(&[MethodKind::PublicKey][..])),
            partial_success: false,
        }
    }

    fn run(&mut self, channel: ChannelId, program: Program, session: &mut Session) -> Handled {
        match self.idle_channels.remove(&channel).map(|c| c.send(program)) {
            Some(Ok(())) => session.channel_success(channel),
            _ => session.channel_failure(channel),
        }
    }
}

impl Handler for Connection {
    type Error = russh::Error;

    async fn auth_publickey_offered(
        &mut self,
        user: &str,
        offer: PublicKeyOffer<'_>,
    ) -> Result<Auth, Self::Error> {
        Ok(self.check(user, offer.public_key).await)
    }

    async fn auth_publickey(
        &mut self,
        user: &str,
        key: VerifiedPublicKey<'_>,
    ) -> Result<Auth, Self::Error> {
        user.clone_into(&mut self.user);
        Ok(self.check(user, key.public_key).await)
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        session: &mut Session,
    ) -> Handled {
        let (choose, chosen) = oneshot::channel();
        self.idle_channels.insert(channel.id(), choose);
        reply.accept().await;
        let (server, user) = (self.server.clone(), self.user.clone());
        let serve = channel::serve(server, user, channel, session.handle(), chosen);
        self.server.tasks.spawn(serve);
        Ok(())
    }

    async fn channel_close(&mut self, channel: ChannelId, _: &mut Session) -> Handled {
        self.idle_channels.remove(&channel);
        Ok(())
    }

    async fn exec_request(&mut self, id: ChannelId, line: &[u8], session: &mut Session) -> Handled {
        match str::from_utf8(line) {
            Ok(line) => self.run(id, Program::Command(line.to_owned()), session),
            Err(_) => session.channel_failure(id),
        }
    }

    async fn shell_request(&mut self, id: ChannelId, session: &mut Session) -> Handled {
        self.run(id, Program::Command("exec $SHELL".to_owned()), session)
    }

    async fn subsystem_request(
        &mut self,
        id: ChannelId,
        name: &str,
        session: &mut Session,
    ) -> Handled {
        match name {
            "sftp" => self.run(id, Program::Sftp, session),
            _ => session.channel_failure(id),
        }
    }

    // These are refused aloud: by default russh would leave the client waiting for an answer.

    async fn env_request(
        &mut self,
        id: ChannelId,
        _name: &str,
        _value: &str,
        session: &mut Session,
    ) -> Handled {
        session.channel_failure(id)
    }

    async fn pty_request(
        &mut self,
        id: ChannelId,
        _terminal: &str,
        _columns: u32,
        _rows: u32,
        _width: u32,
        _height: u32,
        _modes: &[(Pty, u32)],
        session: &mut Session,
    ) -> Handled {
        match self.server.system.takes_terminals() {
            true => session.channel_success(id),
            false => session.channel_failure(id),
        }
    }
}
