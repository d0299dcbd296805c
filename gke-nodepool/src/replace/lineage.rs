//! Which of a cluster's pools are a spec's, and which of them succeeds which.

use gcp_types::Result;

use super::mark::{Mark, require_known_format};
use super::{interim_name, stands_in_for};
use crate::observe::Roster;
use crate::{NodePoolSpec, ObservedPool};

#[derive(Clone, Copy, Debug)]
pub(super) enum Lineage<'a> {
    Absent,
    Alone(&'a ObservedPool),
    Pair {
        old: &'a ObservedPool,
        new: &'a ObservedPool,
    },
    /// The pool with the spec's name is neither the one that the interim pool replaces nor its heir.
    Estranged {
        named: &'a ObservedPool,
        interim: &'a ObservedPool,
    },
}

impl<'a> Lineage<'a> {
    /// Fails if several pools have the mark of a name prefix, and nothing links them, or if one that
    /// may be the spec's has a replacement mark in another format.
    pub(super) fn of(spec: &NodePoolSpec, roster: &'a Roster) -> Result<Self> {
        let named = roster.named(spec.id().name());
        named.into_iter().try_for_each(require_known_format)?;
        if let Some(prefix) = spec.name_prefix() {
            let marked = roster.marked(prefix);
            marked.iter().copied().try_for_each(require_known_format)?;
            let pair = match (marked.as_slice(), named) {
                ([one, other], _) => Self::pair(one, other),
                // A pool can be the spec's by its name alone.
                ([marked], Some(named)) if marked.id() != named.id() => Self::pair(marked, named),
                _ => None,
            };
            return match pair {
                Some(pair) => Ok(pair),
                None => Ok(roster.pool_of(spec)?.map_or(Self::Absent, Self::Alone)),
            };
        }
        let interim = roster.named(&interim_name(spec.id().name())?);
        interim.into_iter().try_for_each(require_known_format)?;
        Ok(
            match (named, interim.filter(|it| stands_in_for(it, spec))) {
                (None, None) => Self::Absent,
                (Some(pool), None) | (None, Some(pool)) => Self::Alone(pool),
                (Some(named), Some(interim)) => {
                    Self::pair(named, interim).unwrap_or(Self::Estranged { named, interim })
                }
            },
        )
    }

    fn pair(one: &'a ObservedPool, other: &'a ObservedPool) -> Option<Self> {
        let mut orders = [(other, one), (one, other)].into_iter();
        let (old, new) =
            orders.find(|(old, new)| Mark::on(new).is_some_and(|it| it.replaces(old)))?;
        Some(Self::Pair { old, new })
    }

    /// The successor comes first.
    pub(super) fn members(self) -> Vec<&'a ObservedPool> {
        match self {
            Self::Absent => Vec::new(),
            Self::Alone(pool) => vec![pool],
            Self::Pair { old, new } => vec![new, old],
            Self::Estranged { named, interim } => vec![interim, named],
        }
    }
}
