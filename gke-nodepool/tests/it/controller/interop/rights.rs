//! Less than the deployment's rights, and settings that the server refuses.

use gcp_types::ErrorKind;
use gke_nodepool::CancelHandle;
use gke_nodepool::controller::{Controller, Election};
use tokio::time::timeout;

use super::{DELETION_POLICY, Running, election, kubernetes, tenant};
use crate::controller::harness::{Grant, LEASE, PATIENCE, Site, message};

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn a_role_binding_is_enough_for_its_own_namespace() {
    let site = Site::new("narrow").await;
    let account = site.account_with("first", Grant::OwnNamespace).await;
    let controller = Running::of(&site, account, election(&site, "first"));

    site.add_pool("web").await;
    site.delete("web").await;
    controller.stop().await;
    assert_eq!(site.cloud_writes(), ["create", "delete"]);
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn a_controller_that_cannot_see_the_crd_deletes_no_pool() {
    let site = Site::new("no-crd").await;
    let account = site.account_with("first", Grant::NotTheCrd).await;
    let controller = Running::of(&site, account, election(&site, "first"));
    site.add_pool("web").await;

    site.start_deleting("web").await;
    let held = site.reason("web", "DeleteFailed").await;
    assert!(
        message(&held).contains("customresourcedefinitions"),
        "{held:#}"
    );
    site.annotate("web", DELETION_POLICY, "abandon").await;
    site.gone("web").await;
    controller.kill().await;
    assert_eq!(site.cloud_writes(), ["create"]);
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn what_waiting_does_not_mend_ends_the_run() {
    let site = Site::new("refused").await;
    let account = site.account_with("first", Grant::OwnNamespace).await;
    for (namespace, selector, lease, kind, word) in [
        (
            "default",
            "a=b",
            LEASE,
            ErrorKind::Permission,
            "containernodepools",
        ),
        (
            "refused",
            "a=(",
            LEASE,
            ErrorKind::InvalidInput,
            "unable to parse",
        ),
        ("refused", "a=b", "another", ErrorKind::Permission, "leases"),
    ] {
        let controller = Controller::builder()
            .kubernetes(kubernetes(&account))
            .election(Election::new("refused", lease))
            .namespaces([namespace])
            .label_selector(selector)
            .tenant(tenant(&site))
            .build()
            .unwrap();
        let cancel = CancelHandle::new();
        let ended = timeout(PATIENCE, controller.run(&cancel)).await;
        let error = ended.unwrap().unwrap_err();
        assert_eq!(error.kind(), kind, "{error:#}");
        assert!(format!("{error:#}").contains(word), "{error:#}");
    }
}
