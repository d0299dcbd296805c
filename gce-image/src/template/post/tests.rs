use std::path::Path;

use gcp_emulator::{Emulator, Fault, Guest, ResourceKind};
use serde_json::{Value, json};

use super::*;
use crate::template::description::Block;
use crate::template::host::Host;
use crate::{Access, Build, BuildError, Outcome, Source};

fn config(host: &Host, sequences: &[&[(&str, Value)]]) -> Result<ImageConfig, Diagnostics> {
    let mut config = ImageConfig::builder()
        .project("demo-project")
        .zone("us-central1-a")
        .source(Source::family("debian-12").in_project("debian-cloud"))
        .access(Access::none())
        .image_name("web-1")
        .build()?;
    let names = BuildNames {
        name: "googlecompute.web".into(),
        builder_type: "googlecompute".into(),
    };
    let mut problems = Diagnostics::new();
    for sequence in sequences {
        let read = |(kind, settings): &(&str, Value)| {
            let block = Block::of_json(kind, settings);
            Settings::read(&block, host, &mut problems, |settings| {
                decode(kind, settings, &names)
            })
        };
        config.add_post_processors(sequence.iter().filter_map(read).collect());
    }
    problems.finish(|| Some(config))
}

/// Gives the build's result, and the names of the images that are left.
async fn run(
    folder: &Path,
    sequences: &[&[(&str, Value)]],
    fault: Option<Fault>,
) -> (Result<Outcome, BuildError>, Vec<String>) {
    let emulator = Emulator::builder()
        .guest(Guest::Recorder)
        .start()
        .await
        .unwrap();
    emulator.add_bucket("staging").unwrap();
    let _fault = fault.map(|fault| emulator.inject(fault).unwrap());
    let host = Host::new(folder.into(), Default::default(), None);
    let build = Build::start(&emulator.cloud(), config(&host, sequences).unwrap());
    let result = build.finish().await;
    let mut left = emulator.resources();
    left.retain(|resource| resource.kind() != ResourceKind::Cluster);
    let names = left
        .iter()
        .map(|left| left.as_json()["name"].as_str().unwrap().into());
    (result, names.collect())
}

#[tokio::test]
async fn an_export_costs_the_image_only_if_all_went_well_and_nothing_keeps_it() {
    let folder = tempfile::tempdir().unwrap();
    let export = |keep: Value| {
        (
            EXPORT,
            json!({"paths": ["gs://staging/web.tar.gz"], "keep_input_artifact": keep}),
        )
    };
    let (usual, manifest) = ([export(Value::Null)], [(MANIFEST, json!({}))]);
    let cases: [(&[&[_]], _); 3] = [
        (&[&usual], false),
        (&[&[export(true.into())]], true),
        (&[&usual, &manifest], true),
    ];
    for (sequences, stays) in cases {
        let (result, left) = run(folder.path(), sequences, None).await;
        assert_eq!(result.unwrap().image().is_some(), stays);
        assert_eq!(left, Vec::from_iter(stays.then_some("web-1")));
    }

    let fault = Fault::refuse("compute.instances.insert", 403, "forbidden").nth(2);
    let (result, left) = run(folder.path(), &[&usual], Some(fault)).await;
    assert!(result.is_err());
    assert_eq!(left, ["web-1"]);
}

#[tokio::test]
async fn an_artifice_feeds_an_import_whose_image_the_manifest_lists() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("disk.tar.gz"), b"\x1f\x8b").unwrap();
    let import = json!({
        "project_id": "demo-project",
        "bucket": "staging",
        "image_name": "raw-1",
        "image_architecture": "arm64",
    });
    let sequence = [
        (ARTIFICE, json!({"files": "disk.tar.gz"})),
        (IMPORT, import),
        (MANIFEST, json!({})),
    ];
    let (result, left) = run(folder.path(), &[&sequence], None).await;

    result.unwrap();
    assert_eq!(left, ["raw-1", "web-1"]);
    let manifest = std::fs::read(folder.path().join("packer-manifest.json")).unwrap();
    let entry = &serde_json::from_slice::<Value>(&manifest).unwrap()["builds"][0];
    assert_eq!([&entry["name"], &entry["artifact_id"]], ["web", "raw-1"]);
}

#[test]
fn a_restricted_template_shows_its_worker_and_stays_in_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let host = Host::new(root.clone(), Default::default(), Some(root));
    for (kind, settings, flaw) in [
        (
            EXPORT,
            json!({"paths": "gs://staging/a"}),
            "service_account_email",
        ),
        (
            MANIFEST,
            json!({"output": "../manifest.json"}),
            "is outside the folder",
        ),
        (
            ARTIFICE,
            json!({"files": "../disk.tar.gz"}),
            "is outside the folder",
        ),
    ] {
        let problems = config(&host, &[&[(kind, settings)]])
            .unwrap_err()
            .to_string();
        assert!(problems.contains(flaw), "{problems}");
    }

    let account = "exporter@demo-project.iam.gserviceaccount.com";
    let export =
        json!({"paths": "gs://staging/a", "service_account_email": account, "network": "inner"});
    let config = config(&host, &[&[(EXPORT, export)]]).unwrap();
    let uses = config.post_processors[0].0[0].uses(&config);
    for used in [
        Use::StoragePath("gs://staging/a".into()),
        Use::ServiceAccount(account.into()),
        Use::Network("projects/demo-project/global/networks/inner".into()),
    ] {
        assert!(uses.contains(&used), "{used}");
    }
}

#[test]
fn an_exports_scopes_may_be_left_out_but_not_all_be_empty() {
    let folder = tempfile::tempdir().unwrap();
    let host = Host::new(folder.path().into(), Default::default(), None);
    let read = |scopes: Value| {
        let export = json!({"paths": "gs://staging/a", "scopes": scopes});
        config(&host, &[&[(EXPORT, export)]])
    };
    for scopes in [json!([]), json!(["", "devstorage.read_write"])] {
        read(scopes).unwrap();
    }
    for scopes in [json!([""]), json!([null, ""])] {
        let problems = read(scopes).unwrap_err().to_string();
        assert!(
            problems.contains("scopes: every item is empty"),
            "{problems}"
        );
    }
}
