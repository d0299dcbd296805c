use std::time::Duration;

use gcp_emulator::{BusyMessage, Fault};
use gke_nodepool::{
    Allow, ApplyError, CancelHandle, Error, ErrorKind, NodePoolSpec, PoolEvent, PoolStatus,
    Running, StepReport,
};
use serde_json::{Value, json};

use crate::support::{CLUSTER, Gke, POOL, spec, with_events};

pub(crate) const UPDATE: &str = "container.nodePools.update";

pub(crate) fn three_updates() -> Value {
    json!({"config": {"labels": {"a": "b"}, "tags": ["a"], "machineType": "e2-standard-4"}})
}

pub(crate) async fn until<T>(
    running: &mut Running<T, ApplyError>,
    is_it: impl Fn(&PoolEvent) -> bool,
) -> PoolEvent {
    loop {
        let event = running
            .next_event()
            .await
            .expect("it ended before the event");
        if is_it(&event) {
            return event;
        }
    }
}

pub(crate) fn is_waiting(event: &PoolEvent) -> bool {
    matches!(event, PoolEvent::Waiting { .. })
}

pub(crate) fn is_started(event: &PoolEvent) -> bool {
    matches!(event, PoolEvent::OperationStarted { .. })
}

// https://github.com/hashicorp/terraform-provider-google/issues/3650
#[tokio::test]
async fn a_busy_cluster_is_waited_out_in_both_of_its_forms() {
    for form in [
        BusyMessage::IncompatibleOperation,
        BusyMessage::CurrentlyUpgrading,
    ] {
        let gke = Gke::with_pool().await;
        let plan = gke.plan(json!({"nodeCount": 3})).await;
        let blocker = gke.emulator.start_cluster_operation(CLUSTER, form).unwrap();
        let mut running = gke.pools.apply(plan, Allow::KeepNodes).start();
        let event = until(&mut running, is_waiting).await;
        assert_eq!(
            json!(event),
            json!({"event": "waiting", "operation": blocker.name()})
        );
        blocker.finish();
        assert_eq!(running.finish().await.unwrap().total_node_count(), Some(3));
        assert_eq!(gke.writes(), ["setSize", "setSize"]);
    }
}

#[tokio::test]
async fn a_pool_that_grew_during_the_wait_is_not_shrunk() {
    let gke = Gke::with_pool().await;
    let plan = gke.plan(json!({"nodeCount": 3})).await;
    let blocker = gke
        .emulator
        .start_cluster_operation(CLUSTER, BusyMessage::IncompatibleOperation)
        .unwrap();
    let mut running = gke.pools.apply(plan, Allow::KeepNodes).start();
    until(&mut running, is_waiting).await;
    gke.emulator
        .set_node_pool_size(POOL, "us-central1-a", 9)
        .unwrap();
    blocker.finish();
    assert_eq!(
        running.finish().await.unwrap_err().kind(),
        ErrorKind::Conflict
    );
    assert_eq!(
        gke.emulator.node_pool_sizes(POOL).unwrap()["us-central1-a"],
        9
    );
}

#[tokio::test]
async fn a_later_step_that_has_become_worse_is_not_sent() {
    let gke = Gke::with_pool().await;
    let plan = gke
        .plan(json!({"nodeCount": 3, "config": {"tags": ["a"]}}))
        .await;
    let stall = gke.emulator.inject(Fault::stall_operation(UPDATE)).unwrap();
    let mut running = gke.pools.apply(plan, Allow::RecreateNodes).start();
    until(&mut running, is_started).await;
    gke.emulator
        .set_node_pool_size(POOL, "us-central1-a", 9)
        .unwrap();
    stall.lift();
    assert_eq!(
        running.finish().await.unwrap_err().kind(),
        ErrorKind::Conflict
    );
    assert_eq!(gke.writes(), ["update"]);
}

