mod consent;
mod converging;
mod crds;
mod deleting;
mod failover;
mod mistakes;
mod references;
mod replacing;
mod rights;
mod sharing;

use std::time::Duration;

use gke_nodepool::controller::{Controller, Election, Kubernetes};
use gke_nodepool::{CancelHandle, NodePools, Result, Tenant};
use tokio::task::JoinHandle;

use super::harness::{Account, LEASE, Site};
use crate::support::quick_retries;

const DELETION_POLICY: &str = "cnrm.cloud.google.com/deletion-policy";
const ALLOW: &str = "gke-nodepool/allow";

/// A controller in this process, with the rights of the deployment YAML.
struct Running {
    account: Account,
    cancel: CancelHandle,
    task: JoinHandle<Result<()>>,
}

/// Starts a controller for a site, with these further calls on its builder.
macro_rules! run {
    ($site:expr, $name:expr, $($setters:tt)*) => {{
        let account = $site.account($name).await;
        let controller = gke_nodepool::controller::Controller::builder()
            .kubernetes(super::kubernetes(&account))
            .election(super::election(&$site, $name))
            $($setters)*
            .build();
        super::Running::start(controller.unwrap(), account)
    }};
}
use run;

/// Makes two tests of a function that takes a `Crd`.
macro_rules! under_each_crd {
    ($test:ident) => {
        mod $test {
            use crate::controller::harness::Crd;

            #[tokio::test]
            #[ignore = "needs Kubernetes: run scripts/interop"]
            async fn config_connectors_crd() {
                super::$test(Crd::ConfigConnectors).await;
            }

            #[tokio::test]
            #[ignore = "needs Kubernetes: run scripts/interop"]
            async fn generated_crd() {
                super::$test(Crd::Generated).await;
            }
        }
    };
}
use under_each_crd;

impl Running {
    /// For the site's namespace alone.
    async fn at(site: &Site) -> Self {
        Self::named(site, "first").await
    }

    async fn named(site: &Site, name: &str) -> Self {
        Self::of(site, site.account(name).await, election(site, name))
    }

    fn of(site: &Site, account: Account, election: Election) -> Self {
        let controller = Controller::builder()
            .kubernetes(kubernetes(&account))
            .election(election)
            .namespaces([site.namespace.as_str()])
            .tenant(tenant(site))
            .build();
        Self::start(controller.unwrap(), account)
    }

    fn start(controller: Controller, account: Account) -> Self {
        let cancel = CancelHandle::new();
        let handle = cancel.clone();
        let task = tokio::spawn(async move { controller.run(&handle).await });
        Self {
            account,
            cancel,
            task,
        }
    }

    /// Ends it between any two steps, with the Lease still in its name.
    async fn kill(self) {
        self.task.abort();
        assert!(self.task.await.unwrap_err().is_cancelled());
    }

    async fn stop(self) {
        assert!(!self.task.is_finished(), "{:?}", self.task.await);
        self.cancel.cancel();
        self.task.await.unwrap().unwrap();
        self.account.assert_never_forbidden();
    }
}

fn kubernetes(account: &Account) -> Kubernetes {
    Kubernetes::from_kubeconfig(&account.kubeconfig)
}

/// Renewed often, and long enough that a busy machine does not lose it. A leader that stops
/// makes the next wait for the gap between the two times, so that is short.
fn election(site: &Site, identity: &str) -> Election {
    Election::new(site.namespace.as_str(), LEASE)
        .identity(identity)
        .lease_duration(Duration::from_secs(41))
        .renew_deadline(Duration::from_secs(40))
        .retry_period(Duration::from_millis(500))
}

fn tenant(site: &Site) -> Tenant {
    Tenant::with_any_project(&site.emulator.cloud().with_retry(quick_retries()).unwrap())
}

fn pools(site: &Site) -> NodePools {
    NodePools::new(&site.emulator.cloud())
}
