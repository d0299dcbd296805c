use gce_image::{
    Access, DryRun, EncryptionKey, ErrorKind, ImageOptions, Machine, PowerOff, PowerShell, Shell,
    Verify,
};
use gcp_emulator::Fault;

use super::{RAW_KEY, changes, web, with_family};
use crate::support::{cloud, recorder, run};

#[test]
fn a_test_that_could_not_run_is_refused_with_the_config() {
    let verify = Verify::builder()
        .machine(Machine::builder().name("No").build())
        .check(Shell::script("missing.sh"))
        .check(PowerOff::command("sudo poweroff"));
    let config = web!().skip_create_image(true).access(Access::none());
    let problems = config.verify(verify.build()).build().unwrap_err();

    let paths: Vec<_> = problems.iter().map(|problem| problem.path()).collect();
    let starts = [
        "verify.machine.name",
        "verify.check[0]",
        "verify.check[1]",
        "verify",
        "verify.access",
    ];
    assert_eq!(paths.len(), starts.len(), "{problems}");
    let mut pairs = paths.iter().zip(starts);
    assert!(
        pairs.all(|(path, start)| path.starts_with(start)),
        "{problems}"
    );
}

#[tokio::test]
async fn a_test_vm_that_could_not_work_is_refused_before_anything_is_made() {
    let emulator = recorder().await;
    let verify = Verify::builder()
        .machine(Machine::builder().machine_type("e2-enormous").build())
        .check(PowerShell::inline(["Get-Service"]));
    let run = run(&emulator, web!().verify(verify.build()).build().unwrap()).await;

    let text = run.error_text();
    assert!(text.starts_with("for the test VM: 2 problems"), "{text}");
    assert!(
        text.contains("e2-enormous") && text.contains("check 1"),
        "{text}"
    );
    assert_eq!(changes(&emulator), [""; 0]);
}

#[tokio::test]
async fn a_caller_who_may_not_read_images_is_told_before_anything_is_made() {
    let emulator = recorder().await;
    let refusal = Fault::refuse("compute.images.get", 403, "forbidden");
    emulator.inject(refusal.always()).unwrap();
    let run = run(&emulator, web!().verify(Verify::default()).build().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::Permission);
    assert_eq!(changes(&emulator), [""; 0]);
}

#[tokio::test]
async fn a_dry_run_shows_the_changes_of_the_real_build_and_no_secret() {
    for old in ["web-0", "web-1"] {
        let emulator = with_family(old).await;
        let options = ImageOptions::builder().deprecate_at("2099-01-01T00:00:00Z");
        let options = options.encryption_key(EncryptionKey::raw(RAW_KEY)).build();
        let machine = Machine::builder().metadata([("token", "hunter2")]).build();
        let verify = Verify::builder().machine(machine).build();
        let config = web!().force(true).image_options(options).verify(verify);
        let config = config.build().unwrap();

        let dry_run = DryRun::of(&cloud(&emulator), &config).await.unwrap();
        assert_eq!(changes(&emulator), [""; 0]);
        let shown = dry_run.to_string();
        assert!(!shown.contains(RAW_KEY) && !shown.contains("hunter2"));

        run(&emulator, config).await.outcome();
        let planned = dry_run.requests().iter();
        let planned: Vec<_> = planned
            .map(|it| it.method().replace("compute.", ""))
            .collect();
        assert_eq!(planned, changes(&emulator));
    }
}
