//! One spell as the leader: the watches, the queue, and the outline of a pass.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use gcp_types::{CancelHandle, Result};
use kube::api::DynamicObject;
use kube::runtime::controller::{Action, Config, applier};
use kube::runtime::reflector::Store;
use kube::runtime::{WatchStreamExt, watcher};

use super::claim::Target;
use super::guard::DeleteGuard;
use super::object::{ALL_FINALIZERS, FINALIZER, Object};
use super::record::Notes;
use super::refusal::Stop;
use super::reservations::Reservations;
use super::server::Writer;
use super::settings::Tenants;
use super::shares::{PASSES_AT_ONCE, Shares};
use super::watch::{self, Cache, Key, Scope};
use crate::manifest::live::CLAIM;
use crate::{NodePools, Reason, Status, Tenant};

pub(super) struct Term {
    pub(super) writer: Writer,
    pub(super) tenants: Tenants,
    pub(super) store: Store<DynamicObject>,
    pub(super) notes: Notes,
    pub(super) reservations: Reservations,
    shares: Shares,
    cancel: CancelHandle,
}

/// Runs passes until `cancel`, and then until those that have begun are over.
pub(super) async fn serve(
    writer: Writer,
    tenants: Tenants,
    scopes: Vec<Scope>,
    cancel: CancelHandle,
) {
    let mut cache = Cache::new(&scopes);
    let term = Arc::new(Term {
        writer,
        shares: Shares::new(tenants.all()),
        tenants,
        store: cache.store(),
        notes: Notes::default(),
        reservations: Reservations::default(),
        cancel: cancel.clone(),
    });
    // Without the selector, so that a rival in another shard is seen.
    let mut watches = Vec::new();
    for scope in scopes {
        let pools = term.writer.reader.pools(scope.as_deref());
        let events = watcher(pools, watcher::Config::default()).default_backoff();
        watches.push(events.map(move |event| (scope.clone(), event)).boxed());
    }
    let watching = Arc::clone(&term);
    let queue = stream::select_all(watches)
        .flat_map(move |(scope, event)| {
            let changes = match event {
                Ok(event) => cache.take(&scope, event),
                Err(error) => {
                    tracing::warn!(namespace = scope, %error, "cannot watch ContainerNodePools; trying again");
                    cache.take_error(&scope, &error)
                }
            };
            changes.gone.iter().for_each(|key| watching.clear(key));
            stream::iter(changes.due)
        })
        .map(Ok::<_, Infallible>)
        .take_until(async move { cancel.cancelled().await })
        .boxed();
    let passes = applier(
        |cached, term: Arc<Term>| term.pass(cached).map(Ok::<_, Infallible>).boxed(),
        |_, never: &Infallible, _| match *never {},
        Arc::clone(&term),
        term.store.clone(),
        queue,
        Config::default().concurrency(PASSES_AT_ONCE),
    );
    // Its only errors are passes that were due for objects that have gone.
    passes.boxed().for_each(|_| ready(())).await;
}

impl Term {
    async fn pass(self: Arc<Self>, cached: Arc<DynamicObject>) -> Action {
        if self.cancel.is_cancelled() {
            return Action::await_change();
        }
        let key = watch::key(&cached);
        let cached = Object::from(&*cached);
        let _turn = match self.shares.take(self.tenants.of(cached.namespace())) {
            Ok(turn) => turn,
            Err(wait) => return Action::requeue(wait),
        };
        let wait = match self.attempt(&cached).await {
            Ok(wait) => {
                self.notes.got_through(&key);
                wait
            }
            // The tenants are fixed, so another try would end the same way.
            Err(Stop::Refused(Reason::Unmanaged, _)) => None,
            Err(stop) => {
                if let Stop::Interrupted(error) = stop {
                    tracing::warn!("{error:#}");
                }
                Some(self.notes.set_back(&key))
            }
        };
        if self.store.get(&key).is_none() {
            self.clear(&key);
        }
        wait.map_or_else(Action::await_change, Action::requeue)
    }

    /// Drops what is kept about an object that has gone.
    fn clear(&self, key: &Key) {
        self.notes.remove(key);
        self.reservations.end(key);
    }

    /// Says when to come back. A refusal is in the object's status by the time it is returned.
    async fn attempt(&self, cached: &Object) -> Result<Option<Duration>, Stop> {
        let fresh = self
            .writer
            .reader
            .in_shard(cached.namespace(), cached.name())
            .await;
        let Some(mut object) = fresh.map_err(Stop::Interrupted)? else {
            self.let_go(cached).await.map_err(Stop::Interrupted)?;
            return Ok(None);
        };
        if cached.annotation(CLAIM) == object.annotation(CLAIM) {
            self.reservations.end(&object.key());
        }
        // In a namespace without a tenant, Config Connector may still be at work.
        let is_theirs = object.has_finalizer(ALL_FINALIZERS) && !object.has_finalizer(&[FINALIZER]);
        if is_theirs && self.tenants.of(object.namespace()).is_none() {
            return Ok(None);
        }
        let outcome = if object.is_deleted() {
            self.finalize(&mut object).await
        } else {
            self.converge(&mut object).await
        };
        if let Err(Stop::Refused(reason, message)) = &outcome {
            let last = self.last_status(&object);
            let was = last.as_ref().map(|last| last.condition().reason());
            let (reason, message) = match was {
                _ if !object.is_deleted() => (*reason, message.clone()),
                // This reason is what tells a later pass that the pool is not the object's.
                Some(Reason::ManagementConflict) => (Reason::ManagementConflict, held_up(message)),
                _ => (Reason::DeleteFailed, held_up(message)),
            };
            let status = Status::refused(last.as_ref(), object.generation(), reason, message);
            self.record(&mut object, &status)
                .await
                .map_err(Stop::Interrupted)?;
        }
        outcome
    }

    pub(super) fn tenant(&self, object: &Object) -> Result<&Tenant, Stop> {
        self.tenants.of(object.namespace()).ok_or_else(|| {
            let message = format!(
                "the controller has no credentials for the namespace {}",
                object.namespace()
            );
            Stop::Refused(Reason::Unmanaged, message)
        })
    }

    /// The only handle through which a pass writes to the cloud. The Lease has the last word.
    pub(super) fn pools(&self, object: &Object, target: &Target) -> Result<NodePools, Stop> {
        let guard = DeleteGuard {
            reader: self.writer.reader.clone(),
            object: object.clone(),
        };
        let pools = self.tenant(object)?.pools_for(&target.pool)?;
        Ok(pools
            .gated(Arc::new(guard))
            .gated(self.writer.leadership.gate()))
    }
}

fn held_up(why: &str) -> String {
    format!(
        "{why}; to delete only the object, set the annotation \
         cnrm.cloud.google.com/deletion-policy to abandon"
    )
}
