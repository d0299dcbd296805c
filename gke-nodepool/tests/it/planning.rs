use gke_nodepool::Impact::{KeepNodes, RecreateNodes, RemoveNodes, ReplacePool};
use gke_nodepool::{Allow, ApiCall, ErrorKind, ObservedPool, Plan, plan};
use serde_json::{Value, json};

use crate::support::{POOL, live, plan_for, spec};

const SCOPES: &str = "https://www.googleapis.com/auth";

fn config(fields: Value) -> Value {
    json!({"config": fields})
}

fn taint(key: &str, effect: &str) -> Value {
    json!({"key": key, "value": "present", "effect": effect})
}

fn autoscaled(max: u32) -> Value {
    json!({"autoscaling": {"enabled": true, "minNodeCount": 1, "maxNodeCount": max}})
}

fn only_request(want: Value, have: Value) -> Value {
    let plan = plan_for(want, have);
    assert_eq!(plan.steps().len(), 1, "{plan}");
    plan.steps()[0].request().clone()
}

#[test]
fn what_gke_adds_or_rewrites_is_not_drift() {
    let (mine, gpu) = (
        taint("mine", "NO_EXECUTE"),
        taint("nvidia.com/gpu", "NO_SCHEDULE"),
    );
    let card = json!({"acceleratorType": "nvidia-l4", "acceleratorCount": "1"});
    let mut with_driver = card.clone();
    with_driver["gpuDriverInstallationConfig"] = json!({"gpuDriverVersion": "DEFAULT"});
    let cases = [
        (
            json!({}),
            json!({"invented": {"x": 1}, "config": {"labels": {"theirs": "1"}}}),
        ),
        (json!({"initialNodeCount": 9}), json!({})),
        (json!({"nodeCount": 3}), json!({"initialNodeCount": 1})),
        (json!({"nodeCount": 1}), autoscaled(5)),
        (json!({"version": "1.33"}), json!({})),
        (json!({"version": "latest"}), json!({})),
        (
            json!({"locations": ["us-central1-b", "us-central1-a"]}),
            json!({}),
        ),
        (json!({"autoscaling": {"enabled": false}}), json!({})),
        (
            json!({"autoscaling": {"enabled": false}}),
            json!({"autoscaling": {"maxNodeCount": 4}}),
        ),
        (
            json!({"autoscaling": {"enabled": true, "minNodeCount": 0, "maxNodeCount": 4}}),
            json!({"autoscaling": {"enabled": true, "maxNodeCount": 4, "locationPolicy": "BALANCED"}}),
        ),
        (
            json!({"upgradeSettings": {"strategy": "SURGE", "maxSurge": 1, "maxUnavailable": 0}}),
            json!({"upgradeSettings": {"strategy": null}}),
        ),
        (
            config(
                json!({"spot": false, "labels": {}, "taints": [], "tags": [], "accelerators": [], "resourceLabels": {}}),
            ),
            json!({}),
        ),
        (
            config(json!({"imageType": "cos_containerd", "serviceAccount": "default"})),
            json!({}),
        ),
        (
            config(json!({"tags": ["a", "b"]})),
            config(json!({"tags": ["b", "a"]})),
        ),
        (
            config(json!({"resourceLabels": {"team": "a"}})),
            config(json!({"resourceLabels": {"team": "a"}})),
        ),
        (
            config(json!({"labels": {}})),
            config(json!({"labels": {"sandbox.gke.io/runtime": "gvisor"}})),
        ),
        (
            config(json!({"taints": [mine]})),
            config(json!({"taints": [gpu, mine]})),
        ),
        (
            config(json!({"taints": [mine, gpu]})),
            config(json!({"taints": [gpu, mine]})),
        ),
        (
            config(json!({"taints": [{"key": "a", "effect": "NO_SCHEDULE"}]})),
            config(json!({"taints": [{"key": "a", "effect": "NO_SCHEDULE"}]})),
        ),
        (
            config(json!({"accelerators": [card]})),
            config(json!({"accelerators": [with_driver]})),
        ),
        (
            config(json!({"oauthScopes": ["pubsub"]})),
            config(
                json!({"oauthScopes": [format!("{SCOPES}/monitoring"), format!("{SCOPES}/pubsub")]}),
            ),
        ),
        (
            json!({"overlay": {"maxPodsConstraint": {"maxPodsPerNode": 110}, "networkConfig": {"createPodRange": true}}}),
            json!({}),
        ),
        (
            json!({"overlay": config(json!({"kubeletConfig": {"cpuCfsQuota": true}, "gvnic": {"enabled": false}}))}),
            json!({}),
        ),
    ];
    for (want, have) in cases {
        let plan = plan_for(want.clone(), have);
        assert!(
            plan.is_empty() && plan.notices().is_empty(),
            "{want}: {plan}"
        );
    }
}

