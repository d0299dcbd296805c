//! A VM's power switch, and what it keeps from one boot to the next.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use gcp_types::{Error, ErrorKind, Result};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::agent::{Agent, Instance};
use super::attributes::GuestAttribute;
use super::network::Address;
use super::recorder::Answers;
use super::serial::SerialOutput;
use super::system::{Hardware, PowerRequest, System};
use super::{ActivityLog, BootDelays, DiskContents, Installation, Metadata, lock, ssh, winrm};
use crate::os_login::Profiles;

/// Lets what a command printed before `reboot` reach its client.
const LAST_WORDS: Duration = Duration::from_millis(50);

pub(crate) struct MachineSpec {
    pub(crate) name: String,
    pub(crate) instance_id: u64,
    pub(crate) disk: DiskContents,
    pub(crate) os_login: Profiles,
    pub(crate) windows: Option<Installation>,
    /// Called, with no lock held, when the guest has gone down by itself and stays off.
    pub(crate) on_power_off: Box<dyn Fn() + Send + Sync>,
}

/// A VM. Dropping the last clone cuts its power.
#[derive(Clone)]
pub(crate) struct Machine {
    parts: Arc<Parts>,
    _remove: Arc<DropGuard>,
}

struct Parts {
    instance: Arc<Instance>,
    disk: DiskContents,
    address: Arc<Address>,
    /// The external address that has replaced the first, which stays as the internal one.
    later_address: Mutex<Option<Arc<Address>>>,
    activity: ActivityLog,
    answers: Answers,
    delays: Arc<Mutex<BootDelays>>,
    on_power_off: Box<dyn Fn() + Send + Sync>,
    removed: CancellationToken,
    /// Locked for the whole of each change of power.
    boot: tokio::sync::Mutex<Option<Boot>>,
}

struct Boot {
    system: Arc<dyn System>,
    agent: Arc<Agent>,
    tasks: Tasks,
}

/// The tasks of one boot, which all end with it.
#[derive(Clone)]
pub(super) struct Tasks {
    tracker: TaskTracker,
    ended: CancellationToken,
}

impl Tasks {
    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let ended = self.ended.clone();
        self.tracker.spawn(async move {
            tokio::select! {
                biased;
                () = ended.cancelled() => {}
                () = task => {}
            }
        });
    }

    async fn end(&self) {
        self.ended.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}

impl Machine {
    pub(super) fn new(
        spec: MachineSpec,
        address: Arc<Address>,
        delays: Arc<Mutex<BootDelays>>,
        answers: Answers,
        removed: CancellationToken,
    ) -> Self {
        Self {
            _remove: Arc::new(removed.clone().drop_guard()),
            parts: Arc::new(Parts {
                instance: Arc::new(Instance::new(
                    spec.name,
                    spec.instance_id,
                    spec.os_login,
                    spec.windows,
                )),
                disk: spec.disk,
                address,
                later_address: Mutex::default(),
                activity: ActivityLog::default(),
                answers,
                delays,
                on_power_off: spec.on_power_off,
                removed,
                boot: tokio::sync::Mutex::default(),
            }),
        }
    }

    pub(crate) fn address(&self) -> Ipv4Addr {
        self.parts.address.ip()
    }

    pub(crate) fn external_address(&self) -> Ipv4Addr {
        let later = lock(&self.parts.later_address);
        later.as_ref().unwrap_or(&self.parts.address).ip()
    }

    /// The guest listens there too, from its next boot on.
    pub(crate) fn set_later_address(&self, address: Option<Arc<Address>>) {
        *lock(&self.parts.later_address) = address;
    }

    pub(crate) fn set_metadata(&self, metadata: Metadata) {
        self.parts.instance.metadata.send_replace(metadata);
    }

    /// Returns when the guest is up. It does nothing to a machine that is on.
    pub(crate) async fn power_on(&self) -> Result<()> {
        let mut boot = self.parts.boot.lock().await;
        if boot.is_none() {
            *boot = Some(self.parts.start().await?);
        }
        Ok(())
    }

    /// Runs the shutdown script, asks processes to end, and returns when nothing runs.
    pub(crate) async fn shut_down(&self) {
        let mut boot = self.parts.boot.lock().await;
        if let Some(boot) = boot.take() {
            boot.shut_down().await;
        }
    }

    /// Returns when nothing runs.
    pub(crate) async fn cut_power(&self) {
        let mut boot = self.parts.boot.lock().await;
        if let Some(boot) = boot.take() {
            boot.cut_power().await;
        }
    }

    pub(crate) async fn reset(&self) -> Result<()> {
        self.cut_power().await;
        self.power_on().await
    }

