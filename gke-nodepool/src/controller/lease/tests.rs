use std::time::Duration;

use gcp_types::{CancelHandle, Diagnostics, ErrorKind, Result};
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use super::fake::{Link, Replica, Server};
use super::{Election, Leadership};
use crate::ApiCall;

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// With the default times: a lease of 30 s, a deadline of 15 s, and tries 3 s apart.
fn election(identity: &str) -> Election {
    Election::new("system", "pools").identity(identity)
}

fn stand(replica: &Replica, identity: &str) -> JoinHandle<Result<Leadership>> {
    let (client, election) = (replica.client.clone(), election(identity));
    tokio::spawn(async move { election.acquire(&client, &CancelHandle::new()).await })
}

/// The new leader, and how many whole seconds it had to wait.
async fn elected(candidate: JoinHandle<Result<Leadership>>) -> (Leadership, u64) {
    let start = Instant::now();
    let leader = timeout(secs(600), candidate).await.expect("never elected");
    (leader.unwrap().unwrap(), start.elapsed().as_secs())
}

async fn led_by_a() -> (Server, Replica, Leadership) {
    let server = Server::default();
    let replica = server.replica();
    let (leader, waited) = elected(stand(&replica, "a")).await;
    assert_eq!(waited, 0);
    (server, replica, leader)
}

