//! The plan for a change that needs a new pool: one step, its warnings, and what is refused.

use std::net::Ipv4Addr;

use gcp_types::{Error, ErrorKind, Result};

use super::{Change, Impact, Notice, PlanStep};
use crate::replace::stands_in_for;
use crate::{NodePoolSpec, ObservedPool, Replacement, json};

/// The field of the warnings, and of the change that stands for a replacement under way.
pub(crate) const REPLACEMENT: &str = "replacement";

/// A successor is created with every change, so the steps become one, led by those that force it.
pub(super) fn fold(
    spec: &NodePoolSpec,
    pool: &ObservedPool,
    is_under_way: bool,
    steps: &mut Vec<PlanStep>,
    notices: &mut Vec<Notice>,
) -> Result<()> {
    let forcing = steps.pop_if(|step| step.impact == Impact::ReplacePool);
    if forcing.is_some() {
        check_pod_range(spec, pool)?;
    } else if !is_under_way {
        return Ok(());
    }
    let mut whole = forcing.unwrap_or_else(|| PlanStep::new(None, Impact::ReplacePool));
    let notice = |field: &str, message| Notice {
        field: field.to_owned(),
        message,
    };
    let fixed = |field| notice(field, "GKE cannot make this change in place".to_owned());
    notices.extend(whole.fields().map(fixed));
    notices.extend(warnings(spec, pool).map(|message| notice(REPLACEMENT, message)));
    if is_under_way {
        whole.changes.push(Change {
            field: REPLACEMENT.to_owned(),
            old: "unfinished".into(),
            new: "finished".into(),
        });
    }
    let others = steps.drain(..).flat_map(|step| step.changes);
    whole.changes.extend(others);
    steps.push(whole);
    Ok(())
}

fn warnings(spec: &NodePoolSpec, pool: &ObservedPool) -> impl Iterator<Item = String> {
    let has_prefix = spec.name_prefix().is_some();
    let order = match (spec.replacement(), has_prefix) {
        (Replacement::DeleteFirst, _) => {
            "the old nodes are deleted first, so pods wait for the new ones, which may be out of stock"
        }
        (_, true) => "the old pool is deleted once a successor of its size is running",
        (_, false) => "pods move twice, by way of an interim pool, so that the name survives",
    };
    let until = match has_prefix {
        true => "they select a label of your own, since the name changes",
        false => "the name is back",
    };
    let name = if has_prefix { pool.id() } else { spec.id() }.name();
    [
        order.to_owned(),
        "disruption budgets hold for an hour at most, and then the nodes go regardless".to_owned(),
        "local data is lost: emptyDir and hostPath volumes, and local SSDs".to_owned(),
        format!("pods that select cloud.google.com/gke-nodepool={name} will wait until {until}"),
    ]
    .into_iter()
}

/// The fewest nodes per zone that the spec itself asks for. `pool` is without passing changes.
pub(crate) fn declared_size(spec: &NodePoolSpec, pool: &ObservedPool, zones: u32) -> u32 {
    let declared = &spec.as_json()["autoscaling"];
    let limit = |key| json::count(&declared[key]).and_then(|it| it.try_into().ok());
    match declared["enabled"]
        .as_bool()
        .unwrap_or(pool.autoscaling().enabled())
    {
        true => limit("minNodeCount")
            .or(limit("totalMinNodeCount").map(|it: u32| it.div_ceil(zones.max(1)))),
        false => spec.node_count(),
    }
    .unwrap_or(0)
}

/// Refuses a pod range that two pools, which exist at the same time, would each have to create.
pub(crate) fn check_pod_range(spec: &NodePoolSpec, old: &ObservedPool) -> Result<()> {
    let network = &spec.as_json()["networkConfig"];
    if network["createPodRange"] != true {
        return Ok(());
    }
    let name = network["podRange"].as_str();
    let block = json::text(&network["podIpv4CidrBlock"]);
    let has_two_hops = spec.name_prefix().is_none() && !stands_in_for(old, spec);
    let old_block = old.network().pod_ipv4_cidr_block().unwrap_or_default();
    let range = match name {
        Some(name) if has_two_hops || old.network().pod_range() == Some(name) => name,
        _ if (has_two_hops && parse(block).is_some()) || overlap(block, old_block) => block,
        _ => return Ok(()),
    };
    let message = format!(
        "networkConfig.createPodRange: the change needs a new pool, and both pools would have to create the pod range {range}"
    );
    Err(Error::new(ErrorKind::InvalidInput, message).with_advice(
        "use a range that the subnetwork has already, or give the new range only a size, such as /14",
    ))
}

/// `None` for a bare size, whose place is GKE's choice.
fn parse(block: &str) -> Option<(u32, u32)> {
    let (address, length) = block.split_once('/')?;
    let address: Ipv4Addr = address.parse().ok()?;
    Some((address.to_bits(), length.parse().ok()?))
}

fn overlap(one: &str, other: &str) -> bool {
    let blocks = parse(one).zip(parse(other));
    blocks.is_some_and(|((a, m), (b, n))| (a ^ b).leading_zeros() >= m.min(n))
}
