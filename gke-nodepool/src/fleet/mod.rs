//! Keeps many pools converged, for a service that has no Kubernetes to do it.
//!
//! The `book` has all the state, behind one lock, and makes no call. The `runner` takes each `job`
//! that is due from it and hands back the result. A job's `turn` asks the book before each write.

mod book;
mod claim;
mod job;
mod limits;
mod owners;
mod runner;
mod schedule;
mod settled;
mod turn;
mod updates;
mod workers;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use gcp_types::internal::Wait;
use gcp_types::{CancelHandle, Error, ErrorKind, Result};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::Status;
use book::Book;
pub use claim::Claim;
use limits::Limits;
pub use settled::Settled;
pub use updates::{StatusUpdate, StatusUpdates};

/// Reconciles a changing set of pools in the background, with shared reads and within GKE's limits.
///
/// Every method takes `&self`, so tasks can share a fleet in an [`Arc`]. Dropping it stops it as
/// [`shutdown`](Self::shutdown) does, without the wait. Neither deletes a pool.
///
/// ```
/// use gke_nodepool::{Claim, Fleet, NodePoolSpec, Tenant};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let emulator = gcp_emulator::Emulator::start().await?;
/// let tenant = Tenant::new(&emulator.cloud(), ["demo-project"])?;
/// let spec = NodePoolSpec::builder()
///     .project("demo-project")
///     .location("us-central1-a")
///     .cluster("demo")
///     .name("web")
///     .build()?;
///
/// let (fleet, mut updates) = Fleet::builder().start()?;
/// fleet.set(Claim::new("shop/web", &tenant, spec))?;
/// while let Some(update) = updates.next_update().await {
///     if update.status().is_ready() {
///         fleet.shutdown().await;
///     }
/// }
/// # Ok(())
/// # }
/// ```
///
/// # Approving a change
///
/// Keep a claim at [`Allow::KeepNodes`](crate::Allow::KeepNodes). A change that needs more is held,
/// with its [plan](StatusUpdate::plan) in the update and the level in [`Status::needs_consent`]. Once a
/// person agrees to that plan, [`set`](Self::set) the claim with an [`Approval`](crate::Approval) of it.
/// That covers only the plan's changes, outlasts failures that pass, and lapses by itself. If the
/// pool has changed since the plan was made, the claim is held again with a new plan.
#[must_use = "dropping a fleet stops it"]
pub struct Fleet(Arc<Shared>);

/// What the handle and the background tasks have in common.
struct Shared {
    book: Mutex<Book>,
    schedule_changed: Notify,
    /// For callers who wait for a claim.
    edited: Notify,
    stop: CancelHandle,
    stopped: CancelHandle,
}

impl Shared {
    fn book(&self) -> MutexGuard<'_, Book> {
        self.book.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For whatever may bring a pass forward.
    fn edit<T>(&self, change: impl FnOnce(&mut Book, Instant) -> T) -> T {
        let result = change(&mut self.book(), Instant::now());
        self.schedule_changed.notify_one();
        self.edited.notify_waiters();
        result
    }
}

#[bon::bon]
impl Fleet {
    #[builder(
        builder_type(name = FleetBuilder, vis = "pub", doc {
            /// The limits of a [`Fleet`] that is yet to start.
        }),
        start_fn(name = builder, vis = "pub", doc {
            /// Begins with GKE's own limits.
        }),
        finish_fn(name = start, vis = "pub", doc {
            /// Starts a fleet with no pools, and gives the stream of its statuses, which may be dropped.
            ///
            /// # Errors
            ///
            /// [`ErrorKind::InvalidInput`] if a limit is zero, and [`ErrorKind::Unsupported`] outside a
            /// Tokio runtime.
        }),
    )]
    fn launch(
        /// How many of one cluster's pools may have an operation running. The default is GKE's
        /// limit, 100. Lower it to leave room for other clients, or to roll out a few at a time.
        #[builder(default = 100)]
        operations_per_cluster: usize,
        /// How many writes may go to one project in any minute. The default is GKE's limit, 600.
        #[builder(default = 600)]
        writes_per_minute: u32,
    ) -> Result<(Self, StatusUpdates)> {
        let limits = Limits::new(operations_per_cluster, writes_per_minute)?;
        let runtime = tokio::runtime::Handle::try_current().map_err(|_| {
            let message = "a fleet must be started inside a Tokio runtime";
            Error::new(ErrorKind::Unsupported, message)
        })?;
        let (outbox, updates) = updates::channel();
        let shared = Arc::new(Shared {
            book: Mutex::new(Book::new(limits, outbox)),
            schedule_changed: Notify::new(),
            edited: Notify::new(),
            stop: CancelHandle::new(),
            stopped: CancelHandle::new(),
        });
        runtime.spawn(runner::run(shared.clone()));
        Ok((Self(shared), updates))
    }
}

