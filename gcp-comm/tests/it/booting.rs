//! Logging in to a guest whose key comes late, on a clock that only moves when all is idle.

use std::time::Duration;

use gcp_comm::{CancelHandle, ConnectorExt, ErrorKind, Login, Patience, Result, Ssh};
use tokio::time::Instant;

use crate::support::doorman::Doorman;
use crate::support::{LONG, USER, assert_fails, new_key};

const SECOND: Duration = Duration::from_secs(1);
const NEVER: Duration = Duration::from_secs(100_000);
const FREE: &str = "SSH-2.0-OpenSSH_9.2";
const CHARGING: &str = "SSH-2.0-OpenSSH_9.9";

fn guest(version: &'static str, delay: Duration) -> Doorman {
    Doorman {
        version,
        ..Doorman::with_key_after(delay)
    }
}

async fn wait_for(guest: &Doorman, patience: Patience) -> Result<()> {
    let target = guest.target(Login::key(USER, new_key().await));
    let connection = Ssh::default().connect_when_ready(&target, &patience).await;
    connection.map(drop)
}

#[tokio::test(start_paused = true)]
async fn a_late_key_costs_a_second_at_most() {
    for version in [FREE, CHARGING] {
        for delay in [300, 1300, 9300] {
            let guest = guest(version, Duration::from_millis(delay));
            wait_for(&guest, Patience::default()).await.unwrap();
            let lost = guest.key_at.elapsed();
            assert!(lost <= SECOND, "{version} {delay} {lost:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_charges_for_refusals_is_never_owed_enough_to_shut_us_out() {
    let guest = guest(CHARGING, LONG);
    wait_for(&guest, Patience::default()).await.unwrap();

    let refusals = &guest.seen.lock().unwrap().refused_at;
    let mut paid_off_at = refusals[0];
    for &refusal in refusals {
        paid_off_at = paid_off_at.max(refusal) + 5 * SECOND;
        assert!(paid_off_at - refusal < 14 * SECOND);
    }
}

#[tokio::test(start_paused = true)]
async fn any_other_server_gets_a_new_connection_each_second_to_find_a_new_account() {
    let guest = guest(FREE, 10 * SECOND);
    wait_for(&guest, Patience::default()).await.unwrap();
    assert_eq!(guest.seen.lock().unwrap().connections, 12);
}

#[tokio::test(start_paused = true)]
async fn a_refused_password_is_not_hurried() {
    let guest = guest(FREE, NEVER);
    let target = guest.target(Login::password(USER, "wrong"));
    let patience = Patience::builder().timeout(20 * SECOND).build();
    let result = Ssh::default().connect_when_ready(&target, &patience).await;
    assert_fails(result, ErrorKind::Timeout, "with a password");
    assert_eq!(guest.seen.lock().unwrap().secrets.len(), 6);
}

#[tokio::test(start_paused = true)]
async fn attempts_last_as_long_as_packers() {
    for (version, attempts, packers) in [(FREE, 1, 0), (FREE, 2, 7), (CHARGING, 10, 63)] {
        let start = Instant::now();
        let patience = Patience::builder().handshake_attempts(attempts).build();
        let result = wait_for(&guest(version, NEVER), patience).await;

        let words = format!("handshake attempt {attempts}: web:22 refused the login");
        assert_fails(result, ErrorKind::Unauthenticated, &words);
        let lasted = start.elapsed().as_secs();
        assert!(
            (packers..=packers + 5).contains(&lasted),
            "{version} {lasted}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn zero_attempts_are_refused_before_any_dial() {
    let guest = guest(FREE, Duration::ZERO);
    let result = wait_for(&guest, Patience::builder().handshake_attempts(0).build()).await;
    assert_fails(result, ErrorKind::InvalidInput, "handshake_attempts");
    assert_eq!(guest.seen.lock().unwrap().connections, 0);
}

#[tokio::test(start_paused = true)]
async fn the_pause_lies_between_two_logins_and_outside_the_timeout() {
    let guest = guest(FREE, Duration::ZERO);
    let patience = Patience::builder().timeout(SECOND);
    let wait = wait_for(&guest, patience.pause_before_connecting(LONG).build());
    let (result, ()) = tokio::join!(wait, async {
        tokio::time::sleep(LONG / 2).await;
        let first = guest.seen.lock().unwrap().session.clone().unwrap();
        let result = first.channel_open_agent().await;
        assert!(matches!(result, Err(russh::Error::SendError)), "{result:?}");
        assert_eq!(guest.seen.lock().unwrap().connections, 1);
    });
    result.unwrap();
    assert_eq!(guest.key_at.elapsed(), LONG);
    assert_eq!(guest.seen.lock().unwrap().connections, 2);
}

#[tokio::test(start_paused = true)]
async fn cancelling_ends_the_pause() {
    let (guest, cancel) = (guest(FREE, Duration::ZERO), CancelHandle::new());
    let patience = Patience::builder().cancelled_by(&cancel);
    let wait = wait_for(&guest, patience.pause_before_connecting(NEVER).build());
    let (result, ()) = tokio::join!(wait, async {
        tokio::time::sleep(SECOND).await;
        cancel.cancel();
    });
    assert_fails(result, ErrorKind::Cancelled, "the pause");
}
