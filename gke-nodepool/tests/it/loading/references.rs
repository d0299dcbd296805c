//! References by name: the files first, then the resolver, then the fallbacks.

use std::error::Error;

use gke_nodepool::manifest::{Manifests, Reference, Resolver};

use super::{WEB, errors, load, spec};

fn other(kind: &str, metadata: &str, rest: &str) -> String {
    format!("---\nkind: {kind}\nmetadata: {{{metadata}}}\n{rest}\n")
}

fn by_name(references: &str) -> String {
    WEB.replace("external: demo", "name: main") + references
}

#[test]
fn other_objects_answer_references_and_the_cluster_gives_the_location() {
    let pool = by_name(
        "    serviceAccountRef: {name: nodes, namespace: iam}\n    \
         bootDiskKMSCryptoKeyRef: {name: key}\n  networkConfig:\n    subnetworkRef: {name: sub}\n",
    );
    let annotation = "annotations: {cnrm.cloud.google.com/project-id: acme-iam}";
    let text = [
        pool.replace("  location: us-central1-a\n", ""),
        other(
            "ContainerCluster",
            "name: main",
            "spec: {resourceID: real, location: us-east1}",
        ),
        other(
            "IAMServiceAccount",
            "name: nodes, namespace: other",
            "status: {email: wrong}",
        ),
        other(
            "IAMServiceAccount",
            &format!("name: nodes, namespace: iam, {annotation}"),
            "",
        ),
        other(
            "KMSCryptoKey",
            "name: key",
            "spec: {keyRingRef: {name: ring}}",
        ),
        other("KMSKeyRing", "name: ring", "spec: {location: us-east1}"),
        other("ComputeSubnetwork", "name: sub", "spec: {region: us-east1}"),
    ]
    .concat();
    let loader = Manifests::builder()
        .project("demo-project")
        .location("us-west1");
    let manifests = loader.text("all.yaml", text).load().unwrap();
    assert!(manifests.warnings().is_empty(), "{}", manifests.warnings());

    let spec = manifests.pools()[0].spec();
    let id = "projects/demo-project/locations/us-east1/clusters/real/nodePools/web";
    assert_eq!(spec.id().to_string(), id);
    let pool = spec.as_json();
    assert_eq!(
        pool["config"]["serviceAccount"],
        "nodes@acme-iam.iam.gserviceaccount.com"
    );
    assert_eq!(
        pool["config"]["bootDiskKmsKey"],
        "projects/demo-project/locations/us-east1/keyRings/ring/cryptoKeys/key"
    );
    assert_eq!(
        pool["networkConfig"]["subnetwork"],
        "projects/demo-project/regions/us-east1/subnetworks/sub"
    );
}

#[test]
fn the_default_location_serves_only_a_pool_without_one() {
    let location = |text: &str| {
        let loader = Manifests::builder()
            .project("demo-project")
            .location("us-west1");
        loader.text("a", text).load().unwrap().specs()[0]
            .id()
            .location()
            .to_string()
    };
    let nowhere = WEB.replace("  location: us-central1-a\n", "");
    assert_eq!(location(WEB), "us-central1-a");
    assert_eq!(location(&nowhere), "us-west1");
    assert_eq!(errors(nowhere)[0].path(), "spec.location");
}

#[test]
fn a_name_that_nothing_answers_stands_for_itself_with_a_warning() {
    let text = by_name("    serviceAccountRef: {name: nodes}\n    nodeGroupRef: {name: tenants}\n");
    let manifests = load(&text).unwrap();
    let lines: Vec<_> = manifests
        .warnings()
        .iter()
        .map(|w| w.line().unwrap())
        .collect();
    assert!(
        matches!(lines[..], [7 | 8, 11, 12]),
        "{}",
        manifests.warnings()
    );

    let config = spec(&text).as_json()["config"].clone();
    assert_eq!(spec(&text).id().cluster().as_str(), "main");
    assert_eq!(
        config["serviceAccount"],
        "nodes@demo-project.iam.gserviceaccount.com"
    );
    assert_eq!(config["nodeGroup"], "tenants");

    let key = errors(by_name("    bootDiskKMSCryptoKeyRef: {name: key}\n"));
    assert!(
        key[0].message().contains("no KMSCryptoKey named \"key\""),
        "{key:?}"
    );
}

struct Inventory;

impl Resolver for Inventory {
    fn resolve(&self, asked: &Reference) -> Result<Option<String>, Box<dyn Error + Send + Sync>> {
        match (asked.kind(), asked.namespace(), asked.name()) {
            ("ContainerCluster", Some("team"), "main") => Ok(Some("from-inventory".into())),
            (_, _, "broken") => Err("it is not ready".into()),
            _ => Ok(None),
        }
    }
}

#[test]
fn a_resolver_comes_after_the_files_and_before_the_fallbacks() {
    let cluster = |text: &str| {
        let loader = Manifests::builder()
            .project("demo-project")
            .resolver(Inventory);
        let loaded = loader.text("a", text).load();
        loaded.map(|all| all.specs()[0].id().cluster().to_string())
    };
    let pool = by_name("").replace("  name: web", "  name: web\n  namespace: team");
    let in_files = pool.clone() + &other("ContainerCluster", "name: main", "");
    assert_eq!(cluster(&in_files).unwrap(), "main");
    assert_eq!(cluster(&pool).unwrap(), "from-inventory");
    assert_eq!(
        cluster(&pool.replace("main", "unknown")).unwrap(),
        "unknown"
    );
    let failure = cluster(&pool.replace("main", "broken")).unwrap_err();
    assert!(
        failure.to_string().ends_with("\"broken\": it is not ready"),
        "{failure}"
    );
}
