//! Replaces a pool with a successor, one write at a time, with the cloud as the only state.
//!
//! A `mark` proves that a pool is a successor, and a `note` holds what is still to be put back.
//! `lineage` finds a spec's pools by them, `decide` picks the next write without I/O, and `advance`
//! does the reading and the sending, for `apply` and for the reconciler alike.

mod advance;
mod decide;
mod lineage;
mod mark;
mod note;
mod successor;
#[cfg(test)]
mod tests;
mod write;

use gcp_types::Result;

pub(crate) use advance::{MAX_FUTILE, Progress, advance};
use lineage::Lineage;
use mark::Mark;
pub(crate) use mark::{interim_name, require_known_format, stands_in_for};
pub(crate) use note::{NOTE_LABEL, as_it_was};

use crate::google::Google;
use crate::observe::{self, Roster};
use crate::{NodePoolSpec, ObservedPool, Plan, PoolName};

/// Whether a replacement has begun and not ended.
pub(crate) fn is_under_way(spec: &NodePoolSpec, roster: &Roster) -> bool {
    Lineage::of(spec, roster).is_ok_and(|lineage| match lineage {
        Lineage::Absent => false,
        Lineage::Alone(pool) => is_unfinished(spec, pool),
        Lineage::Pair { .. } | Lineage::Estranged { .. } => true,
    })
}

/// Whether a successor exists that was made from this very spec.
pub(crate) fn was_begun_for(spec: &NodePoolSpec, roster: &Roster) -> bool {
    let pools = members(spec, roster).unwrap_or_default();
    pools
        .into_iter()
        .filter_map(Mark::on)
        .any(|mark| mark.is_from(spec))
}

/// Whether a replacement made this pool.
pub(crate) fn is_successor(pool: &ObservedPool) -> bool {
    Mark::on(pool).is_some()
}

/// The pools of a spec that is known only by its pool's name and its name prefix.
pub(crate) fn left_by<'a>(
    name: &PoolName,
    prefix: Option<&str>,
    roster: &'a Roster,
) -> Vec<&'a ObservedPool> {
    let interim = interim_name(name).ok();
    let may_stand_in = |pool: &ObservedPool| {
        interim.as_ref() == Some(pool.id().name()) && require_known_format(pool).is_err()
    };
    let is_left = |pool: &&ObservedPool| {
        pool.id().name() == name
            || match prefix {
                Some(_) => pool.name_prefix() == prefix,
                None => Mark::on(pool).is_some_and(|mark| mark.is_for(name)) || may_stand_in(pool),
            }
    };
    roster.pools().filter(is_left).collect()
}

/// Whether the pool itself shows that it is part of a replacement.
pub(crate) fn is_unfinished(spec: &NodePoolSpec, pool: &ObservedPool) -> bool {
    note::has_note(pool) || stands_in_for(pool, spec)
}

/// The spec's pool and what a replacement has made beside it, the successor first.
pub(crate) fn members<'a>(
    spec: &NodePoolSpec,
    roster: &'a Roster,
) -> Result<Vec<&'a ObservedPool>> {
    Ok(Lineage::of(spec, roster)?.members())
}

/// The interim pool, if a pool that is no part of the replacement has taken the spec's name.
pub(crate) fn beside_a_stranger<'a>(
    spec: &NodePoolSpec,
    roster: &'a Roster,
) -> Option<&'a ObservedPool> {
    match Lineage::of(spec, roster) {
        Ok(Lineage::Estranged { interim, .. }) => Some(interim),
        _ => None,
    }
}

/// The spec's pool. Of two, it is the one that is being replaced.
pub(crate) fn serving<'a>(
    spec: &NodePoolSpec,
    roster: &'a Roster,
) -> Result<Option<&'a ObservedPool>> {
    Ok(members(spec, roster)?.pop())
}

/// The [`serving`] pool with its sizes, and the plan for it.
pub(crate) async fn survey(
    google: &Google,
    spec: &NodePoolSpec,
    roster: &Roster,
) -> Result<(Option<ObservedPool>, Plan)> {
    let pool = match serving(spec, roster)? {
        Some(pool) => Some(observe::with_counts(google, pool.clone()).await?),
        None => None,
    };
    let plan = crate::plan::plan_amid(spec, pool.as_ref(), is_under_way(spec, roster))?;
    Ok((pool, plan))
}
