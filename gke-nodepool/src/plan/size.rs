//! The fields that decide how many nodes there are: count, zones and autoscaling.

use std::collections::BTreeMap;

use gcp_types::{Error, ErrorKind};
use serde_json::Value;

use super::Impact;
use super::compare::{Field, Verdict, words};
use super::effect::removes_if;
use super::matching::{overlay, satisfies};
use crate::{ObservedPool, json};

/// The spec's node count. The API's `NodePool` has no such field.
pub(crate) const NODE_COUNT: &str = "nodeCount";

/// The keys of the minimum and the maximum: per zone, and in total.
const LIMITS: [[&str; 2]; 2] = [
    ["minNodeCount", "maxNodeCount"],
    ["totalMinNodeCount", "totalMaxNodeCount"],
];

/// Declaring a limit per zone drops the totals, and the reverse. Its undeclared partner stays.
pub(super) fn autoscaling(field: &Field<'_>) -> Verdict {
    let declares = |pair: &[&str; 2]| pair.iter().any(|key| field.want.get(key).is_some());
    let is_dropped = |key: &str| {
        LIMITS
            .iter()
            .filter(|pair| pair.contains(&key))
            .any(|pair| {
                field.live["enabled"] != true || (!declares(pair) && LIMITS.iter().any(declares))
            })
    };
    let new = if field.eventual("autoscaling.enabled") == true {
        overlay(
            field.key,
            &json::without(field.live, is_dropped),
            field.want,
        )
    } else {
        let mut off = json::without(field.want, |key| key != "autoprovisioned");
        json::put(&mut off, "enabled", false.into());
        off
    };
    let has_other_limits = new["enabled"] == true
        && LIMITS
            .as_flattened()
            .iter()
            .any(|key| count(&new[key]) != count(&field.live[key]));
    if satisfies(field.key, field.live, &new) && !has_other_limits {
        return Verdict::Same;
    }
    let is_range = |[min, max]: &[&str; 2]| count(&new[max]) >= count(&new[min]).max(1);
    if new["enabled"] == true && !LIMITS.iter().any(is_range) {
        let message =
            "with the pool's own limits, autoscaling has no maximum, or one below the minimum";
        let error = Error::new(ErrorKind::InvalidInput, message);
        return Verdict::Unknown(error.with_advice("declare both the minimum and the maximum"));
    }
    Verdict::Differs {
        old: field.live.clone(),
        send: new.clone(),
        new,
    }
}

/// A maximum below the pool's size lets the autoscaler remove nodes that are in use.
pub(super) fn of_autoscaling(field: &Field<'_>) -> Impact {
    if field.eventual("autoscaling.enabled") != true {
        return Impact::KeepNodes;
    }
    let sizes = Sizes::of(field.pool);
    let is_exceeded = |key: &str, size: Option<u64>| {
        let (new, old) = (count(&field.want[key]), count(&field.live[key]));
        let is_no_stricter = field.live["enabled"] == true && (1..=new).contains(&old);
        new > 0 && !is_no_stricter && size.is_none_or(|size| size > new)
    };
    removes_if(
        is_exceeded("maxNodeCount", sizes.as_ref().map(Sizes::largest))
            || is_exceeded("totalMaxNodeCount", sizes.as_ref().map(Sizes::total)),
    )
}

pub(super) fn of_locations(field: &Field<'_>) -> Impact {
    removes_if(!words(field.live).is_subset(&words(field.want)))
}

pub(super) fn node_count(field: &Field<'_>) -> Verdict {
    if field.eventual("autoscaling.enabled") == true {
        return Verdict::Same;
    }
    let Some(sizes) = eventual_sizes(field) else {
        let message = "nodeCount cannot be compared, because the pool's size is not known";
        return Verdict::Unknown(Error::new(ErrorKind::Permission, message).with_advice(
            "grant compute.instanceGroupManagers.get and .list, or set initial_node_count in its place",
        ));
    };
    if sizes
        .by_zone
        .values()
        .all(|size| *size == count(field.want))
    {
        return Verdict::Same;
    }
    if field.pool.has_both_colours() {
        return Verdict::Held(
            "it is not compared while a blue-green upgrade doubles the nodes".into(),
        );
    }
    let old = match sizes.largest() {
        size if sizes.by_zone.values().all(|other| *other == size) => size.into(),
        _ => sizes.by_zone.into_iter().collect(),
    };
    field.differs(old, field.want.clone())
}

pub(super) fn of_node_count(field: &Field<'_>) -> Impact {
    removes_if(eventual_sizes(field).is_none_or(|sizes| sizes.largest() > count(field.want)))
}

/// The sizes that the pool would have with the spec's zones, and no resize.
fn eventual_sizes(field: &Field<'_>) -> Option<Sizes> {
    let mut sizes = Sizes::of(field.pool)?;
    sizes.move_zones(
        &field.pool.as_json()["locations"],
        field.eventual("locations"),
    );
    Some(sizes)
}

pub(super) fn count(value: &Value) -> u64 {
    json::count(value).unwrap_or(0)
}

#[derive(Clone, PartialEq)]
pub(super) struct Sizes {
    by_zone: BTreeMap<String, u64>,
    of_new_zone: u64,
}

impl Sizes {
    pub(super) fn of(pool: &ObservedPool) -> Option<Self> {
        let counts = pool.counts_by_zone()?.iter();
        Some(Self {
            by_zone: counts
                .map(|(zone, size)| (zone.to_string(), u64::from(*size)))
                .collect(),
            of_new_zone: pool.initial_node_count().into(),
        })
    }

    pub(super) fn largest(&self) -> u64 {
        self.by_zone.values().copied().max().unwrap_or(0)
    }

    pub(super) fn total(&self) -> u64 {
        self.by_zone.values().sum()
    }

    /// The size of a successor in the zones of `later`: even, and no smaller in a zone or in all.
    pub(super) fn of_successor(&self, later: &Self, least: impl Fn(u32) -> u32) -> u64 {
        let zones = later.by_zone.len().max(1) as u64;
        self.largest()
            .max(least(zones.try_into().unwrap_or(u32::MAX)).into())
            .max(self.total().div_ceil(zones))
            .saturating_mul(zones)
    }

    pub(super) fn lost_in(&self, later: &Self) -> u64 {
        let left = |zone| later.by_zone.get(zone).copied().unwrap_or(0);
        self.by_zone
            .iter()
            .map(|(zone, size)| size.saturating_sub(left(zone)))
            .sum()
    }

    pub(super) fn resize(&mut self, size: u64) {
        self.by_zone.values_mut().for_each(|old| *old = size);
        self.of_new_zone = size;
    }

    pub(super) fn move_zones(&mut self, old: &Value, new: &Value) {
        let (old, new) = (words(old), words(new));
        for dropped in old.difference(&new) {
            self.by_zone.remove(*dropped);
        }
        for added in new.difference(&old) {
            self.by_zone.insert((*added).to_owned(), self.of_new_zone);
        }
    }
}
