//! The handle that starts, steers and stops an emulator.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gcp_types::{Cloud, Credentials, Error, ErrorKind, Result};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::fault::Faults;
use crate::guest::{Hypervisor, Ports};
use crate::inspect::RequestLog;
use crate::server::{self, Routes};
use crate::world::Shared;
use crate::{
    BootDelays, Fault, Guest, GuestAnswer, InjectedFault, Request, Resource, ResourceKind, compute,
    gke, iap, identity, kms, os_login, secrets, storage,
};

/// A Compute Engine and a GKE on a loopback port.
///
/// It runs on the tokio runtime that started it, and shares nothing with other emulators.
/// Dropping it stops the server and the VMs, and removes their disks.
pub struct Emulator {
    pub(crate) shared: Arc<Shared>,
    cloud: Cloud,
}

#[bon::bon]
impl Emulator {
    /// Starts an emulator with other than the default settings.
    #[builder(finish_fn(name = start, doc {
        /// Starts serving. Fails if a port is taken, or the chosen guest cannot run here.
    }))]
    pub async fn new(
        /// The API's port on 127.0.0.1. The default, 0, takes a free one.
        #[builder(default)]
        port: u16,
        /// The port on which every VM takes SSH, each at its own loopback address. The default, 0,
        /// takes a free one.
        #[builder(default)]
        ssh_port: u16,
        /// The same for WinRM over HTTP, on Windows VMs.
        #[builder(default)]
        winrm_http_port: u16,
        /// The same for WinRM over HTTPS.
        #[builder(default)]
        winrm_https_port: u16,
        /// What runs the VMs' commands. The default is the sandbox where it works, and else the
        /// recorder.
        guest: Option<Guest>,
        /// How long every operation takes. The default is no time.
        #[builder(default)]
        operation_time: Duration,
        /// Whether to keep every request for [`Emulator::requests`]. The default is to keep them;
        /// a server that runs for long saves the memory.
        #[builder(default = true)]
        record_requests: bool,
    ) -> Result<Self> {
        let cannot_listen = |error| {
            Error::new(
                ErrorKind::Io,
                format!("the emulator cannot listen on 127.0.0.1:{port}"),
            )
            .with_source(error)
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .map_err(cannot_listen)?;
        let endpoint = format!("http://{}", listener.local_addr().map_err(cannot_listen)?);
        let wanted = Ports {
            ssh: ssh_port,
            winrm_http: winrm_http_port,
            winrm_https: winrm_https_port,
        };
        let hypervisor = Hypervisor::start(guest, wanted).await?;
        let cloud = Cloud::builder()
            .credentials(Credentials::access_token("emulator-token"))
            .endpoint(&endpoint)
            .ssh_port(hypervisor.ports().ssh)
            .winrm_http_port(hypervisor.ports().winrm_http)
            .winrm_https_port(hypervisor.ports().winrm_https)
            .build()
            .await?;

        let mut routes = Routes::default();
        compute::register(&mut routes);
        gke::register(&mut routes);
        identity::register(&mut routes);
        kms::register(&mut routes);
        os_login::register(&mut routes);
        secrets::register(&mut routes);
        storage::register(&mut routes);
        let shared = Arc::new(Shared {
            endpoint,
            operation_time,
            hypervisor,
            routes,
            faults: Faults::default(),
            iap: iap::Sessions::default(),
            os_login: os_login::Profiles::default(),
            log: RequestLog::new(record_requests),
            stop: CancellationToken::new(),
            world: Mutex::default(),
        });
        shared.world().compute.seed()?;
        gke::seed(&shared);
        tokio::spawn(server::serve(listener, shared.clone()));
        Ok(Self { shared, cloud })
    }
}

impl Emulator {
    /// Starts an emulator on free ports, with operations that take no time.
    ///
    /// Its [`guest`](Self::guest) is the sandbox where that works. Elsewhere it is the recorder,
    /// which runs no command.
    pub async fn start() -> Result<Self> {
        Self::builder().start().await
    }

    /// A handle that sends every service's calls here, and knows the SSH and WinRM ports.
    ///
    /// It has the default retry policy, so a passing failure that never ends is tried for three
    /// minutes. [`Cloud::with_retry`] shortens that.
    pub fn cloud(&self) -> Cloud {
        self.cloud.clone()
    }

    /// The base URL, such as `http://127.0.0.1:41234`. Compute is under `/compute/v1/`, GKE
    /// under `/v1/` and the IAP relay under `/v4/`. Any bearer token is taken.
    pub fn endpoint(&self) -> &str {
        &self.shared.endpoint
    }

    /// The port on which every VM takes SSH. [`cloud`](Self::cloud) carries it; other clients
    /// must be told.
    pub fn ssh_port(&self) -> u16 {
        self.shared.hypervisor.ports().ssh
    }

    /// The port on which every Windows VM takes WinRM over HTTP, in place of 5985.
    pub fn winrm_http_port(&self) -> u16 {
        self.shared.hypervisor.ports().winrm_http
    }

    /// The port on which every Windows VM takes WinRM over HTTPS, in place of 5986.
    pub fn winrm_https_port(&self) -> u16 {
        self.shared.hypervisor.ports().winrm_https
    }

    /// What runs the VMs' commands.
    pub fn guest(&self) -> Guest {
        self.shared.hypervisor.guest()
    }

    /// Makes SSH, WinRM, accounts, passwords or host keys come late in every boot from now on.
    pub fn delay_boot(&self, delays: BootDelays) {
        self.shared.hypervisor.delay_boot(delays);
    }

    /// Gives an exit code and output to the matching commands that start from now on, on any VM.
    ///
    /// Fails unless the guest is the [recorder](Guest::Recorder), and if the answer has no text or
    /// is to be given 0 times.
    pub fn add_answer(&self, answer: GuestAnswer) -> Result<()> {
        self.shared.hypervisor.add_answer(answer)
    }

    /// Puts a fault in force. Fails if it could never strike, as with a misspelt method.
    pub fn inject(&self, fault: Fault) -> Result<InjectedFault> {
        self.shared.faults.inject(fault, &self.shared.routes)
    }

    /// Every request so far, in the order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.log.requests()
    }

    /// Everything that exists, or is being created or deleted, apart from the public images.
    pub fn resources(&self) -> Vec<Resource> {
        let world = self.shared.world();
        let keys = self.shared.os_login.resources();
        [world.compute.resources(), world.gke.resources(), keys].concat()
    }

    /// The one of the [`resources`](Self::resources) that has this [path](Resource::path), such as
    /// `projects/demo-project/global/images/web`.
    pub fn resource(&self, path: &str) -> Option<Resource> {
        let mut resources = self.resources().into_iter();
        resources.find(|resource| resource.path() == path)
    }

    /// The names of the [`resources`](Self::resources) of one kind, sorted.
    pub fn resource_names(&self, kind: ResourceKind) -> Vec<String> {
        let resources = self.resources();
        let of_kind = resources.iter().filter(|resource| resource.kind() == kind);
        let mut names: Vec<_> = of_kind.map(|resource| resource.name().to_owned()).collect();
        names.sort();
        names
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        self.shared.stop.cancel();
        // Tasks keep `shared` alive until the runtime next polls them, which may be never.
        drop(std::mem::take(&mut *self.shared.world()));
        self.shared.hypervisor.shut_down();
    }
}

impl std::fmt::Debug for Emulator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Emulator")
            .field("endpoint", &self.endpoint())
            .finish_non_exhaustive()
    }
}
