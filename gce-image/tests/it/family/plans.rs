use gce_image::{ErrorKind, FamilyPlan, FamilyRollback, FamilyUpkeep, Result, Retire};
use gcp_emulator::{Emulator, Fault, ResourceKind};
use serde_json::json;

use super::{IMAGES, call, count, family_of};
use crate::support::{assert_refuses_another_version, cloud, json_of, post};

async fn upkeep(emulator: &Emulator, keep: usize, retire: Retire) -> Result<FamilyPlan> {
    let upkeep = FamilyUpkeep::builder()
        .project("demo-project")
        .family("web");
    upkeep
        .keep(keep)
        .retire(retire)
        .build()?
        .plan(&cloud(emulator))
        .await
}

async fn rollback(emulator: &Emulator, to: Option<&str>) -> Result<FamilyPlan> {
    let rollback = FamilyRollback::builder()
        .project("demo-project")
        .family("web");
    rollback.maybe_to(to).build()?.plan(&cloud(emulator)).await
}

async fn apply(emulator: &Emulator, plan: Result<FamilyPlan>) {
    plan.unwrap().apply(&cloud(emulator)).await.unwrap();
}

/// Each image's name, and the state and replacement of one that is retired.
fn states(emulator: &Emulator) -> Vec<String> {
    let mut images = emulator.resources();
    images.retain(|resource| resource.kind() == ResourceKind::Image);
    let describe = |image: &gcp_emulator::Resource| {
        let status = &image.as_json()["deprecated"];
        let state = status["state"].as_str().filter(|state| *state != "ACTIVE");
        let replacement = status["replacement"]
            .as_str()
            .and_then(|it| it.rsplit('/').next());
        let words: Vec<_> = [Some(image.name()), state, replacement]
            .into_iter()
            .flatten()
            .collect();
        words.join(" ")
    };
    images.iter().map(describe).collect()
}

