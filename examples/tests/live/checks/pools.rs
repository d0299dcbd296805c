//! What GKE does with node pools. A pool has no nodes unless the check is about them.

use gke_nodepool::{Allow, NodeConfig, NodePoolSpec, NodePools, ProvisioningModel};
use reqwest::Method;
use serde_json::{Value, json};

use crate::failure::{Checked, expect, expect_invalid, expect_refusal, expect_valid, need};
use crate::lab::Lab;
use crate::rest::{items, text};

async fn create(lab: &Lab, name: &str, mut pool: Value) -> Checked<Value> {
    pool["name"] = name.into();
    pool["config"]["diskSizeGb"] = 30.into();
    let pools = format!("{}/nodePools", lab.cluster().await?);
    lab.rest.create(&pools, &json!({"nodePool": pool})).await
}

async fn path(lab: &Lab, name: &str) -> Checked<String> {
    Ok(format!("{}/nodePools/{name}", lab.cluster().await?))
}

/// Makes a pool that a check needs, and gives its path.
async fn pool(lab: &Lab, name: &str, body: Value) -> Checked<String> {
    create(lab, name, body).await?;
    path(lab, name).await
}

async fn update(lab: &Lab, pool: &str, body: Value) -> Checked<Value> {
    lab.rest.change(Method::PUT, pool, &body).await
}

async fn relabel(lab: &Lab, pool: &str, value: &str) -> Checked<Value> {
    let body = json!({"labels": {"labels": {"note": value}}});
    lab.rest.send(Method::PUT, pool, &body).await
}

/// GKE's taint is assumed to have this key. A pool that shows none decides nothing.
async fn expect_taint(lab: &Lab, pool: &str, key: &str) -> Checked {
    let taints = lab.rest.get(pool).await?["config"]["taints"].take();
    let is_known = |taint: &Value| taint["key"] == key && taint["effect"] == "NO_SCHEDULE";
    expect(
        items(&taints).iter().all(is_known),
        format!("the taints are {taints}"),
    )?;
    need(!items(&taints).is_empty(), "the pool shows no taint")
}

fn expect_link(link: &Value, name: &str) -> Checked {
    let is_meant = text(link).rsplit('/').next() == Some(name);
    expect(is_meant, format!("{name} came back as {link}"))
}

pub(super) async fn taken_pool_name(lab: &Lab) -> Checked {
    create(lab, "taken", json!({})).await?;
    expect_refusal(create(lab, "taken", json!({})).await, |it| it.status == 409)
}

pub(super) async fn pool_limits(lab: &Lab) -> Checked {
    let pods = |most: &str| json!({"maxPodsConstraint": {"maxPodsPerNode": most}});
    expect_valid(create(lab, "eight", pods("8")).await)?;
    expect_invalid(create(lab, "seven", pods("7")).await, "pods")?;
    let stuck =
        json!({"upgradeSettings": {"strategy": "SURGE", "maxSurge": 0, "maxUnavailable": 0}});
    expect_invalid(create(lab, "stuck", stuck).await, "surge")
}

pub(super) async fn busy_cluster(lab: &Lab) -> Checked {
    let pool = pool(lab, "busy", json!({})).await?;
    let first = relabel(lab, &pool, "first").await?;
    let second = relabel(lab, &pool, "second").await;
    let has_overlapped = lab.rest.refresh(&first).await?["status"] != "DONE";
    need(
        second.is_err() || has_overlapped,
        "the first update ended too soon",
    )?;
    expect_refusal(second, |it| {
        let says = |words| it.message.contains(words);
        let is_busy = says("incompatible operation") || says("is currently");
        (it.has_code("FAILED_PRECONDITION") && is_busy)
            || (it.status == 429 && says("concurrent operations"))
    })
}

pub(super) async fn write_shows_at_once(lab: &Lab) -> Checked {
    let pool = pool(lab, "shown", json!({})).await?;
    let started = relabel(lab, &pool, "new").await?;
    let listed = lab.rest.get(&lab.in_gke("operations")).await?;
    let is_it = |operation: &Value| {
        operation["name"] == started["name"]
            && text(&operation["targetLink"]).ends_with("/nodePools/shown")
    };
    let is_listed = items(&listed["operations"]).iter().any(is_it);
    expect(is_listed, "the update is not among the pool's operations")
}