#[test]
fn each_change_is_one_step_with_its_call_impact_and_node_count() {
    let update = Some(ApiCall::Update);
    let (resize, rescale) = (Some(ApiCall::SetSize), Some(ApiCall::SetAutoscaling));
    let cards =
        json!({"accelerators": [{"acceleratorType": "nvidia-l4", "acceleratorCount": "1"}]});
    let cases = [
        (
            config(json!({"labels": {"a": "b"}})),
            json!({}),
            update,
            KeepNodes,
            Some(0),
        ),
        (
            config(json!({"taints": [taint("a", "NO_SCHEDULE")]})),
            json!({}),
            update,
            KeepNodes,
            Some(0),
        ),
        (
            config(json!({"taints": [taint("a", "NO_EXECUTE")]})),
            json!({}),
            update,
            RemoveNodes,
            None,
        ),
        (
            json!({"management": {"autoRepair": false}}),
            json!({}),
            Some(ApiCall::SetManagement),
            KeepNodes,
            Some(0),
        ),
        (
            json!({"nodeCount": 4}),
            json!({}),
            resize,
            KeepNodes,
            Some(0),
        ),
        (
            json!({"nodeCount": 0}),
            json!({}),
            resize,
            RemoveNodes,
            Some(6),
        ),
        (
            json!({"locations": ["us-central1-a", "us-central1-c"]}),
            json!({}),
            update,
            RemoveNodes,
            Some(3),
        ),
        (autoscaled(3), json!({}), rescale, KeepNodes, Some(0)),
        (autoscaled(2), autoscaled(5), rescale, RemoveNodes, None),
        (
            json!({"autoscaling": {"enabled": true, "totalMaxNodeCount": 5}}),
            autoscaled(5),
            rescale,
            RemoveNodes,
            None,
        ),
        (
            json!({"autoscaling": {"enabled": false}}),
            autoscaled(5),
            rescale,
            KeepNodes,
            Some(0),
        ),
        (
            json!({"version": "1.34"}),
            json!({}),
            update,
            RecreateNodes,
            Some(6),
        ),
        (
            json!({"version": "1.3"}),
            json!({"management": null}),
            update,
            RecreateNodes,
            Some(6),
        ),
        (
            config(json!({"resourceLabels": {"team": "a"}})),
            json!({}),
            update,
            RecreateNodes,
            Some(6),
        ),
        (
            config(json!({"machineType": "n2-standard-2", "diskSizeGb": 50})),
            json!({}),
            update,
            RecreateNodes,
            Some(6),
        ),
        (
            config(cards.clone()),
            json!({}),
            update,
            RecreateNodes,
            Some(6),
        ),
        (
            config(json!({"accelerators": []})),
            config(cards),
            None,
            ReplacePool,
            Some(6),
        ),
        (
            config(json!({"spot": false})),
            config(json!({"spot": true})),
            None,
            ReplacePool,
            Some(6),
        ),
        (
            config(json!({"oauthScopes": ["pubsub"]})),
            config(
                json!({"oauthScopes": [format!("{SCOPES}/cloud-platform"), format!("{SCOPES}/pubsub")]}),
            ),
            None,
            ReplacePool,
            Some(6),
        ),
        (
            json!({"overlay": config(json!({"invented": 1}))}),
            json!({}),
            None,
            ReplacePool,
            Some(6),
        ),
    ];
    for (want, have, call, impact, nodes) in cases {
        let plan = plan_for(want.clone(), have);
        let steps: Vec<_> = plan
            .steps()
            .iter()
            .map(|step| (step.call(), step.impact(), step.nodes()))
            .collect();
        assert_eq!(steps, [(call, impact, nodes)], "{want}: {plan}");
    }
}