    /// Port 1 is the console, and Windows writes passwords to port 4. A negative `start` counts from the end.
    pub(crate) fn serial_output(&self, port: u8, start: i64) -> SerialOutput {
        match (port, &self.parts.instance.windows) {
            (1, _) => self.parts.instance.console.read(start),
            (4, Some(windows)) => windows.passwords.port.read(start),
            _ => SerialOutput::default(),
        }
    }

    /// Gives a Windows guest an account, once the scripts of its first boot have ended.
    pub(crate) async fn add_windows_account(&self, user: &str, password: &str) {
        if let Some(windows) = &self.parts.instance.windows {
            windows.set_up.cancelled().await;
            windows.winrm.set_password(user, password);
        }
    }

    /// `None` unless metadata turns guest attributes on.
    pub(crate) fn guest_attributes(&self) -> Option<Vec<GuestAttribute>> {
        self.parts.instance.guest_attributes()
    }

    pub(crate) fn activity(&self) -> ActivityLog {
        self.parts.activity.clone()
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Machine({}, {})",
            self.parts.instance.name,
            self.address()
        )
    }
}

impl Parts {
    async fn start(self: &Arc<Self>) -> Result<Boot> {
        self.start_system().await.map_err(|error| {
            let message = format!("VM {} did not boot: {error}", self.instance.name);
            self.instance.log(("kernel", "Boot Manager"), &message);
            Error::new(ErrorKind::Io, message)
        })
    }

    async fn start_system(self: &Arc<Self>) -> io::Result<Boot> {
        let delays = *lock(&self.delays);
        let hardware = Hardware {
            host_name: self.instance.name.clone(),
            console: self.instance.console.clone(),
            attributes: self.instance.attribute_store().unwrap_or_default(),
            activity: self.activity.clone(),
            answers: self.answers.clone(),
            windows: None,
        };
        let disk = Arc::clone(&self.disk.0);
        let system = match &self.instance.windows {
            Some(windows) => windows.boot(disk, hardware, delays.power_off).await?,
            None => disk.boot(hardware).await?,
        };
        let tasks = Tasks {
            tracker: TaskTracker::new(),
            ended: self.removed.child_token(),
        };
        let end_on_failure = tasks.ended.clone().drop_guard();
        let instance = Arc::clone(&self.instance);
        let agent = Agent::start(instance, Arc::clone(&system), delays, &tasks).await?;
        let mut addresses = vec![Arc::clone(&self.address)];
        addresses.extend(lock(&self.later_address).clone());
        if let Some(windows) = &self.instance.windows {
            for address in &addresses {
                let server = winrm::Server {
                    service: windows.winrm.clone(),
                    system: Arc::clone(&system),
                    tasks: tasks.clone(),
                    activity: self.activity.clone(),
                };
                server.start(Arc::clone(address), delays.winrm).await?;
            }
            let metadata = self.instance.metadata.subscribe();
            tasks.spawn(
                windows
                    .passwords
                    .clone()
                    .follow(metadata, delays.password_agent),
            );
        }
        if self.instance.has_ssh() {
            let server = ssh::Server {
                agent: Arc::clone(&agent),
                system: Arc::clone(&system),
                tasks: tasks.clone(),
            };
            for address in addresses {
                server.clone().start(address, delays.ssh).await?;
            }
        }
        tokio::spawn(Arc::clone(self).obey(Arc::clone(&system), tasks.ended.clone()));
        end_on_failure.disarm();
        Ok(Boot {
            system,
            agent,
            tasks,
        })
    }

    /// Carries out the guest's own `reboot` or `poweroff`. Boxed, since it starts the next boot.
    fn obey(
        self: Arc<Self>,
        system: Arc<dyn System>,
        ended: CancellationToken,
    ) -> BoxFuture<'static, ()> {
        async move {
            let Some(request) = ended.run_until_cancelled(system.power_request()).await else {
                if self.removed.is_cancelled() {
                    system.halt().await;
                }
                return;
            };
            tokio::time::sleep(LAST_WORDS).await;
            let mut boot = self.boot.lock().await;
            let Some(current) = boot.take_if(|_| !ended.is_cancelled()) else {
                return;
            };
            current.shut_down().await;
            if request == PowerRequest::Reboot {
                *boot = self.start().await.ok();
            }
            if boot.is_none() {
                drop(boot);
                (self.on_power_off)();
            }
        }
        .boxed()
    }
}

impl Boot {
    // Connections close first, so that no client is told of the signal that ends its command.
    async fn shut_down(self) {
        self.tasks.end().await;
        self.agent.run_shutdown_script().await;
        self.system.stop_processes().await;
        self.system.halt().await;
    }

    async fn cut_power(self) {
        self.tasks.end().await;
        self.system.halt().await;
    }
}
