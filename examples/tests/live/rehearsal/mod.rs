//! The suite on the emulator. This proves the suite's code, and none of the assumptions.

mod stand_in;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use gcp_comm::{KeyKind, PrivateKey};
use gcp_emulator::{DEMO_ACCOUNT, DEMO_PROJECT, DEMO_ZONE, Emulator, Fault, Guest, Policy};
use gcp_types::{Cloud, Credentials, Service};
use serde_json::json;

use crate::checks::{CHECKS, Check};
use crate::failure::Failure;
use crate::lab::Lab;
use crate::run::{Report, run};
use crate::settings::{Settings, select};
use stand_in::StandIn;

/// The checks that cannot pass on the emulator, each with how far it gets.
const BEYOND_THE_EMULATOR: [(&str, &str); 7] = [
    (
        "image_rename",
        "does not implement a patch of an image's field 'name'",
    ),
    ("beta_local_ssds", "instanceTemplates"),
    (
        "additional_networks",
        "does not implement changing additionalNodeNetworkConfigs",
    ),
    ("run_limit_is_listed", "the operations are"),
    ("windows_certificate", "it was published without a sysprep"),
    ("sandbox_taint", "the update removed gVisor's taint"),
    (
        "silent_updates",
        r#"kept by ["workloadMetadataConfig", "loggingConfig", "nodeNetworkConfig"]"#,
    ),
];
const NEED_A_SANDBOX: [&str; 3] = ["script_runner_words", "linux_build", "iap_build"];

struct Stage {
    google: Arc<StandIn>,
    cloud: Cloud,
    before: BTreeSet<String>,
}

impl Stage {
    /// The project has other people's resources, and those of another run.
    async fn new(guest: Guest) -> Self {
        let emulator = Emulator::builder().guest(guest).start().await.unwrap();
        let other = json!({"name": "gcelive-ffffffff-old", "labels": {"gce-image-owner": "ci"}});
        emulator.add_image(DEMO_PROJECT, other).unwrap();
        let key = PrivateKey::generate(KeyKind::Ed25519)
            .await
            .unwrap()
            .public_key();
        let key = format!("{key} owner=gcelive-ffffffff");
        emulator.add_login_key(DEMO_ACCOUNT, &key, None).unwrap();

        let (google, url) = StandIn::start(emulator).await;
        for path in [
            "global/networks/default",
            "global/firewalls/ssh",
            "locations/us-central1-a/clusters/demo",
        ] {
            let path = format!("projects/{DEMO_PROJECT}/{path}");
            let resource =
                json!({"name": path.rsplit('/').next(), "selfLink": path, "location": DEMO_ZONE});
            google.stored.lock().unwrap().insert(path, resource);
        }
        let cloud = Cloud::builder()
            .credentials(Credentials::access_token("any"))
            .endpoint(google.emulator.endpoint())
            .service_endpoint(Service::Compute, &url)
            .service_endpoint(Service::Container, &url)
            .ssh_port(google.emulator.ssh_port())
            .winrm_https_port(google.emulator.winrm_https_port());
        let cloud = cloud.build().await.unwrap();
        let mut stage = Self {
            google,
            cloud,
            before: BTreeSet::new(),
        };
        stage.before = stage.contents();
        stage
    }

    /// A process of the run `gcelive-0123abcd`.
    fn lab(&self) -> Lab {
        let settings = Settings {
            project: DEMO_PROJECT.parse().unwrap(),
            zone: DEMO_ZONE.parse().unwrap(),
            run: "gcelive-0123abcd".into(),
            account: None,
            checks: Vec::new(),
        };
        Lab::new(&self.cloud, &settings, Duration::from_millis(10), |line| {
            eprintln!("{line}")
        })
    }

    fn contents(&self) -> BTreeSet<String> {
        let emulated = self.google.emulator.resources();
        let emulated = emulated.iter().map(|resource| resource.path().to_owned());
        // The emulator cannot delete a cluster with its pools, so the stand-in's entry counts.
        let emulated = emulated.filter(|path| {
            !path.contains("/clusters/") && !path.contains("/instanceGroupManagers/")
        });
        emulated
            .chain(self.google.stored.lock().unwrap().keys().cloned())
            .collect()
    }

    fn inject(&self, fault: Fault) -> gcp_emulator::InjectedFault {
        self.google.emulator.inject(fault).unwrap()
    }

    async fn run(&self, names: &str) -> Report {
        run(&self.lab(), &select(names).unwrap()).await
    }

    fn assert_is_as_found(&self, report: &Report) {
        assert_eq!(self.contents(), self.before);
        assert!(
            report.to_string().ends_with("Nothing of this run is left."),
            "{report}"
        );
    }

