//! The state that the server, the services and the public handle share.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::fault::Faults;
use crate::guest::Hypervisor;
use crate::inspect::RequestLog;
use crate::server::Routes;
use crate::{compute, gke, iap, identity, kms, os_login, secrets, storage};

/// Every service's resources. They share one lock, because GKE changes Compute's groups.
#[derive(Debug, Default)]
pub(crate) struct World {
    pub(crate) compute: compute::State,
    pub(crate) gke: gke::State,
    pub(crate) kms: kms::State,
    pub(crate) secrets: secrets::State,
    pub(crate) tokens: identity::Tokens,
    pub(crate) storage: storage::State,
}

#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) endpoint: String,
    pub(crate) operation_time: Duration,
    pub(crate) hypervisor: Hypervisor,
    pub(crate) routes: Routes,
    pub(crate) faults: Faults,
    pub(crate) iap: iap::Sessions,
    pub(crate) os_login: os_login::Profiles,
    pub(crate) log: RequestLog,
    pub(crate) stop: CancellationToken,
    pub(crate) world: Mutex<World>,
}

impl Shared {
    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.world)
    }

    /// Runs `task` in the background until it ends or the emulator stops.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let stop = self.stop.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = stop.cancelled() => {}
                () = task => {}
            }
        });
    }
}

/// A test that panics must not take the emulator's clean-up down with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
