//! Pools that are added, changed and removed while the fleet runs.

use gke_nodepool::{Allow, DeletionPolicy, ErrorKind, Status};

use super::*;

fn prefixed(prefix: &str) -> NodePoolSpec {
    spec(json!({"name": null, "namePrefix": prefix, "nodeCount": 1}))
}

#[tokio::test]
async fn a_pool_is_created_changed_and_retired() {
    let mut rig = Rig::start().await;
    for (generation, nodes) in [(1, 1), (2, 3)] {
        let desired = DesiredPool::builder(pool("web", nodes)).generation(generation);
        rig.fleet.set(rig.claim("shop", desired.build())).unwrap();
        let ready = rig.update(|it| it.status().is_ready()).await;
        assert_eq!(
            (ready.claim(), ready.pool().to_string()),
            ("shop", id("web"))
        );
        assert_eq!(ready.status().observed_generation(), Some(generation));
        assert_eq!(rig.nodes("web"), Some(nodes.into()));
    }
    rig.fleet.retire("shop").unwrap();
    rig.update(StatusUpdate::is_retired).await;
    assert_eq!(rig.gke.writes(), ["create", "setSize", "delete"]);
    assert_eq!((rig.nodes("web"), rig.fleet.claims()), (None, vec![]));
    assert_eq!(
        rig.fleet.retire("shop").unwrap_err().kind(),
        ErrorKind::NotFound
    );
}

#[tokio::test]
async fn a_pool_that_vanishes_from_the_set_or_is_abandoned_stays() {
    let mut rig = Rig::start().await;
    let names = ["left-out", "removed", "abandoned"];
    let claims = names.map(|name| {
        rig.seed(&pool(name, 1));
        let policy = match name {
            "abandoned" => DeletionPolicy::Abandon,
            _ => DeletionPolicy::Delete,
        };
        rig.claim(
            name,
            DesiredPool::builder(pool(name, 1))
                .deletion_policy(policy)
                .build(),
        )
    });
    assert!(rig.fleet.replace_all(claims).is_empty());
    rig.all_ready().await;

    assert!(rig.fleet.forget("removed"));
    rig.fleet.retire("abandoned").unwrap();
    assert!(rig.fleet.replace_all([]).is_empty());
    let last = rig.update(StatusUpdate::is_retired).await;
    assert_eq!(last.claim(), "abandoned");
    rig.fleet.shutdown().await;
    assert!(rig.updates.next_update().await.is_none());
    assert!(rig.fleet.claims().is_empty() && rig.gke.writes().is_empty());
    assert_eq!(names.map(|name| rig.nodes(name)), [Some(1); 3]);
}

#[tokio::test]
async fn a_pass_under_way_writes_nothing_for_a_claim_that_was_changed_or_removed() {
    let rig = Rig::start().await;
    let stall = rig.inject(Fault::stall("container.operations.list").always());
    rig.want("changed", 1);
    rig.want("removed", 1);
    until(|| stall.strikes() >= 2).await;
    rig.want("changed", 2);
    rig.fleet.forget("removed");
    stall.lift();
    rig.all_ready().await;
    assert_eq!(
        (rig.nodes("changed"), rig.nodes("removed")),
        (Some(2), None)
    );
    assert_eq!(rig.gke.writes(), ["create"]);
}

#[tokio::test]
async fn a_second_claim_is_refused_until_the_first_is_gone() {
    let rig = Rig::start().await;
    rig.want("web", 1);
    let other = Tenant::with_any_project(&rig.gke.emulator.cloud());
    let rival = Claim::new("rival", &other, pool("web", 4));
    let refusal = rig.fleet.set(rival.clone()).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Conflict);
    assert!(refusal.message().contains(&id("web")), "{refusal}");
    rig.all_ready().await;
    assert_eq!(rig.nodes("web"), Some(1));

    assert!(rig.fleet.replace_all([rival]).is_empty());
    rig.all_ready().await;
    assert_eq!(rig.nodes("web"), Some(4));
}

#[tokio::test]
async fn a_name_prefix_and_a_name_that_it_could_make_exclude_each_other() {
    let rig = Rig::start().await;
    let set = |name, spec: &NodePoolSpec| rig.fleet.set(rig.claim(name, spec.clone()));
    let (prefix, name) = (prefixed("web-"), pool("web-0123abcd", 1));
    for (first, second) in [(&prefix, &name), (&name, &prefix), (&prefix, &prefix)] {
        set("first", first).unwrap();
        assert_eq!(
            set("second", second).unwrap_err().kind(),
            ErrorKind::Conflict
        );
        rig.fleet.forget("first");
    }
    set("before", &pool("web-frontend", 1)).unwrap();
    set("between", &pool("web-backends", 1)).unwrap();
    set("prefix", &prefix).unwrap();
    set("longer", &prefixed("web-a")).unwrap();
}

