use serde_json::{Value, json};

use crate::example;

const WEB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/web.pkr.hcl");

/// The exit code and the JSON document.
async fn template(arguments: &[&str]) -> (i32, Value) {
    let mut command = example("template");
    let output = command
        .args(arguments)
        .arg("--json")
        .output()
        .await
        .unwrap();
    let document = serde_json::from_slice(&output.stdout).unwrap();
    (output.status.code().unwrap(), document)
}

#[tokio::test]
async fn validate_gives_the_options_or_the_problems() {
    let (code, valid) = template(&["validate", WEB, "--var", "project=acme-images"]).await;
    assert_eq!((code, &valid["diagnostics"]), (0, &json!([])));
    assert_eq!(valid["builds"][0]["name"], "googlecompute.web");
    assert_eq!(valid["builds"][0]["options"]["project_id"], "acme-images");

    let (code, invalid) = template(&["validate", WEB, "--var", "project=No"]).await;
    let problem = &invalid["diagnostics"][0];
    assert_eq!((code, &problem["code"]), (1, &json!("invalid-value")));
    assert_eq!(
        (&problem["file"], &problem["line"]),
        (&json!(WEB), &json!(12))
    );
    assert_eq!(template(&["validate", WEB, "--var", "project"]).await.0, 2);
}

#[tokio::test]
async fn build_makes_the_image_in_any_project() {
    let (code, document) = template(&["build", WEB, "--var", "project=acme-images"]).await;
    let build = &document["builds"][0];
    assert_eq!(
        (code, &build["error"], &build["leftovers"]),
        (0, &Value::Null, &json!([]))
    );
    assert!(build["image"].as_str().unwrap().starts_with("web-"));
}

#[tokio::test]
async fn on_the_emulator_a_local_command_needs_consent() {
    let folder = tempfile::tempdir().unwrap();
    let (path, proof) = (
        folder.path().join("local.pkr.hcl"),
        folder.path().join("proof"),
    );
    let step = format!(
        "build {{\nprovisioner \"shell-local\" {{ inline = [\"touch {}\"] }}",
        proof.display()
    );
    std::fs::write(
        &path,
        std::fs::read_to_string(WEB)
            .unwrap()
            .replace("build {", &step),
    )
    .unwrap();
    let path = path.to_str().unwrap();

    let (code, refused) = template(&["build", path]).await;
    assert_eq!(
        (code, &refused["diagnostics"][0]["code"]),
        (1, &json!("unsupported"))
    );
    let (code, skipping) = template(&["build", path, "--skip-provisioner", "shell-local"]).await;
    assert_eq!(
        (code, &skipping["builds"][0]["skipped"]),
        (0, &json!(["shell-local"]))
    );
    assert!(!proof.exists());
    assert_eq!(template(&["build", path, "--allow-local"]).await.0, 0);
    assert!(proof.exists());
}
