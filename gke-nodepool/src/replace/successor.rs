//! The pool to create: the old one under the spec, less what GKE wrote into it.

use gcp_types::Result;
use serde_json::{Value, json};

use super::mark::{MARK_PATH, Mark, successor_id};
use super::note::{NOTE_LABEL, Note, as_it_was};
use super::write::Write;
use crate::plan::{self, taints};
use crate::spec::{MARK_PREFIX, OUTPUTS, SANDBOX_KEY};
use crate::{ApiCall, NodePoolSpec, ObservedPool, Replacement, json};

/// What GKE derives from other fields, or fills in by itself.
const DERIVED: &[&str] = &[
    "kubeletCertInfo",
    "config.bootDisk.diskType",
    "config.bootDisk.sizeGb",
    "config.effectiveCgroupMode",
    "config.nodeImageConfig",
    "config.workloadMetadataConfig.nodeMetadata",
    "maintenancePolicy.exclusionUntilEndOfSupport.endTime",
    "maintenancePolicy.exclusionUntilEndOfSupport.startTime",
    "management.upgradeOptions",
    "networkConfig.networkTierConfig",
    "networkConfig.podIpv4CidrBlock",
    "networkConfig.podIpv4RangeUtilization",
];

/// If the spec sets the first field, the old pool's value of the second would contradict it.
const DISPLACED: &[(&str, &str)] = &[
    ("config.bootDisk.diskType", "config.diskType"),
    ("config.bootDisk.sizeGb", "config.diskSizeGb"),
    ("config.preemptible", "config.spot"),
    ("config.spot", "config.preemptible"),
    ("networkConfig.createPodRange", "networkConfig.podRange"),
];

pub(super) fn create(spec: &NodePoolSpec, old: &ObservedPool) -> Result<Write> {
    plan::check_pod_range(spec, old)?;
    let id = successor_id(spec, old)?;
    let mut pool = plan::merged(spec, &as_it_was(old)?)?;
    drop_what_is_gkes(&mut pool, spec, old);

    let owed = nodes_for(spec, old, json::items(&pool["locations"]).len())?;
    let nodes = match spec.replacement() {
        Replacement::CreateFirst => owed,
        Replacement::DeleteFirst => 0,
    };
    json::put(&mut pool, "name", id.name().as_str().into());
    json::put(&mut pool, "initialNodeCount", nodes.into());
    // The autoscaler would remove the new nodes while they are still idle.
    json::remove(&mut pool, "autoscaling");
    let note = Note::of(old)?.owing(owed).to_string();
    json::put(
        &mut pool,
        &format!("config.labels.{NOTE_LABEL}"),
        note.into(),
    );
    let mark = json!(Mark::new(spec, &id, old)).to_string();
    json::put(&mut pool, MARK_PATH, mark.into());
    spec.add_prefix_mark(&mut pool);
    Ok(Write {
        doing: format!("creating {} to succeed {}", id.name(), old.name()),
        pool: id,
        call: ApiCall::Create,
        body: json!({"nodePool": pool}),
    })
}

/// The nodes that each of a successor's zones needs, so that none has fewer than before, and
/// neither has the pool as a whole, nor fewer than the spec asks for.
///
/// GKE takes one count for all zones.
pub(super) fn nodes_for(spec: &NodePoolSpec, old: &ObservedPool, zones: usize) -> Result<u32> {
    let owed = Note::of(old)?.nodes;
    let sizes = old.counts_by_zone().into_iter().flatten();
    let sizes = sizes.map(|(_, size)| owed.max(*size));
    let total = sizes.clone().fold(0, u32::saturating_add);
    let zones = u32::try_from(zones.max(1)).unwrap_or(u32::MAX);
    let least = plan::declared_size(spec, &as_it_was(old)?, zones).max(owed);
    Ok(sizes.fold(least, u32::max).max(total.div_ceil(zones)))
}

/// GKE refuses its own taints in a new pool, yet does not always add them. This adds those that
/// the spec declares, and the GPU taint if the old pool has it, before pods are moved.
pub(super) fn add_held_taints(
    spec: &NodePoolSpec,
    old: &ObservedPool,
    new: &ObservedPool,
) -> Option<Write> {
    let [declared, olds, news] = [spec.as_json(), old.as_json(), new.as_json()]
        .map(|pool| json::items(json::at(pool, taints::PATH)));
    let inherited = olds.iter().filter(|taint| taint["key"] == taints::GPU);
    let missing = declared.iter().chain(inherited).find(|taint| {
        taints::may_come_with(&new.as_json()["config"], taint)
            && !news.iter().any(|other| taints::is_twin(other, taint))
    })?;
    let kept = news.iter().filter(|taint| taint["key"] != SANDBOX_KEY);
    Some(Write::taints(new, kept.chain([missing]).cloned().collect()))
}

fn drop_what_is_gkes(pool: &mut Value, spec: &NodePoolSpec, old: &ObservedPool) {
    let declared = |path: &str| json::at(spec.as_json(), path);
    let is_set = |path: &str| !declared(path).is_null() && declared(path) != false;
    let displaced = DISPLACED.iter().filter(|(by, _)| is_set(by));
    let paths = OUTPUTS.iter().chain(DERIVED);
    for path in paths.chain(displaced.map(|(_, path)| path)) {
        if declared(path).is_null() {
            json::remove(pool, path);
        }
    }
    json::retain(pool, "config.labels", |key| key != SANDBOX_KEY);
    json::retain(pool, "config.metadata", |key| !key.starts_with(MARK_PREFIX));
    json::retain(pool, "config.resourceLabels", |key| {
        !key.starts_with("goog-gke") || !declared("config.resourceLabels")[key].is_null()
    });

    // GKE refuses a taint that it adds itself, and one that came with the old hardware goes with it.
    let is_kept = |taint: &&Value| {
        let is_declared = json::items(declared(taints::PATH)).contains(taint);
        taint["key"] != SANDBOX_KEY
            && !taints::may_come_with(&pool["config"], taint)
            && (is_declared || !taints::may_come_with(&old.as_json()["config"], taint))
    };
    let all = json::items(json::at(pool, taints::PATH));
    let kept = all.iter().filter(is_kept).cloned().collect();
    json::put(pool, taints::PATH, kept);
}
