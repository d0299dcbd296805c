//! What a replacement still owes a pool. It is a node label, which an update can add and remove.
//!
//! A successor has one from its creation, and the old pool from before it is first changed. So
//! whichever of them is left alone says how it is to be put right.

use std::fmt;

use gcp_types::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use crate::observe::BUDGETS;
use crate::{ObservedPool, json};

pub(crate) const NOTE_LABEL: &str = "gke-nodepool/unfinished";

const FORMAT: &str = "v1";

const LIMITS: [&str; 4] = [
    "minNodeCount",
    "maxNodeCount",
    "totalMinNodeCount",
    "totalMaxNodeCount",
];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Note {
    /// The nodes that each zone is owed.
    pub(super) nodes: u32,
    pub(super) respects_budgets: bool,
    /// Null if the pool is not to autoscale.
    autoscaling: Value,
}

impl Note {
    /// The note that is written on the pool.
    pub(super) fn on(pool: &ObservedPool) -> Result<Option<Self>> {
        let unreadable = |text: &str| {
            let message = format!("{} has the label {NOTE_LABEL}={text:?}", pool.id());
            Error::new(ErrorKind::Conflict, format!("{message}, which this release cannot read"))
                .with_advice("finish with the release that wrote it, or remove the label and check the pool's autoscaling")
        };
        let read = |text| Self::parse(text).ok_or_else(|| unreadable(text));
        label(pool).as_str().map(read).transpose()
    }

    /// The pool's own settings: the live ones, unless a replacement has set them aside.
    pub(super) fn of(pool: &ObservedPool) -> Result<Self> {
        let mut note = Self::on(pool)?.unwrap_or(Self {
            nodes: 0,
            respects_budgets: pool.respects_budgets(),
            autoscaling: Value::Null,
        });
        if pool.autoscaling().enabled() {
            note.autoscaling = pool.as_json()["autoscaling"].clone();
        }
        Ok(note)
    }

    pub(super) fn owing(self, nodes: u32) -> Self {
        Self { nodes, ..self }
    }

    pub(super) fn is_written_on(&self, pool: &ObservedPool) -> bool {
        *label(pool) == self.to_string()
    }

    fn parse(text: &str) -> Option<Self> {
        let parts: Vec<&str> = text.split('.').collect();
        let [FORMAT, nodes, respects_budgets, rest @ ..] = parts.as_slice() else {
            return None;
        };
        let mut autoscaling = Value::Null;
        if let [policy, is_provisioned, limits @ ..] = rest {
            autoscaling = json!({"enabled": true});
            if !policy.is_empty() {
                autoscaling["locationPolicy"] = json!(policy);
            }
            if is_provisioned.parse().ok()? {
                autoscaling["autoprovisioned"] = json!(true);
            }
            for (key, limit) in LIMITS.iter().zip(limits) {
                if let limit @ 1.. = limit.parse::<u32>().ok()? {
                    autoscaling[key] = json!(limit);
                }
            }
        }
        [0, 2 + LIMITS.len()].contains(&rest.len()).then_some(Self {
            nodes: nodes.parse().ok()?,
            respects_budgets: respects_budgets.parse().ok()?,
            autoscaling,
        })
    }
}

/// Such as `v1.3.false.BALANCED.false.1.9.0.0`. A label's value has up to 63 characters.
impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{FORMAT}.{}.{}", self.nodes, self.respects_budgets)?;
        let autoscaling = &self.autoscaling;
        if autoscaling.is_null() {
            return Ok(());
        }
        let policy = json::text(&autoscaling["locationPolicy"]);
        write!(f, ".{policy}.{}", autoscaling["autoprovisioned"] == true)?;
        let limit = |key| json::count(&autoscaling[key]).unwrap_or(0);
        LIMITS
            .iter()
            .try_for_each(|key| write!(f, ".{}", limit(key)))
    }
}

fn label(pool: &ObservedPool) -> &Value {
    &json::at(pool.as_json(), "config.labels")[NOTE_LABEL]
}

pub(super) fn has_note(pool: &ObservedPool) -> bool {
    label(pool).is_string()
}

/// The pool without a replacement's passing changes, which are no drift.
pub(crate) fn as_it_was(pool: &ObservedPool) -> Result<ObservedPool> {
    let note = Note::of(pool)?;
    let mut own = pool.as_json().clone();
    json::retain(&mut own, "config.labels", |key| key != NOTE_LABEL);
    if !note.respects_budgets {
        json::remove(&mut own, BUDGETS);
    }
    if !note.autoscaling.is_null() {
        json::put(&mut own, "autoscaling", note.autoscaling);
    }
    let own = ObservedPool::from_json(pool.id().clone(), own);
    Ok(match pool.counts_by_zone() {
        Some(counts) => own.with_node_counts(counts.clone()),
        None => own,
    })
}