async fn newest(emulator: &Emulator) -> String {
    call(emulator, "family/web", None).await["name"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[tokio::test]
async fn upkeep_retires_the_older_images_and_then_has_nothing_to_do() {
    let emulator = family_of(4).await;
    emulator
        .add_image("demo-project", json!({"name": "db", "family": "web-db"}))
        .unwrap();
    let dates = json!({"state": "ACTIVE", "deleted": "2030-01-01T00:00:00Z"});
    post(&emulator, "global/images/web-1/deprecate", dates).await;

    let plan = upkeep(&emulator, 2, Retire::Deprecate).await.unwrap();
    insta::assert_snapshot!(plan, @r"
    Family web in demo-project stays at web-4
      ~ deprecate web-1, replaced by web-4
      ~ deprecate web-2, replaced by web-4
    ");
    assert_eq!(
        states(&emulator),
        ["db", "web-1", "web-2", "web-3", "web-4"]
    );
    let stored = serde_json::to_string(&plan).unwrap();
    apply(&emulator, Ok(serde_json::from_str(&stored).unwrap())).await;
    assert_eq!(
        states(&emulator),
        [
            "db",
            "web-1 DEPRECATED web-4",
            "web-2 DEPRECATED web-4",
            "web-3",
            "web-4"
        ]
    );
    let oldest = json_of(&emulator, &format!("{IMAGES}/web-1"));
    assert_eq!(oldest["deprecated"]["deleted"], "2030-01-01T00:00:00Z");
    assert!(
        upkeep(&emulator, 2, Retire::Deprecate)
            .await
            .unwrap()
            .is_empty()
    );

    apply(&emulator, upkeep(&emulator, 2, Retire::MakeObsolete).await).await;
    assert_eq!(
        states(&emulator)[1..3],
        ["web-1 OBSOLETE web-4", "web-2 OBSOLETE web-4"]
    );
    assert!(
        upkeep(&emulator, 2, Retire::Deprecate)
            .await
            .unwrap()
            .is_empty()
    );
    assert!(
        upkeep(&emulator, 3, Retire::Delete)
            .await
            .unwrap()
            .is_empty()
    );

    apply(&emulator, upkeep(&emulator, 1, Retire::Delete).await).await;
    assert_eq!(states(&emulator), ["db", "web-4"]);
}

#[tokio::test]
async fn upkeep_goes_by_age_across_pages_and_gives_a_missing_replacement() {
    let emulator = family_of(501).await;
    let old = json!({
        "name": "web-z", "family": "web", "creationTimestamp": "2020-01-01T00:00:00Z",
        "deprecated": {"state": "OBSOLETE"},
    });
    emulator.add_image("demo-project", old).unwrap();
    apply(&emulator, upkeep(&emulator, 500, Retire::Deprecate).await).await;
    let mut retired = states(&emulator);
    retired.retain(|state| state.contains(' '));
    assert_eq!(
        retired,
        ["web-1 DEPRECATED web-501", "web-z OBSOLETE web-501"]
    );
}

#[tokio::test]
async fn upkeep_neither_counts_nor_undoes_a_rollback() {
    let emulator = family_of(4).await;
    apply(&emulator, rollback(&emulator, None).await).await;
    apply(&emulator, upkeep(&emulator, 2, Retire::Delete).await).await;
    assert_eq!(
        states(&emulator),
        ["web-2", "web-3", "web-4 DEPRECATED web-3"]
    );
}

#[tokio::test]
async fn a_rollback_reinstates_its_target_and_can_be_undone() {
    let emulator = family_of(4).await;
    apply(&emulator, upkeep(&emulator, 2, Retire::MakeObsolete).await).await;
    let plan = rollback(&emulator, Some("web-2")).await.unwrap();
    insta::assert_snapshot!(plan, @r"
    Family web in demo-project goes from web-4 to web-2
      + reinstate web-2
      ~ deprecate web-3, replaced by web-2
      ~ deprecate web-4, replaced by web-2
      ~ set the replacement of web-1 to web-2
    ");
    apply(&emulator, Ok(plan)).await;
    assert_eq!(
        states(&emulator),
        [
            "web-1 OBSOLETE web-2",
            "web-2",
            "web-3 DEPRECATED web-2",
            "web-4 DEPRECATED web-2"
        ]
    );
    assert!(rollback(&emulator, Some("web-2")).await.unwrap().is_empty());

    apply(&emulator, rollback(&emulator, Some("web-4")).await).await;
    assert_eq!(newest(&emulator).await, "web-4");
}

#[tokio::test]
async fn a_plan_that_has_nothing_to_rest_on_is_refused() {
    let emulator = family_of(0).await;
    let error = upkeep(&emulator, 1, Retire::Delete).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    let error = upkeep(&emulator, 0, Retire::Delete).await.unwrap_err();
    assert!(error.message().contains("at least one image"), "{error}");

    let emulator = family_of(2).await;
    apply(&emulator, upkeep(&emulator, 1, Retire::Deprecate).await).await;
    insta::assert_snapshot!(rollback(&emulator, None).await.unwrap_err(), @r"
    image family web in project demo-project has no earlier image that is ready and not deprecated
    help: to go back to a deprecated image, name it with `to`
    ");
    emulator
        .add_image("demo-project", json!({"name": "db"}))
        .unwrap();
    let error = rollback(&emulator, Some("db")).await.unwrap_err();
    assert!(
        error.message().ends_with("has no ready image db"),
        "{error}"
    );
}

#[tokio::test]
async fn a_plan_is_refused_once_the_family_has_moved_on() {
    let emulator = family_of(3).await;
    let plan = upkeep(&emulator, 1, Retire::Delete).await.unwrap();
    apply(&emulator, rollback(&emulator, None).await).await;
    emulator
        .add_image("demo-project", json!({"name": "web-4", "family": "web"}))
        .unwrap();

    let error = plan.apply(&cloud(&emulator)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict);
    insta::assert_snapshot!(error, @r"
    image family web in project demo-project has changed since the plan was made: web-4 has joined it, web-3 is now DEPRECATED
    help: plan again
    ");
    assert_eq!(count(&emulator, "compute.images.delete"), 0);
}

#[tokio::test]
async fn a_rollback_in_the_middle_of_an_upkeep_stops_it() {
    let emulator = family_of(2).await;
    let (plan, cloud) = (
        upkeep(&emulator, 1, Retire::Delete).await.unwrap(),
        cloud(&emulator),
    );
    let held = emulator
        .inject(Fault::stall_reply("compute.images.list"))
        .unwrap();
    let (applied, ()) = tokio::join!(plan.apply(&cloud), async {
        held.struck().await;
        apply(&emulator, rollback(&emulator, None).await).await;
        held.lift();
    });
    assert_eq!(applied.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(newest(&emulator).await, "web-1");
}

#[tokio::test]
async fn a_stored_plan_of_another_version_or_for_a_stranger_changes_nothing() {
    let emulator = family_of(2).await;
    emulator
        .add_image("demo-project", json!({"name": "db"}))
        .unwrap();
    let plan = upkeep(&emulator, 1, Retire::Delete).await.unwrap();
    assert_refuses_another_version(&plan);

    let mut edited = json!(plan);
    edited["changes"][0]["image"] = json!("db");
    let plan: FamilyPlan = serde_json::from_value(edited).unwrap();
    let error = plan.apply(&cloud(&emulator)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert_eq!(states(&emulator), ["db", "web-1", "web-2"]);
}

#[tokio::test]
async fn a_failed_rollback_leaves_the_family_where_it_was_and_a_new_plan_ends_it() {
    let emulator = family_of(3).await;
    let refusal = Fault::refuse("compute.images.deprecate", 403, "forbidden").nth(2);
    emulator.inject(refusal).unwrap();
    let plan = rollback(&emulator, Some("web-1")).await.unwrap();
    let error = plan.apply(&cloud(&emulator)).await.unwrap_err();
    assert!(
        error.message().ends_with("1 of 2 changes were made"),
        "{error}"
    );
    assert_eq!(newest(&emulator).await, "web-3");

    emulator
        .inject(Fault::lose_reply("compute.images.deprecate"))
        .unwrap();
    apply(&emulator, rollback(&emulator, Some("web-1")).await).await;
    assert_eq!(newest(&emulator).await, "web-1");
}

#[tokio::test]
async fn an_image_that_is_being_made_is_left_alone() {
    let emulator = family_of(2).await;
    let held = emulator
        .inject(Fault::stall_operation("compute.images.insert"))
        .unwrap();
    let body = json!({"name": "web-3", "family": "web", "sourceImage": format!("{IMAGES}/web-2")});
    tokio::join!(post(&emulator, "global/images", body), async {
        held.struck().await;
        insta::assert_snapshot!(upkeep(&emulator, 1, Retire::Delete).await.unwrap(), @r"
        Family web in demo-project stays at web-2
          - delete web-1
          ! web-3 is PENDING, and is left alone
        ");
        held.lift();
    });
}
