//! The CRD itself. A test that deletes it has a server of its own, and watches all namespaces.

use serde_json::{Value, json};

use super::{Running, run, tenant, under_each_crd};
use crate::controller::harness::{Admin, CRD, Crd, Site, eventually, manifest, shared};

async fn site_with_own_server(crd: Crd) -> Site {
    let admin = Admin::of_new_server().await;
    admin.install_crd(crd).await;
    Site::on(admin, "team").await
}

async fn start_deleting_crd(site: &Site) {
    let words = ["delete", "crd", CRD, "--wait=false"];
    site.admin.kubectl(&words, "").await;
}

async fn crd_is_gone(site: &Site) {
    eventually("the CRD is gone", async || {
        let crd = site.admin.crd(CRD).await;
        crd.map_or(Ok(()), |crd| Err(crd["status"].clone()))
    })
    .await;
}

fn is_doomed(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

under_each_crd!(deleting_the_crd_deletes_no_pool);
async fn deleting_the_crd_deletes_no_pool(crd: Crd) {
    let site = site_with_own_server(crd).await;
    let controller = run!(site, "first", .tenant(tenant(&site)));
    site.add_pool("web").await;
    site.add_pool("batch").await;

    start_deleting_crd(&site).await;
    crd_is_gone(&site).await;
    assert_eq!(site.cloud_writes(), ["create", "create"]);

    // The controller outlives the CRD, and adopts a pool when its object returns.
    site.admin.install_crd(crd).await;
    site.add_pool("web").await;
    controller.stop().await;

    // A controller that starts in the middle of the CRD's deletion has not seen it begin.
    start_deleting_crd(&site).await;
    site.when("web", "is being deleted", is_doomed).await;
    let late = run!(site, "late", .tenant(tenant(&site)));
    crd_is_gone(&site).await;
    late.stop().await;
    assert_eq!(site.cloud_writes(), ["create", "create"]);
}

/// Forcing a CRD out leaves its objects in etcd, marked as deleted. The next CRD shows them again.
#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn objects_that_outlive_a_deleted_crd_delete_no_pool() {
    let site = site_with_own_server(Crd::ConfigConnectors).await;
    let first = Running::at(&site).await;
    site.add_pool("web").await;
    first.stop().await;

    start_deleting_crd(&site).await;
    site.when("web", "is being deleted", is_doomed).await;
    let force = r#"--patch={"metadata": {"finalizers": []}}"#;
    let words = ["patch", "crd", CRD, "--type=merge", force];
    site.admin.kubectl(&words, "").await;
    crd_is_gone(&site).await;
    site.admin.install_crd(Crd::Generated).await;
    assert!(is_doomed(&site.object("web").await.unwrap()));

    let second = Running::named(&site, "second").await;
    site.gone("web").await;
    second.stop().await;
    assert_eq!(site.cloud_writes(), ["create"]);
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn the_generated_crd_refuses_an_unknown_field_and_a_wrong_type() {
    let site = Site::with(Crd::Generated, "schema").await;
    for (field, value) in [("nodeCuont", json!(2)), ("nodeCount", json!("two"))] {
        let mut object = manifest("bad");
        object["spec"][field] = value;
        let words = ["apply", "--namespace=schema", "-f", "-"];
        let refused = site.admin.try_kubectl(&words, &object.to_string()).await;
        assert!(refused.unwrap_err().contains(field));
    }
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn the_generated_crd_prunes_nothing_from_config_connectors_samples() {
    let site = Site::with(Crd::Generated, "samples").await;
    for sample in ["basic-node-pool", "sole-tenant-node-pool"] {
        let folder = shared("data/recorded/samples").join(sample);
        let file = folder.join("container_v1beta1_containernodepool.yaml");
        let spec = async |dry_run: &str| {
            let words = [
                "create",
                dry_run,
                "-o=jsonpath={.spec}",
                "-f",
                file.to_str().unwrap(),
            ];
            serde_json::from_str::<Value>(&site.kubectl(&words, "").await).unwrap()
        };
        assert_eq!(
            spec("--dry-run=server").await,
            spec("--dry-run=client").await
        );
    }
}
