//! `get`, `list` and `plan_all`, and the calls that they make.

use gcp_emulator::Fault;
use gke_nodepool::{ErrorKind, NodePoolSpec, ObservedPool};
use serde_json::{Value, json};

use crate::support::{CLUSTER, Gke, POOL, spec};

const LIST_GROUPS: &str = "compute.instanceGroupManagers.list";
const REGIONAL: &str = "projects/demo-project/locations/us-central1/clusters/wide";

/// Seeds a pool of two nodes a zone, and gives a spec that it matches.
fn seed(gke: &Gke, cluster: &str, name: &str) -> NodePoolSpec {
    let id = format!("{cluster}/nodePools/{name}");
    gke.emulator
        .put_node_pool(&id, json!({"initialNodeCount": 2}))
        .unwrap();
    let parts: Vec<&str> = cluster.split('/').collect();
    spec(json!({"location": parts[3], "cluster": parts[5], "name": name, "nodeCount": 2}))
}

fn names(pools: &[ObservedPool]) -> Vec<&str> {
    pools.iter().map(ObservedPool::name).collect()
}

#[tokio::test]
async fn list_gives_what_get_gives_from_one_call_and_one_per_zone() {
    let gke = Gke::start().await;
    gke.emulator.put_cluster(REGIONAL, json!({})).unwrap();
    assert_eq!(gke.pools.list(REGIONAL).await.unwrap(), []);
    let [web, _] = ["web", "batch"].map(|name| seed(&gke, REGIONAL, name));
    gke.emulator
        .set_node_pool_size(&web.id().to_string(), "us-central1-b", 7)
        .unwrap();

    let pools = gke.pools.list(web.id().cluster_id()).await.unwrap();
    assert_eq!(
        gke.reads(),
        json!({"nodePools.list": 2, "instanceGroupManagers.list": 3})
    );
    assert_eq!(names(&pools), ["batch", "web"]);
    assert_eq!(pools[1].total_node_count(), Some(11));
    assert_eq!(pools[1], gke.pools.get(web.id()).await.unwrap());
}

#[tokio::test]
async fn without_compute_permission_pools_are_listed_and_planned_without_counts() {
    let gke = Gke::start().await;
    let sized = seed(&gke, CLUSTER, "web");
    gke.emulator
        .inject(Fault::refuse(LIST_GROUPS, 403, "forbidden").always())
        .unwrap();
    let pools = gke.pools.list(CLUSTER).await.unwrap();
    assert_eq!((names(&pools), pools[0].node_counts()), (vec!["web"], None));
    assert_eq!(json!(pools[0])["nodeCounts"], Value::Null);

    let plans = gke.pools.plan_all(&[spec(json!({})), sized]).await;
    assert!(plans[0].as_ref().unwrap().is_empty());
    assert_eq!(plans[1].as_ref().unwrap_err().kind(), ErrorKind::Permission);
}

#[tokio::test]
async fn a_failure_to_count_is_never_taken_for_a_size() {
    let gke = Gke::start().await;
    let web = seed(&gke, CLUSTER, "web");
    gke.emulator
        .inject(Fault::refuse(LIST_GROUPS, 400, "invalid").always())
        .unwrap();
    let error = gke.pools.list(CLUSTER).await.unwrap_err();
    assert!(
        error.message().starts_with("listing the instance groups"),
        "{error}"
    );
    assert!(gke.pools.plan_all(&[web]).await[0].is_err());
}

#[tokio::test]
async fn a_hundred_unchanged_pools_are_planned_in_two_calls() {
    let gke = Gke::start().await;
    let specs: Vec<_> = (0..100)
        .map(|number| seed(&gke, CLUSTER, &format!("pool-{number}")))
        .collect();
    let pools = gke.pools.clone();
    let planning = tokio::spawn(async move { (pools.plan_all(&specs).await, specs) });
    let (plans, specs) = planning.await.unwrap();
    assert_eq!(plans.len(), 100);
    for (plan, spec) in plans.into_iter().zip(&specs) {
        let plan = plan.unwrap();
        assert_eq!((plan.pool(), plan.is_empty()), (spec.id(), true));
    }
    assert_eq!(
        gke.reads(),
        json!({"nodePools.list": 1, "instanceGroupManagers.list": 1})
    );
}

