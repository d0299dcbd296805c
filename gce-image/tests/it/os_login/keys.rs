//! The life of a build's key in the profile.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use gce_image::{Build, ErrorKind, Event, OsLogin, ResourceKind, Shell, Source, Timeouts};
use gcp_emulator::{DEMO_ACCOUNT, Emulator, Fault};
use jiff::Timestamp;

use super::{DELETE, IMPORT, access, calls, config, config_with, login_keys};
use crate::support::{
    self, Run, assert_nothing_remains, body_of, cloud, recorder, remains, run, sandbox, trial,
};

const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB";
const HOUR: Duration = Duration::from_secs(3600);

fn expiry_sent(emulator: &Emulator) -> Timestamp {
    let body = body_of(emulator, IMPORT);
    let microseconds = body["expirationTimeUsec"].as_str().unwrap().parse();
    Timestamp::from_microsecond(microseconds.unwrap()).unwrap()
}

fn builds_key(number: usize) -> String {
    format!("{KEY} gce-image project=other-project owner=ci build={number:016x} created=1")
}

/// Adds keys that end at `expiry` until the profile takes no more.
fn fill(emulator: &Emulator, line: impl Fn(usize) -> String, expiry: SystemTime) {
    let add = |number| emulator.add_login_key(DEMO_ACCOUNT, &line(number), Some(expiry));
    assert!((100..1000).any(|number| add(number).is_err()));
}

#[tokio::test]
async fn a_key_is_marked_expires_with_the_build_and_is_removed_after_success() {
    let emulator = recorder().await;
    let config = trial!().owner("ci").access(access(OsLogin::default()));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.outcome().leftovers(), []);
    assert_eq!(remains(&emulator), [""; 0]);
    let mark = format!(" gce-image project=demo-project owner=ci build={} ", run.id);
    let import = body_of(&emulator, IMPORT);
    assert!(import["key"].as_str().unwrap().contains(&mark), "{import}");
    let vm = body_of(&emulator, "compute.instances.insert");
    let deadline = expiry_sent(&emulator).as_second().to_string();
    assert_eq!(vm["labels"]["gce-image-expires"], deadline);
    assert!(!vm["metadata"].to_string().contains("\"ssh-keys\""));
}

#[tokio::test]
async fn a_chosen_lifetime_counts_from_the_import() {
    let emulator = recorder().await;
    let before = Timestamp::now();
    let settings = OsLogin::builder().key_lifetime("1h").build();
    run(&emulator, config_with(settings)).await.outcome();

    assert!((before..Timestamp::now()).contains(&(expiry_sent(&emulator) - HOUR)));
}

#[tokio::test]
async fn a_key_is_removed_after_a_failure() {
    let emulator = recorder().await;
    let fault = Fault::refuse("compute.instances.insert", 403, "forbidden");
    emulator.inject(fault).unwrap();
    let run = run(&emulator, config()).await;

    assert_nothing_remains(&emulator, &run);
    assert_eq!(calls(&emulator, DELETE)[0].status(), Some(200));
}

#[tokio::test]
async fn a_key_is_removed_after_a_cancellation_even_if_its_import_has_no_answer() {
    for method in [IMPORT, "compute.instances.insert"] {
        let emulator = recorder().await;
        let fault = emulator.inject(Fault::stall_reply(method)).unwrap();
        let build = Build::start(&cloud(&emulator), config());
        fault.struck().await;
        assert_eq!(login_keys(&emulator).len(), 1);
        build.cancel_handle().cancel();
        let run = Run::of(build).await;

        assert_eq!(run.error().kind(), ErrorKind::Cancelled);
        assert_nothing_remains(&emulator, &run);
    }
}

#[tokio::test]
async fn an_import_that_arrives_after_the_cancellation_is_undone() {
    let emulator = recorder().await;
    let fault = emulator.inject(Fault::stall(IMPORT)).unwrap();
    let mut build = Build::start(&cloud(&emulator), config());
    fault.struck().await;
    build.cancel_handle().cancel();
    while !matches!(build.next_event().await.unwrap(), Event::Settling { .. }) {}
    fault.lift();
    let run = Run::of(build).await;

    assert_nothing_remains(&emulator, &run);
    assert_eq!(calls(&emulator, DELETE)[0].status(), Some(200));
}

#[tokio::test]
async fn an_import_that_is_never_answered_is_a_leftover() {
    let emulator = recorder().await;
    let fault = emulator.inject(Fault::stall(IMPORT)).unwrap();
    let timeouts = Timeouts::builder().clean_up("50ms").build();
    let config = trial!().access(access(OsLogin::default()));
    let config = config.timeouts(timeouts).build().unwrap();
    let build = Build::start(&cloud(&emulator), config);
    fault.struck().await;
    build.cancel_handle().cancel();
    let run = Run::of(build).await;

    let [leftover] = run.error().leftovers() else {
        panic!("{}", run.error());
    };
    assert!(leftover.reason().contains("the answer to its import"));
}

