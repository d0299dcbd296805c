use std::process::Command;

use super::{effects, files};

#[tokio::test]
#[ignore = "needs Compute's discovery document: run scripts/interop"]
async fn the_requests_of_every_option_fit_the_discovery_document() {
    let mut requests = files::build_with_secure_boot_keys().await.requests();
    for row in effects::table() {
        requests.extend(row.check().await.requests());
    }
    let exchanges = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&exchanges, serde_json::to_vec(&requests).unwrap()).unwrap();

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/check_discovery.py");
    let checked = Command::new("python3")
        .args([script, "compute", "v1"])
        .stdin(exchanges.reopen().unwrap())
        .output()
        .unwrap();
    let said = String::from_utf8([checked.stdout, checked.stderr].concat()).unwrap();
    assert!(checked.status.success(), "{said}");
}
