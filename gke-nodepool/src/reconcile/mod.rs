//! One bounded pass that observes, plans and acts, and the status that it leaves.
//!
//! `converge`, `replacing` and `retire` make the calls. `recall` reads the pool's operations into the `memory`,
//! `decide` picks the next move without I/O, and `pass` turns the end of it all into a status.

mod approval;
mod converge;
mod decide;
mod desired;
mod digest;
#[cfg(feature = "controller")]
mod kubernetes;
mod memory;
mod pace;
mod pass;
mod recall;
mod reconciled;
mod replacing;
mod retire;
mod status;
mod sweep;
mod view;
mod watch;

use std::time::Duration;

use futures_util::future::BoxFuture;
use gcp_types::Result;
use gcp_types::internal::Wait;
use tracing::Instrument;

pub use approval::Approval;
#[cfg(feature = "manifest")]
pub(crate) use desired::DEFAULT_INTERVAL;
pub use desired::{DeletionPolicy, DesiredPool, DesiredPoolBuilder};
use pass::{Ending, Goal, Pass};
pub use reconciled::Reconciled;
pub use status::{Condition, Reason, Status, StatusTaint};
pub(crate) use sweep::SweepReads;
pub(crate) use view::ClusterView;

use crate::NodePools;

/// For all the calls of a pass together.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Keeping pools converged. Hand each pass the status of the one before, and run one at a time for
/// a pool.
impl NodePools {
    /// Reads the pool, and sends the next write that `desired` needs and allows, if there is one.
    ///
    /// It creates a pool that is missing and adopts one that exists. It waits for no operation and
    /// ends within two minutes. Trouble is in the result, which also says when to call again.
    ///
    /// If the future is dropped or the status is lost, the next pass finds a running operation at
    /// GKE and waits for it.
    pub async fn reconcile(&self, desired: &DesiredPool, last: Option<&Status>) -> Reconciled {
        let google = self.google.for_spec(&desired.spec);
        let mut pass = Pass::new(Goal::Converge, desired, last);
        let ending = bounded(desired, Box::pin(converge::run(&google, &mut pass))).await;
        pass.end(ending)
    }

    /// One pass for a pool that is no longer wanted. Call it until [`Reconciled::is_retired`].
    ///
    /// It deletes the pool, adopted or not, and what a half-done replacement has made. With
    /// [`DeletionPolicy::Abandon`], or for a pool that is only observed, it makes no call.
    ///
    /// It needs no [`Allow`](crate::Allow), and GKE ignores disruption budgets unless the pool is set
    /// otherwise.
    pub async fn retire(&self, desired: &DesiredPool, last: Option<&Status>) -> Reconciled {
        let google = self.google.for_spec(&desired.spec);
        let mut pass = Pass::new(Goal::Retire, desired, last);
        let ending = bounded(desired, Box::pin(retire::run(&google, &mut pass))).await;
        pass.end(ending)
    }
}

async fn bounded(desired: &DesiredPool, work: BoxFuture<'_, Result<Ending>>) -> Ending {
    let span = tracing::info_span!("node pool pass", pool = %desired.spec.id());
    let limit = Wait::new("Google's answers", TIME_LIMIT);
    let ended = limit.run(work.instrument(span)).await.flatten();
    ended.unwrap_or_else(Ending::Failed)
}
