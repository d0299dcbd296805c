//! The methods of [`NodePools`] that write. They check and wait, and decide nothing.

mod action;
mod delete;
mod event;
mod handle;
mod outcome;
mod pending;
mod replace;
mod resize;
mod session;
mod steps;
mod upgrade;

use futures_util::future::BoxFuture;
use gcp_types::{Error, Input, Result};

pub use action::{Action, Running};
pub use event::{BlueGreenPhase, PoolEvent};
pub use handle::InProgress;
pub use outcome::{Applied, ApplyError, ApplyOutcome, StepReport};
use session::Session;

use crate::{Allow, NodePools, ObservedPool, Plan, PoolId};

/// Whether draining a node waits for Kubernetes' disruption budgets.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Budgets {
    Respected,
    Ignored,
}

/// Changing pools. Each method returns an [`Action`]: await it, or start it for its events.
impl NodePools {
    /// Carries out a plan, step by step, and returns the pool as it then is.
    ///
    /// It waits while the cluster is busy. Finished steps stay after a failure, and a new plan
    /// holds the rest. See [`Action::return_after`] for a rollout that outlasts the caller.
    ///
    /// Under [`Allow::ReplacePool`], a plan that needs a new pool creates a successor and deletes
    /// the old pool, in the spec's [order](crate::Replacement). The result may have another name.
    ///
    /// # Errors
    ///
    /// Before any write: [`ConsentRequired`](crate::ErrorKind::ConsentRequired) if the plan does more
    /// than `allow` permits, and [`Conflict`](crate::ErrorKind::Conflict) if the pool has changed since the plan was made.
    /// After that, the failure of the step that it names.
    pub fn apply(&self, plan: Plan, allow: Allow) -> Action<Applied, ApplyError> {
        self.attach(InProgress::new(plan, allow))
    }

    /// Goes on with a plan that this or another process began, under the consent given then.
    ///
    /// The step that GKE has taken on is followed to its end and not sent again.
    ///
    /// # Errors
    ///
    /// Those of [`apply`](Self::apply), and [`InvalidInput`](crate::ErrorKind::InvalidInput) if the
    /// handle's operation is not one of its pool.
    pub fn attach(&self, handle: InProgress) -> Action<Applied, ApplyError> {
        let google = self.google.clone();
        Action::new(move |controls| async move { steps::run(&google, handle, controls).await })
    }

    /// Sets the number of nodes in each of a pool's zones.
    ///
    /// # Errors
    ///
    /// Before any write: [`ConsentRequired`](crate::ErrorKind::ConsentRequired) if a zone would lose
    /// nodes and `allow` is [`Allow::KeepNodes`], [`Conflict`](crate::ErrorKind::Conflict) if the
    /// autoscaler sizes the pool, and [`Busy`](crate::ErrorKind::Busy) during a blue-green upgrade.
    pub fn resize(
        &self,
        pool: impl Into<Input<PoolId>>,
        nodes_per_zone: u32,
        allow: Allow,
    ) -> Action<Applied, ApplyError> {
        let (google, id) = (self.google.clone(), pool.into().into_result());
        Action::new(move |controls| async move {
            let id = id.map_err(Error::from)?;
            let plan = controls
                .limit
                .run(resize::plan(&google, &id, nodes_per_zone))
                .await;
            let plan = plan
                .flatten()
                .map_err(|error| error.context(format!("resizing {id}")))?;
            steps::run(&google, InProgress::new(plan, allow), controls).await
        })
    }

    /// Deletes a pool with all its nodes, and tells whether there was one.
    ///
    /// It needs no [`Allow`]: the call is the consent. GKE does not respect disruption budgets in a
    /// deletion unless the pool is set to.
    pub fn delete(&self, pool: impl Into<Input<PoolId>>) -> Action<bool> {
        self.act("deleting", pool, |session| {
            Box::pin(delete::run(session, Budgets::Ignored))
        })
    }

    /// Like [`delete`](Self::delete), but first sets the pool to respect disruption budgets, which
    /// GKE then does for up to an hour. If that setting fails, the pool is not deleted.
    pub fn delete_respecting_budgets(&self, pool: impl Into<Input<PoolId>>) -> Action<bool> {
        self.act("deleting", pool, |session| {
            Box::pin(delete::run(session, Budgets::Respected))
        })
    }

    /// Has GKE stop the pool's running upgrade, and waits until it has. Nothing is undone: see
    /// [`rollback`](Self::rollback). To stop only waiting, use [`Action::cancelled_by`].
    ///
    /// The result is false if no upgrade was running, or if it succeeded before it could be stopped.
    ///
    /// # Errors
    ///
    /// GKE's refusal, as when a blue-green upgrade is already deleting the old nodes.
    #[doc(alias = "cancel")]
    pub fn cancel_upgrade(&self, pool: impl Into<Input<PoolId>>) -> Action<bool> {
        self.act("cancelling the upgrade of", pool, |session| {
            Box::pin(upgrade::cancel(session))
        })
    }

    /// Ends the soak of a blue-green upgrade, and waits until the old nodes are deleted.
    ///
    /// The result is false if no upgrade was running.
    ///
    /// # Errors
    ///
    /// GKE's refusal if the upgrade has not reached its soak, and the upgrade's own failure.
    pub fn complete_upgrade(&self, pool: impl Into<Input<PoolId>>) -> Action<bool> {
        self.act("completing the upgrade of", pool, |session| {
            Box::pin(upgrade::complete(session))
        })
    }

    /// Undoes an upgrade that was cancelled or has failed, which drains the nodes that it made.
    /// Disruption budgets are respected. After an upgrade that succeeded, GKE changes nothing.
    ///
    /// # Errors
    ///
    /// [`Busy`](crate::ErrorKind::Busy) while the upgrade runs: [cancel](Self::cancel_upgrade) it first.
    pub fn rollback(&self, pool: impl Into<Input<PoolId>>) -> Action<ObservedPool> {
        self.act("rolling back", pool, |session| {
            Box::pin(upgrade::roll_back(session, Budgets::Respected))
        })
    }

    /// Like [`rollback`](Self::rollback), without waiting for disruption budgets.
    pub fn rollback_ignoring_budgets(
        &self,
        pool: impl Into<Input<PoolId>>,
    ) -> Action<ObservedPool> {
        self.act("rolling back", pool, |session| {
            Box::pin(upgrade::roll_back(session, Budgets::Ignored))
        })
    }

    /// Work on one pool that has no plan.
    fn act<T: Send + 'static>(
        &self,
        doing: &'static str,
        pool: impl Into<Input<PoolId>>,
        work: fn(&mut Session) -> BoxFuture<'_, Result<T>>,
    ) -> Action<T> {
        let (google, id) = (self.google.clone(), pool.into().into_result());
        Action::new(move |controls| async move {
            let limit = controls.limit.clone();
            let mut session = Session::new(google, id?, controls);
            let outcome = limit.run(work(&mut session)).await.flatten();
            outcome.map_err(|error| {
                session
                    .pending
                    .explain(error)
                    .context(format!("{doing} {}", session.id))
            })
        })
    }
}
