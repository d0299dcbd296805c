//! Which write comes next, and what a successor is made of.

use gcp_types::ErrorKind;
use serde_json::{Value, json};

use super::{Cluster, spec, spot};
use crate::json;
use crate::observe::Roster;
use crate::replace::decide::Next;
use crate::replace::mark::MARK_PATH;
use crate::replace::note::{NOTE_LABEL, Note};

#[test]
fn a_name_takes_two_hops_and_a_prefix_one() {
    let hop = "creating noting stopping making deleting";
    let both = format!("{hop} restoring creating stopping making deleting restoring marking");
    assert_eq!(Cluster::new().finish(&spot()), both);

    let marks = json!({"gke-nodepool-name-prefix": "web-"});
    let mut cluster = Cluster::with(json!({"labels": {"team": "shop"}, "metadata": marks}));
    let prefixed = spec(json!({"namePrefix": "web-", "config": {"spot": true}}));
    assert_eq!(
        cluster.finish(&prefixed),
        format!("{hop} restoring marking")
    );
}

#[test]
fn deleting_first_makes_nodes_once_and_as_many_as_there_last_were() {
    let spec = spec(json!({"replacement": "delete-first", "config": {"spot": true}}));
    let mut cluster = Cluster::new();
    cluster.run(&spec, 1);
    cluster.resize(0, 6);
    assert!(
        cluster
            .finish(&spec)
            .ends_with("deleting growing restoring marking")
    );
    assert_eq!(cluster.pools[0].total_node_count(), Some(12));
}

#[test]
fn the_spec_can_change_after_any_write() {
    let changes = [
        json!({"config": {"spot": false}}),
        json!({"config": {"spot": true, "minCpuPlatform": "AMD Milan"}}),
        json!({"config": {"spot": true}, "replacement": "delete-first"}),
    ];
    for changed in changes.map(spec) {
        for writes in 0..=12 {
            let mut cluster = Cluster::new();
            cluster.run(&spot(), writes);
            cluster.finish(&changed);
        }
    }
}

#[test]
fn the_old_pool_is_untouched_until_enough_instances_run() {
    let mut cluster = Cluster::new();
    cluster.holds_new_nodes = true;
    assert_eq!(cluster.run(&spot(), 50), "creating");
    cluster.resize(0, 7);
    assert_eq!(cluster.run(&spot(), 50), "growing");
    let next = cluster.next(&spot()).unwrap();
    assert!(
        matches!(&next, Next::Wait(why) if why.contains("0 of 7")),
        "{next:?}"
    );
}

#[test]
fn a_successor_that_fails_late_gives_the_old_pool_its_settings_back() {
    let mut cluster = Cluster::new();
    cluster.run(&spot(), 4);
    cluster.set(1, "status", "RUNNING_WITH_ERROR".into());
    assert_eq!(cluster.run(&spot(), 3), "restoring restoring marking");
    assert!(cluster.pools[0].autoscaling().enabled());
    let error = cluster.next(&spot()).unwrap_err();
    assert!(error.to_string().contains("RUNNING_WITH_ERROR"), "{error}");
}

#[test]
fn an_interim_pool_autoscales_until_its_successor_runs_and_again_if_that_fails() {
    let mut cluster = Cluster::new();
    cluster.run(&spot(), 7);
    assert!(cluster.pools[0].autoscaling().enabled());
    assert_eq!(cluster.run(&spot(), 1), "stopping");
    cluster.set(1, "status", "ERROR".into());
    assert_eq!(cluster.run(&spot(), 1), "restoring");
    cluster.next(&spot()).unwrap_err();
    cluster.pools.pop();
    cluster.finish(&spot());
}

#[test]
fn a_successor_with_nodes_goes_only_if_the_old_pool_can_take_its_pods() {
    let reverted = spec(json!({"config": {"spot": false}}));
    let mut cluster = Cluster::new();
    cluster.run(&spot(), 4);
    cluster.set(0, "status", "ERROR".into());
    assert_eq!(
        cluster.next(&reverted).unwrap_err().kind(),
        ErrorKind::Conflict
    );
    cluster.set(0, "status", "RUNNING".into());
    assert_eq!(
        cluster.finish(&reverted),
        "restoring making deleting restoring marking"
    );
}

#[test]
fn a_successor_is_as_large_as_the_spec_asks_and_the_peak_says_so() {
    for (mut fields, nodes) in [
        (
            json!({"autoscaling": {"enabled": false}, "nodeCount": 8}),
            8,
        ),
        (
            json!({"autoscaling": {"enabled": false}, "nodeCount": 1}),
            3,
        ),
        (
            json!({"autoscaling": {"enabled": true, "minNodeCount": 4, "maxNodeCount": 9}}),
            4,
        ),
        (
            json!({"autoscaling": {"enabled": true, "totalMinNodeCount": 9, "totalMaxNodeCount": 20}}),
            5,
        ),
    ] {
        fields["config"] = json!({"spot": true});
        let (spec, cluster) = (spec(fields), Cluster::new());
        assert_eq!(cluster.successor(&spec)["initialNodeCount"], nodes);
        let plan = crate::plan(&spec, cluster.pools.first()).unwrap();
        // Two pools in two zones, less the five nodes that exist.
        assert_eq!(plan.peak().unwrap().extra_nodes(), 4 * nodes - 5);
    }
}