async fn admits(leader: &Leadership, call: ApiCall) -> bool {
    let pool = "projects/acme-prod/locations/us-central1/clusters/main/nodePools/web";
    let answer = leader.gate().admit(&pool.parse().unwrap(), call).await;
    let refusal = answer.err().map(|error| error.kind());
    assert!(matches!(refusal, None | Some(ErrorKind::Cancelled)));
    refusal.is_none()
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_renews_is_not_displaced_even_by_its_namesake() {
    let (server, _, leader) = led_by_a().await;
    let namesake = stand(&server.replica(), "a");
    sleep(secs(100)).await;

    assert!(!namesake.is_finished());
    assert!(admits(&leader, ApiCall::Delete).await);
    let spec = server.spec();
    assert_eq!(spec["holderIdentity"], "a");
    assert_eq!(spec["leaseDurationSeconds"], 30);
    assert_eq!(spec["leaseTransitions"], 0);
}

#[tokio::test(start_paused = true)]
async fn of_candidates_that_all_saw_it_free_one_wins() {
    for exists in [false, true] {
        let server = Server::default();
        if exists {
            server.put(&json!({"holderIdentity": ""}));
        }
        let candidates = ["a", "b", "c"].map(|name| {
            let replica = server.replica();
            replica.set(Link::Slow(secs(1)));
            stand(&replica, name)
        });
        sleep(secs(60)).await;
        assert_eq!(candidates.iter().filter(|c| c.is_finished()).count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_cut_off_stops_well_before_the_next_begins() {
    for link in [
        Link::Silent,
        Link::Refusing(500),
        Link::Refusing(403),
        Link::Slow(secs(8)),
        Link::LosingRepliesToWrites,
    ] {
        let (server, replica, old) = led_by_a().await;
        let next = stand(&server.replica(), "b");
        sleep(secs(10)).await;
        replica.set(link);
        timeout(secs(15), old.lost()).await.expect("it still leads");
        assert!(!admits(&old, ApiCall::Create).await, "{link:?}");

        replica.set(Link::Up);
        let (_new, gap) = elected(next).await;
        assert!((15..=33).contains(&gap), "{link:?}: {gap} s");
        assert!(old.check().is_err(), "{link:?}");
        assert_eq!(server.spec()["leaseTransitions"], 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_short_outage_costs_no_term() {
    for link in [
        Link::Silent,
        Link::Refusing(503),
        Link::LosingRepliesToWrites,
    ] {
        let (_, replica, leader) = led_by_a().await;
        replica.set(link);
        sleep(secs(8)).await;
        replica.set(Link::Up);
        sleep(secs(60)).await;
        assert!(leader.check().is_ok(), "{link:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_wakes_from_a_freeze_writes_nothing() {
    let (_, _, leader) = led_by_a().await;
    // Unlike a sleep, this skips the renewals in between.
    tokio::time::advance(secs(16)).await;
    assert!(!admits(&leader, ApiCall::Create).await);
}

#[tokio::test(start_paused = true)]
async fn a_delete_looks_at_the_lease_again() {
    let changes: [fn(&Server); 3] = [
        |server| server.put(&json!({"holderIdentity": "b"})),
        |server| server.put(&json!({"holderIdentity": "a", "leaseTransitions": 1})),
        Server::delete,
    ];
    for change in changes {
        let (server, _, leader) = led_by_a().await;
        change(&server);
        assert!(admits(&leader, ApiCall::Create).await);
        assert!(!admits(&leader, ApiCall::Delete).await);
        assert!(!admits(&leader, ApiCall::Create).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_waits_for_a_lease_that_can_be_read() {
    for link in [Link::Refusing(403), Link::Refusing(500), Link::Silent] {
        let (_, replica, leader) = led_by_a().await;
        replica.set(link);
        assert!(!admits(&leader, ApiCall::Delete).await, "{link:?}");
        replica.set(Link::Up);
        assert!(admits(&leader, ApiCall::Delete).await, "{link:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_released_lease_is_free_once_the_last_write_has_had_time_to_arrive() {
    for (has_written, expected) in [(false, 0..=0), (true, 15..=18)] {
        let (server, _, leader) = led_by_a().await;
        assert!(!has_written || admits(&leader, ApiCall::Create).await);
        leader.release().await;
        let (_, waited) = elected(stand(&server.replica(), "b")).await;
        assert!(expected.contains(&waited), "{waited} s");
    }
}

#[tokio::test(start_paused = true)]
async fn a_release_leaves_another_holder_alone() {
    let (server, _, leader) = led_by_a().await;
    server.put(&json!({"holderIdentity": "b"}));
    leader.release().await;
    assert_eq!(server.spec(), json!({"holderIdentity": "b"}));
}

#[tokio::test(start_paused = true)]
async fn a_candidate_waits_the_holders_duration_whatever_its_clock_said() {
    for (renewed, duration, expected) in [("2001", 60, 60), ("2099", 6, 6), ("2001", -1, 30)] {
        let server = Server::default();
        server.put(&json!({
            "holderIdentity": "gone",
            "leaseDurationSeconds": duration,
            "renewTime": format!("{renewed}-01-01T00:00:00.000000Z"),
        }));
        let (_, waited) = elected(stand(&server.replica(), "b")).await;
        assert!((expected..=expected + 3).contains(&waited), "{waited} s");
    }
}

#[tokio::test(start_paused = true)]
async fn deleting_the_lease_does_not_hurry_a_candidate() {
    let (server, replica, _leader) = led_by_a().await;
    let next = stand(&server.replica(), "b");
    sleep(secs(4)).await;
    replica.set(Link::Silent);
    server.delete();
    assert!(elected(next).await.1 >= 30);
}

#[tokio::test(start_paused = true)]
async fn a_candidate_outlasts_an_outage_but_not_a_refusal() {
    let replica = Server::default().replica();
    replica.set(Link::Refusing(403));
    let error = stand(&replica, "a").await.unwrap().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Permission);
    assert!(error.message().starts_with("reading Lease system/pools"));

    replica.set(Link::Refusing(503));
    let candidate = stand(&replica, "a");
    sleep(secs(60)).await;
    replica.set(Link::Up);
    assert!(elected(candidate).await.1 <= 3);
}

#[tokio::test(start_paused = true)]
async fn standing_by_can_be_cancelled() {
    let (_, replica, _leader) = led_by_a().await;
    let (election, cancel) = (election("b"), CancelHandle::new());
    let (outcome, ()) = tokio::join!(election.acquire(&replica.client, &cancel), async {
        sleep(secs(5)).await;
        cancel.cancel();
    });
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn each_wrong_setting_is_named() {
    for (election, expected) in [
        (election("a"), ""),
        (Election::new("a/b", "x?y"), "namespace lease_name"),
        (Election::new("", ".."), "namespace lease_name"),
        (election(""), "identity"),
        (
            election("a").lease_duration(Duration::MAX),
            "lease_duration",
        ),
        (election("a").lease_duration(secs(15)), "renew_deadline"),
        (election("a").retry_period(secs(15)), "retry_period"),
        (election("a").retry_period(secs(0)), "retry_period"),
    ] {
        let mut problems = Diagnostics::new();
        election.check(&mut problems);
        let paths: Vec<_> = problems.iter().map(|problem| problem.path()).collect();
        assert_eq!(paths.join(" ").replace("election.", ""), expected);
    }
}
