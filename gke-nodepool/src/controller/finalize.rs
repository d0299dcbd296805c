//! A pass over an object that is being deleted, or that has left the shard.

use std::time::Duration;

use gcp_types::{ErrorKind, Result};
use kube::runtime::events::EventType;
use serde_json::Value;

use super::claim::{Claim, Target};
use super::object::{self, ALL_FINALIZERS, FINALIZER, Object};
use super::refusal::Stop;
use super::resolve;
use super::rivals::conflict;
use super::server::Lookup;
use super::term::Term;
use crate::manifest::live;
use crate::{DeletionPolicy, DesiredPool, ObservedPool, Reason, json};

enum Fate {
    Delete(Target),
    /// With the reason.
    Keep(String),
}

impl Term {
    pub(super) async fn finalize(&self, object: &mut Object) -> Result<Option<Duration>, Stop> {
        if !object.has_finalizer(ALL_FINALIZERS) {
            return Ok(None);
        }
        let (reason, note) = match self.fate(object).await? {
            Fate::Keep(why) => ("Abandoned", format!("no pool is deleted: {why}")),
            Fate::Delete(target) => {
                let desired = DesiredPool::builder(target.spec()?);
                let desired = desired.maybe_generation(object.generation()).build();
                let last = self.last_status(object);
                let retired = self
                    .pools(object, &target)?
                    .retire(&desired, last.as_ref())
                    .await;
                if !retired.is_retired() {
                    self.record(object, retired.status())
                        .await
                        .map_err(Stop::Interrupted)?;
                    return Ok(retired.come_back_in());
                }
                ("Deleted", retired.status().condition().message().to_owned())
            }
        };
        self.writer
            .remove_finalizers(object, ALL_FINALIZERS)
            .await?;
        self.writer
            .announce(object, EventType::Normal, reason, &note)
            .await;
        Ok(None)
    }

    async fn fate(&self, object: &Object) -> Result<Fate, Stop> {
        let reader = &self.writer.reader;
        let keep = |why: &str| Ok(Fate::Keep(why.to_owned()));
        let policy = live::deletion_policy(&object.0);
        if matches!(policy, Ok(DeletionPolicy::Abandon)) {
            return keep("the object's annotations say so");
        }
        if reader.goes_with_crd(object).await? {
            return keep("the object goes with its CRD");
        }
        policy?;
        let target = match Claim::read(object).map_err(Stop::failed)? {
            Some(claim) => {
                if let Some(named) = self.other_pool_named(object, &claim.target).await?
                    && self.exists(object, &claim.target).await?
                {
                    let (old, new) = (&claim.target.pool, &named.pool);
                    return Err(Stop::failed(format!(
                        "the object names {new}, but it holds {old}; undo the change to delete that"
                    )));
                }
                claim.target
            }
            // Its rival may have gone a moment ago, and abandoned the pool.
            None if self
                .last_status(object)
                .is_some_and(|last| last.condition().reason() == Reason::ManagementConflict) =>
            {
                return keep("another object managed it");
            }
            None => match self.fate_without_claim(object).await? {
                Fate::Delete(target) => target,
                kept => return Ok(kept),
            },
        };
        self.tenant(object)?.pools_for(&target.pool)?;
        Ok(match self.rival(object, &target).await? {
            Some(rival) => Fate::Keep(conflict(&rival, &target)),
            None => Fate::Delete(target),
        })
    }

    /// For an object that Config Connector has left, or a copy. Its spec may name any pool, so
    /// its status must show that it managed that one.
    async fn fate_without_claim(&self, object: &Object) -> Result<Fate, Stop> {
        let status = object.status();
        let shown_pool = status["externalRef"].as_str();
        let shown_groups = json::items(&status["instanceGroupUrls"]);
        if shown_pool.is_none() && shown_groups.is_empty() {
            return Ok(Fate::Keep("the object's status shows none".to_owned()));
        }
        let target = match resolve::naming(&self.writer.reader, object).await {
            // As in Config Connector: the pool goes with its cluster.
            Err(Stop::Refused(Reason::DependencyNotFound, why)) => return Ok(Fate::Keep(why)),
            named => named?.target(),
        };
        if shown_pool
            .and_then(|path| path.parse().ok())
            .is_some_and(|pool| target.covers(&pool))
        {
            return Ok(Fate::Delete(target));
        }
        let pools = self.tenant(object)?.pools_for(&target.pool)?;
        let live = match pools.find(&target.spec()?).await {
            Err(error) if error.kind() == ErrorKind::MissingDependency => None,
            found => found.map_err(|error| Stop::failed(format!("{error:#}")))?,
        };
        match live {
            None => Ok(Fate::Keep(format!("{} does not exist", target.pool))),
            Some(live) if shares_a_group(shown_groups, &live) => Ok(Fate::Delete(target)),
            Some(live) => Err(Stop::failed(format!(
                "the object names {}, but its status shows another pool",
                live.id()
            ))),
        }
    }

    /// The pool that the spec names, if that is certain and is not `held`.
    async fn other_pool_named(
        &self,
        object: &Object,
        held: &Target,
    ) -> Result<Option<Target>, Stop> {
        match resolve::naming(&self.writer.reader, object).await {
            Ok(named) => {
                let is_guess = named
                    .assumed_cluster
                    .as_ref()
                    .is_some_and(|name| name != held.pool.cluster().as_str());
                Ok(Some(named.target()).filter(|named| !is_guess && named != held))
            }
            Err(Stop::Refused(..)) => Ok(None),
            Err(interrupted) => Err(interrupted),
        }
    }

    /// Gives up an object that the selector no longer matches, or nobody could delete it. Its claim
    /// and memory stay, for the shard that takes it.
    pub(super) async fn let_go(&self, cached: &Object) -> Result<()> {
        let reader = &self.writer.reader;
        let is_held = |object: &Object| {
            let shard = Claim::of(object).and_then(|claim| claim.shard);
            shard.is_some() && shard == reader.selector && object.has_finalizer(&[FINALIZER])
        };
        self.forget(cached);
        self.reservations.end(&cached.key());
        if !is_held(cached) {
            return Ok(());
        }
        let (namespace, name) = (cached.namespace(), cached.name());
        let Lookup::Found(fresh) = reader.get(&object::pools(), namespace, name).await? else {
            return Ok(());
        };
        let fresh = Object(fresh);
        // In this order, so that the write fails if the object comes back in between.
        if is_held(&fresh) && reader.in_shard(namespace, name).await?.is_none() {
            self.writer.remove_finalizers(&fresh, &[FINALIZER]).await?;
            let note = "the object has left this controller's shard; unless another takes it, \
                        deleting it leaves its pool";
            self.writer
                .announce(&fresh, EventType::Normal, "Released", note)
                .await;
        }
        Ok(())
    }
}

fn shares_a_group(shown: &[Value], live: &ObservedPool) -> bool {
    let mut names = shown
        .iter()
        .filter_map(|url| url.as_str()?.rsplit('/').next());
    names.any(|name| live.group_names().any(|its| its == name))
}
