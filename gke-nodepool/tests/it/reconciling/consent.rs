//! Adopting, observing, and what a pass may not do.

use gke_nodepool::{Allow, DesiredPool, ErrorKind, Impact, Reason};
use serde_json::{Value, json};

use super::{
    Keeper, allowing, assert_fails, assert_ready, blue_green, insist_on, larger, machine, reason,
    want,
};
use crate::support::{POOL, spec};

fn observing(fields: Value) -> DesiredPool {
    let desired = DesiredPool::builder(spec(fields)).allow(Allow::ReplacePool);
    desired.observe_only(true).build()
}

fn larger_with_a_tag() -> Value {
    json!({"config": {"machineType": "e2-standard-4", "tags": ["a"]}})
}

#[tokio::test]
async fn an_existing_pool_is_adopted_and_its_harmless_differences_are_mended() {
    let mut keeper = Keeper::finding(json!({"initialNodeCount": 1})).await;
    let desired = want(json!({"nodeCount": 2, "config": {"tags": ["a"]}}));
    assert_ready(&keeper.rest(&desired).await);
    assert_eq!(keeper.gke.writes(), ["update", "setSize"]);
}

#[tokio::test]
async fn each_kind_of_disruption_found_at_adoption_is_held() {
    for (fields, field) in [
        (json!({"nodeCount": 1}), "nodeCount"),
        (larger(), "config.machineType"),
        (json!({"config": {"spot": true}}), "config.spot"),
    ] {
        let mut keeper = Keeper::finding(json!({"initialNodeCount": 2})).await;
        let pass = keeper.rest(&allowing(Allow::ReplacePool, fields)).await;
        let words = format!("changing {field} disturbs nodes");
        assert_fails(&pass, ErrorKind::ConsentRequired, &words);
        assert!(keeper.gke.writes().is_empty());
    }
}

#[tokio::test]
async fn a_held_difference_lets_harmless_ones_pass_and_goes_on_with_consent() {
    let mut keeper = Keeper::finding(json!({})).await;
    let pass = keeper.rest(&want(larger_with_a_tag())).await;
    assert_fails(&pass, ErrorKind::ConsentRequired, "when it was adopted");
    assert_eq!(keeper.live()["config"]["tags"], json!(["a"]));
    assert_eq!(keeper.gke.emulator.node_recreations(POOL), Some(0));

    assert_ready(&keeper.rest(&insist_on(larger_with_a_tag())).await);
    assert_eq!(keeper.gke.emulator.node_recreations(POOL), Some(1));
}

#[tokio::test]
async fn only_an_edit_of_the_held_field_counts_as_consent() {
    let mut keeper = Keeper::finding(json!({})).await;
    for fields in [larger(), larger_with_a_tag()] {
        let pass = keeper.rest(&want(fields)).await;
        assert_fails(&pass, ErrorKind::ConsentRequired, "config.machineType");
    }
    assert_ready(&keeper.rest(&want(machine("e2-standard-8"))).await);
    assert_eq!(keeper.gke.emulator.node_recreations(POOL), Some(1));
}

#[tokio::test]
async fn consent_to_adoption_goes_no_further_than_allow() {
    let mut keeper = Keeper::finding(json!({})).await;
    let desired = DesiredPool::builder(spec(larger())).disrupt_on_adoption(true);
    let pass = keeper.rest(&desired.build()).await;
    assert_fails(&pass, ErrorKind::ConsentRequired, "allow recreate-nodes");

    let spot = insist_on(json!({"config": {"spot": true}}));
    let pass = keeper.rest(&spot).await;
    assert_fails(&pass, ErrorKind::ConsentRequired, "allow replace-pool");
    assert!(keeper.gke.writes().is_empty());
}

#[tokio::test]
async fn the_first_refusal_names_both_consents_that_an_adopted_pool_needs() {
    let mut keeper = Keeper::finding(json!({})).await;
    let pass = keeper.rest(&spec(larger()).into()).await;
    let advice = "allow recreate-nodes and consent to disruption on adoption";
    assert_fails(&pass, ErrorKind::ConsentRequired, advice);
}

#[tokio::test]
async fn a_pool_that_someone_made_anew_under_the_name_is_adopted_anew() {
    let mut keeper = Keeper::keeping(larger()).await;
    keeper.gke.pools.delete(POOL).await.unwrap();
    keeper.gke.converge(&spec(json!({}))).await;
    let pass = keeper.rest(&want(larger())).await;
    assert_fails(&pass, ErrorKind::ConsentRequired, "when it was adopted");
    assert_eq!(keeper.gke.writes(), ["delete", "create"]);
}

#[tokio::test]
async fn a_pool_whose_groups_a_blue_green_upgrade_renewed_is_still_ours() {
    let mut keeper = Keeper::keeping(blue_green()).await;
    keeper.gke.converge(&spec(machine("e2-standard-8"))).await;
    assert_ready(&keeper.rest(&want(larger())).await);
    assert_eq!(keeper.live()["config"]["machineType"], "e2-standard-4");
}

#[tokio::test]
async fn an_observed_pool_has_its_drift_reported_and_is_never_written_to() {
    let mut keeper = Keeper::start().await;
    let pass = keeper.rest(&observing(larger())).await;
    let line = "Unmanaged: the pool is only observed, and does not exist";
    assert_eq!(pass.status().to_string(), line);

    keeper.put(json!({}));
    let pass = keeper.rest(&observing(larger())).await;
    assert_eq!(reason(&pass), Reason::Unmanaged);
    let message = pass.status().condition().message();
    assert!(message.ends_with("differs in config.machineType"));
    assert_eq!(pass.plan().unwrap().impact(), Impact::RecreateNodes);

    assert_ready(&keeper.rest(&observing(json!({}))).await);
    assert!(keeper.retire(&observing(json!({}))).await.is_retired());
    assert!(keeper.gke.writes().is_empty());
}

#[tokio::test]
async fn observing_a_pool_does_not_adopt_it() {
    let mut keeper = Keeper::finding(json!({})).await;
    assert_ready(&keeper.pass(&observing(json!({}))).await);
    let pass = keeper.rest(&want(larger())).await;
    assert_fails(&pass, ErrorKind::ConsentRequired, "when it was adopted");
}