    async fn rehearse(&self, is_wanted: impl Fn(&Check) -> bool) {
        let checks: Vec<_> = CHECKS.iter().filter(|check| is_wanted(check)).collect();
        let report = run(&self.lab(), &checks).await;
        for Check { name, .. } in checks {
            let beyond = BEYOND_THE_EMULATOR.iter().find(|(check, _)| check == name);
            let is_as_expected = match (&report.results[name], beyond) {
                (Err(failure), Some((_, words))) => failure.to_string().contains(words),
                (result, beyond) => result.is_ok() && beyond.is_none(),
            };
            assert!(is_as_expected, "{name}:\n{report}");
        }
        self.assert_is_as_found(&report);
        let requests = self.google.emulator.requests();
        for insert in requests
            .iter()
            .filter(|it| it.method() == "compute.instances.insert")
        {
            assert!(
                insert.body()["scheduling"]["maxRunDuration"].is_object(),
                "{insert:?}"
            );
        }
    }
}

#[tokio::test]
async fn the_checks_run_and_leave_the_project_as_found() {
    let is_wanted =
        |check: &Check| check.group != "policy" && !NEED_A_SANDBOX.contains(&check.name);
    Stage::new(Guest::Recorder).await.rehearse(is_wanted).await;
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn so_do_those_whose_guests_run_commands() {
    let stage = Stage::new(Guest::Sandbox).await;
    stage
        .rehearse(|check| NEED_A_SANDBOX.contains(&check.name))
        .await;
}

#[tokio::test]
async fn those_of_policies_pass_only_under_the_policies() {
    let stage = Stage::new(Guest::Recorder).await;
    let report = stage.run("policy").await.to_string();
    assert_eq!(
        report.matches("the project has no such policy").count(),
        2,
        "{report}"
    );

    stage.google.emulator.enforce_policy(Policy::NoSerialPort);
    stage
        .google
        .emulator
        .enforce_policy(Policy::NoGuestAttributes);
    stage.rehearse(|check| check.group == "policy").await;
}

#[tokio::test]
async fn failed_checks_are_reported_and_cleaned_up_and_the_rest_still_run() {
    const PANICS: Check = Check {
        name: "label_count",
        group: "base",
        run: |lab| Box::pin(async { panic!("{:?}", lab.disk("orphan", 10).await) }),
    };
    let stage = Stage::new(Guest::Recorder).await;
    stage.inject(Fault::refuse("compute.disks.insert", 403, "forbidden").nth(2));
    stage.inject(Fault::refuse("compute.instances.stop", 403, "forbidden"));
    let mut checks = select("taken_name,stopped_serial_port,taken_pool_name").unwrap();
    checks.insert(1, &PANICS);

    let report = run(&stage.lab(), &checks).await;

    for line in [
        "REFUTED    taken_name: the refusal is 403",
        "UNDECIDED  label_count: the check panicked",
        "UNDECIDED  stopped_serial_port: 403",
        "passed     taken_pool_name",
        "not run    windows_build (windows)",
    ] {
        assert!(report.to_string().contains(line), "{report}");
    }
    assert!(!report.is_success());
    stage.assert_is_as_found(&report);
}

#[tokio::test]
async fn an_interrupted_run_removes_what_was_still_being_made() {
    for (method, check) in [
        ("compute.instances.insert", "stopped_serial_port"),
        ("compute.instances.insert", "iap_build"),
        ("container.nodePools.create", "pool_life"),
    ] {
        let stage = Stage::new(Guest::Recorder).await;
        let (lab, stall) = (stage.lab(), stage.inject(Fault::stall_operation(method)));
        let checks = select(&format!("{check},gpu_pool")).unwrap();
        let interrupt = async {
            stall.struck().await;
            lab.rest.cancel.cancel();
            stall.lift();
        };

        let (report, ()) = tokio::join!(run(&lab, &checks), interrupt);

        assert!(
            matches!(report.results[check], Err(Failure::Undecided(_))),
            "{report}"
        );
        assert!(
            report.to_string().contains("not run    gpu_pool"),
            "{report}"
        );
        stage.assert_is_as_found(&report);
    }
}

#[tokio::test]
async fn what_cannot_be_removed_is_reported_and_another_process_removes_it() {
    let stage = Stage::new(Guest::Recorder).await;
    let killed = stage.lab();
    killed.cluster().await.unwrap();
    killed.vm("orphan", |_| ()).await.unwrap();
    let labelled = json!({"name": "built", "labels": {"gce-image-owner": killed.run}});
    stage
        .google
        .emulator
        .add_image(DEMO_PROJECT, labelled)
        .unwrap();
    let (rule, network) = (killed.path("global/firewalls/k8s"), killed.name("net"));
    let network = killed.path(&format!("global/networks/{network}"));
    let of_gke =
        json!({"kind": "compute#firewall", "name": "k8s", "selfLink": rule, "network": network});
    stage.google.stored.lock().unwrap().insert(rule, of_gke);
    let faults = ["compute.instances.delete", "compute.images.list"]
        .map(|method| stage.inject(Fault::refuse(method, 403, "forbidden").always()));

    let report = run(&stage.lab(), &[]).await;
    assert!(!report.is_success());
    for part in [
        "instances/gcelive-0123abcd-orphan: 403",
        "any global/images, which could not be listed",
        "scripts/live demo-project --clean gcelive-0123abcd",
    ] {
        assert!(report.to_string().contains(part), "{report}");
    }

    faults.iter().for_each(|fault| fault.lift());
    let report = run(&stage.lab(), &[]).await;
    assert!(report.is_success());
    stage.assert_is_as_found(&report);
}