// https://github.com/hashicorp/terraform-provider-google/issues/15579
#[tokio::test]
async fn more_pools_than_the_cluster_takes_at_once_are_all_created() {
    let gke = Gke::start().await;
    gke.emulator.limit_cluster_operations(CLUSTER, 5).unwrap();
    let stall = gke
        .emulator
        .inject(Fault::stall_operation("container.nodePools.create").always())
        .unwrap();
    let specs: Vec<_> = (0..12)
        .map(|n| spec(json!({"name": format!("pool-{n}")})))
        .collect();
    let creations = futures_util::future::join_all(specs.iter().map(|spec| gke.converge(spec)));
    let lift_at_the_cap = async {
        while gke
            .emulator
            .requests()
            .iter()
            .all(|request| request.status() != Some(429))
        {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        stall.lift();
    };
    let (pools, ()) = tokio::join!(creations, lift_at_the_cap);
    assert!(
        pools
            .iter()
            .all(|pool| pool.status() == Some(PoolStatus::Running))
    );
    let requests = gke.emulator.requests();
    let accepted = requests
        .iter()
        .filter(|request| request.verb() == "POST" && request.status() == Some(200));
    assert_eq!(accepted.count(), 12);
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_not_sent_again() {
    let gke = Gke::start().await;
    let calls = [
        "create",
        "setManagement",
        "setAutoscaling",
        "update",
        "setSize",
        "delete",
    ];
    for call in calls {
        gke.emulator
            .inject(Fault::lose_reply(format!("container.nodePools.{call}")))
            .unwrap();
    }
    gke.converge(&spec(
        json!({"autoscaling": {"enabled": true, "maxNodeCount": 3}}),
    ))
    .await;
    gke.converge(&spec(json!({
        "nodeCount": 2,
        "autoscaling": {"enabled": false},
        "management": {"autoRepair": false},
        "config": {"machineType": "e2-standard-4"},
    })))
    .await;
    assert!(gke.pools.delete(POOL).await.unwrap());
    assert_eq!(gke.writes(), calls);
    assert_eq!(gke.emulator.node_pool(POOL), None);
}

// https://github.com/hashicorp/terraform-provider-google/pull/23842
#[tokio::test]
async fn a_failed_step_stops_the_run_and_the_next_plan_holds_the_rest() {
    let faults = [
        (
            Fault::refuse(UPDATE, 400, "badRequest"),
            ErrorKind::InvalidInput,
        ),
        (
            Fault::fail_operation(UPDATE, "QUOTA_EXCEEDED"),
            ErrorKind::Quota,
        ),
    ];
    for (fault, kind) in faults {
        let gke = Gke::with_pool().await;
        gke.emulator.inject(fault.nth(2)).unwrap();
        let error = gke
            .pools
            .apply(gke.plan(three_updates()).await, Allow::RecreateNodes)
            .await
            .unwrap_err();
        assert_eq!(
            json!(error),
            json!({"formatVersion": 1, "error": error.error(), "steps": error.steps(), "inProgress": null})
        );
        assert_eq!(
            (error.kind(), error.error().outcome_is_unknown()),
            (kind, false),
            "{error}"
        );
        assert!(
            error.to_string().contains("step 2 of 3, update tags"),
            "{error}"
        );
        let steps = error.steps();
        let list = "done: update labels (keeps nodes)\nfailed: update tags (keeps nodes)\nnot started: update machineType (recreates 2 nodes)";
        assert_eq!(
            (steps.to_string().as_str(), error.in_progress()),
            (list, None)
        );
        assert_eq!(json!(steps)["failed"]["changes"][0]["field"], "config.tags");
        assert_eq!(
            serde_json::from_value::<StepReport>(json!(steps)).unwrap(),
            *steps
        );
        assert!(Error::from(error).to_string().contains(list));
        let rest = gke.plan(three_updates()).await;
        let fields: Vec<_> = rest.steps().iter().flat_map(|step| step.fields()).collect();
        assert_eq!(fields, ["config.tags", "config.machineType"]);
    }
}

// https://github.com/GoogleCloudPlatform/k8s-config-connector/issues/321
#[tokio::test]
async fn a_lack_of_quota_is_not_a_lack_of_permission_and_a_broken_pool_says_why() {
    let gke = Gke::start().await;
    let why = "Insufficient regional quota to satisfy request: resource \"CPUS\"";
    let refusal = Fault::refuse("container.nodePools.create", 403, "forbidden");
    gke.emulator.inject(refusal.message(why)).unwrap();
    let outcome = gke
        .pools
        .apply(gke.plan(json!({})).await, Allow::KeepNodes)
        .await;
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Quota);

    let broken = json!({"status": "RUNNING_WITH_ERROR", "conditions": [{"message": why}]});
    gke.emulator.put_node_pool(POOL, broken).unwrap();
    let plan = gke.plan(json!({})).await;
    assert!(plan.is_empty());
    assert_eq!(
        plan.notices()[0].message(),
        format!("the pool is RUNNING_WITH_ERROR; {why}")
    );
}

// https://github.com/hashicorp/terraform-provider-google/issues/6287
#[tokio::test]
async fn a_stockout_leaves_a_pool_that_can_be_read_planned_and_deleted() {
    let gke = Gke::start().await;
    gke.emulator
        .inject(Fault::stockout("container.nodePools.create"))
        .unwrap();
    let want = json!({"initialNodeCount": 2});
    let error = gke
        .pools
        .apply(gke.plan(want.clone()).await, Allow::KeepNodes)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Stockout, "{error}");
    let pool = gke.pools.get(POOL).await.unwrap();
    assert_eq!(pool.status(), Some(PoolStatus::Error));
    let condition = pool.conditions()[0].message().to_owned();
    let cause = condition.strip_prefix("[GCE_STOCKOUT]: ").unwrap();
    let ending = format!("failed: {cause} (GCE_STOCKOUT)");
    assert!(error.to_string().contains(&ending), "{error}");
    let plan = gke.plan(want).await;
    assert!(
        plan.is_empty() && plan.to_string().contains("the pool is ERROR"),
        "{plan}"
    );
    gke.pools.apply(plan, Allow::KeepNodes).await.unwrap();
    assert!(gke.pools.delete(POOL).await.unwrap());
    assert_eq!(gke.writes(), ["create", "delete"]);
}