impl Fleet {
    /// Adds a claim, or changes the one of that name. Repeating an unchanged claim costs no call.
    ///
    /// Once this returns, no further write is begun for the claim's earlier version.
    ///
    /// # Errors
    ///
    /// A refused claim changes nothing, so an earlier version of it stays in force.
    ///
    /// - [`ErrorKind::Permission`] if the tenant may not use the pool's project.
    /// - [`ErrorKind::Conflict`] if another claim has the pool or a name that its replacement
    ///   could take, or if this claim has another pool.
    /// - [`ErrorKind::Cancelled`] after a shutdown.
    pub fn set(&self, claim: Claim) -> Result<()> {
        self.require_running()?;
        self.0.edit(|book, now| book.set(claim, now))
    }

    /// Makes `claims` the whole set, in one step, and returns those that were refused, by name.
    ///
    /// Each is [`set`](Self::set), and a refusal stops no other. A claim that is left out is
    /// [forgotten](Self::forget), so its pool stays; one that is retiring carries on. If a name comes
    /// twice, the first counts and the second is refused.
    #[must_use = "some claims may have been refused"]
    pub fn replace_all(&self, claims: impl IntoIterator<Item = Claim>) -> BTreeMap<String, Error> {
        let claims: Vec<Claim> = claims.into_iter().collect();
        if let Err(error) = self.require_running() {
            let refuse = |claim: &Claim| (claim.name.to_string(), error.clone());
            return claims.iter().map(refuse).collect();
        }
        let mut unset: HashSet<_> = claims.iter().map(|claim| claim.name.clone()).collect();
        self.0.edit(|book, now| {
            book.remove_all_but(&unset, now);
            let mut refused = BTreeMap::new();
            for claim in claims {
                let name = claim.name.clone();
                let outcome = match unset.remove(&name) {
                    true => book.set(claim, now),
                    false => Err(Error::new(
                        ErrorKind::InvalidInput,
                        format!("claim {name:?} is in the set twice"),
                    )),
                };
                if let Err(error) = outcome {
                    refused.entry(name.to_string()).or_insert(error);
                }
            }
            refused
        })
    }

    /// Forgets a claim, and says whether there was one. Its pool stays: [`retire`](Self::retire) deletes it.
    ///
    /// Once this returns, no further write is begun for the claim, and it has no more updates.
    #[doc(alias = "remove")]
    pub fn forget(&self, name: &str) -> bool {
        self.0.edit(|book, now| book.remove(name, now))
    }

    /// Deletes the claim's pool, or abandons it if that is its [policy](crate::DeletionPolicy).
    ///
    /// The claim is forgotten with its last update, which [says so](StatusUpdate::is_retired).
    /// It needs no [`Allow`](crate::Allow), and GKE ignores disruption budgets unless the pool is set
    /// otherwise.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if there is no such claim, and [`ErrorKind::Cancelled`] after a
    /// shutdown.
    pub fn retire(&self, name: &str) -> Result<()> {
        self.require_running()?;
        self.0.edit(|book, now| book.retire(name, now))
    }

    /// Reads the claim's pool now, and sends an update even if nothing has changed.
    ///
    /// A pass that is under way ends first. Calls that come meanwhile share the next one.
    ///
    /// # Errors
    ///
    /// Those of [`retire`](Self::retire).
    pub fn refresh(&self, name: &str) -> Result<()> {
        self.require_running()?;
        self.0.edit(|book, now| book.refresh(name, now))
    }

    /// Waits until the claim, as last set or refreshed, is neither `Updating` nor `Deleting`.
    ///
    /// It also waits through failures of the kinds `Busy`, `RateLimit` and `Unavailable`, which pass.
    ///
    /// The stream of updates loses nothing by this.
    ///
    /// A retirement may end before the wait begins: the fleet remembers the names of the last 16,384
    /// retired claims, each until it is set again.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if the name was never set or its claim is [forgotten](Self::forget),
    /// [`ErrorKind::Timeout`], and [`ErrorKind::Cancelled`] after a shutdown.
    pub async fn wait_until_settled(&self, name: &str, timeout: Duration) -> Result<Settled> {
        let limit = Wait::new(format!("claim {name:?} to settle"), timeout);
        let settled = async {
            loop {
                let edited = self.0.edited.notified();
                if let Poll::Ready(settled) = self.0.book().settled(name) {
                    return settled;
                }
                edited.await;
            }
        };
        limit.cancelled_by(&self.0.stop).run(settled).await?
    }

    /// The claim's latest status, if it has one yet. It may be that of an earlier version.
    pub fn status(&self, name: &str) -> Option<Status> {
        self.0.book().status(name).cloned()
    }

    /// The names of all the claims, in order.
    pub fn claims(&self) -> Vec<String> {
        self.0.book().names()
    }

    /// Begins no more writes, and waits for the passes that have sent one to record its answer.
    ///
    /// Operations carry on at GKE. The stream ends after the last update.
    pub async fn shutdown(&self) {
        self.0.stop.cancel();
        self.0.stopped.cancelled().await;
    }

    fn require_running(&self) -> Result<()> {
        match self.0.stop.is_cancelled() {
            true => Err(Error::new(ErrorKind::Cancelled, "the fleet has shut down")),
            false => Ok(()),
        }
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.0.stop.cancel();
    }
}

impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fleet").finish_non_exhaustive()
    }
}
