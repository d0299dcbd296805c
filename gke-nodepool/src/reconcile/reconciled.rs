//! The result of a pass.

use std::time::Duration;

use gcp_types::internal::FormatVersion;
use gcp_types::{Error, GoDuration};
use serde::Serialize;
use serde_with::{As, FromInto};

use super::pass::{Ending, Goal, Pass};
use super::{DesiredPool, Status};
use crate::Plan;

/// What one pass found and did, and when the next is due.
///
/// It serialises with a `formatVersion`, under its methods' names in camel case; an error
/// inside has its own keys. The plan in that form has the spec, with the values of any registry headers.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use = "the next pass needs its status"]
pub struct Reconciled {
    pub(super) format_version: FormatVersion,
    pub(super) status: Status,
    #[serde(with = "As::<Option<FromInto<GoDuration>>>")]
    pub(super) come_back_in: Option<Duration>,
    #[serde(skip)]
    pub(super) period: Option<Duration>,
    pub(super) is_retired: bool,
    pub(super) error: Option<Error>,
    pub(super) plan: Option<Plan>,
}

impl Reconciled {
    /// The result of a pass that could read nothing.
    pub(crate) fn failed(desired: &DesiredPool, last: Option<&Status>, error: Error) -> Self {
        Pass::new(Goal::Converge, desired, last).end(Ending::Failed(error))
    }

    /// For a pool at rest, the interval that the pause was drawn from.
    pub(crate) fn period(&self) -> Option<Duration> {
        self.period
    }

    /// The pool's status. After a pass that found nothing new, it equals the last one.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// The status, to keep for the next pass.
    pub fn into_status(self) -> Status {
        self.status
    }

    /// The pause before the next pass, with jitter and backoff.
    ///
    /// There is none for a retired pool, or for a ready one whose interval is zero.
    pub fn come_back_in(&self) -> Option<Duration> {
        self.come_back_in
    }

    /// Whether [`retire`](crate::NodePools::retire) has nothing left to do.
    pub fn is_retired(&self) -> bool {
        self.is_retired
    }

    /// What failed, or what keeps the pool from being ready. Waiting is no error.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// The drift: the plan as it was before the pass wrote, if the pass got far enough to make one.
    pub fn plan(&self) -> Option<&Plan> {
        self.plan.as_ref()
    }
}