#[tokio::test]
async fn each_spec_gets_its_own_result_and_clusters_share_a_zones_list() {
    let gke = Gke::start().await;
    gke.emulator.put_cluster(REGIONAL, json!({})).unwrap();
    let specs = [
        seed(&gke, REGIONAL, "web"),
        spec(json!({"cluster": "typo"})),
        spec(json!({"name": "new"})),
        seed(&gke, CLUSTER, "web"),
        spec(json!({"nodeCount": 1})),
    ];
    let plans = gke.pools.plan_all(&specs).await;
    assert_eq!(
        gke.reads(),
        json!({"nodePools.list": 3, "instanceGroupManagers.list": 3})
    );
    let steps = plans
        .iter()
        .map(|plan| plan.as_ref().ok().map(|plan| plan.steps().len()));
    assert_eq!(
        Vec::from_iter(steps),
        [Some(0), None, Some(1), Some(0), Some(1)]
    );
    for (plan, spec) in plans.into_iter().zip(&specs) {
        let alone = gke.pools.plan(spec).await;
        assert_eq!(
            plan.map_err(|error| error.kind()),
            alone.map_err(|error| error.kind())
        );
    }
}

#[tokio::test]
async fn no_specs_take_no_calls() {
    let gke = Gke::start().await;
    assert!(gke.pools.plan_all(&[]).await.is_empty());
    assert_eq!(gke.reads(), json!({}));
}

#[tokio::test]
async fn a_cluster_that_stalls_does_not_keep_the_others_from_being_read() {
    let gke = Gke::start().await;
    gke.emulator.put_cluster(REGIONAL, json!({})).unwrap();
    let specs = [seed(&gke, CLUSTER, "web"), seed(&gke, REGIONAL, "web")];
    let stalls = ["clusters/demo", "clusters/wide"].map(|cluster| {
        let stall = Fault::stall("container.nodePools.list");
        gke.emulator.inject(stall.path_containing(cluster)).unwrap()
    });
    tokio::select! {
        plans = gke.pools.plan_all(&specs) => panic!("{plans:?}"),
        _ = async { tokio::join!(stalls[0].struck(), stalls[1].struck()) } => {}
    }
    assert_eq!(gke.reads(), json!({"nodePools.list": 2}));
}

// https://github.com/GoogleCloudPlatform/k8s-config-connector/issues/491
#[tokio::test]
async fn a_pool_needs_only_a_real_cluster_and_a_missing_one_has_its_own_error() {
    let gke = Gke::start().await;
    let web = spec(json!({"location": "us-central1", "cluster": "wide"}));
    let errors = [
        gke.pools.get(web.id()).await.unwrap_err(),
        gke.pools.list(REGIONAL).await.unwrap_err(),
        gke.pools.find(&web).await.unwrap_err(),
        gke.pools.plan(&web).await.unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.kind(), ErrorKind::MissingDependency);
        assert_eq!(
            error.message(),
            format!("cluster {REGIONAL} does not exist")
        );
    }

    gke.emulator
        .put_cluster(REGIONAL, json!({"status": "DEGRADED"}))
        .unwrap();
    assert_eq!(
        gke.pools.get(web.id()).await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
    assert_eq!(gke.pools.find(&web).await.unwrap(), None);
    assert_eq!(gke.converge(&web).await.id(), web.id());
}

#[tokio::test]
async fn a_pools_id_is_not_a_clusters() {
    let error = Gke::start().await.pools.list(POOL).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(
        error
            .message()
            .ends_with("expected projects/P/locations/L/clusters/C"),
        "{error}"
    );
}

#[tokio::test]
async fn only_a_spec_with_a_host_maintenance_policy_goes_through_v1beta1() {
    let gke = Gke::start().await;
    let policy = json!({"hostMaintenancePolicy": {"maintenanceInterval": "PERIODIC"}});
    let beta = spec(json!({"config": policy}));
    gke.converge(&beta).await;
    let pool = gke.pools.find(&beta).await.unwrap().unwrap();
    assert_eq!(
        pool.config().host_maintenance_interval().unwrap().as_str(),
        "PERIODIC"
    );

    let specs = [beta, seed(&gke, CLUSTER, "plain")];
    let before = gke.emulator.requests().len();
    for plan in gke.pools.plan_all(&specs).await {
        assert!(plan.unwrap().is_empty());
    }
    let requests = gke.emulator.requests();
    let lists = requests[before..]
        .iter()
        .filter(|request| request.path().ends_with("/nodePools"));
    let mut versions: Vec<_> = lists
        .map(|list| list.path().split('/').nth(1).unwrap())
        .collect();
    versions.sort_unstable();
    assert_eq!(versions, ["v1", "v1beta1"]);
}