#[test]
fn a_request_repeats_what_the_spec_leaves_to_others() {
    let request = only_request(json!({"management": {"autoRepair": false}}), json!({}));
    assert_eq!(
        request,
        json!({"management": {"autoRepair": false, "autoUpgrade": true}})
    );

    let request = only_request(
        json!({"overlay": config(json!({"kubeletConfig": {"cpuCfsQuota": false}}))}),
        json!({}),
    );
    assert_eq!(
        request,
        json!({"kubeletConfig": {"cpuCfsQuota": false, "maxParallelImagePulls": 2}})
    );

    let request = only_request(
        config(json!({"resourceLabels": {"team": "b"}})),
        config(json!({"resourceLabels": {"old": "a"}})),
    );
    let labels = json!({"team": "b", "goog-gke-node-pool-provisioning-model": "on-demand"});
    assert_eq!(request, json!({"resourceLabels": {"labels": labels}}));

    let [old, gpu, sandbox] =
        ["old", "nvidia.com/gpu", "sandbox.gke.io/runtime"].map(|key| taint(key, "NO_SCHEDULE"));
    let request = only_request(
        config(json!({"taints": []})),
        config(json!({"taints": [old, gpu, sandbox]})),
    );
    assert_eq!(request, json!({"taints": {"taints": [gpu]}}));
}

#[test]
fn a_request_drops_the_alternative_that_it_replaces() {
    let total = json!({"autoscaling": {"enabled": true, "totalMaxNodeCount": 9}});
    assert_eq!(only_request(total.clone(), autoscaled(5)), total);

    let surge =
        json!({"upgradeSettings": {"strategy": "SURGE", "maxSurge": 2, "maxUnavailable": 0}});
    let blue_green = |policy: Value| json!({"upgradeSettings": {"strategy": "BLUE_GREEN", "blueGreenSettings": {"standardRolloutPolicy": policy}}});
    let (by_count, by_share) = (
        blue_green(json!({"batchNodeCount": 1})),
        blue_green(json!({"batchPercentage": 0.5})),
    );
    assert_eq!(only_request(surge.clone(), by_count.clone()), surge);
    assert_eq!(
        only_request(json!({"overlay": by_share}), by_count),
        by_share
    );
}

#[test]
fn a_new_pool_does_not_lose_the_management_that_the_spec_leaves_out() {
    let plan = plan(&spec(json!({"management": {"autoUpgrade": false}})), None).unwrap();
    let management = &plan.steps()[0].request()["nodePool"]["management"];
    assert_eq!(
        *management,
        json!({"autoRepair": true, "autoUpgrade": false})
    );
}

#[test]
fn an_auto_upgrade_is_not_undone() {
    for version in ["1.33.2-gke.1", "1.3"] {
        let plan = plan_for(json!({"version": version}), json!({}));
        assert!(plan.is_empty(), "{plan}");
        assert_eq!(plan.notices()[0].field(), "version");
    }
}

#[test]
fn uneven_zones_are_not_averaged() {
    let counts =
        [("us-central1-a", 2), ("us-central1-b", 3)].map(|(zone, n)| (zone.parse().unwrap(), n));
    let pool = live(json!({})).with_node_counts(counts);
    let plan = plan(&spec(json!({"nodeCount": 2})), Some(&pool)).unwrap();
    assert_eq!(
        (plan.impact(), plan.steps()[0].nodes()),
        (RemoveNodes, Some(1))
    );
}

