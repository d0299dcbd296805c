//! Logs in to the VM.

use std::sync::Arc;

use gcp_comm::{Communicator, Connector, ConnectorExt, HostKeys, Patience, Ssh, Target};
use gcp_types::{Error, ErrorKind, Result};

use super::host_keys::HostKeyJudge;
use super::launch::RunningVm;
use super::login::GuestLogin;
use super::{Event, Job};

/// An open connection to the guest, and all that it takes to open another.
#[derive(Debug)]
pub(crate) struct Connection {
    connector: Arc<dyn Connector>,
    target: Target,
    patience: Patience,
    communicator: Box<dyn Communicator>,
}

impl Connection {
    pub(crate) fn communicator(&self) -> &dyn Communicator {
        self.communicator.as_ref()
    }

    pub(crate) fn target(&self) -> &Target {
        &self.target
    }

    pub(crate) async fn reopen(&mut self) -> Result<()> {
        self.communicator.close().await;
        self.communicator = self
            .connector
            .connect_when_ready(&self.target, &self.patience)
            .await?;
        Ok(())
    }
}

impl Job {
    /// A build with no communicator gets `None`.
    #[tracing::instrument(skip_all)]
    pub(super) async fn connect(
        &self,
        vm: &RunningVm,
        login: &GuestLogin,
    ) -> Result<Option<Connection>> {
        let access = &self.config.access;
        let (address, side) = match access.internal_ip {
            true => (&vm.state.internal_ip, "internal"),
            false => (&vm.state.external_ip, "external"),
        };
        let host = address.as_ref().ok_or_else(|| {
            Error::new(
                ErrorKind::Other,
                format!("{} has no {side} address", vm.resource),
            )
        })?;
        let port = access.port.unwrap_or(self.compute.cloud().ssh_port());
        self.events.send(Event::Connecting {
            user: access.user.clone(),
            host: host.clone(),
            port,
        });

        let judge = Arc::new(HostKeyJudge::new(&self.compute, &vm.resource));
        let host_keys = HostKeys::verify_with({
            let judge = Arc::clone(&judge);
            move |shown| {
                let judge = Arc::clone(&judge);
                async move { judge.check(shown).await }
            }
        });
        let target = Target::new(host, login.login.clone()).host_keys(host_keys);
        let connector: Arc<dyn Connector> = Arc::new(Ssh::builder().port(port).build());
        let patience = Patience::builder()
            .timeout(self.config.timeouts.connect())
            .build();

        let communicator = match connector.connect_when_ready(&target, &patience).await {
            Ok(communicator) => communicator,
            Err(error) => {
                let error = judge
                    .mismatch()
                    .await
                    .unwrap_or_else(|| with_advice(error, port));
                return Err(error.context(format!("connecting to {}", vm.resource)));
            }
        };
        for event in judge.pin().await {
            self.events.send(event);
        }
        Ok(Some(Connection {
            connector,
            target,
            patience,
            communicator,
        }))
    }
}

fn with_advice(error: Error, port: u16) -> Error {
    match error.kind() {
        ErrorKind::Timeout => error.with_advice(format!(
            "check that a firewall rule admits port {port} from this machine, and that the VM \
             takes keys from metadata: its image needs the guest agent, and enable-oslogin must \
             not be TRUE"
        )),
        _ => error,
    }
}