#[tokio::test]
async fn a_claim_has_the_pools_that_its_replacement_uses() {
    for (first, creations) in [(pool("web", 1), 3), (prefixed("web-"), 2)] {
        let rig = Rig::start().await;
        let mut changed = serde_json::to_value(&first).unwrap();
        changed["config"] = json!({"serviceAccount": "nodes@demo-project.iam.gserviceaccount.com"});
        for (generation, spec) in [(1, first), (2, serde_json::from_value(changed).unwrap())] {
            let desired = DesiredPool::builder(spec).allow(Allow::ReplacePool);
            let claim = rig.claim("web", desired.generation(generation).build());
            rig.fleet.set(claim).unwrap();
            let is_done =
                |it: Status| it.is_ready() && it.observed_generation() == Some(generation);
            until(|| rig.fleet.status("web").is_some_and(is_done)).await;
        }
        assert_eq!(rig.gke.pools.list(CLUSTER).await.unwrap().len(), 1);
        assert_eq!(rig.calls(CREATE), creations);

        let requests = rig.gke.emulator.requests();
        for creation in requests.iter().filter(|it| it.method() == CREATE) {
            let name = creation.body()["nodePool"]["name"].as_str().unwrap();
            let refusal = rig.fleet.set(rig.claim("rival", pool(name, 1)));
            assert_eq!(refusal.unwrap_err().kind(), ErrorKind::Conflict, "{name}");
        }
    }
}

#[tokio::test]
async fn a_mark_does_not_lead_a_claim_to_write_to_the_pool_of_another() {
    let mut rig = Rig::start().await;
    let marked = json!({"config": {"metadata": {"gke-nodepool-name-prefix": "web-"}}});
    rig.gke
        .emulator
        .put_node_pool(&id("other"), marked)
        .unwrap();
    let watched = DesiredPool::builder(pool("other", 1)).observe_only(true);
    rig.fleet.set(rig.claim("owner", watched.build())).unwrap();
    rig.fleet
        .set(rig.claim("stray", prefixed("web-")).retiring())
        .unwrap();
    let update = rig.update(|it| it.claim() == "stray").await;
    assert_eq!(update.error().unwrap().kind(), ErrorKind::Conflict);
    assert!(rig.gke.writes().is_empty());
}

#[tokio::test]
async fn a_refusal_in_a_set_stops_no_other_claim_and_keeps_the_earlier_version() {
    let rig = Rig::start().await;
    rig.want("web", 1);
    let refused = rig.fleet.replace_all([
        rig.claim("web", pool("renamed", 1)),
        rig.claim("api", pool("api", 2)),
        rig.claim("api", pool("api", 9)),
    ]);
    let kinds = Vec::from_iter(
        refused
            .iter()
            .map(|(name, error)| (name.as_str(), error.kind())),
    );
    assert_eq!(
        kinds,
        [
            ("api", ErrorKind::InvalidInput),
            ("web", ErrorKind::Conflict)
        ]
    );
    rig.all_ready().await;
    let nodes = ["web", "renamed", "api"].map(|name| rig.nodes(name));
    assert_eq!(nodes, [Some(1), None, Some(2)]);
}

#[tokio::test]
async fn a_change_that_needs_consent_is_reported_with_its_plan_until_it_has_it() {
    let mut rig = Rig::start().await;
    rig.want("web", 3);
    rig.all_ready().await;
    rig.want("web", 1);
    let held = rig.update(|it| it.error().is_some()).await;
    assert_eq!(held.error().unwrap().kind(), ErrorKind::ConsentRequired);
    assert!(held.plan().unwrap().to_string().contains("nodeCount"));

    let desired = DesiredPool::builder(pool("web", 1)).allow(Allow::RemoveNodes);
    rig.fleet.set(rig.claim("web", desired.build())).unwrap();
    rig.all_ready().await;
    assert_eq!(rig.nodes("web"), Some(1));
}

#[tokio::test]
async fn a_new_claim_waits_for_the_write_of_the_removed_one() {
    let rig = Rig::start().await;
    let write = rig.inject(Fault::stall(CREATE));
    rig.want("web", 1);
    write.struck().await;
    let renamed = rig.claim("renamed", pool("web", 1));
    assert!(rig.fleet.replace_all([renamed]).is_empty());
    tokio::time::sleep(2 * OFTEN).await;
    write.lift();
    rig.all_ready().await;
    assert_eq!(rig.gke.writes(), ["create"]);
}
