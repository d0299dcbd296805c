//! Where a checkpoint is refused, before anything is made.

use gce_image::{
    Access, Diagnostics, ErrorKind, ExistingDisk, ExtraDisk, HostKeyCheck, ImageConfig, Machine,
    NewDisk, PowerOff, PowerShell, ScratchDisk, Source, Step, WindowsShell,
};

use super::{cache, echo};
use crate::support::{assert_nothing_remains, config, recorder, run};

#[track_caller]
fn assert_refused(config: Result<ImageConfig, Diagnostics>, path: &str, rule: &str) {
    let text = config.unwrap_err().to_string();
    assert!(text.contains(path) && text.contains(rule), "{text}");
}

#[test]
fn any_extra_disk_rules_a_checkpoint_out() {
    let disks: [ExtraDisk; 3] = [
        NewDisk::builder().size_gb(10).build().into(),
        ExistingDisk::builder().source("data").build().into(),
        ScratchDisk::default().into(),
    ];
    for disk in disks {
        let machine = Machine::builder().machine_type("n2-standard-2").build();
        let config = config!().machine(machine).attach(disk);
        let config = config.provision(echo("one")).checkpoint().build();
        assert_refused(config, "checkpoint[0]", "no extra disk or local SSD");
    }
}

#[test]
fn a_checkpoint_needs_a_step_of_its_own() {
    assert_refused(config!().checkpoint().build(), "checkpoint[0]", "no steps");
    let twice = config!().provision(echo("one")).checkpoint().checkpoint();
    assert_refused(twice.build(), "checkpoint[1]", "no step lies between");
}

#[test]
fn sysprep_and_a_power_off_come_after_the_last_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("seal.ps1");
    std::fs::write(&script, "Write-Host sealing\r\nGCESysprep\r\n").unwrap();
    let steps: [Step; 4] = [
        PowerOff::sysprep().into(),
        PowerShell::inline(["GCESysprep"]).into(),
        PowerShell::script(&script).into(),
        WindowsShell::inline(["sysprep /generalize /shutdown"]).into(),
    ];
    for step in steps {
        let before = config!().provision(step.clone()).checkpoint().build();
        assert_refused(before, "provision[0]", "must come before a step");
        config!().checkpoint().provision(step).build().unwrap();
    }
}

#[tokio::test]
async fn windows_cannot_be_required_to_publish_a_certificate_when_it_resumes() {
    let emulator = recorder().await;
    let access = Access::builder().host_keys(HostKeyCheck::RequirePublished);
    let config = config!(Source::family("windows-2022").in_project("windows-cloud"))
        .access(access.build())
        .cache(cache())
        .provision(WindowsShell::inline(["rem"]))
        .checkpoint();
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::InvalidInput);
    assert!(run.error_text().contains("boots from a checkpoint"));
    assert!(crate::access::calls(&emulator, super::INSERT_VM).is_empty());
    assert_nothing_remains(&emulator, &run);
}