#[tokio::test]
async fn a_profile_that_is_never_free_is_busy() {
    let emulator = recorder().await;
    let refusal = Fault::refuse(IMPORT, 409, "aborted").always();
    emulator.inject(refusal).unwrap();
    let cloud = emulator.cloud().with_retry(support::hasty(Duration::ZERO));
    let config = trial!().access(access(OsLogin::default())).build().unwrap();
    let run = Run::of(Build::start(&cloud.unwrap(), config)).await;

    assert_eq!(run.error().kind(), ErrorKind::Busy);
    assert!(run.error_text().contains("importing an OS Login key"));
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn passing_faults_of_import_and_removal_are_tried_again() {
    for method in [IMPORT, DELETE] {
        for fault in [
            Fault::lose_reply(method),
            Fault::refuse(method, 409, "aborted").times(3),
            Fault::refuse(method, 429, "rateLimitExceeded"),
            Fault::refuse(method, 503, "backendError"),
        ] {
            let emulator = recorder().await;
            let injected = emulator.inject(fault.clone()).unwrap();
            let run = run(&emulator, config()).await;

            assert_eq!(run.outcome().leftovers(), [], "{fault:?}");
            assert_eq!(remains(&emulator), [""; 0], "{fault:?}");
            assert_eq!(calls(&emulator, method).len(), injected.strikes() + 1);
        }
    }
}

#[tokio::test]
async fn a_key_whose_reply_was_lost_is_removed_though_the_next_try_is_refused() {
    let emulator = recorder().await;
    emulator.inject(Fault::lose_reply(IMPORT)).unwrap();
    let refusal = Fault::refuse(IMPORT, 403, "forbidden");
    emulator.inject(refusal).unwrap();
    let run = run(&emulator, config()).await;

    assert_eq!(run.error().kind(), ErrorKind::Permission);
    assert_nothing_remains(&emulator, &run);
    assert_eq!(calls(&emulator, DELETE)[0].status(), Some(200));
}

#[tokio::test]
async fn a_refused_import_needs_no_clean_up() {
    let emulator = recorder().await;
    let fault = Fault::refuse("*", 403, "forbidden").path_containing("/users/");
    let fault = emulator.inject(fault.always()).unwrap();
    let run = run(&emulator, config()).await;

    assert_nothing_remains(&emulator, &run);
    assert_eq!(fault.strikes(), 1);
}

#[tokio::test]
async fn a_key_that_cannot_be_removed_is_a_leftover() {
    let emulator = recorder().await;
    let fault = Fault::refuse(DELETE, 403, "forbidden").always();
    emulator.inject(fault).unwrap();
    let run = run(&emulator, config()).await;

    let [leftover] = run.outcome().leftovers() else {
        panic!("{}", run.outcome());
    };
    assert_eq!(leftover.resource().kind(), ResourceKind::LoginKey);
    assert_eq!(remains(&emulator), [leftover.resource().path()]);
    let expiry = format!("it expires at {}", expiry_sent(&emulator));
    assert!(leftover.reason().ends_with(&expiry), "{leftover}");
}

#[tokio::test]
async fn a_full_profile_loses_only_the_expired_keys_of_builds() {
    let emulator = recorder().await;
    let (past, future) = (SystemTime::now() - HOUR, SystemTime::now() + HOUR);
    for (line, expiry) in [
        (format!("{KEY} ada@laptop"), Some(past)),
        (format!("{KEY} gce-image"), Some(past)),
        (builds_key(1), Some(future)),
        (builds_key(2), None),
    ] {
        emulator.add_login_key(DEMO_ACCOUNT, &line, expiry).unwrap();
    }
    let spared = login_keys(&emulator);
    fill(&emulator, builds_key, past);
    let run = run(&emulator, config()).await;

    assert_eq!(run.outcome().leftovers(), []);
    assert_eq!(calls(&emulator, IMPORT)[0].status(), Some(400));
    assert_eq!(login_keys(&emulator), spared);
}

#[tokio::test]
async fn a_profile_that_is_full_of_other_keys_fails_the_build_and_keeps_them() {
    let emulator = recorder().await;
    let theirs = |number| format!("{KEY} laptop-{number}");
    fill(&emulator, theirs, SystemTime::now() - HOUR);
    let before = login_keys(&emulator);
    let run = run(&emulator, config()).await;

    assert!(run.error_text().contains("32 KiB"), "{}", run.error());
    assert!(run.error_text().contains("os-login ssh-keys remove"));
    assert_eq!(remains(&emulator), before);
}

#[tokio::test]
async fn twenty_builds_share_one_profile() {
    let emulator = recorder().await;
    let cloud = cloud(&emulator);
    let runs = join_all((0..20).map(|_| Run::of(Build::start(&cloud, config())))).await;

    for run in runs {
        assert_eq!(run.outcome().leftovers(), []);
    }
    assert_eq!(remains(&emulator), [""; 0]);
    let imports = calls(&emulator, IMPORT);
    assert!(imports.iter().any(|import| import.status() == Some(409)));
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_image_holds_no_key() {
    let emulator = sandbox().await;
    let first = support::config!().image_name("web-1");
    let first = first.access(access(OsLogin::default()));
    let first = first.provision(Shell::inline(["sudo touch /etc/baked", "touch ~/mine"]));
    run(&emulator, first.build().unwrap()).await.outcome();

    let look = "ls /etc/baked; cd /home/sa_*; ls -A";
    let second = support::config!(Source::image("web-1")).skip_create_image(true);
    let second = second.provision(Shell::inline([look])).build().unwrap();
    assert_eq!(
        run(&emulator, second).await.output(),
        ["/etc/baked", "mine"]
    );
}
