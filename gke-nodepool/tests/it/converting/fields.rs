//! The conversions that are not one to one.

use serde_json::{Value, json};

use super::{EXTRA_FIELDS, load, object, spec_of, written};
use crate::support::spec;

#[track_caller]
fn converts(manifest: Value, stored: Value) {
    assert_eq!(spec_of(object(manifest)), spec(stored));
}

#[track_caller]
fn converts_config(manifest: Value, stored: Value) {
    converts(json!({"nodeConfig": manifest}), json!({"config": stored}));
}

#[test]
fn no_value_is_invented() {
    converts(
        json!({"management": {"autoRepair": true}, "networkConfig": {"podRange": "pods"}, "nodeConfig": {"kubeletConfig": {"cpuManagerPolicy": "none"}}}),
        json!({"management": {"autoRepair": true}, "networkConfig": {"podRange": "pods"}, "config": {"kubeletConfig": {"cpuManagerPolicy": "none"}}}),
    );
}

#[test]
fn limits_turn_autoscaling_on_and_zeros_turn_it_off() {
    for limits in [
        json!({"minNodeCount": 0, "maxNodeCount": 0}),
        json!({"totalMaxNodeCount": 0}),
    ] {
        converts(
            json!({"autoscaling": limits}),
            json!({"autoscaling": {"enabled": false}}),
        );
    }
    converts(
        json!({"autoscaling": {"minNodeCount": 0, "maxNodeCount": 3}}),
        json!({"autoscaling": {"enabled": true, "minNodeCount": 0, "maxNodeCount": 3}}),
    );
}

#[test]
fn an_accelerator_with_no_cards_is_left_out() {
    converts_config(
        json!({"guestAccelerator": [{"type": "nvidia-l4", "count": 0}]}),
        json!({"accelerators": []}),
    );
}

#[test]
fn older_fields_become_their_successors() {
    converts_config(
        json!({"ephemeralStorageConfig": {"localSsdCount": 2}, "workloadMetadataConfig": {"nodeMetadata": "EXPOSE"}}),
        json!({"ephemeralStorageLocalSsdConfig": {"localSsdCount": 2}, "workloadMetadataConfig": {"mode": "GCE_METADATA"}}),
    );
    converts_config(
        json!({"workloadMetadataConfig": {"mode": "GKE_METADATA", "nodeMetadata": "GKE_METADATA_SERVER"}}),
        json!({"workloadMetadataConfig": {"mode": "GKE_METADATA"}}),
    );
    converts_config(
        json!({"spot": true, "workloadMetadataConfig": {"nodeMetadata": "UNSPECIFIED"}}),
        json!({"spot": true}),
    );
}

#[test]
fn a_blank_that_the_crd_forces_is_unset() {
    converts_config(
        json!({"kubeletConfig": {"cpuManagerPolicy": "", "podPidsLimit": 2048}}),
        json!({"kubeletConfig": {"podPidsLimit": "2048"}}),
    );
}

#[test]
fn a_clusters_path_overrides_project_and_location() {
    for path in [
        "projects/other-project/locations/europe-west1-b/clusters/far",
        "https://container.googleapis.com/v1/projects/other-project/zones/europe-west1-b/clusters/far",
    ] {
        let loaded = load(object(json!({"clusterRef": {"external": path}}))).unwrap();
        let id = loaded.specs()[0].id().to_string();
        assert_eq!(
            id,
            "projects/other-project/locations/europe-west1-b/clusters/far/nodePools/web"
        );
        assert!(
            loaded
                .warnings()
                .to_string()
                .contains("overrides us-central1-a")
        );
    }
}

#[test]
fn links_take_the_form_that_the_api_wants() {
    let link = |path: &str| json!({"external": format!("https://www.googleapis.com/compute/v1/projects/{path}")});
    converts(
        json!({
            "placementPolicy": {"policyNameRef": link("demo-project/regions/us-central1/resourcePolicies/near")},
            "networkConfig": {
                "subnetworkRef": link("demo-project/regions/us-central1/subnetworks/nodes"),
                "additionalNodeNetworkConfigs": [{
                    "networkRef": link("demo-project/global/networks/back"),
                    "subnetworkRef": link("host-project/regions/us-central1/subnetworks/shared"),
                }],
            },
            "nodeConfig": {
                "nodeGroupRef": link("demo-project/zones/us-central1-a/nodeGroups/tenants"),
                "serviceAccountRef": {"external": "projects/-/serviceAccounts/nodes@demo-project.iam.gserviceaccount.com"},
            },
        }),
        json!({
            "placementPolicy": {"policyName": "near"},
            "networkConfig": {
                "subnetwork": "projects/demo-project/regions/us-central1/subnetworks/nodes",
                "additionalNodeNetworkConfigs": [{"network": "back", "subnetwork": "projects/host-project/regions/us-central1/subnetworks/shared"}],
            },
            "config": {"nodeGroup": "tenants", "serviceAccount": "nodes@demo-project.iam.gserviceaccount.com"},
        }),
    );
}

#[test]
fn an_unquoted_version_keeps_its_last_zero() {
    let text = object(json!({"version": "1.30"}))
        .to_string()
        .replace("\"1.30\"", "1.30");
    assert_eq!(spec_of(text).as_json()["version"], "1.30");
}

#[test]
fn a_number_or_boolean_in_a_map_is_its_text() {
    converts_config(
        json!({"labels": {"tier": 5}, "metadata": {"serial-port-enable": true}}),
        json!({"labels": {"tier": "5"}, "metadata": {"serial-port-enable": "true"}}),
    );
}

#[test]
fn only_what_the_crd_lacks_goes_into_the_annotation() {
    let manifest = written(&spec(
        json!({"config": {"machineType": "g2-standard-4", "flexStart": true}}),
    ));
    assert_eq!(
        manifest["spec"]["nodeConfig"],
        json!({"machineType": "g2-standard-4"})
    );
    assert_eq!(
        manifest["metadata"]["annotations"][EXTRA_FIELDS],
        r#"{"config":{"flexStart":true}}"#
    );
}
