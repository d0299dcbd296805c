//! A process dies before or after a call, and another carries on.
//!
//! The slow tests take minutes: `cargo test -p gke-nodepool --test it -- --ignored thorough`.

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use gcp_emulator::{Fault, Request};
use gke_nodepool::{Allow, CancelHandle};

use super::calls::{at_last_of, is_write, rehearse, up_to_each_write};
use super::case::{Case, NAMED, PREFIXED};
use super::stage::{Driver, Moment, Stage};

const MOMENTS: [Moment; 2] = [Moment::Before, Moment::After];

/// Checks the pool, and that GKE took on no more writes than in an `undisturbed` replacement.
async fn assert_replaced_as_in(undisturbed: &[Request], stage: &Stage) {
    stage.assert_replaced().await;
    let needed = undisturbed.iter().filter(|call| is_write(call)).count();
    assert_eq!(stage.operations().await, needed, "{}", stage.story());
}

/// One replacement for each kill, which makes a number of calls that grows with the square.
async fn killed_once_at_each_call(case: Case, driver: Driver) {
    let calls = &rehearse(case, driver).await;
    let kills = (1..=calls.len()).flat_map(|nth| MOMENTS.map(|moment| (moment, nth)));
    let trial = |(moment, nth)| async move {
        let stage = Stage::set(case, driver).await;
        assert!(
            stage.kill(moment, nth).await,
            "{moment:?} {nth}: {}",
            stage.story()
        );
        stage.finish(&case.spot()).await;
        assert_replaced_as_in(calls, &stage).await;
    };
    stream::iter(kills).for_each_concurrent(16, trial).await;
}

/// One replacement in which every process dies, each a call later than the last until one has
/// written. Reads change nothing, so this leaves the cloud in every state that a single kill can.
async fn killed_again_and_again(case: Case, driver: Driver) {
    let calls = rehearse(case, driver).await;
    let stage = Stage::set(case, driver).await;
    let (mut nth, mut kills) = (1, 0);
    loop {
        let pools = stage.pools();
        if !(stage.kill(Moment::Before, nth).await && stage.kill(Moment::After, nth).await) {
            break;
        }
        kills += 2;
        nth = if stage.pools() != pools { 1 } else { nth + 1 };
        assert!(kills < 2000, "it gets nowhere: {}", stage.story());
    }
    assert!(kills > calls.len());
    assert_replaced_as_in(&calls, &stage).await;
}

/// The next process finds the dead one's operation still running.
async fn killed_during_each_operation(case: Case, driver: Driver) {
    let all = &rehearse(case, driver).await;
    let trial = |calls| async move {
        let stage = Stage::set(case, driver).await;
        let operation = stage.inject(at_last_of(calls, Fault::stall_operation));
        assert!(stage.kill_at(&operation, &case.spot()).await);
        let a_while = Fault::stall("*").nth(12);
        let ended = stage
            .run_with(&case.spot(), a_while, async { operation.lift() })
            .await;
        assert_eq!(ended, Ok(()), "{}", stage.story());
        assert_replaced_as_in(all, &stage).await;
    };
    join_all(up_to_each_write(all).map(trial)).await;
}

/// The process lives, but does not learn what became of a write.
async fn each_reply_lost(case: Case, driver: Driver) {
    let all = &rehearse(case, driver).await;
    let trial = |calls| async move {
        let stage = Stage::set(case, driver).await;
        let loss = stage.inject(at_last_of(calls, Fault::lose_reply));
        if stage.run(&case.spot()).await.is_err() {
            stage.finish(&case.spot()).await;
        }
        assert_eq!(loss.strikes(), 1);
        assert_replaced_as_in(all, &stage).await;
    };
    join_all(up_to_each_write(all).map(trial)).await;
}

macro_rules! matrix {
    ($($(#[$more:meta])? $name:ident: $trial:ident($case:expr, $($driver:ident),+);)+) => {$(
        #[tokio::test]
        $(#[$more])?
        async fn $name() {
            join_all([$(Driver::$driver),+].map(|driver| $trial($case, driver))).await;
        }
    )+};
}

matrix! {
    endless_kills_with_a_name: killed_again_and_again(NAMED, Apply, Reconcile);
    endless_kills_with_a_prefix: killed_again_and_again(PREFIXED, Apply, Reconcile);
    endless_kills_deleting_first: killed_again_and_again(PREFIXED.fixed_size().delete_first(), Forgetful);
    kills_during_operations: killed_during_each_operation(PREFIXED, Apply, Reconcile);
    lost_replies: each_reply_lost(PREFIXED, Apply, Reconcile);

    #[ignore = "slow"]
    thorough_one_kill_with_a_name: killed_once_at_each_call(NAMED, Apply, Reconcile);
    #[ignore = "slow"]
    thorough_one_kill_with_a_prefix: killed_once_at_each_call(PREFIXED, Apply, Reconcile);
    #[ignore = "slow"]
    thorough_endless_kills_with_a_fixed_size: killed_again_and_again(NAMED.fixed_size(), Apply, Forgetful);
    #[ignore = "slow"]
    thorough_endless_kills_deleting_first: killed_again_and_again(NAMED.delete_first(), Apply, Reconcile);
    #[ignore = "slow"]
    thorough_kills_during_operations: killed_during_each_operation(NAMED, Apply, Reconcile);
    #[ignore = "slow"]
    thorough_lost_replies: each_reply_lost(NAMED, Apply, Reconcile);
}

#[tokio::test]
async fn a_stored_handle_carries_on_after_any_write() {
    let all = &rehearse(PREFIXED, Driver::Apply).await;
    let trial = |calls| async move {
        let stage = Stage::set(PREFIXED, Driver::Apply).await;
        let (pools, cancel) = (stage.client(), CancelHandle::new());
        let pause = stage.inject(at_last_of(calls, Fault::stall_reply));
        let plan = pools.plan(&PREFIXED.spot()).await.unwrap();
        let running = pools
            .apply(plan, Allow::ReplacePool)
            .cancelled_by(&cancel)
            .start();
        pause.struck().await;
        cancel.cancel();
        let error = running.finish().await.unwrap_err();

        let stored = serde_json::to_string(error.in_progress().unwrap()).unwrap();
        let attached = stage
            .client()
            .attach(serde_json::from_str(&stored).unwrap())
            .await;
        assert!(attached.is_ok(), "{attached:?}: {}", stage.story());
        assert_replaced_as_in(all, &stage).await;
    };
    join_all(up_to_each_write(all).map(trial)).await;
}
