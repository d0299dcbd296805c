//! The local SSH agent: signing with its keys, and lending it to the guest.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use russh::Channel;
use russh::client::{ChannelOpenHandle, Msg};
use russh::keys::agent::client::AgentClient;
use russh::keys::agent::{AgentIdentity, AgentSessionBinding};
use tokio_util::sync::CancellationToken;

use crate::{Duplex, Error, ErrorKind, Result, home};

pub(super) type Client = AgentClient<Box<dyn Duplex>>;

/// Where an SSH agent listens. It is contacted anew for each use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agent {
    socket: PathBuf,
}

impl Agent {
    /// The agent that `SSH_AUTH_SOCK` names. Fails if that variable is unset or empty.
    pub fn from_env() -> Result<Self> {
        match std::env::var_os("SSH_AUTH_SOCK") {
            Some(socket) if !socket.is_empty() => Ok(Self::at(socket)),
            _ => {
                let message = "there is no SSH agent, as SSH_AUTH_SOCK is not set";
                Err(Error::new(ErrorKind::InvalidInput, message)
                    .with_advice("start one with `eval $(ssh-agent)`, and `ssh-add` a key"))
            }
        }
    }

    /// The agent at this Unix socket, or named pipe on Windows. The path may start with `~`.
    pub fn at(socket: impl Into<PathBuf>) -> Self {
        let socket = socket.into();
        Self { socket }
    }

    /// Opens the agent for a login, and asks what it holds.
    pub(super) async fn identities(
        &self,
        session: Option<&AgentSessionBinding>,
    ) -> Result<(Client, Vec<AgentIdentity>)> {
        let mut client = self.open(session, false).await?;
        let identities = client.request_identities().await;
        let identities = identities.map_err(|cause| self.unreachable().with_source(cause))?;
        if identities.is_empty() {
            let message = format!("the SSH agent at {} holds no keys", self.socket.display());
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_advice("add one with `ssh-add`, or unlock the agent"));
        }
        Ok((client, identities))
    }

    async fn open(&self, session: Option<&AgentSessionBinding>, forwarded: bool) -> Result<Client> {
        let stream = connect(&home::expand(&self.socket)?).await;
        let stream = stream.map_err(|cause| self.unreachable().with_source(cause))?;
        let mut client = AgentClient::connect(stream);
        // This lets OpenSSH's agent hold a key to its destinations, and tell a guest's requests
        // from local ones. Other agents decline it, and work all the same.
        if let Some(session) = session {
            let _ = client.bind_session(session, forwarded).await;
        }
        Ok(client)
    }

    fn unreachable(&self) -> Error {
        let message = format!("cannot reach the SSH agent at {}", self.socket.display());
        Error::new(ErrorKind::Io, message)
    }
}

#[cfg(unix)]
async fn connect(socket: &Path) -> io::Result<Box<dyn Duplex>> {
    Ok(Box::new(tokio::net::UnixStream::connect(socket).await?))
}

#[cfg(windows)]
async fn connect(pipe: &Path) -> io::Result<Box<dyn Duplex>> {
    use tokio::net::windows::named_pipe::ClientOptions;
    Ok(Box::new(ClientOptions::new().open(pipe)?))
}

/// Serves one session's requests for the agent.
#[derive(Clone)]
pub(super) struct Forwarder {
    agent: Agent,
    session: Arc<OnceLock<Option<AgentSessionBinding>>>,
    link_ended: CancellationToken,
}

impl Forwarder {
    /// Fails now if the agent is not there, since the guest could not tell us why it has none.
    pub(super) async fn new(agent: &Agent, link_ended: &CancellationToken) -> Result<Self> {
        agent.open(None, true).await?;
        Ok(Self {
            agent: agent.clone(),
            session: Arc::default(),
            link_ended: link_ended.clone(),
        })
    }

    pub(super) fn start(&self, session: Option<&AgentSessionBinding>) {
        self.session.get_or_init(|| session.cloned());
    }

    /// Dropping `reply` refuses the request.
    pub(super) fn serve(&self, channel: Channel<Msg>, reply: ChannelOpenHandle) {
        let Some(session) = self.session.get().cloned() else {
            return;
        };
        let agent = self.agent.clone();
        let relay = async move {
            match agent.open(session.as_ref(), true).await {
                Ok(client) => {
                    reply.accept().await;
                    let (mut ours, mut theirs) = (client.into_inner(), channel.into_stream());
                    let _ = tokio::io::copy_bidirectional(&mut ours, &mut theirs).await;
                }
                Err(error) => tracing::warn!("not forwarding the agent: {error:#}"),
            }
        };
        tokio::spawn(self.link_ended.clone().run_until_cancelled_owned(relay));
    }
}
