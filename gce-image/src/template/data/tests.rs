use gcp_emulator::{Emulator, Guest};
use gcp_types::{Diagnostics, ErrorKind};
use serde_json::{Value, json};

use super::*;
use crate::template::description::Block;
use crate::template::host::Host;

async fn emulator() -> Emulator {
    Emulator::builder()
        .guest(Guest::Recorder)
        .start()
        .await
        .unwrap()
}

async fn read(emulator: &Emulator, kind: &str, mut settings: Value) -> Result<Value> {
    settings["project_id"] = "demo-project".into();
    let block = Block::of_json(kind, &settings);
    let (host, mut problems) = (
        Host::new("/".into(), Default::default(), None),
        Diagnostics::new(),
    );
    let source = Settings::read(&block, &host, &mut problems, |settings| {
        decode(kind, settings)
    });
    let source = problems.finish(|| source)?;
    assert_eq!(source.is_sensitive(), kind != IMAGE);
    source.read(&emulator.cloud()).await
}

#[tokio::test]
async fn an_image_search_reads_every_page_and_skips_deprecated_images() {
    let emulator = emulator().await;
    let add = |image| emulator.add_image("demo-project", image).unwrap();
    for number in 0..500 {
        add(
            json!({"name": format!("a-{number}"), "family": "base", "deprecated": {"state": "DEPRECATED"}}),
        );
    }
    add(json!({"name": "z-1", "family": "base", "labels": {"tier": "web"}}));
    add(json!({"name": "z-2", "family": "base", "deprecated": {"state": "OBSOLETE"}}));
    let search = async |settings| read(&emulator, IMAGE, settings).await;

    let found = search(json!({"filters": "family = base"})).await.unwrap();
    assert_eq!(
        (&found["name"], &found["labels"]),
        (&json!("z-1"), &json!({"tier": "web"}))
    );

    // Creation times have milliseconds, and the name must not be what decides.
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    add(json!({"name": "b-1", "family": "base"}));
    let several = search(json!({"filters": "family = base"}))
        .await
        .unwrap_err();
    assert_eq!(
        several.message(),
        r#"2 images of project demo-project match "family = base""#
    );
    let newest = search(json!({"filters": "family = base", "most_recent": true})).await;
    assert_eq!(newest.unwrap()["name"], "b-1");
    let none = search(json!({"filters": "family = other"})).await;
    assert_eq!(none.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_secret_gives_a_version_or_one_of_its_fields() {
    let emulator = emulator().await;
    for payload in ["123456789", r#"{"password": "hunter2", "port": 5432}"#] {
        emulator
            .add_secret_version("projects/demo-project/secrets/db", payload)
            .unwrap();
    }
    let secret = async |settings| read(&emulator, SECRET, settings).await;

    assert_eq!(
        secret(json!({"name": "db", "version": 1})).await.unwrap(),
        json!({"payload": "123456789", "value": "", "checksum": 0xE306_9283_u32})
    );
    for (key, value) in [("password", "hunter2"), ("port", "5432")] {
        assert_eq!(
            secret(json!({"name": "db", "key": key})).await.unwrap()["value"],
            value
        );
    }
    for (settings, ending) in [
        (
            json!({"name": "db", "key": "user"}),
            r#"latest: it has no key "user""#,
        ),
        (
            json!({"name": "db", "key": "a", "version": 1}),
            "1: it is not a JSON object",
        ),
        (json!({"name": "db", "version": 3}), "not found"),
        (json!({"name": "../other"}), "may have only letters"),
    ] {
        let error = secret(settings).await.unwrap_err();
        assert!(error.message().contains(ending), "{error}");
    }
}

#[tokio::test]
async fn a_parameter_gives_a_top_level_field_of_its_yaml() {
    let emulator = emulator().await;
    let yaml = "inner: {port: 1}\nlist: [port, 2]\nname: port\nport: 80\n";
    let version = "projects/demo-project/locations/us-east1/parameters/app/versions/v1";
    emulator.add_parameter_version(version, yaml).unwrap();
    let field = async |key: &str| {
        let settings = json!({"name": "app", "version": "v1", "location": "us-east1", "key": key});
        read(&emulator, PARAMETER, settings).await
    };

    assert_eq!(
        field("port").await.unwrap(),
        json!({"payload": yaml, "value": "80"})
    );
    for (key, flaw) in [
        ("inner", "holds a list, a map or an alias"),
        ("host", "has no key"),
    ] {
        assert!(field(key).await.unwrap_err().message().contains(flaw));
    }
    let global = read(
        &emulator,
        PARAMETER,
        json!({"name": "app", "version": "v1"}),
    )
    .await;
    assert_eq!(global.unwrap_err().kind(), ErrorKind::NotFound);
}
