//! Logs in to the VM.

use std::sync::Arc;
use std::time::Duration;

use gcp_comm::{
    Communicator, Connector, ConnectorExt, Dialer, GuestOs, Iap, IapHosts, LocalPort, Login,
    Patience, PublicKey, Target, Tcp, Tunnel,
};
use gcp_types::{Error, ErrorKind, Result};

use super::host_keys::HostKeyJudge;
use super::launch::RunningVm;
use super::login::GuestLogin;
use super::{Event, Job};
use crate::config::Way;
use crate::{HostKeyCheck, Resource};

/// An open connection to the guest, and all that it takes to open another.
#[derive(Debug)]
pub(crate) struct Connection {
    door: Door,
    timeout: Duration,
    handshake_attempts: Option<u32>,
    has_terminal: bool,
    is_winrm: bool,
    communicator: Box<dyn Communicator>,
    _local_port: Option<LocalPort>,
}

/// Where and how to log in.
#[derive(Debug)]
struct Door {
    connector: Arc<dyn Connector>,
    port: u16,
    target: Target,
    judge: Arc<HostKeyJudge>,
}

impl Door {
    async fn open(&self, patience: Patience) -> Result<Box<dyn Communicator>> {
        let opened = self.connector.connect_when_ready(&self.target, &patience);
        match opened.await {
            Err(error) if error.kind() == ErrorKind::Timeout => {
                Err(self.judge.objection().await.unwrap_or(error))
            }
            opened => opened,
        }
    }
}

impl Connection {
    pub(crate) fn communicator(&self) -> &dyn Communicator {
        self.communicator.as_ref()
    }

    pub(crate) fn target(&self) -> &Target {
        &self.door.target
    }

    /// The guest's port.
    pub(crate) fn port(&self) -> u16 {
        self.door.port
    }

    /// The host keys that the build trusts. There are none if the caller judges them.
    pub(crate) async fn host_keys(&self) -> Vec<PublicKey> {
        self.door.judge.trusted().await
    }

    /// Whether the caller wants commands run on a pseudo-terminal.
    pub(crate) fn has_terminal(&self) -> bool {
        self.has_terminal
    }

    pub(crate) fn is_winrm(&self) -> bool {
        self.is_winrm
    }

    /// Closes the connection and waits for another, under the build's connect timeout.
    pub(crate) async fn reopen(&mut self) -> Result<()> {
        self.reopen_within(self.timeout).await
    }

    pub(crate) async fn reopen_within(&mut self, limit: Duration) -> Result<()> {
        self.replace(limit, self.handshake_attempts).await
    }

    /// Gives up at the first refusal, for a login that a step may have removed.
    pub(super) async fn reopen_unless_refused(&mut self, limit: Duration) -> Result<()> {
        self.replace(limit.min(self.timeout), Some(1)).await
    }

    async fn replace(&mut self, limit: Duration, attempts: Option<u32>) -> Result<()> {
        self.communicator.close().await;
        let patience = Patience::builder()
            .timeout(limit)
            .maybe_handshake_attempts(attempts);
        self.communicator = self.door.open(patience.build()).await?;
        Ok(())
    }
}

impl Job {
    /// A build with no communicator gets `None`.
    #[tracing::instrument(skip_all)]
    pub(super) async fn connect(
        &self,
        vm: &RunningVm,
        guest: &GuestLogin,
    ) -> Result<Option<Connection>> {
        let Some(login) = &guest.login else {
            return Ok(None);
        };
        let access = &self.config.access;
        let host = self.host_of(vm)?;
        let vm = &vm.resource;

        let mut login = login.clone();
        if guest.needs_password() {
            let password = Box::pin(self.reset_password(vm, login.user())).await?;
            login = login.with_password(password);
        }

        let os = guest.plan().os;
        let (connector, port) = self.connector(os);
        let (dialer, local_port) = self.open_route(vm, os).await?;
        let is_strict = matches!(access.host_keys, HostKeyCheck::RequirePublished);
        let judge = Arc::new(HostKeyJudge::new(&self.compute, vm, is_strict));
        let door = Door {
            connector,
            port,
            target: self.target(host, login, dialer, &judge),
            judge,
        };
        Ok(Some(Connection {
            communicator: self.log_in(&door, vm, guest).await?,
            door,
            timeout: self.config.timeouts.connect(),
            handshake_attempts: access.handshake_attempts,
            has_terminal: access.protocol.has_terminal(),
            is_winrm: access.protocol.winrm(os).is_some(),
            _local_port: local_port,
        }))
    }

    /// Follows a VM that was stopped and started to its new address. The password and the host
    /// key are still those of the first login.
    pub(super) async fn connect_again(
        &self,
        connection: &mut Connection,
        vm: &RunningVm,
        guest: &GuestLogin,
    ) -> Result<()> {
        let door = &mut connection.door;
        let (login, dialer) = (door.target.login().clone(), door.target.dialer().clone());
        door.target = self.target(self.host_of(vm)?, login, dialer, &door.judge);
        connection.communicator = self.log_in(door, &vm.resource, guest).await?;
        Ok(())
    }

