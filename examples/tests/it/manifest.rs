use std::process::Stdio;
use std::time::Duration;

use gcp_emulator::Emulator;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::example;

const SAMPLE: &str = include_str!("../../data/pools.yaml");
const WEB: &str = "projects/demo-project/locations/us-central1-a/clusters/demo/nodePools/web";
const BATCH: &str = "projects/demo-project/locations/us-central1-a/clusters/demo/nodePools/batch";

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn on(emulator: &Emulator, arguments: &[&str]) -> Command {
    let mut command = example("manifest");
    command.args(["--endpoint", emulator.endpoint(), "--access-token", "any"]);
    command.args(arguments);
    command
}

/// The exit code, the JSON document and stderr.
async fn run(command: &mut Command) -> (i32, Value, String) {
    let output = command.arg("--json").output().await.unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    let document = serde_json::from_slice(&output.stdout).expect(&stderr);
    (output.status.code().unwrap(), document, stderr)
}

#[tokio::test]
async fn validate_gives_the_apis_pools_or_the_diagnostics_and_calls_nothing() {
    let emulator = Emulator::start().await.unwrap();
    let (good, bad) = (
        file(SAMPLE),
        file(&SAMPLE.replace("nodeCount", "nodeCuont")),
    );
    let (code, document, _) = run(on(&emulator, &["validate"]).arg(good.path())).await;
    assert_eq!((code, &document["diagnostics"]), (0, &json!([])));
    assert_eq!(
        document["pools"][1]["config"]["taints"][0]["effect"],
        "NO_SCHEDULE"
    );

    let (code, document, _) = run(on(&emulator, &["validate"]).arg(bad.path())).await;
    assert_eq!((code, &document["pools"]), (1, &json!([])));
    let problem = &document["diagnostics"][0];
    assert_eq!(problem["severity"], "error");
    assert_eq!(problem["code"], "unknown-field");
    assert_eq!(
        (&problem["file"], &problem["line"]),
        (&json!(bad.path()), &json!(15))
    );
    assert!(emulator.requests().is_empty());
}

#[tokio::test]
async fn wrong_usage_is_exit_code_2_and_still_json() {
    for arguments in [
        &["plan"][..],
        &["apply", "a.yaml", "--allow", "anything"],
        &["get", "web"],
        &["validate", "a.yaml", "--access-token", "t"],
    ] {
        let (code, document, _) = run(example("manifest").args(arguments)).await;
        assert_eq!(
            (code, document["error"].is_string()),
            (2, true),
            "{arguments:?}"
        );
    }
}

#[tokio::test]
async fn the_embedded_emulator_gets_the_cluster_and_project_that_a_manifest_needs() {
    let elsewhere = SAMPLE.replace("external: demo", "external: prod");
    let nowhere = elsewhere.replace("project-id", "note");
    for text in [elsewhere.replace("demo-project", "acme-prod"), nowhere] {
        let manifests = file(&text);
        let (code, document, stderr) =
            run(example("manifest").arg("apply").arg(manifests.path())).await;
        assert_eq!(code, 0, "{stderr}");
        assert_eq!(stderr.matches("clusters/prod to the emulator").count(), 1);
        assert_eq!(document["plans"][0]["steps"][0]["impact"], "keep-nodes");
    }
}

#[tokio::test]
async fn apply_writes_to_no_pool_unless_all_have_consent() {
    let emulator = Emulator::start().await.unwrap();
    let first = file(SAMPLE);
    assert_eq!(run(on(&emulator, &["apply"]).arg(first.path())).await.0, 0);

    let larger = SAMPLE.replace("nodeCount: 3", "nodeCount: 4");
    let changed = file(&larger.replace("e2-standard-8", "e2-standard-16"));
    let before = emulator.requests().len();
    let (code, document, stderr) = run(on(&emulator, &["apply"]).arg(changed.path())).await;
    assert_eq!(code, 1);
    assert!(
        stderr.contains("machineType needs --allow recreate-nodes"),
        "{stderr}"
    );
    assert_eq!(document["plans"][1]["pool"], BATCH);
    assert_eq!(document["plans"][1]["steps"][0]["impact"], "recreate-nodes");
    assert!(
        emulator.requests()[before..]
            .iter()
            .all(|request| request.verb() == "GET")
    );

    let allowed = ["apply", "--allow", "recreate-nodes"];
    assert_eq!(run(on(&emulator, &allowed).arg(changed.path())).await.0, 0);
    let (_, document, _) = run(on(&emulator, &["plan"]).arg(changed.path())).await;
    assert_eq!(document["plans"][0]["steps"], json!([]));
    assert_eq!(document["plans"][1]["steps"], json!([]));
}

