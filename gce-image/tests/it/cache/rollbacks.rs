//! The cache never undoes a rollback.

use gce_image::{CacheMiss, ErrorKind, Shell};
use serde_json::json;

use super::misses::Own;
use super::{cached, deprecate, how, in_two_parts, misses, named, path, why};
use crate::support::{post, recorder, run};

#[tokio::test]
async fn a_deprecated_image_is_neither_returned_nor_copied() {
    let emulator = recorder().await;
    run(&emulator, named("web-1")).await.outcome();
    deprecate(&emulator, "web-1").await;

    let same = run(&emulator, named("web-1")).await;
    assert_eq!(why(&same), "web-1, which holds that work, is deprecated");
    assert_eq!(same.error().kind(), ErrorKind::Conflict);
    assert_eq!(how(&run(&emulator, named("web-2")).await), "built");
    assert_eq!(how(&run(&emulator, named("web-3")).await), "copied web-2");
}

#[tokio::test]
async fn its_original_and_its_later_copies_in_other_families_do_not_bring_it_back() {
    let emulator = recorder().await;
    let elsewhere = |name| {
        cached!()
            .image_name(name)
            .image_family("trial")
            .build()
            .unwrap()
    };
    for config in [elsewhere("trial-1"), named("web-1"), elsewhere("trial-2")] {
        run(&emulator, config).await.outcome();
    }
    deprecate(&emulator, "web-1").await;

    let next = run(&emulator, named("web-2")).await;
    assert_eq!(why(&next), "web-1, which holds that work, is deprecated");
    assert_eq!(how(&next), "built");
}

#[tokio::test]
async fn its_checkpoints_do_not_either_while_the_image_rolled_back_to_stays_a_hit() {
    let emulator = recorder().await;
    run(&emulator, in_two_parts("web-1", "echo good"))
        .await
        .outcome();
    let bad = run(&emulator, in_two_parts("web-2", "echo bad")).await;
    assert_eq!(how(&bad), "resumed after 1");
    deprecate(&emulator, "web-2").await;

    let again = run(&emulator, in_two_parts("web-3", "echo bad")).await;
    assert_eq!(how(&again), "built");
    assert!(matches!(
        misses(&again)[1],
        (Some(1), CacheMiss::Deprecated { .. })
    ));
    let reverted = run(&emulator, in_two_parts("web-4", "echo good")).await;
    assert_eq!(how(&reverted), "copied web-1");
}

#[tokio::test]
async fn deprecating_a_familys_older_images_costs_no_hit() {
    let emulator = recorder().await;
    for name in ["web-1", "web-2"] {
        run(&emulator, in_two_parts(name, "echo last"))
            .await
            .outcome();
    }
    deprecate(&emulator, "web-1").await;
    let same = run(&emulator, in_two_parts("web-3", "echo last")).await;
    assert_eq!(how(&same), "copied web-2");
    let changed = run(&emulator, in_two_parts("web-4", "echo other")).await;
    assert_eq!(how(&changed), "resumed after 1");
}

#[tokio::test]
async fn other_work_that_follows_excuses_upkeep_but_not_a_rollback() {
    let config = |name: &str, second: &str| {
        let config = cached!().image_name(name).image_family("web").checkpoint();
        let config = config.provision(Shell::inline([second])).checkpoint();
        config.build().unwrap()
    };
    for (replacement, expected) in [("web-1", "built"), ("web-3", "resumed after 2")] {
        let emulator = recorder().await;
        for (name, second) in [("web-1", "good"), ("web-2", "bad"), ("web-3", "good")] {
            run(&emulator, config(name, second)).await.outcome();
        }
        let status = json!({"state": "DEPRECATED", "replacement": path(replacement)});
        post(&emulator, "global/images/web-2/deprecate", status).await;
        assert_eq!(how(&run(&emulator, config("web-4", "bad")).await), expected);
    }
}

#[tokio::test]
async fn an_image_without_a_key_withdraws_its_checkpoints_too() {
    let emulator = recorder().await;
    let build = async |name: &str| {
        let config = cached!().image_name(name).checkpoint().provision(Own::Idle);
        how(&run(&emulator, config.build().unwrap()).await)
    };
    assert_eq!(build("web-1").await, "built");
    assert_eq!(build("web-2").await, "resumed after 1");
    deprecate(&emulator, "web-2").await;
    assert_eq!(build("web-3").await, "built");
}
