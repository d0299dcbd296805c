//! One emulator's source of disks and machines.

use std::fmt;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use gcp_types::{Error, ErrorKind, Result};
use tokio_util::sync::CancellationToken;

use super::network::{Address, Network, Ports};
use super::recorder::{Answers, Recorders};
use super::system::Platform;
use super::{BootDelays, DiskContents, Guest, GuestAnswer, Machine, MachineSpec, lock};

pub(crate) struct Hypervisor {
    guest: Guest,
    platform: Arc<dyn Platform>,
    network: Arc<Network>,
    delays: Arc<Mutex<BootDelays>>,
    answers: Answers,
    closed: CancellationToken,
}

impl Hypervisor {
    /// With no `guest` it takes the best that works here. Port 0 picks a free one.
    pub(crate) async fn start(guest: Option<Guest>, ports: Ports) -> Result<Self> {
        let guest = match guest {
            Some(guest) => guest,
            None => Guest::detect().await,
        };
        let network = Network::reserve(ports)?;
        Ok(Self {
            guest,
            platform: platform(guest).await?,
            network,
            delays: Arc::default(),
            answers: Answers::default(),
            closed: CancellationToken::new(),
        })
    }

    pub(crate) fn guest(&self) -> Guest {
        self.guest
    }

    pub(crate) fn ports(&self) -> Ports {
        self.network.ports()
    }

    /// Costs nothing until a machine boots from it.
    pub(crate) fn blank_disk(&self) -> DiskContents {
        DiskContents(Arc::clone(&self.platform).blank_disk())
    }

    /// Applies to every boot that starts from now on.
    pub(crate) fn delay_boot(&self, delays: BootDelays) {
        *lock(&self.delays) = delays;
    }

    pub(crate) fn add_answer(&self, answer: GuestAnswer) -> Result<()> {
        if self.guest != Guest::Recorder {
            let message = format!("cannot add an answer: the {} runs its commands", self.guest);
            return Err(Error::new(ErrorKind::Unsupported, message)
                .with_advice("start with `Emulator::builder().guest(Guest::Recorder)`"));
        }
        self.answers.add(answer)
    }

    /// A loopback address for the VM or static address called `holder`: `wanted`, if that is free.
    pub(crate) fn lease_address(
        &self,
        wanted: Option<Ipv4Addr>,
        holder: &str,
    ) -> Result<Arc<Address>> {
        self.network.lease(wanted).map(Arc::new).ok_or_else(|| {
            let message = format!("no loopback address is free for {holder}");
            Error::new(ErrorKind::Unsupported, message).with_advice(
                "add one for each VM that exists at a time: `sudo ifconfig lo0 alias 127.0.0.2`",
            )
        })
    }

    /// Makes a machine that is switched off.
    pub(crate) fn machine(&self, spec: MachineSpec, address: Arc<Address>) -> Machine {
        let (delays, removed) = (Arc::clone(&self.delays), self.closed.child_token());
        Machine::new(spec, address, delays, self.answers.clone(), removed)
    }

    /// Ends every guest and removes every disk before it returns, whoever still holds one.
    pub(crate) fn shut_down(&self) {
        self.closed.cancel();
        self.platform.close();
    }
}

impl Drop for Hypervisor {
    fn drop(&mut self) {
        self.shut_down();
    }
}

impl fmt::Debug for Hypervisor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Hypervisor({}, {:?})", self.guest, self.ports())
    }
}

pub(super) async fn platform(guest: Guest) -> Result<Arc<dyn Platform>> {
    let platform: Result<Arc<dyn Platform>, String> = match guest {
        Guest::Recorder => Ok(Arc::new(Recorders)),
        #[cfg(target_os = "linux")]
        Guest::Sandbox => super::sandbox::platform().await,
        #[cfg(not(target_os = "linux"))]
        Guest::Sandbox => Err("it needs Linux".to_owned()),
    };
    platform.map_err(|cause| {
        let message = format!("the {guest} guest does not work on this machine: {cause}");
        Error::new(ErrorKind::Unsupported, message).with_advice(
            "use the recorder guest, or Linux 5.11 or later with unprivileged user namespaces",
        )
    })
}