#[test]
fn a_successor_that_lacks_the_change_is_not_made_again_and_again() {
    let mut cluster = Cluster::new();
    cluster.run(&spot(), 1);
    cluster.set(1, "config.spot", false.into());
    assert_eq!(
        cluster.next(&spot()).unwrap_err().kind(),
        ErrorKind::Conflict
    );
}

#[test]
fn only_its_own_mark_makes_a_pool_a_successor() {
    let mut cluster = Cluster::new();
    cluster.run(&spot(), 1);
    let members = |cluster: &Cluster| {
        let roster = Roster::of(cluster.pools.clone());
        crate::replace::members(&spot(), &roster).unwrap().len()
    };
    assert_eq!(members(&cluster), 2);
    let mark = json::text(json::at(cluster.pools[1].as_json(), MARK_PATH)).to_owned();
    let copied = mark.replace(cluster.pools[1].name(), "other");
    for forged in [Value::Null, "{}".into(), copied.into()] {
        cluster.set(1, MARK_PATH, forged);
        assert_eq!(members(&cluster), 1);
    }
}

#[test]
fn what_gke_wrote_stays_behind_and_the_rest_carries_over() {
    let taint = |key: &str| json!({"key": key, "value": "yes", "effect": "NO_SCHEDULE"});
    let mut cluster = Cluster::with(json!({
        "accelerators": [{"acceleratorType": "nvidia-l4", "acceleratorCount": "1"}],
        "diskSizeGb": 100,
        "bootDisk": {"sizeGb": "100", "provisionedIops": "3000"},
        "effectiveCgroupMode": "EFFECTIVE_CGROUP_MODE_V2",
        "metadata": {"owner": "ada"},
        "resourceLabels": {"goog-gke-accelerator-type": "nvidia-l4", "team": "shop"},
        "taints": [taint("nvidia.com/gpu"), taint("only")],
        "fieldOfTomorrow": 1,
    }));
    cluster.set(0, "version", "1.33.4-gke.2".into());
    cluster.set(
        0,
        "management",
        json!({"autoUpgrade": true, "upgradeOptions": {}}),
    );
    let mut pool = cluster.successor(&spec(json!({
        "version": "1.32",
        "locations": ["us-central1-c"],
        "config": {"diskSizeGb": 50, "metadata": {"role": "web"}},
    })));
    for ours in ["name", "config.labels", MARK_PATH] {
        json::remove(&mut pool, ours);
    }
    let expected = json!({
        "version": "1.33.4-gke.2",
        "locations": ["us-central1-c"],
        "initialNodeCount": 5,
        "management": {"autoUpgrade": true},
        "config": {
            "accelerators": [{"acceleratorType": "nvidia-l4", "acceleratorCount": "1"}],
            "diskSizeGb": 50,
            "bootDisk": {"provisionedIops": "3000"},
            "metadata": {"owner": "ada", "role": "web"},
            "resourceLabels": {"team": "shop"},
            "taints": [taint("only")],
            "fieldOfTomorrow": 1,
        },
    });
    assert_eq!(pool, expected);
}

#[test]
fn a_gpu_taint_that_gke_does_not_add_comes_before_the_pods() {
    let taints = json!([{"key": "nvidia.com/gpu", "value": "present", "effect": "NO_SCHEDULE"}]);
    let config =
        json!({"machineType": "g2-standard-4", "labels": {"team": "shop"}, "taints": taints});
    let mut cluster = Cluster::with(config);
    assert!(
        cluster
            .finish(&spot())
            .starts_with("creating tainting noting")
    );
    assert_eq!(cluster.pools[0].as_json()["config"]["taints"], taints);
}

#[test]
fn a_pod_range_that_two_pools_would_create_is_refused() {
    let mut cluster = Cluster::with(json!({"metadata": {"gke-nodepool-name-prefix": "web-"}}));
    let own = json!({"podRange": "old", "podIpv4CidrBlock": "10.96.0.0/14"});
    cluster.set(0, "networkConfig", own);
    for (prefix, name, block, is_refused) in [
        (Some("web-"), Some("old"), "/14", true),
        (Some("web-"), Some("new"), "10.97.0.0/16", true),
        (Some("web-"), Some("new"), "10.100.0.0/14", false),
        (None, Some("new"), "/14", true),
        (None, None, "10.100.0.0/14", true),
        (None, None, "/14", false),
    ] {
        let network = json!({"createPodRange": true, "podRange": name, "podIpv4CidrBlock": block});
        let fields =
            json!({"namePrefix": prefix, "networkConfig": network, "config": {"spot": true}});
        let plan = crate::plan(&spec(fields), cluster.pools.first());
        assert_eq!(plan.is_err(), is_refused, "{prefix:?} {name:?} {block}");
    }
}

#[test]
fn a_note_reads_back_and_a_later_format_is_refused() {
    let mut cluster = Cluster::new();
    let limits = json!({"enabled": true, "totalMinNodeCount": 2, "totalMaxNodeCount": 15000, "locationPolicy": "ANY"});
    cluster.set(0, "autoscaling", limits);
    let note = Note::of(&cluster.pools[0]).unwrap().owing(1000);
    assert_eq!(note.to_string(), "v1.1000.false.ANY.false.0.0.2.15000");
    let mut read = |text: &str| {
        cluster.set(0, "config.labels", json!({NOTE_LABEL: text}));
        Note::on(&cluster.pools[0])
    };
    assert_eq!(read(&note.to_string()).unwrap(), Some(note));
    assert!(read("v2.3.false").is_err() && read("v1.3.false.ANY").is_err());
}
