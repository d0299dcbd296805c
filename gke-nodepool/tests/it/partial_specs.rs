//! A spec that names only a part of a setting, and a pool that others change beside it.

use gcp_emulator::Fault;
use gke_nodepool::{Allow, ErrorKind};
use serde_json::{Value, json};

use crate::support::{Gke, POOL, live, plan_for, spec};

fn autoscaling(mut limits: Value) -> Value {
    limits["enabled"] = true.into();
    json!({"autoscaling": limits})
}

#[test]
fn one_autoscaling_limit_keeps_its_partner_and_drops_the_other_kind() {
    let have = || autoscaling(json!({"minNodeCount": 3, "maxNodeCount": 5}));
    let cases = [
        (
            json!({"maxNodeCount": 6}),
            json!({"minNodeCount": 3, "maxNodeCount": 6}),
        ),
        (
            json!({"minNodeCount": 2}),
            json!({"minNodeCount": 2, "maxNodeCount": 5}),
        ),
        (
            json!({"totalMaxNodeCount": 9}),
            json!({"totalMaxNodeCount": 9}),
        ),
    ];
    for (declared, sent) in cases {
        let plan = plan_for(autoscaling(declared), have());
        assert_eq!(plan.steps()[0].request(), &autoscaling(sent));
    }
    assert!(plan_for(autoscaling(json!({"maxNodeCount": 5})), have()).is_empty());
}

#[test]
fn limits_that_make_no_range_with_the_pools_own_are_not_planned() {
    let limited = autoscaling(json!({"minNodeCount": 3, "maxNodeCount": 5}));
    let cases = [
        (json!({"maxNodeCount": 2}), limited.clone()),
        (json!({"minNodeCount": 6}), limited),
        (json!({"locationPolicy": "ANY"}), json!({})),
    ];
    for (declared, have) in cases {
        let error =
            gke_nodepool::plan(&spec(autoscaling(declared)), Some(&live(have))).unwrap_err();
        assert_eq!(
            error.advice(),
            Some("declare both the minimum and the maximum")
        );
    }
}

#[test]
fn metadata_that_the_spec_leaves_out_gives_a_notice_and_no_new_pool() {
    let metadata = |entries: Value| json!({"config": {"metadata": entries}});

    let plan = plan_for(
        metadata(json!({"a": "1"})),
        metadata(json!({"a": "1", "b": "2"})),
    );

    assert!(plan.is_empty(), "{plan}");
    assert!(
        plan.notices()[0].message().contains(r#"also has ["b"]"#),
        "{plan}"
    );
}

#[tokio::test]
async fn a_resize_is_not_reported_done_once_the_autoscaler_has_the_pool() {
    let gke = Gke::with_pool().await;
    let plan = gke
        .plan(json!({"nodeCount": 5, "config": {"tags": ["web"]}}))
        .await;
    // The first read checks the plan; the second follows its first step.
    let look = gke
        .emulator
        .inject(Fault::stall("container.nodePools.get").nth(2))
        .unwrap();
    let running = gke.pools.apply(plan, Allow::KeepNodes).start();
    look.struck().await;
    let scaled = autoscaling(json!({"maxNodeCount": 3}));
    gke.emulator.put_node_pool(POOL, scaled).unwrap();
    look.lift();

    let error = running.finish().await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Conflict);
    assert_eq!(gke.writes(), ["update"]);
}
