//! From a target to a session: dial, exchange keys, check the host, log in.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use gcp_types::internal::Wait;
use russh::Channel;
use russh::client::{self, ChannelOpenHandle, DisconnectReason, Msg};
use russh::keys::PublicKeyOrCertificate;

use super::agent::Forwarder;
use super::holdup::Carriers;
use super::host_keys::Expectation;
use super::link::{Link, LinkState, WINDOW};
use super::session::Session;
use super::{PublicKey, Ssh, algorithms, login, tunnels};
use crate::dial::address;
use crate::{Error, ErrorKind, Result, Target, Tunnel};

/// `linger` is how long a refused key may be offered again on this connection.
///
/// The future's type is hidden because russh's key exchange takes the compiler seconds to prove
/// `Send`, and it would do so again for each caller up the chain.
pub(super) fn open<'a>(
    ssh: &'a Ssh,
    target: &'a Target,
    linger: Duration,
) -> BoxFuture<'a, Result<Session>> {
    Box::pin(shake_hands(ssh, target, linger))
}

async fn shake_hands(ssh: &Ssh, target: &Target, linger: Duration) -> Result<Session> {
    let address = address(target.host(), ssh.port());
    let expectation = target.host_keys.expect(target.host(), ssh.port()).await?;
    let config = Arc::new(client::Config {
        preferred: algorithms::offer(ssh, expectation.trusted()),
        keepalive_interval: ssh.keep_alive_interval(),
        // The link holds the deadline.
        keepalive_max: 0,
        window_size: WINDOW,
        ..client::Config::default()
    });
    let link = Arc::<LinkState>::default();
    let server_version = Arc::<OnceLock<String>>::default();
    let agent = match &ssh.forward_agent {
        Some(agent) => Some(Forwarder::new(agent, &link.ended).await?),
        None => None,
    };
    let listener = Listener {
        server_version: Arc::clone(&server_version),
        agent: agent.clone(),
        expectation,
        remote_tunnels: ssh.remote_tunnels.clone(),
        link: Arc::clone(&link),
    };

    let (stream, carriers) = Carriers::of(target.dialer().dial(target.host(), ssh.port())).await;
    let stream = Link::new(stream?, carriers, &link);
    // russh runs the session in a task, which would outlive a handshake that we give up.
    let cut_link = link.ended.clone().drop_guard();
    // Lingering must not turn a refusal into a timeout.
    let linger = linger.min(ssh.handshake_timeout / 2);
    let handshake = async {
        let mut handle = client::connect_stream(config, stream, listener).await?;
        login::log_in(
            &mut handle,
            target.login(),
            &address,
            &server_version,
            linger,
        )
        .await?;
        Ok::<_, Failure>(handle)
    };
    let handle = Wait::new(
        format!("the SSH handshake with {address}"),
        ssh.handshake_timeout,
    )
    .run(handshake)
    .await?
    .map_err(|failure| failure.into_error(&address))?;

    if let Some(key) = link.host_key.get() {
        let host_keys = &target.host_keys;
        host_keys.remember(address.clone(), key.clone()).await?;
    }
    if let Some(limit) = ssh.longest_silence() {
        link.allow_silence_of(limit);
    }
    if let Some(agent) = &agent {
        agent.start(handle.agent_session_binding());
    }
    cut_link.disarm();
    Ok(Session::new(
        handle,
        link,
        address,
        agent.is_some(),
        ssh.guest_os(),
    ))
}

/// Answers russh when the server speaks first.
pub(super) struct Listener {
    server_version: Arc<OnceLock<String>>,
    agent: Option<Forwarder>,
    expectation: Expectation,
    remote_tunnels: Vec<Tunnel>,
    link: Arc<LinkState>,
}

impl client::Handler for Listener {
    type Error = Failure;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        let key = PublicKey(shown.public_key().into());
        let check = self.expectation.check(&key);
        let Some(verdict) = self.link.ended.run_until_cancelled(check).await else {
            return Ok(false);
        };
        verdict.map_err(Failure::Refused)?;
        self.link.host_key.get_or_init(|| key);
        Ok(true)
    }

    async fn kex_done(
        &mut self,
        _: Option<&[u8]>,
        _: &russh::Names,
        session: &mut client::Session,
    ) -> Result<(), Failure> {
        let version = || String::from_utf8_lossy(session.remote_sshid()).into_owned();
        self.server_version.get_or_init(version);
        Ok(())
    }

    /// A server can ask for the agent without our having offered it. Dropping `reply` refuses.
    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Failure> {
        if let Some(agent) = &self.agent {
            agent.serve(channel, reply);
        }
        Ok(())
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Failure>) -> Result<(), Failure> {
        match reason {
            DisconnectReason::ReceivedDisconnect(farewell) => {
                let cause = format!("the guest closed it, saying {:?}", farewell.message);
                self.link.note_cause_of_end(cause);
            }
            // The link has noted its own failures, and the end of the stream is none.
            DisconnectReason::Error(Failure::Protocol(russh::Error::IO(_))) => {}
            DisconnectReason::Error(Failure::Protocol(cause)) => self.link.note_cause_of_end(cause),
            DisconnectReason::Error(Failure::Refused(cause)) => self.link.note_cause_of_end(cause),
        }
        Ok(())
    }

    async fn server_channel_open_forwarded_tcpip(
        &mut self,
        channel: Channel<Msg>,
        _: &str,
        port: u32,
        _: &str,
        _: u32,
        reply: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Failure> {
        tunnels::answer(&self.remote_tunnels, port, channel, reply, &self.link);
        Ok(())
    }

    // We never ask for these, and russh would accept them. Dropping the handle refuses.

    async fn server_channel_open_session(
        &mut self,
        _: Channel<Msg>,
        _: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Failure> {
        Ok(())
    }

    async fn server_channel_open_direct_tcpip(
        &mut self,
        _: Channel<Msg>,
        _: &str,
        _: u32,
        _: &str,
        _: u32,
        _: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Failure> {
        Ok(())
    }

    async fn server_channel_open_direct_streamlocal(
        &mut self,
        _: Channel<Msg>,
        _: &str,
        _: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Failure> {
        Ok(())
    }

    async fn server_channel_open_forwarded_streamlocal(
        &mut self,
        _: Channel<Msg>,
        _: &str,
        _: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Failure> {
        Ok(())
    }

    async fn server_channel_open_x11(
        &mut self,
        _: Channel<Msg>,
        _: &str,
        _: u32,
        _: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Failure> {
        Ok(())
    }
}

#[derive(Debug)]
pub(super) enum Failure {
    /// One side did not accept the other.
    Refused(Error),
    Protocol(russh::Error),
}

impl From<russh::Error> for Failure {
    fn from(cause: russh::Error) -> Self {
        Self::Protocol(cause)
    }
}

impl Failure {
    fn into_error(self, address: &str) -> Error {
        let cause = match self {
            Self::Refused(error) => return error,
            Self::Protocol(cause) => cause,
        };
        let kind = match &cause {
            russh::Error::NoCommonAlgo { kind, ours, theirs } => {
                return algorithms::mismatch(address, kind, ours, theirs);
            }
            russh::Error::WrongServerSig => ErrorKind::HostKey,
            _ => ErrorKind::Unavailable,
        };
        Error::new(kind, format!("the SSH handshake with {address} failed")).with_source(cause)
    }
}
