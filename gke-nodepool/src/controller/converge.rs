//! A pass over an object that is wanted.

use std::time::Duration;

use gcp_types::ErrorKind;
use kube::runtime::events::EventType;
use serde_json::json;

use super::claim::{Claim, Target};
use super::object::{FINALIZER, Object};
use super::refusal::Stop;
use super::resolve::{self, Resolved};
use super::rivals::conflict;
use super::term::Term;
use crate::manifest::live::{CLAIM, MEMORY};
use crate::observe::Roster;
use crate::{DesiredPool, Reason, replace};

impl Term {
    pub(super) async fn converge(&self, object: &mut Object) -> Result<Option<Duration>, Stop> {
        self.tenant(object)?;
        let held = Claim::read(object).map_err(Stop::failed)?;
        let resolved = resolve::whole(&self.writer.reader, object).await?;
        let target = resolved.target();
        self.tenant(object)?.pools_for(&target.pool)?;
        let is_seen = object.status()["observedGeneration"].as_i64() == object.generation();
        let mut is_new_spec = !is_seen;
        // One that only observes takes the pool from nobody, and its deletion needs no work.
        if !resolved.manifest.is_observe_only() {
            is_new_spec |= held.is_none();
            self.take_charge(object, held, &resolved).await?;
        }

        let mut desired = DesiredPool::from(resolved.manifest);
        desired.generation = object.generation();
        let last = self.last_status(object);
        let pools = self.pools(object, &target)?;
        let reconciled = pools.reconcile(&desired, last.as_ref()).await;
        self.record(object, reconciled.status())
            .await
            .map_err(Stop::Interrupted)?;
        if is_new_spec && !resolved.warnings.is_empty() {
            let note = resolved.warnings.to_string();
            self.writer
                .announce(object, EventType::Warning, "SpecWarning", &note)
                .await;
        }
        Ok(reconciled.come_back_in())
    }

    /// Makes sure that the object, and no other, holds the pool that it names.
    async fn take_charge(
        &self,
        object: &mut Object,
        held: Option<Claim>,
        now: &Resolved,
    ) -> Result<(), Stop> {
        let target = now.target();
        if let Some(held) = &held {
            self.check_move(object, &held.target, now).await?;
        }
        if held.as_ref().is_none_or(|held| held.target != target) {
            self.reservations.make(object.key(), &target)?;
        }
        let Some(rival) = self.rival(object, &target).await? else {
            return self.claim(object, held, &target).await;
        };
        self.reservations.end(&object.key());
        if held.is_some() {
            self.forget(object);
            let unclaimed = json!({"annotations": {CLAIM: null, MEMORY: null}});
            *object = self.writer.amend(object, unclaimed).await?;
        }
        let message = format!(
            "{}; deleting this one deletes nothing",
            conflict(&rival, &target)
        );
        Err(Stop::Refused(Reason::ManagementConflict, message))
    }

    /// An object may come to name another pool only if that leaves none behind.
    async fn check_move(&self, object: &Object, held: &Target, now: &Resolved) -> Result<(), Stop> {
        let named = now.target();
        if named == *held {
            return Ok(());
        }
        let way_out = format!("to leave that pool behind, remove the annotation {CLAIM}");
        let (old, new) = (&held.pool, &named.pool);
        let state = match self.exists(object, held).await {
            Ok(false) => return Ok(()),
            Ok(true) => "which still exists".to_owned(),
            Err(Stop::Refused(_, why)) => format!("which cannot be read ({why})"),
            Err(interrupted) => return Err(interrupted),
        };
        Err(match &now.assumed_cluster {
            Some(cluster) if cluster != old.cluster().as_str() => Stop::Refused(
                Reason::DependencyNotFound,
                format!(
                    "the ContainerCluster {cluster} does not exist, and the object holds {old}, {state}; {way_out}"
                ),
            ),
            _ => Stop::failed(format!(
                "the object now names {new}, but it holds {old}, {state}; undo the change or, {way_out}"
            )),
        })
    }

    /// Whether the pool exists, or one that stands in for it during a replacement.
    pub(super) async fn exists(&self, object: &Object, target: &Target) -> Result<bool, Stop> {
        let pools = self.tenant(object)?.pools_for(&target.pool)?;
        let spec = target.spec()?;
        let google = pools.google.for_spec(&spec);
        let roster = match Roster::read(&google, target.pool.cluster_id()).await {
            Err(error) if error.kind() == ErrorKind::MissingDependency => return Ok(false),
            roster => roster?,
        };
        // It fails if several pools have the prefix's mark.
        Ok(!replace::members(&spec, &roster).is_ok_and(|pools| pools.is_empty()))
    }

    /// Writes the claim and the finalizer together, if either is missing.
    async fn claim(
        &self,
        object: &mut Object,
        held: Option<Claim>,
        target: &Target,
    ) -> Result<(), Stop> {
        let claim = Claim::new(object, target.clone(), self.writer.reader.selector.clone());
        if held.as_ref() == Some(&claim) && object.has_finalizer(&[FINALIZER]) {
            return Ok(());
        }
        let others = object.finalizers().filter(|name| *name != FINALIZER);
        let finalizers: Vec<&str> = others.chain([FINALIZER]).collect();
        let mut metadata =
            json!({"finalizers": finalizers, "annotations": {CLAIM: claim.to_annotation()}});
        if held.is_none_or(|held| held.target != *target) {
            // It is another object's, or about another pool.
            metadata["annotations"][MEMORY] = json!(null);
            self.forget(object);
        }
        *object = self.writer.amend(object, metadata).await?;
        Ok(())
    }
}