#[tokio::test]
async fn a_pool_is_replaced_only_with_that_consent() {
    let emulator = Emulator::start().await.unwrap();
    let first = file(SAMPLE);
    assert_eq!(run(on(&emulator, &["apply"]).arg(first.path())).await.0, 0);

    let changed = file(&SAMPLE.replace("spot: true", "spot: false"));
    for (allow, code, is_spot) in [("recreate-nodes", 1, true), ("replace-pool", 0, false)] {
        let ended = run(on(&emulator, &["apply", "--allow", allow]).arg(changed.path())).await;
        assert_eq!(ended.0, code, "{}", ended.2);
        let pool = emulator.node_pool(BATCH).unwrap();
        assert_eq!(pool["config"]["spot"] == true, is_spot);
    }
}

#[tokio::test]
async fn a_pool_is_read_exported_and_deleted_unless_abandoned() {
    let emulator = Emulator::start().await.unwrap();
    let sample = file(SAMPLE);
    assert_eq!(run(on(&emulator, &["apply"]).arg(sample.path())).await.0, 0);

    let (_, pool, _) = run(&mut on(&emulator, &["get", WEB])).await;
    assert_eq!(pool["config"]["machineType"], "e2-standard-4");
    let yaml = on(&emulator, &["export", BATCH])
        .output()
        .await
        .unwrap()
        .stdout;
    let exported = file(str::from_utf8(&yaml).unwrap());
    let (_, document, _) = run(on(&emulator, &["plan"]).arg(exported.path())).await;
    assert_eq!(document["plans"][0]["steps"], json!([]));

    for result in ["deleted", "absent"] {
        let (code, document, _) = run(on(&emulator, &["delete"]).arg(sample.path())).await;
        let pools =
            json!([{"pool": WEB, "result": "abandoned"}, {"pool": BATCH, "result": result}]);
        assert_eq!((code, &document["pools"]), (0, &pools));
    }
    assert!(emulator.node_pool(WEB).is_some());
    let (code, document, _) = run(&mut on(&emulator, &["get", BATCH])).await;
    assert_eq!((code, document["error"].is_string()), (1, true));
}

#[tokio::test]
async fn a_pool_that_is_only_observed_is_planned_but_not_applied() {
    let emulator = Emulator::start().await.unwrap();
    let abandon = "cnrm.cloud.google.com/deletion-policy: abandon";
    let sample = file(&SAMPLE.replace(abandon, "gke-nodepool/observe-only: 'true'"));

    let (code, document, _) = run(on(&emulator, &["apply"]).arg(sample.path())).await;
    assert_eq!((code, &document["plans"][0]["pool"]), (0, &json!(WEB)));
    assert!(emulator.node_pool(WEB).is_none());
    assert!(emulator.node_pool(BATCH).is_some());
}

#[cfg(unix)]
#[tokio::test]
async fn ctrl_c_ends_an_apply_with_its_document_and_starts_no_other_pool() {
    let slow = Emulator::builder().operation_time(Duration::from_secs(3600));
    let emulator = slow.start().await.unwrap();
    let sample = file(SAMPLE);
    let mut command = on(&emulator, &["apply", "--json"]);
    command
        .arg(sample.path())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut apply = command.spawn().unwrap();
    let mut lines = BufReader::new(apply.stderr.take().unwrap()).lines();
    while !lines
        .next_line()
        .await
        .unwrap()
        .unwrap()
        .contains("GKE is running")
    {}

    let kill = format!("kill -INT {}", apply.id().unwrap());
    Command::new("sh")
        .args(["-c", &kill])
        .status()
        .await
        .unwrap();
    let output = apply.wait_with_output().await.unwrap();
    let document: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(document["applied"][0]["pool"], WEB);
    assert!(emulator.node_pool(BATCH).is_none());
}

#[tokio::test]
async fn a_registrys_token_stays_out_of_plans_and_keep_nodes_stops_a_delete() {
    let emulator = Emulator::start().await.unwrap();
    let host = json!({"host": "https://mirror.example", "header": [{"key": "Authorization", "value": ["MARKER"]}]});
    let manifest = json!({
        "apiVersion": "container.cnrm.cloud.google.com/v1beta1",
        "kind": "ContainerNodePool",
        "metadata": {"name": "web", "namespace": "demo-project"},
        "spec": {
            "location": "us-central1-a",
            "clusterRef": {"external": "demo"},
            "nodeConfig": {"containerdConfig": {"registryHosts": [{"server": "docker.io", "hosts": [host]}]}},
        },
    });
    let manifest = file(&manifest.to_string());

    let (code, document, stderr) = run(on(&emulator, &["apply"]).arg(manifest.path())).await;
    assert_eq!(code, 0, "{stderr}");
    assert!(
        !format!("{document}{stderr}").contains("MARKER"),
        "{document}"
    );

    let delete = ["delete", "--allow", "keep-nodes"];
    assert_eq!(run(on(&emulator, &delete).arg(manifest.path())).await.0, 1);
    assert!(
        emulator
            .node_pool(WEB)
            .unwrap()
            .to_string()
            .contains("MARKER")
    );
}
