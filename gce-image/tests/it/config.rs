//! What `build()` refuses, with no network.

use gce_image::{
    Access, BootDisk, Build, BuildError, DiagnosticCode, Diagnostics, Event, File, ImageConfig,
    ImageOptions, Machine, Network, Outcome, Provisioner, Result, ServiceAccount, Shell, Source,
    StepContext, Timeouts, async_trait,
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
        .access(Access::builder().user("a:b").build())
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

    insta::assert_snapshot!(problems, @r#"
    30 problems:
      project: "Acme" is not a valid project id: it has 'A'; use lower-case letters, digits and hyphens
      source.family: "Debian" is not a valid name: it has 'D'; use lower-case letters, digits and hyphens
      machine.machine_type: "E2 medium" is not a valid name: it has 'E'; use lower-case letters, digits and hyphens
      machine.metadata.a b: "a b" is not a valid metadata key: use 1 to 127 letters, digits, hyphens and underscores
      machine.metadata.big: it has 300000 bytes; the limit is 262144
      machine.labels.Team: "Team" is not a valid label key: it has 'T'; use lower-case letters, digits, hyphens and underscores
      machine.labels.gce-image-build: keys that start with gce-image- are the build's own
      machine.scopes: a VM with no service account has no scopes
      machine.scopes[0]: "a,b" is not a valid scope: expected one URL, or one name such as cloud-platform
      machine.overlay.name: the build relies on this field, so no overlay may change it
      machine.overlay.canIpForward: Compute Engine's API expects a boolean
      boot_disk.size_gb: a disk has between 4 and 65536 GB, not 0
      boot_disk.disk_type: "pd ssd" is not a valid disk type: it has ' '; use lower-case letters, digits and hyphens
      boot_disk.overlay.autoDelete: the build relies on this field, so no overlay may change it
      network.network: "projects/acme-net/global/firewalls/x" is not a valid link: it must name one of a project's networks
      network.subnetwork: it is in europe-west4, but the VM is in us-central1-a
      network.tags[1]: "Web" is not a valid name: it has 'W'; use lower-case letters, digits and hyphens
      network.overlay: an overlay is a JSON object
      access.user: "a:b" is not a valid user name: use 1 to 32 letters, digits, dots, underscores and hyphens, with no hyphen first
      network.external_ip: a VM with no external address can only be reached through IAP, or with access.internal_ip or access.host
      image_name: "web_1" is not a valid name: it has '_'; use lower-case letters, digits and hyphens
      image_description: it has 2049 characters; the limit is 2048
      image_labels.v: "1.0" is not a valid label value: it has '.'; use lower-case letters, digits, hyphens and underscores
      timeouts.imaging: a timeout must be longer than zero
      timeouts.connect: "soon" is not a valid duration: expected numbers with units, such as 90s or 1h30m
      provision[0].env: "A-B" is not a valid variable name: use letters, digits and underscores, with no digit first
      provision[0].env: not a valid value for KEY: it holds a NUL character
      provision[1].inline: there is no line to run
      provision[1].valid_exit_codes: with no valid code the step can only fail
      provision[2].remote: "/etc/" is a folder; name a file
    "#);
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
        .image_options(
            ImageOptions::builder()
                .overlay(json!({"imageEncryptionKey": {"rawKey": "hunter2"}}))
                .build(),
        )
        .provision(Shell::inline(["true"]).secret_env("TOKEN", "hunter2"))
        .provision(File::content("hunter2", "/tmp/key"));
    assert!(!format!("{:?}", config.build().unwrap()).contains("hunter2"));
}

#[derive(Debug)]
struct Doubtful;

#[async_trait]
impl Provisioner for Doubtful {
    fn name(&self) -> String {
        "doubt".into()
    }

    async fn provision(&self, _: &mut StepContext) -> Result<()> {
        Ok(())
    }

    fn validate(&self, problems: &mut Diagnostics) {
        problems.warning("level", DiagnosticCode::Other, "it is low");
    }

    fn runs_sysprep(&self) -> bool {
        true
    }
}

#[test]
fn a_config_tells_its_place_and_keeps_its_warnings() {
    let options = ImageOptions::builder().project("acme-images").build();
    let config = config!()
        .image_options(options)
        .image_family("web")
        .owner("ci");
    let config = config.provision(Doubtful).build().unwrap();
    assert_eq!(config.image_project().as_str(), "acme-images");
    assert_eq!(config.image_family().unwrap().as_str(), "web");
    assert_eq!(config.owner(), "ci");
    assert_eq!(config.project().as_str(), "demo-project");
    assert_eq!(config.zone().as_str(), "us-central1-a");
    assert_eq!(
        config.warnings().to_string(),
        "warning: provision[0].level: it is low"
    );
}

#[test]
fn a_step_of_your_own_that_runs_sysprep_can_have_no_checkpoint_after_it() {
    let problems = config!()
        .provision(Doubtful)
        .checkpoint()
        .build()
        .unwrap_err();
    assert!(problems.to_string().contains("runs sysprep"), "{problems}");
}

/// Fails to compile unless a service can move these between tasks.
const _: fn(Build) = |build| {
    fn is_shareable<T: Clone + Send + Sync>() {}
    fn is_send(_: impl Send) {}
    is_shareable::<(ImageConfig, Event, Outcome, BuildError)>();
    is_send(build.finish());
};

#[test]
fn what_would_defeat_clean_up_or_mislead_is_refused_without_showing_values() {
    let overlay = json!({"deletionProtection": true, "instanceEncryptionKey": "MARKER"});
    let machine = Machine::builder()
        .overlay(overlay)
        .metadata([("token", "MARKER")])
        .build();
    assert!(!format!("{machine:?}").contains("MARKER"));

    let config = config!()
        .machine(machine)
        .provision(File::content("", "~/motd"));
    let problems = config.build().unwrap_err();

    let paths: Vec<_> = problems.iter().map(|problem| problem.path()).collect();
    assert_eq!(
        paths,
        [
            "machine.overlay.deletionProtection",
            "machine.overlay.instanceEncryptionKey",
            "provision[0].remote"
        ]
    );
    assert!(!problems.to_string().contains("MARKER"));
}

#[test]
fn a_masked_value_in_a_script_is_not_in_the_debug_form() {
    for secret in ["hunter2", "hun\"ter\\2", "hun\tter\r\n  \"hunted\""] {
        let step = gce_image::Shell::inline([format!("echo {secret} said")]);
        let config = config!().mask(secret).provision(step).build().unwrap();
        for shown in [format!("{config:?}"), format!("{config:#?}")] {
            assert!(
                shown.contains("<secret> said") && !shown.contains("hun"),
                "{shown}"
            );
        }
    }
}
