use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gce_image::{
    Access, BootDisk, EncryptionKey, Error, ErrorKind, ExistingDisk, Machine, Network, NewDisk,
    Provisioner, Provisioning, Result, Scheduling, Shell, Source, StartupScript, StepContext,
    Verify, async_trait,
};
use gcp_emulator::{Emulator, Fault};
use serde_json::{Value, json};

use super::{Check, INSERT_VM, RAW_KEY, bodies, checking, web};
use crate::support::{
    IMAGE_PATH, assert_nothing_remains, config, post, recorder, remains, run, sandbox,
};

fn metadata_keys(vm: &Value) -> Vec<&str> {
    let items = vm["metadata"]["items"].as_array().unwrap().iter();
    items.map(|item| item["key"].as_str().unwrap()).collect()
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn checks_see_the_image_without_the_startup_script_and_leave_no_trace_in_it() {
    let emulator = sandbox().await;
    let check = Shell::inline(["cat /etc/boots /etc/built", "sudo touch /etc/checked"]);
    let config = web!()
        .startup_script(StartupScript::text("echo booted >> /etc/boots"))
        .provision(Shell::inline([
            "echo built | sudo tee /etc/built >/dev/null",
        ]))
        .verify(Verify::builder().check(check).build());
    let built = run(&emulator, config.build().unwrap()).await;
    assert_eq!(built.output(), ["booted", "built"]);

    let user = config!(Source::family("web")).skip_create_image(true);
    let user = user.provision(Shell::inline([
        "test -e /etc/built",
        "test ! -e /etc/checked",
    ]));
    run(&emulator, user.build().unwrap()).await.outcome();
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_secrets_of_a_check_are_masked() {
    let emulator = sandbox().await;
    let check = Shell::inline(["echo token $TOKEN", "false"]).secret_env("TOKEN", "hunter2");
    let config = web!().verify(Verify::builder().check(check).build());
    let config = config.build().unwrap();
    let run = run(&emulator, config.clone()).await;

    assert_eq!(run.error().kind(), ErrorKind::CommandFailed);
    assert!(run.error_text().contains("| token "));
    let shown = format!("{config:?} {:?} {:?}", run.events, run.error());
    assert!(!shown.contains("hunter2"), "{shown}");
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn the_test_vm_gets_the_metadata_but_none_of_the_scripts() {
    let emulator = recorder().await;
    let keys = [
        "color",
        "shutdown-script",
        "startup-script-url",
        "user-data",
    ];
    let machine = Machine::builder().metadata(keys.map(|key| (key, "x")));
    let config = web!().machine(machine.build()).verify(Verify::default());
    run(&emulator, config.build().unwrap()).await.outcome();

    let vms = bodies(&emulator, INSERT_VM);
    let mut inherited = metadata_keys(&vms[1]);
    inherited.retain(|key| keys.contains(key));
    assert_eq!(inherited, ["color"]);
    let boot_disk = &vms[1]["disks"][0]["initializeParams"];
    assert_eq!(boot_disk["sourceImage"], IMAGE_PATH);
}

#[tokio::test]
async fn it_takes_over_fixed_names_and_addresses_and_leaves_other_disks_alone() {
    let emulator = recorder().await;
    let ip = emulator.add_address("demo-project", "us-central1", "front");
    let disk = json!({"name": "cache", "sizeGb": "10"});
    post(&emulator, "zones/us-central1-a/disks", disk).await;
    let kept = NewDisk::builder().name("kept").size_gb(10).keep(true);
    let network = Network::builder().address("front");
    let config = web!()
        .machine(Machine::builder().name("baker").build())
        .boot_disk(BootDisk::builder().name("boot").build())
        .network(network.internal_ip("10.128.0.9").build())
        .attach(ExistingDisk::builder().source("cache").build())
        .attach(kept.build())
        .verify(checking(Check::Passes));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.outcome().kept_disks()[0].name(), "kept");
    assert_eq!(run.outcome().leftovers(), []);
    let test_vm = &bodies(&emulator, INSERT_VM)[1];
    assert_eq!(test_vm["name"], "baker");
    assert_eq!(test_vm["disks"].as_array().unwrap().len(), 1);
    let interface = &test_vm["networkInterfaces"][0];
    assert_eq!(
        interface["accessConfigs"][0]["natIP"],
        ip.unwrap().to_string()
    );
    let remains = remains(&emulator);
    let mut names: Vec<_> = remains
        .iter()
        .filter_map(|it| it.rsplit('/').next())
        .collect();
    names.retain(|name| *name != "front");
    names.sort_unstable();
    assert_eq!(names, ["cache", "kept", "web-1"]);
}

#[tokio::test]
async fn it_can_have_a_machine_and_a_login_of_its_own() {
    let emulator = recorder().await;
    let verify = Verify::builder()
        .machine(Machine::builder().machine_type("n2-standard-2").build())
        .access(Access::builder().user("tester").build())
        .check(Check::Passes);
    let config = web!().access(Access::none()).verify(verify.build());
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.output(), ["on web-1"]);
    let mut lines = run.events.iter().map(ToString::to_string);
    assert!(lines.any(|line| line.starts_with("Connecting to tester@")));
    let machine_type = &bodies(&emulator, INSERT_VM)[1]["machineType"];
    assert!(machine_type.as_str().unwrap().ends_with("/n2-standard-2"));
}

#[tokio::test]
async fn the_os_login_keys_of_both_vms_are_removed() {
    let emulator = recorder().await;
    let config = web!().access(Access::builder().os_login(true).build());
    let config = config.verify(checking(Check::Passes)).build().unwrap();
    let run = run(&emulator, config).await;

    assert_eq!(run.output(), ["on web-1"]);
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn it_is_given_the_key_of_the_new_image_and_not_that_of_the_source() {
    let emulator = recorder().await;
    let options = gce_image::ImageOptions::builder().encryption_key(EncryptionKey::raw(RAW_KEY));
    let first = config!()
        .image_name("locked")
        .image_options(options.build());
    let first = first.verify(checking(Check::Passes)).build().unwrap();
    let first = run(&emulator, first).await;

    let unlock = json!({"initializeParams": {"sourceImageEncryptionKey": {"rawKey": RAW_KEY}}});
    let second = config!(first.outcome().image().unwrap())
        .boot_disk(BootDisk::builder().overlay(unlock).build())
        .verify(checking(Check::Passes));
    run(&emulator, second.build().unwrap()).await.outcome();

    let vms = bodies(&emulator, INSERT_VM);
    let has_key = |vm: &Value| vm.to_string().contains(RAW_KEY);
    let have_key: Vec<_> = vms.iter().map(has_key).collect();
    assert_eq!(have_key, [false, true, true, false]);
}

#[tokio::test]
async fn a_stockout_moves_only_the_test_vm() {
    let emulator = recorder().await;
    emulator.inject(Fault::stockout(INSERT_VM).nth(2)).unwrap();
    let config = web!().fallback_zones(["us-central1-b"]);
    let config = config.verify(checking(Check::Passes)).build().unwrap();
    run(&emulator, config).await.outcome();

    let vms = bodies(&emulator, INSERT_VM);
    assert!(vms[2]["machineType"].to_string().contains("us-central1-b"));
    assert_eq!(bodies(&emulator, "compute.images.insert").len(), 1);
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

/// Has the test VM preempted on its first run.
#[derive(Debug)]
struct Preempted(Arc<Emulator>, AtomicBool);

#[async_trait]
impl Provisioner for Preempted {
    fn name(&self) -> String {
        "preempted".to_owned()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        if self.1.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        self.0.preempt(context.vm().name().as_str()).await?;
        Err(Error::new(ErrorKind::Disconnected, "the link is lost"))
    }
}

#[tokio::test]
async fn a_preempted_test_vm_is_replaced_and_the_image_is_not_built_again() {
    let emulator = Arc::new(recorder().await);
    let spot = Scheduling::builder().provisioning(Provisioning::Spot);
    let machine = Machine::builder().scheduling(spot.preemption_retries(1).build());
    let check = Preempted(Arc::clone(&emulator), AtomicBool::new(false));
    let verify = Verify::builder().machine(machine.build()).check(check);
    let config = web!().verify(verify.build()).build().unwrap();
    run(&emulator, config).await.outcome();

    assert_eq!(bodies(&emulator, INSERT_VM).len(), 3);
    assert_eq!(bodies(&emulator, "compute.images.insert").len(), 1);
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

/// Reports success, though the test VM goes down.
#[derive(Debug)]
struct Stopped(Arc<Emulator>);

#[async_trait]
impl Provisioner for Stopped {
    fn name(&self) -> String {
        "stopped".to_owned()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        let path = format!("zones/us-central1-a/instances/{}/stop", context.vm().name());
        post(&self.0, &path, json!({})).await;
        Ok(())
    }
}

#[tokio::test]
async fn an_image_whose_vm_does_not_keep_running_has_not_passed() {
    let emulator = Arc::new(recorder().await);
    let verify = Verify::builder().check(Stopped(Arc::clone(&emulator)));
    let run = run(&emulator, web!().verify(verify.build()).build().unwrap()).await;

    assert!(run.error_text().contains("did not keep running"));
    assert_nothing_remains(&emulator, &run);
}
