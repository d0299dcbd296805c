//! Other people's manifests, from `$INTEROP_SHARED`.

use std::fs;
use std::path::{Path, PathBuf};

use gcp_emulator::Emulator;
use gke_nodepool::manifest::Manifests;
use gke_nodepool::{Allow, Diagnostics, NodePools};
use serde_json::json;

/// What a user of each package would fill in. Longer placeholders come first.
const VALUES: &[(&str, &str)] = &[
    ("KUBEFLOW-NAME", "kubeflow"),
    ("MANAGEMENT-NAME", "management"),
    ("PROJECT_ID", "acme-prod"),
    ("PROJECT", "acme-prod"),
    ("LOCATION", "us-central1"),
    ("location: example", "location: us-central1"),
    ("NAME", "pipelines"),
];

fn shared(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("INTEROP_SHARED").unwrap()).join(path)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn load(name: &Path, text: &str) -> Result<Manifests, Diagnostics> {
    let loader = Manifests::builder()
        .project("acme-prod")
        .location("us-central1");
    loader.text(name, text).load()
}

async fn applies_and_settles(manifests: Manifests) {
    let emulator = Emulator::start().await.unwrap();
    let pools = NodePools::new(&emulator.cloud());
    let [spec] = manifests.specs().try_into().unwrap();
    let cluster = spec.id().cluster_id().to_string();
    emulator.add_project(spec.id().project().as_str()).unwrap();
    emulator.put_cluster(&cluster, json!({})).unwrap();

    let plan = pools.plan(&spec).await.unwrap();
    pools.apply(plan, Allow::KeepNodes).await.unwrap();
    let again = pools.plan(&spec).await.unwrap();
    assert!(again.is_empty(), "{again}");

    let yaml = pools.export(spec.id()).await.unwrap().to_yaml();
    let exported = load(Path::new("export"), &yaml).unwrap();
    assert!(
        pools.plan(&exported.specs()[0]).await.unwrap().is_empty(),
        "{yaml}"
    );
}

#[tokio::test]
#[ignore = "needs users' manifests: run scripts/interop"]
async fn users_manifests_apply_once_their_placeholders_are_filled_in() {
    let mut applied = 0;
    for folder in entries(&shared("data/users/nodepool")) {
        let [file] = entries(&folder).try_into().unwrap();
        let text = fs::read_to_string(&file).unwrap();
        let filled = VALUES
            .iter()
            .fold(text.clone(), |text, (from, to)| text.replace(from, to));
        let case = folder.to_str().unwrap();
        let cause = ["patch", "embedded"]
            .into_iter()
            .find(|cause| case.ends_with(cause));
        if let Some(cause) = cause.or((filled != text).then_some("placeholder")) {
            let problems = load(&file, &text).unwrap_err();
            let mut errors = problems
                .iter()
                .filter(|p| p.severity() == gke_nodepool::Severity::Error);
            assert!(
                errors.all(|error| error.message().contains(cause)),
                "{problems}"
            );
        }
        if cause.is_none() {
            applies_and_settles(load(&file, &filled).unwrap()).await;
            applied += 1;
        }
    }
    assert_eq!(applied, 10);
}

#[tokio::test]
#[ignore = "needs Config Connector's reference page: run scripts/interop"]
async fn both_samples_of_the_reference_page_apply() {
    let page = fs::read_to_string(shared("spec/config-connector-nodepool.txt")).unwrap();
    let (_, samples) = page.rsplit_once("Basic Node Pool\n").unwrap();
    let (basic, sole_tenant) = samples.split_once("Sole Tenant Node Pool\n").unwrap();
    for text in [basic, sole_tenant] {
        applies_and_settles(load(Path::new("sample"), text).unwrap()).await;
    }
    for folder in entries(&shared("data/recorded/samples")) {
        let manifests = Manifests::builder()
            .project("acme-prod")
            .path(folder)
            .load()
            .unwrap();
        assert!(
            !manifests
                .warnings()
                .to_string()
                .contains("is among the manifests")
        );
        applies_and_settles(manifests).await;
    }
}

#[test]
#[ignore = "needs Config Connector's recordings: run scripts/interop"]
fn objects_as_a_cluster_gave_them_back_load() {
    let mut files: Vec<PathBuf> = entries(&shared("data/recorded/nodepool"));
    files = files
        .iter()
        .filter(|f| f.is_dir())
        .flat_map(|f| entries(f))
        .collect();
    files.retain(|file| file.to_str().unwrap().contains("_generated_object_"));
    assert_eq!(files.len(), 16);
    for file in files {
        let subnetwork =
            "kind: ComputeSubnetwork\nmetadata: {name: sub}\nspec: {region: us-central1}";
        let text = (fs::read_to_string(&file).unwrap() + "\n---\n" + subnetwork)
            .replace("${projectId}", "acme-prod")
            .replace("${uniqueId}", "x1")
            .replace("${subnetworkID}", "sub");
        assert_eq!(load(&file, &text).unwrap().pools().len(), 1);
    }
}
