use gke_nodepool::{
    Action, Autoscaling, GpuDriverVersion, LocationPolicy, Management, NodeAccelerator, NodeConfig,
    NodePoolSpec, NodePools, ObservedPool, Plan, PoolEvent, PoolId, ProvisioningModel, Running,
    Taint, TaintEffect, UpgradeSettings,
};
use serde_json::json;

use crate::support::{POOL, web};

pub(crate) fn every_field() -> NodePoolSpec {
    let card = "projects/demo-project/zones/us-central1-a/acceleratorTypes/nvidia-l4";
    let config = NodeConfig::builder()
        .machine_type("g2-standard-4")
        .disk_type("pd-ssd")
        .disk_size_gb(50)
        .image_type("cos_containerd")
        .labels([("example.com/tier", "Web")])
        .taints([Taint::new("dedicated", "ml", TaintEffect::NoSchedule)])
        .tags(["web", "internal"])
        .resource_labels([("team", "ml")])
        .service_account("nodes@demo-project.iam.gserviceaccount.com")
        .oauth_scopes(["storage-ro"])
        .provisioning_model(ProvisioningModel::Spot)
        .accelerators([NodeAccelerator::new(card, 1).driver(GpuDriverVersion::Latest)]);
    web!()
        .node_count(1)
        .locations(["us-central1-b", "us-central1-a"])
        .version("1.34")
        .autoscaling(Autoscaling::total(0, 8).location_policy(LocationPolicy::Any))
        .management(Management::builder().auto_upgrade(false).build())
        .upgrade_settings(UpgradeSettings::surge(0, 1))
        .config(config.build())
        .overlay(json!({"maxPodsConstraint": {"maxPodsPerNode": 32}, "config": {"gvnic": {"enabled": true}}}))
        .build()
        .unwrap()
}

#[test]
fn every_field_lowers_to_the_apis_names_and_types() {
    let expected = json!({
        "name": "web",
        "initialNodeCount": 1,
        "locations": ["us-central1-b", "us-central1-a"],
        "version": "1.34",
        "autoscaling": {"enabled": true, "totalMinNodeCount": 0, "totalMaxNodeCount": 8, "locationPolicy": "ANY"},
        "management": {"autoUpgrade": false},
        "upgradeSettings": {"strategy": "SURGE", "maxSurge": 0, "maxUnavailable": 1},
        "maxPodsConstraint": {"maxPodsPerNode": 32},
        "config": {
            "machineType": "g2-standard-4",
            "diskType": "pd-ssd",
            "diskSizeGb": 50,
            "imageType": "cos_containerd",
            "labels": {"example.com/tier": "Web"},
            "taints": [{"key": "dedicated", "value": "ml", "effect": "NO_SCHEDULE"}],
            "tags": ["web", "internal"],
            "resourceLabels": {"team": "ml"},
            "serviceAccount": "nodes@demo-project.iam.gserviceaccount.com",
            "oauthScopes": ["https://www.googleapis.com/auth/devstorage.read_only"],
            "spot": true,
            "accelerators": [{
                "acceleratorType": "nvidia-l4",
                "acceleratorCount": "1",
                "gpuDriverInstallationConfig": {"gpuDriverVersion": "LATEST"},
            }],
            "gvnic": {"enabled": true},
        },
    });
    assert_eq!(*every_field().as_json(), expected);
}

#[test]
fn unset_false_and_empty_stay_apart_also_in_storage() {
    let unset = web!().build().unwrap();
    let config = NodeConfig::builder().gvnic(false).taints([]).build();
    let declared = web!().config(config).build().unwrap();
    assert_eq!(*unset.as_json(), json!({"name": "web"}));
    assert_eq!(
        declared.as_json()["config"],
        json!({"gvnic": {"enabled": false}, "taints": []})
    );
    for spec in [unset, declared, every_field()] {
        let stored = serde_json::to_string(&spec).unwrap();
        assert!(stored.starts_with(r#"{"formatVersion":1,"#), "{stored}");
        assert_eq!(serde_json::from_str::<NodePoolSpec>(&stored).unwrap(), spec);
    }
}

#[test]
fn all_problems_are_reported_together_with_their_paths() {
    let config = NodeConfig::builder()
        .machine_type("E2 medium")
        .disk_size_gb(5)
        .labels([("tier", "a b")])
        .taints([
            Taint::new("a", "", "NoSchedule"),
            Taint::new("b", "1", "NO_EXECUTE"),
            Taint::new("b", "2", "NO_EXECUTE"),
        ])
        .resource_labels([("Team", "a")])
        .service_account("nodes")
        .oauth_scopes(["storage"])
        .accelerators([NodeAccelerator::new("nvidia-l4", 0)]);
    let problems = NodePoolSpec::builder()
        .project("demo-project")
        .location("us-central1")
        .cluster("demo")
        .name("Web")
        .locations(["us-central1", "europe-west1-b"])
        .version("v1.33")
        .autoscaling(Autoscaling::per_zone(3, 2))
        .upgrade_settings(UpgradeSettings::surge(0, 0))
        .config(config.build())
        .overlay(json!({"etag": "x"}))
        .build()
        .unwrap_err();
    insta::assert_snapshot!(problems);
}

#[test]
fn zero_limits_mean_that_autoscaling_is_off() {
    assert_eq!(Autoscaling::per_zone(0, 0), Autoscaling::off());
    assert_eq!(Autoscaling::total(0, 0), Autoscaling::off());
}

#[test]
fn a_pool_id_reads_what_it_prints_and_nothing_else() {
    assert_eq!(POOL.parse::<PoolId>().unwrap().to_string(), POOL);
    for text in [
        "web",
        &format!("{POOL}/x"),
        &format!("{POOL}?x=1"),
        &format!("{POOL}:setSize"),
    ] {
        assert!(text.parse::<PoolId>().is_err(), "{text}");
    }
}

const _: () = {
    const fn is_shareable<T: Send + Sync + std::fmt::Debug>() {}
    is_shareable::<(NodePools, NodePoolSpec, Plan, ObservedPool, PoolEvent)>();
    is_shareable::<(Action<bool>, Running<bool>)>();
};