pub(super) async fn sandbox_taint(lab: &Lab) -> Checked {
    const KEY: &str = "sandbox.gke.io/runtime";
    let config = json!({"machineType": "e2-standard-2", "sandboxConfig": {"type": "GVISOR"}});
    let pool = pool(lab, "sandbox", json!({"config": config})).await?;
    expect_taint(lab, &pool, KEY).await?;
    let ours = json!({"key": "ours", "value": "yes", "effect": "NO_SCHEDULE"});
    expect_valid(update(lab, &pool, json!({"taints": {"taints": [ours]}})).await)?;
    let taints = lab.rest.get(&pool).await?["config"]["taints"].take();
    let is_kept = items(&taints).iter().any(|taint| taint["key"] == KEY);
    expect(is_kept, "the update removed gVisor's taint")
}

pub(super) async fn beta_local_ssds(lab: &Lab) -> Checked {
    let mut seen = Vec::new();
    for (version, name, field) in [
        ("", "ssd-v1", "ephemeralStorageLocalSsdConfig"),
        ("v1beta1/", "ssd-beta", "ephemeralStorageConfig"),
    ] {
        let config = json!({"machineType": "n1-standard-2", field: {"localSsdCount": 1}});
        let pools = format!("{version}{}/nodePools", lab.cluster().await?);
        lab.rest
            .create(
                &pools,
                &json!({"nodePool": {"name": name, "config": config}}),
            )
            .await?;
        let pool = lab.rest.get(&path(lab, name).await?).await?;
        let group = lab.rest.get(text(&pool["instanceGroupUrls"][0])).await?;
        let node = lab.rest.get(text(&group["instanceTemplate"])).await?["properties"].take();
        let ssds = items(&node["disks"])
            .iter()
            .filter(|disk| disk["type"] == "SCRATCH");
        let interfaces: Vec<_> = ssds.map(|disk| disk["interface"].clone()).collect();
        // The label by which GKE marks nodes whose ephemeral storage is on local SSDs.
        let label = "cloud.google.com/gke-ephemeral-storage-local-ssd=true";
        seen.push((interfaces, node["metadata"].to_string().contains(label)));
    }
    need(!seen[0].0.is_empty(), "the template shows no local SSD")?;
    expect(seen[0] == seen[1], format!("v1 and v1beta1 gave {seen:?}"))
}

pub(super) async fn placement_by_name(lab: &Lab) -> Checked {
    let policy = json!({"groupPlacementPolicy": {"collocation": "COLLOCATED"}});
    lab.make(&lab.regional("resourcePolicies"), "compact", policy)
        .await?;
    let name = lab.name("compact");
    let body = json!({"config": {"machineType": "n2-standard-2"}, "placementPolicy": {"policyName": name}});
    expect_valid(create(lab, "placed", body).await)?;
    let live = lab.rest.get(&path(lab, "placed").await?).await?;
    expect_link(&live["placementPolicy"]["policyName"], &name)
}

pub(super) async fn additional_networks(lab: &Lab) -> Checked {
    lab.new_network("second", "192.168.10.0/24").await?;
    let name = lab.name("second");
    let network = json!({"additionalNodeNetworkConfigs": [{"network": name, "subnetwork": name}]});
    expect_valid(create(lab, "two-networks", json!({"networkConfig": network})).await)?;
    let live = lab.rest.get(&path(lab, "two-networks").await?).await?["networkConfig"].take();
    for field in ["network", "subnetwork"] {
        expect_link(&live["additionalNodeNetworkConfigs"][0][field], &name)?;
    }

    // A refusal may quote the name, so that must not hold the topic.
    let plain = pool(lab, "plain", json!({})).await?;
    match update(lab, &plain, json!({"nodeNetworkConfig": network})).await {
        Ok(_) => {
            let live = lab.rest.get(&plain).await?["networkConfig"].take();
            let added = items(&live["additionalNodeNetworkConfigs"]);
            expect(added.is_empty(), "a network was added in place")
        }
        refused => expect_invalid(refused, "network"),
    }
}