    fn target(
        &self,
        host: String,
        login: Login,
        dialer: Arc<dyn Dialer>,
        judge: &Arc<HostKeyJudge>,
    ) -> Target {
        let check = &self.config.access.host_keys;
        let host_keys = match check {
            HostKeyCheck::Custom(host_keys) => host_keys.clone(),
            _ => judge.as_host_keys(),
        };
        let server_trust = match check {
            HostKeyCheck::Certificate(trust) => trust.clone(),
            _ => judge.as_server_trust(),
        };
        let target = Target::new(host, login).via(dialer);
        target.host_keys(host_keys).server_trust(server_trust)
    }

    /// The first login after the VM's start.
    async fn log_in(
        &self,
        door: &Door,
        vm: &Resource,
        guest: &GuestLogin,
    ) -> Result<Box<dyn Communicator>> {
        let (access, port) = (&self.config.access, door.port);
        let user = door.target.login().user().to_owned();
        let action = match &guest.account {
            Some(account) => format!("connecting to {vm} as {user}, for {account} by OS Login"),
            None => format!("connecting to {vm}"),
        };
        let host = door.target.host().to_owned();
        self.events.send(Event::Connecting { user, host, port });
        let patience = Patience::builder()
            .timeout(self.config.timeouts.connect())
            .maybe_handshake_attempts(access.handshake_attempts)
            .pause_before_connecting(access.pause_before_connecting());
        let opened = door.open(patience.build()).await;
        let communicator =
            opened.map_err(|error| self.advise(error, guest, port).context(&action))?;
        let events = door.judge.pin().await;
        for event in events.map_err(|error| error.context(&action))? {
            self.events.send(event);
        }
        Ok(communicator)
    }

    fn connector(&self, os: GuestOs) -> (Arc<dyn Connector>, u16) {
        let protocol = &self.config.access.protocol;
        protocol.connector(self.compute.cloud(), os)
    }

    fn host_of(&self, vm: &RunningVm) -> Result<String> {
        let access = &self.config.access;
        if access.route.as_iap().is_some() {
            return Ok(vm.resource.name().to_string());
        }
        let (address, side) = match access.internal_ip {
            true => (&vm.state.internal_ip, "internal"),
            false => (&vm.state.external_ip, "external"),
        };
        let host = access.host.as_ref().or(address.as_ref());
        host.cloned().ok_or_else(|| {
            let message = format!("{} has no {side} address", vm.resource);
            Error::new(ErrorKind::Other, message)
        })
    }

    /// The dialer, and the local port if one was asked for. Nothing is dialled yet.
    pub(super) async fn open_route(
        &self,
        vm: &Resource,
        os: GuestOs,
    ) -> Result<(Arc<dyn Dialer>, Option<LocalPort>)> {
        let options = match &self.config.access.route.0 {
            Way::Direct => return Ok((Arc::new(Tcp::default()), None)),
            Way::Bastion(bastion) => return Ok((Arc::new(bastion.clone()), None)),
            Way::Socks5(proxy) => return Ok((Arc::new(proxy.clone()), None)),
            Way::HttpProxy(proxy) => return Ok((Arc::new(proxy.clone()), None)),
            Way::Dialer(dialer) => return Ok((Arc::clone(dialer), None)),
            Way::Iap(options) => options,
        };
        let iap = Iap::builder()
            .cloud(self.compute.cloud())
            .project(vm.project())
            .hosts(IapHosts::instances(&self.zone))
            .maybe_timeout(options.launch_timeout());
        let iap: Arc<dyn Dialer> = Arc::new(iap.build()?);
        let Some(local_port) = options.local_port else {
            return Ok((iap, None));
        };
        let tunnel = Tunnel::new(local_port, vm.name().as_str(), self.connector(os).1);
        let opened = LocalPort::open(Arc::clone(&iap), &tunnel).await;
        let opened = opened.map_err(|error| error.context("opening access.route.local_port"))?;
        Ok((iap, Some(opened)))
    }

    /// Adds what this build's route and login need of the VM.
    fn advise(&self, error: Error, guest: &GuestLogin, port: u16) -> Error {
        let of_route = match (error.kind(), &self.config.access.route.0) {
            // A failure that has advice of its own, as a refused password has, got past the firewall.
            (ErrorKind::Timeout, Way::Direct) if error.advice().is_none() => Some(format!(
                "check that a firewall rule admits port {port} from this machine"
            )),
            (ErrorKind::Timeout | ErrorKind::Unauthenticated, _) => {
                error.advice().map(str::to_owned)
            }
            _ => return error,
        };
        let of_login = guest.advice();
        error.with_advice(match of_route {
            Some(of_route) => format!("{of_route}; {of_login}"),
            None => of_login,
        })
    }
}