#[test]
fn a_zone_that_would_start_at_another_size_brings_a_resize() {
    let zones = ["us-central1-a", "us-central1-b", "us-central1-c"];
    let plan = plan_for(
        json!({"nodeCount": 3, "locations": zones}),
        json!({"initialNodeCount": 1}),
    );
    let fields: Vec<_> = plan.steps().iter().flat_map(|step| step.fields()).collect();
    assert_eq!(
        (fields, plan.impact()),
        (vec!["locations", "nodeCount"], KeepNodes)
    );
}

#[test]
fn a_blue_green_upgrade_is_not_taken_for_a_pool_of_twice_the_size() {
    let plan = plan_for(
        json!({"nodeCount": 1}),
        json!({"instanceGroupUrls": ["a", "b", "c", "d"]}),
    );
    assert!(plan.is_empty(), "{plan}");
    assert_eq!(plan.notices()[0].field(), "nodeCount");
}

#[test]
fn an_unknown_size_is_never_guessed() {
    let pool =
        ObservedPool::from_json(POOL.parse().unwrap(), live(autoscaled(5)).as_json().clone());
    let impact = |want| plan(&spec(want), Some(&pool)).map(|plan| plan.impact());
    assert_eq!(impact(autoscaled(4)).unwrap(), RemoveNodes);
    assert_eq!(impact(autoscaled(6)).unwrap(), KeepNodes);
    let error = impact(json!({"nodeCount": 1, "autoscaling": {"enabled": false}})).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Permission);
}

#[test]
fn another_pool_is_refused() {
    let error = plan(&spec(json!({"name": "other"})), Some(&live(json!({})))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}

#[test]
fn an_answer_of_the_wrong_shape_is_planned_without_a_panic() {
    let spec = crate::specs::every_field();
    for odd in [
        json!(1),
        json!("x"),
        json!([1, [], {}]),
        json!({"a": []}),
        json!(null),
    ] {
        let keys = [
            "locations",
            "autoscaling",
            "management",
            "upgradeSettings",
            "version",
            "labels",
            "taints",
            "accelerators",
        ];
        let mut pool: Value = keys.into_iter().map(|key| (key, odd.clone())).collect();
        pool["config"] = pool.clone();
        for pool in [pool, odd] {
            let pool = ObservedPool::from_json(POOL.parse().unwrap(), pool);
            assert!(
                plan(&spec, Some(&pool))
                    .unwrap()
                    .to_string()
                    .contains("machineType")
            );
        }
    }
}

#[test]
fn a_plan_and_a_pool_survive_storage() {
    let pool = live(json!({"status": "HIBERNATING", "invented": [1]}));
    let plan = plan(&crate::specs::every_field(), Some(&pool)).unwrap();
    let stored = serde_json::to_value((&plan, &pool)).unwrap();
    assert_eq!(stored[0]["formatVersion"], 1);
    assert_eq!(stored[0]["steps"][0]["impact"], "replace-pool");
    assert_eq!(
        serde_json::from_value::<(Plan, ObservedPool)>(stored).unwrap(),
        (plan, pool)
    );
}

#[test]
fn each_consent_includes_those_before_it() {
    let impacts = [KeepNodes, RemoveNodes, RecreateNodes, ReplacePool];
    for (level, word) in [
        "keep-nodes",
        "remove-nodes",
        "recreate-nodes",
        "replace-pool",
    ]
    .into_iter()
    .enumerate()
    {
        let allow: Allow = word.parse().unwrap();
        assert_eq!(
            impacts.map(|impact| allow.permits(impact)),
            [0, 1, 2, 3].map(|n| n <= level)
        );
    }
    assert!("all".parse::<Allow>().is_err());
}
