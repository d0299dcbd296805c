//! What `build()` refuses, with no network.

use gce_image::{
    Access, BootDisk, Build, BuildError, DiagnosticCode, Event, File, ImageConfig, Machine,
    Network, Outcome, ServiceAccount, Shell, Source, Timeouts,
};
use serde_json::json;

use crate::support::config;

#[test]
fn every_problem_is_reported_at_once_with_its_place() {
    let machine = Machine::builder()
        .machine_type("E2 medium")
        .metadata([("a b", "x".to_owned()), ("big", "x".repeat(300_000))])
        .labels([("Team", "web"), ("gce-image-build", "mine")])
        .service_account(ServiceAccount::none())
        .scopes(["a,b"])
        .overlay(json!({"name": "vm", "canIpForward": "perhaps"}));
    let network = Network::builder()
        .network("projects/acme-net/global/firewalls/x")
        .subnetwork("regions/europe-west4/subnetworks/build")
        .tags(["ssh", "Web"])
        .external_ip(false)
        .overlay(json!([]));
    let disk = BootDisk::builder()
        .size_gb(0)
        .disk_type("pd ssd")
        .overlay(json!({"autoDelete": false}));
    let problems = ImageConfig::builder()
        .project("Acme")
        .zone("us-central1-a")
        .source(Source::family("Debian"))
        .machine(machine.build())
        .boot_disk(disk.build())
        .network(network.build())
        .access(Access::builder().user("a:b").port(0).build())
        .image_name("web_1")
        .image_description("x".repeat(2049))
        .image_labels([("v", "1.0")])
        .timeouts(Timeouts::builder().connect("soon").imaging("0s").build())
        .provision(
            Shell::inline(["true"])
                .env("A-B", "x")
                .secret_env("KEY", "a\0b"),
        )
        .provision(Shell::inline([""; 0]).valid_exit_codes([]))
        .provision(File::content("x", "/etc/"))
        .build()
        .unwrap_err();

    insta::assert_snapshot!(problems, @"");
}

#[test]
fn local_files_are_checked_before_anything_is_paid_for() {
    let folder = tempfile::tempdir().unwrap();
    let latin1 = folder.path().join("latin1.sh");
    std::fs::write(&latin1, b"echo caf\xe9").unwrap();
    let problems = config!()
        .provision(Shell::scripts([folder.path().join("absent.sh"), latin1]))
        .provision(File::upload(folder.path().join("absent"), "/tmp/"))
        .build()
        .unwrap_err();

    assert_eq!(
        problems
            .iter()
            .map(|problem| (problem.path(), problem.code()))
            .collect::<Vec<_>>(),
        [
            ("provision[0].scripts[0]", DiagnosticCode::MissingFile),
            ("provision[0].scripts[1]", DiagnosticCode::InvalidValue),
            ("provision[1].local", DiagnosticCode::MissingFile),
        ]
    );
}

#[test]
fn a_config_prints_no_secret() {
    let config = config!()
        .image_overlay(json!({"imageEncryptionKey": {"rawKey": "hunter2"}}))
        .provision(Shell::inline(["true"]).secret_env("TOKEN", "hunter2"))
        .provision(File::content("hunter2", "/tmp/key"));
    assert!(!format!("{:?}", config.build().unwrap()).contains("hunter2"));
}

/// Fails to compile unless a service can move these between tasks.
const _: fn(Build) = |build| {
    fn is_shareable<T: Clone + Send + Sync>() {}
    fn is_send(_: impl Send) {}
    is_shareable::<(ImageConfig, Event, Outcome, BuildError)>();
    is_send(build.finish());
};
