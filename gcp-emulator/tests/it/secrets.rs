use gcp_emulator::{Emulator, ErrorKind, Guest};

use crate::api::Api;

const SECRET: &str = "projects/demo-project/secrets/db_1";
const PARAMETER: &str = "projects/demo-project/locations/global/parameters/app/versions/v1";

async fn start() -> Emulator {
    let settings = Emulator::builder().guest(Guest::Recorder);
    settings.start().await.unwrap()
}

#[tokio::test]
async fn what_is_seeded_is_given_out() {
    let emulator = start().await;
    assert_eq!(emulator.add_secret_version(SECRET, "old").unwrap(), 1);
    assert_eq!(emulator.add_secret_version(SECRET, "new").unwrap(), 2);
    emulator.add_parameter_version(PARAMETER, "new").unwrap();

    let api = Api::new(&emulator, "/v1/");
    for path in [
        format!("{SECRET}/versions/latest:access"),
        format!("{PARAMETER}:render"),
    ] {
        assert_eq!(api.get(&path).await.ok()["payload"]["data"], "bmV3");
    }
}

#[tokio::test]
async fn a_name_that_no_request_could_reach_is_refused() {
    let emulator = start().await;
    for name in [
        "db",
        "projects/demo-project/secrets/",
        "projects/demo-project/secret/db",
        "projects/demo-project/secrets/a:b",
        "projects/My Project/secrets/db",
        "projects/demo-project/secrets/db/versions/1",
    ] {
        let error = emulator.add_secret_version(name, "x").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.message().ends_with("projects/P/secrets/S"), "{error}");
    }
    let error = emulator.add_parameter_version(SECRET, "x").unwrap_err();
    assert!(error.message().ends_with("/versions/V"), "{error}");
}
