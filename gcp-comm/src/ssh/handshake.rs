//! From a target to a session: dial, exchange keys, check the host, log in.

use std::sync::{Arc, OnceLock};

use gcp_types::internal::Wait;
use russh::client::{self, DisconnectReason};
use russh::keys::PublicKeyOrCertificate;

use super::host_keys::Expectation;
use super::link::{Link, LinkState};
use super::session::Session;
use super::{PublicKey, Ssh, algorithms, login};
use crate::dial::address;
use crate::{Error, ErrorKind, Result, Target};

pub(super) async fn open(ssh: &Ssh, target: &Target) -> Result<Session> {
    let address = address(target.host(), ssh.port());
    let expectation = target.host_keys.expect(target.host(), ssh.port()).await?;
    let config = Arc::new(client::Config {
        preferred: algorithms::offer(expectation.trusted()),
        keepalive_interval: ssh.keep_alive_interval(),
        // The link holds the deadline.
        keepalive_max: 0,
        ..client::Config::default()
    });
    let link = Arc::<LinkState>::default();
    let host_key = Arc::<OnceLock<PublicKey>>::default();
    let listener = Listener {
        expectation,
        host_key: Arc::clone(&host_key),
        link: Arc::clone(&link),
    };

    let stream = target.dialer().dial(target.host(), ssh.port()).await?;
    // russh runs the session in a task, which would outlive a handshake that we give up.
    let cut_link = link.ended.clone().drop_guard();
    let handshake = async {
        let mut handle = client::connect_stream(config, Link::new(stream, &link), listener).await?;
        login::log_in(&mut handle, target.login(), &address).await?;
        Ok::<_, Failure>(handle)
    };
    let handle = Wait::new(
        format!("the SSH handshake with {address}"),
        ssh.handshake_timeout,
    )
    .run(handshake)
    .await?
    .map_err(|failure| failure.into_error(&address))?;

    if let Some(key) = host_key.get() {
        let host_keys = &target.host_keys;
        host_keys.remember(address.clone(), key.clone()).await?;
    }
    if let Some(limit) = ssh.longest_silence() {
        link.allow_silence_of(limit);
    }
    cut_link.disarm();
    Ok(Session::new(handle, link, address))
}

/// Answers russh when the server speaks first.
pub(super) struct Listener {
    expectation: Expectation,
    host_key: Arc<OnceLock<PublicKey>>,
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
        self.host_key.get_or_init(|| key);
        Ok(true)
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
        let kind = match cause {
            russh::Error::NoCommonAlgo { .. } => ErrorKind::Unsupported,
            russh::Error::WrongServerSig => ErrorKind::HostKey,
            _ => ErrorKind::Unavailable,
        };
        Error::new(kind, format!("the SSH handshake with {address} failed")).with_source(cause)
    }
}
