//! From a spec and a live pool to the calls that make them match. No I/O, clock or randomness.
//!
//! `rules` is the table of fields. Its rows point into `compare`, `taints`, `size` and `effect`,
//! `planner` turns the rows that differ into ordered steps, and `peak` counts their nodes.

mod compare;
mod creation;
mod display;
mod effect;
mod impact;
mod machine;
mod matching;
mod merge;
mod peak;
mod planner;
mod replacement;
mod rules;
mod size;
mod spelling;
mod step;
pub(crate) mod taints;

use gcp_types::internal::FormatVersion;
use serde::{Deserialize, Serialize};

pub use impact::{Allow, Impact};
pub(crate) use merge::merged;
pub use peak::Peak;
pub use planner::plan;
pub(crate) use planner::{differences, plan_amid};
pub(crate) use replacement::{REPLACEMENT, check_pod_range, declared_size};
pub(crate) use size::NODE_COUNT;
pub use step::{ApiCall, Change, PlanStep};

use crate::{NodePoolSpec, PoolId};

/// The steps that make one pool match a spec, in their order.
///
/// It prints as a diff. It serialises with a `formatVersion`, so one process can plan, a person
/// review, and another process apply. That form has the spec, with the values of any registry headers.
///
/// Applying does not trust the stored steps: it plans again from the spec, and gives
/// [`Conflict`](crate::ErrorKind::Conflict) unless the pool, its etag, the steps and their impacts are
/// the same. So any update of the pool, an auto-upgrade included, makes a plan stale, while the
/// number of nodes counts only if a step changes it. After a failed step, plan again. Whoever can
/// edit a stored plan can swap its spec and steps together, so keep it where only reviewers can write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[must_use = "a plan changes nothing until it is applied"]
pub struct Plan {
    format_version: FormatVersion,
    pool: PoolId,
    spec: NodePoolSpec,
    etag: Option<String>,
    steps: Vec<PlanStep>,
    peak: Option<Peak>,
    notices: Vec<Notice>,
}

impl Plan {
    /// The pool that it is for. With a name prefix, that is the pool found, or else the one to make.
    pub fn pool(&self) -> &PoolId {
        &self.pool
    }

    /// The spec that it was made from.
    pub fn spec(&self) -> &NodePoolSpec {
        &self.spec
    }

    /// The steps, in their order.
    pub fn steps(&self) -> &[PlanStep] {
        &self.steps
    }

    /// Whether there is nothing to do. The pool may still be unhealthy: see the notices.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The worst impact of any step, which is the consent that applying needs.
    pub fn impact(&self) -> Impact {
        self.steps
            .iter()
            .map(PlanStep::impact)
            .max()
            .unwrap_or(Impact::KeepNodes)
    }

    /// The most that the plan needs at any moment beyond the nodes that exist now.
    ///
    /// There is none if it depends on a size or on zones that are not known.
    pub fn peak(&self) -> Option<&Peak> {
        self.peak.as_ref()
    }

    /// Differences that are left alone on purpose, and trouble with the pool.
    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }

    pub(crate) fn add_notice(&mut self, field: &str, message: String) {
        let field = field.to_owned();
        self.notices.push(Notice { field, message });
    }

    /// Whether both were made from the same pool in the same state, and say the same.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        (&self.pool, &self.etag) == (&other.pool, &other.etag)
            && self.steps.len() == other.steps.len()
            && std::iter::zip(&self.steps, &other.steps).all(|(a, b)| a.is_same_as(b))
    }
}

/// Something that a plan's reader should know, and that no step deals with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    field: String,
    message: String,
}

impl Notice {
    /// The path of the field that it is about, such as `version`.
    pub fn field(&self) -> &str {
        &self.field
    }

    /// What there is to know.
    pub fn message(&self) -> &str {
        &self.message
    }
}
