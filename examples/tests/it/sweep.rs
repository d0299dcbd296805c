use gcp_emulator::{Emulator, Fault};
use serde_json::{Value, json};

use crate::example;

/// The exit code and the JSON document.
async fn sweep(emulator: &Emulator, arguments: &[&str]) -> (i32, Value) {
    let mut command = example("sweep");
    command.args(["--endpoint", emulator.endpoint(), "--access-token", "any"]);
    command.args(["--json", "--project"]).args(arguments);
    let output = command.output().await.unwrap();
    let document = serde_json::from_slice(&output.stdout).unwrap();
    (output.status.code().unwrap(), document)
}

#[tokio::test]
async fn it_lists_unless_told_to_delete_and_fails_if_a_delete_does() {
    let emulator = Emulator::start().await.unwrap();
    let labels = json!({
        "gce-image-build": "00000000000000aa",
        "gce-image-owner": "ci",
        "gce-image-expires": "1700000000",
    });
    let image = json!({"name": "interim", "labels": labels});
    emulator.add_image("demo-project", image).unwrap();
    let refusal = Fault::refuse("compute.images.delete", 403, "forbidden");
    emulator.inject(refusal).unwrap();

    for (arguments, code, status) in [
        ("demo-project", 0, json!("found")),
        ("demo-project --owner cd --delete", 0, Value::Null),
        ("demo-project --older-than 99999h --delete", 0, Value::Null),
        ("demo-project --delete", 1, json!("failed")),
        ("demo-project --owner ci --delete", 0, json!("deleted")),
        ("demo-project", 0, Value::Null),
        ("no-such-project", 1, Value::Null),
        ("demo-project --owner CI", 2, Value::Null),
    ] {
        let words: Vec<_> = arguments.split(' ').collect();
        let (actual, document) = sweep(&emulator, &words).await;
        assert!(document["resources"].is_array(), "{arguments}");
        let seen = (actual, &document["resources"][0]["status"]);
        assert_eq!(seen, (code, &status), "{arguments}");
        assert_eq!(document["error"].is_string(), code != 0, "{arguments}");
    }
    let (code, _) = sweep(&emulator, &["demo-project", "--older-than", "old"]).await;
    assert_eq!(code, 2);
}