pub(super) async fn silent_updates(lab: &Lab) -> Checked {
    let config =
        json!({"machineType": "e2-standard-4", "workloadMetadataConfig": {"mode": "GCE_METADATA"}});
    let pool = pool(
        lab,
        "silent",
        json!({"initialNodeCount": 1, "config": config}),
    )
    .await?;
    let node = async || {
        let group = lab.rest.get(&pool).await?["instanceGroupUrls"][0].take();
        let list = format!("{}/listManagedInstances", text(&group));
        let id = lab.rest.post(&list, &Value::Null).await?["managedInstances"][0]["id"].take();
        need(id.is_string(), "the pool has no node").map(|()| id)
    };
    let mut kept = Vec::new();
    for (field, value) in [
        ("workloadMetadataConfig", json!({"mode": "GKE_METADATA"})),
        (
            "loggingConfig",
            json!({"variantConfig": {"variant": "MAX_THROUGHPUT"}}),
        ),
        ("nodeNetworkConfig", json!({"enablePrivateNodes": true})),
    ] {
        let before = node().await?;
        expect_valid(update(lab, &pool, json!({field: value})).await)?;
        kept.extend((node().await? == before).then_some(field));
    }
    lab.rest.delete(&pool).await?;
    expect(kept.is_empty(), format!("the node was kept by {kept:?}"))
}

/// Through `gke-nodepool`: made, changed in place, rolled, replaced and deleted.
pub(super) async fn pool_life(lab: &Lab) -> Checked {
    use ProvisioningModel::{OnDemand, Spot};

    lab.cluster().await?;
    let (pools, cancel) = (NodePools::new(&lab.rest.cloud), &lab.rest.cancel);
    let mut last = None;
    for (tier, machine, model, allow) in [
        ("a", "e2-medium", OnDemand, Allow::KeepNodes),
        ("b", "e2-medium", OnDemand, Allow::KeepNodes),
        ("b", "e2-standard-2", OnDemand, Allow::RecreateNodes),
        ("b", "e2-standard-2", Spot, Allow::ReplacePool),
    ] {
        let nodes = NodeConfig::builder()
            .machine_type(machine)
            .provisioning_model(model);
        let spec = NodePoolSpec::builder()
            .project(lab.rest.project.as_str())
            .location(lab.zone.as_str())
            .cluster(lab.name("gke"))
            .name_prefix("life-")
            .node_count(1)
            .config(nodes.disk_size_gb(30).labels([("tier", tier)]).build())
            .build()?;
        let plan = pools.plan(&spec).await?;
        (lab.say)(&plan.to_string());
        expect(!plan.is_empty(), "a change plans nothing")?;
        let applied = pools.apply(plan, allow).cancelled_by(cancel).await?;
        last = Some(applied.id().clone());
        let again = pools.plan(&spec).await?;
        expect(
            again.is_empty(),
            format!("an applied spec still plans {again}"),
        )?;
    }
    pools
        .delete(last.expect("a pool"))
        .cancelled_by(cancel)
        .await?;
    let listed = lab
        .rest
        .get(&format!("{}/nodePools", lab.cluster().await?))
        .await?;
    let is_left = |pool: &Value| text(&pool["name"]).starts_with("life-");
    expect(
        !items(&listed["nodePools"]).iter().any(is_left),
        "a pool is left",
    )
}

pub(super) async fn arm_taint(lab: &Lab) -> Checked {
    let pool = pool(
        lab,
        "arm",
        json!({"config": {"machineType": "t2a-standard-1"}}),
    )
    .await?;
    expect_taint(lab, &pool, "kubernetes.io/arch").await
}

fn gpus(kind: &str, count: &str) -> Value {
    json!([{"acceleratorType": kind, "acceleratorCount": count}])
}

async fn t4_pool(lab: &Lab, name: &str) -> Checked<String> {
    let config =
        json!({"machineType": "n1-standard-4", "accelerators": gpus("nvidia-tesla-t4", "1")});
    pool(lab, name, json!({"config": config})).await
}

pub(super) async fn gpu_pool(lab: &Lab) -> Checked {
    let pool = t4_pool(lab, "gpu").await?;
    let tainted = expect_taint(lab, &pool, "nvidia.com/gpu").await;
    expect_valid(
        update(
            lab,
            &pool,
            json!({"accelerators": gpus("nvidia-tesla-t4", "2")}),
        )
        .await,
    )?;
    let live = lab.rest.get(&pool).await?["config"]["accelerators"].take();
    expect(
        live[0]["acceleratorCount"] == "2",
        format!("the pool has {live}"),
    )?;
    tainted
}

pub(super) async fn gpu_machine_change(lab: &Lab) -> Checked {
    let pool = t4_pool(lab, "t4-to-l4").await?;
    expect_valid(update(lab, &pool, json!({"machineType": "g2-standard-4"})).await)?;
    expect_valid(update(lab, &pool, json!({"accelerators": gpus("nvidia-l4", "1")})).await)
        .map(drop)
}
