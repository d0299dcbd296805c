//! What the VM is given, and the keys of its metadata that steer the wait.

use gce_image::{Access, Build, ErrorKind, Event, Source, StartupScript, Timeouts};
use serde_json::json;

use super::{call_vm, has_waited, script_sent, with_metadata};
use crate::support::{Run, assert_nothing_remains, cloud, config, recorder, run, trial};

#[tokio::test]
async fn a_guest_that_runs_nothing_passes_by_its_agents_word() {
    let emulator = recorder().await;
    let config = config!().startup_script(StartupScript::text("exit 1"));
    let run = run(&emulator, config.build().unwrap()).await;
    assert!(run.outcome().image().is_some() && has_waited(&run));
    assert!(script_sent(&emulator).contains("\nscript='exit 1'\n"));
}

#[tokio::test]
async fn a_file_wins_over_metadata_and_reads_the_same_however_it_was_saved() {
    let saved = "\u{feff}#!/bin/sh\r\necho é\r\n";
    let utf16 = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [saved.as_bytes().to_vec(), utf16] {
        let (emulator, file) = (recorder().await, tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&file, bytes).unwrap();
        let config = trial!()
            .machine(with_metadata([("startup-script", "other")]))
            .startup_script(StartupScript::file(file.path()).wrapped(false));
        run(&emulator, config.build().unwrap()).await.outcome();
        assert_eq!(script_sent(&emulator), "#!/bin/sh\necho é\n");
    }
}

#[tokio::test]
async fn a_script_is_neither_wrapped_nor_awaited_if_so_asked_or_preset_to_done_or_on_windows() {
    let (script, debian) = (("startup-script", "echo hi"), Source::family("debian-12"));
    let windows = Source::family("windows-2022").in_project("windows-cloud");
    for (source, is_wrapped, other) in [
        (debian.clone(), false, ("other", "")),
        (debian, true, ("startup-script-status", "done")),
        (windows, true, ("other", "")),
    ] {
        let emulator = recorder().await;
        let config = config!(source)
            .access(Access::none())
            .machine(with_metadata([script, other]))
            .startup_script(StartupScript::from_metadata().wrapped(is_wrapped));
        let run = run(&emulator, config.build().unwrap()).await;
        run.outcome();
        assert!(!has_waited(&run));
        assert_eq!(script_sent(&emulator), "echo hi");
    }
}

/// Runs a build whose script never reports, and sets its status from outside.
async fn build_ended_by(status: &str, is_wrapped: bool) -> Run {
    let emulator = recorder().await;
    // So that the agent's word, which the recorder always gives, does not arrive.
    emulator.enforce_policy(gcp_emulator::Policy::NoSerialPort);
    let config = config!()
        .machine(with_metadata([("startup-script-status", "notdone")]))
        .startup_script(StartupScript::text("true").wrapped(is_wrapped));
    let mut build = Build::start(&cloud(&emulator), config.build().unwrap());
    while !matches!(
        build.next_event().await.unwrap(),
        Event::AwaitingStartupScript { .. }
    ) {}

    let mut metadata = call_vm(&emulator, "", None).await["metadata"].take();
    let mut items = metadata["items"].as_array_mut().unwrap().iter_mut();
    let item = items.find(|item| item["key"] == "startup-script-status");
    item.unwrap()["value"] = json!(status);
    call_vm(&emulator, "/setMetadata", Some(&metadata)).await;
    Run::of(build).await
}

#[tokio::test]
async fn the_status_key_ends_the_wait_wrapped_or_not() {
    let runs = tokio::join!(
        build_ended_by("done", true),
        build_ended_by("done", false),
        build_ended_by("error", true),
        build_ended_by("error", false),
    );
    for run in [runs.0, runs.1] {
        assert!(run.outcome().image().is_some());
    }
    for run in [runs.2, runs.3] {
        let expected = "the startup script failed: startup-script-status is error";
        assert_eq!(run.error_text(), expected);
    }
}

#[tokio::test]
async fn a_log_that_cannot_be_saved_is_a_warning() {
    let emulator = recorder().await;
    emulator.add_bucket("logs").unwrap();
    for (script, destination, warning) in [
        ("true", "gs://logs", None),
        ("true", "gs://missing/log", Some("bucket does not exist")),
        ("", "gs://logs", Some("no script is awaited")),
    ] {
        let config = trial!().access(Access::none()).machine(with_metadata([
            ("startup-script", script),
            ("startup-script-log-dest", destination),
        ]));
        let run = run(&emulator, config.build().unwrap()).await;
        run.outcome();
        let warnings = run.warnings().concat();
        let is_expected = warning.map_or(warnings.is_empty(), |text| warnings.contains(text));
        assert!(is_expected, "{warnings}");
    }
    assert_eq!(emulator.object("logs", "startupscript.log").unwrap(), b"");
}

#[tokio::test]
async fn a_bad_log_destination_or_a_script_too_large_to_wrap_creates_nothing() {
    let large = "#".repeat(256 * 1024);
    for (pair, complaint) in [
        (
            ("startup-script-log-dest", "s3://logs"),
            "expected gs://BUCKET/OBJECT",
        ),
        (("startup-script", large.as_str()), "the limit is 262144"),
    ] {
        let emulator = recorder().await;
        let config = config!().machine(with_metadata([pair]));
        let run = run(&emulator, config.build().unwrap()).await;
        assert_eq!(run.error().kind(), ErrorKind::InvalidInput);
        assert!(run.error_text().contains(complaint), "{}", run.error_text());
        assert!(
            emulator
                .requests()
                .iter()
                .all(|request| request.verb() == "GET")
        );
        assert_nothing_remains(&emulator, &run);
    }
}

#[test]
fn mistakes_are_reported_when_the_config_is_built() {
    for (script, complaint) in [
        (StartupScript::file("no/such.sh"), "cannot read no/such.sh"),
        (StartupScript::text("e\0c\0"), "NUL byte"),
    ] {
        let config = config!()
            .startup_script(script)
            .timeouts(Timeouts::builder().startup_script("0s").build());
        let problems = config.build().unwrap_err();
        let paths: Vec<_> = problems.iter().map(|problem| problem.path()).collect();
        assert_eq!(paths, ["startup_script", "timeouts.startup_script"]);
        assert!(problems.to_string().contains(complaint), "{problems}");
    }
}

#[test]
fn debug_does_not_show_a_script() {
    assert!(!format!("{:?}", StartupScript::text("hunter2")).contains("hunter2"));
}
