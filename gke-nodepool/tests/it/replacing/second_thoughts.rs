//! The spec changes after each write of a replacement.

use futures_util::future::join_all;
use gcp_emulator::Fault;
use serde_json::{Value, json};

use super::calls::{DELETE, at_last_of, rehearse, up_to_each_write};
use super::case::{Case, NAMED, PREFIXED};
use super::stage::{DRIVERS, Driver, Stage};
use crate::support::POOL;

async fn change_after_each_write(case: Case, driver: Driver, fields: Value) {
    let changed = &case.spec(fields);
    let calls = rehearse(case, driver).await;
    let trial = |calls| async move {
        let stage = Stage::set(case, driver).await;
        let kill = stage.inject(at_last_of(calls, Fault::stall_reply));
        assert!(stage.kill_at(&kill, &case.spot()).await);
        stage.finish(changed).await;
        stage.assert_settled(changed).await;
    };
    join_all(up_to_each_write(&calls).map(trial)).await;
}

#[tokio::test]
async fn a_named_pool_can_go_back() {
    change_after_each_write(NAMED, Driver::Reconcile, json!({"config": {"spot": false}})).await;
}

#[tokio::test]
async fn a_prefixed_pool_can_go_back() {
    change_after_each_write(PREFIXED, Driver::Apply, json!({"config": {"spot": false}})).await;
}

#[tokio::test]
async fn a_pool_that_is_deleted_first_can_go_back() {
    change_after_each_write(
        NAMED.delete_first(),
        Driver::Apply,
        json!({"config": {"spot": false}}),
    )
    .await;
}

#[tokio::test]
async fn another_fixed_field_can_change() {
    let fields = json!({"config": {"spot": true, "serviceAccount": "web@demo-project.iam.gserviceaccount.com"}});
    change_after_each_write(NAMED, Driver::Apply, fields).await;
}

#[tokio::test]
async fn a_field_that_needs_no_new_pool_can_change() {
    let fields = json!({"config": {"spot": true, "resourceLabels": {"team": "shop"}}});
    change_after_each_write(PREFIXED, Driver::Reconcile, fields).await;
}

#[tokio::test]
async fn the_old_pool_autoscales_again_before_an_unwanted_successor_is_drained() {
    for driver in DRIVERS {
        let stage = Stage::set(PREFIXED, driver).await;
        assert!(
            stage
                .kill_at(&stage.inject(Fault::stall(DELETE)), &PREFIXED.spot())
                .await
        );
        let back = PREFIXED.spec(json!({"config": {"spot": false}}));
        let look = async {
            assert_eq!(
                stage.pools()[POOL]["autoscaling"]["enabled"],
                true,
                "{}",
                stage.story()
            );
        };
        stage
            .run_with(&back, Fault::stall(DELETE), look)
            .await
            .unwrap();
        stage.assert_settled(&back).await;
    }
}