#[tokio::test]
async fn cancelling_names_the_operation_that_goes_on_and_sends_no_more() {
    let gke = Gke::with_pool().await;
    gke.emulator.inject(Fault::stall_operation(UPDATE)).unwrap();
    let cancel = CancelHandle::new();
    let plan = gke.plan(three_updates()).await;
    let mut running = gke
        .pools
        .apply(plan, Allow::RecreateNodes)
        .cancelled_by(&cancel)
        .start();
    let started = json!(until(&mut running, is_started).await);
    cancel.cancel();
    let error = running.finish().await.unwrap_err();
    assert_eq!(
        (error.kind(), error.error().outcome_is_unknown()),
        (ErrorKind::Cancelled, true)
    );
    assert!(
        error
            .to_string()
            .contains(started["operation"].as_str().unwrap()),
        "{error}"
    );
    assert_eq!(gke.writes(), ["update"]);
}

#[tokio::test]
async fn a_cancelled_action_writes_nothing() {
    let gke = Gke::with_pool().await;
    let cancel = CancelHandle::new();
    cancel.cancel();
    let (outcome, events) = with_events(gke.pools.delete(POOL).cancelled_by(&cancel)).await;
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(events.is_empty() && gke.writes().is_empty());
}

#[tokio::test]
async fn the_time_limit_ends_the_wait() {
    let gke = Gke::with_pool().await;
    gke.emulator
        .inject(Fault::stall_operation("container.nodePools.delete"))
        .unwrap();
    let error = gke
        .pools
        .delete(POOL)
        .timeout(Duration::from_millis(200))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
}

#[tokio::test]
async fn a_create_in_a_cluster_that_is_gone_names_the_cluster() {
    let gke = Gke::start().await;
    let plan = gke_nodepool::plan(&spec(json!({"cluster": "gone"})), None).unwrap();
    let error = gke.pools.apply(plan, Allow::KeepNodes).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::MissingDependency, "{error}");
}

#[tokio::test]
async fn no_second_pool_is_made_for_a_prefix_whose_pool_has_appeared_under_another_name() {
    let gke = Gke::start().await;
    let spec = NodePoolSpec::builder()
        .project("demo-project")
        .location("us-central1-a")
        .cluster("demo")
        .name_prefix("api-");
    let plan = gke.pools.plan(&spec.build().unwrap()).await.unwrap();
    let marked = plan.steps()[0].request()["nodePool"].clone();
    gke.emulator
        .put_node_pool(&format!("{CLUSTER}/nodePools/api-2"), marked)
        .unwrap();
    let error = gke.pools.apply(plan, Allow::KeepNodes).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict, "{error}");
    assert!(gke.writes().is_empty());
}
