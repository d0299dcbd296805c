//! However a command ends, its shell is deleted and the error tells whether it may have run.

use std::time::Duration;

use gcp_comm::{Command, CommunicatorExt, ErrorKind};

use super::scripted::*;

#[tokio::test]
async fn a_command_that_ends_leaves_no_shell() {
    let server = Scripted::start(Vec::new()).await;
    server.guest.run(&Command::new("tool")).await.unwrap();
    assert_eq!(server.requests("Delete").len(), 1);
    assert_eq!(server.close().await, [1, 0, 1]);
}

#[tokio::test]
async fn a_call_that_is_dropped_at_any_step_leaves_no_shell() {
    let late = created().set_delay(Duration::from_millis(100));
    for (action, reply, signals) in [
        ("Create", late, 0),
        ("Command", never(), 0),
        ("Receive", never(), 1),
    ] {
        let server = Scripted::start(vec![(action, reply)]).await;
        let command = Command::new("tool");
        tokio::select! {
            biased;
            () = server.hears(action) => {}
            ended = server.guest.run(&command) => panic!("{ended:?}"),
        }
        assert_eq!(server.close().await, [1, signals, 1], "{action}");
    }
}

#[tokio::test]
async fn a_time_limit_terminates_the_command() {
    let server = Scripted::start(vec![("Receive", never())]).await;
    let command = Command::new("tool").timeout(Duration::from_secs(1));
    let error = server.guest.run(&command).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert!(error.message().contains("has been ended"), "{error}");
    assert!(server.requests("Signal")[0].contains("/signal/terminate<"));
    assert_eq!(server.close().await, [1, 1, 1]);
}

#[tokio::test]
async fn a_failure_is_safe_to_repeat_only_before_the_command_starts() {
    use ErrorKind::{Disconnected, Other, Permission, Unavailable};
    let gone = "the guest's shell is gone: No & no. (code 2150858843)";
    for (action, reply, kind, why) in [
        ("Create", fault(5), Permission, "No & no."),
        ("Create", fault(1115), Unavailable, "code 1115"),
        ("Create", raw(500, ""), Unavailable, "HTTP 500"),
        ("Command", fault(SHELL_NOT_FOUND), Unavailable, gone),
        ("Command", fault(TIMED_OUT), Disconnected, "refused"),
        ("Command", raw(503, ""), Unavailable, "503"),
        ("Command", raw(500, ""), Disconnected, "HTTP 500"),
        ("Command", raw(200, "<Envelope>"), Other, "malformed"),
        ("Receive", fault(SHELL_NOT_FOUND), Disconnected, gone),
        ("Receive", fault(995), Disconnected, "code 995"),
        ("Receive", raw(401, ""), Disconnected, "was lost"),
    ] {
        // Twice, since a 401 on a connection from the pool is answered with a new login.
        let server = Scripted::start(vec![(action, reply); 2]).await;
        let error = server.guest.run(&Command::new("tool")).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{action}: {error:#}");
        assert!(format!("{error:#}").contains(why), "{error:#}");
        let may_have_run = matches!(kind, Disconnected | Other);
        assert_eq!(error.outcome_is_unknown(), may_have_run, "{error:#}");
        let [_, _, deleted] = server.close().await;
        assert_eq!(deleted, usize::from(action != "Create"), "{error:#}");
    }
}
