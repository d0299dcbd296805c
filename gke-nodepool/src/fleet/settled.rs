//! How a wait for one claim ends.

use super::StatusUpdate;

/// Where a claim has come to rest: the result of [`Fleet::wait_until_settled`](crate::Fleet::wait_until_settled).
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "the pool may not be ready"]
pub enum Settled {
    /// The pool matches its spec and is healthy.
    Ready(StatusUpdate),
    /// A change is held or has failed, or the pool is unhealthy or only observed to differ. The update
    /// has the error and the plan. The fleet's passes go on.
    NotReady(StatusUpdate),
    /// The pool is deleted or abandoned, and the claim is gone.
    Retired,
}
