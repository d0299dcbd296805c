//! Config Connector's manifests.

use gke_nodepool::manifest::Manifests;

use crate::folder::in_folder;
use crate::pages;
use crate::pools::{MAIN, WEB, gke};
use crate::support::assert_holds;

const BATCH: &str = "\
apiVersion: container.cnrm.cloud.google.com/v1beta1
kind: ContainerNodePool
metadata: {name: batch}
spec:
  location: us-central1
  clusterRef: {external: main}
  nodeCount: 2
";

#[test]
fn a_folder_is_applied() {
    in_folder(&[("pools/batch.yaml", BATCH)], async {
        let (emulator, pools) = gke().await;
        pages::manifests::apply_folder(&pools).await.unwrap();
        let sizes = emulator.node_pool_sizes(&format!("{MAIN}/nodePools/batch"));
        assert_eq!(Vec::from_iter(sizes.unwrap().into_values()), [2; 3]);
    });
}

#[tokio::test]
async fn a_pass_finds_a_pool_up_to_date_with_its_export() {
    let (_emulator, pools) = gke().await;
    let manifest = pools.export(WEB).await.unwrap();
    let status = pages::manifests::one_pass(&pools, manifest, None).await;
    assert!(status.is_ready(), "{status}");
}

#[test]
fn a_resolver_answers_a_reference() {
    let text = format!("{BATCH}  nodeConfig: {{bootDiskKMSCryptoKeyRef: {{name: disks}}}}\n");
    in_folder(&[("batch.yaml", &text)], async {
        let key = "projects/acme-prod/locations/us-central1/keyRings/main/cryptoKeys/disks";
        let keys = pages::manifests::Keys([("disks".into(), key.into())].into());
        let manifests = Manifests::builder().path("batch.yaml").project("acme-prod");
        let specs = manifests.resolver(keys).load().unwrap().specs();
        assert_holds(&serde_json::to_string(&specs).unwrap(), &[key]);
    });
}
