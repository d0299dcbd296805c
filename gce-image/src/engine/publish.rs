//! Gives an image its name, its family and its lasting labels.

use gcp_types::{Error, ErrorKind, Labels, Result};
use serde_json::json;

use super::blueprint::{PlannedImage, plan_copy};
use super::preflight::Findings;
use super::undo::Replacement;
use super::{Event, Job, Phase, UndoLog};
use crate::google::{FoundImage, Mutation};
use crate::ownership::{EXPIRES_LABEL, without_expiry};
use crate::{Image, Verify};

impl Job {
    /// Makes the image as a temporary resource, and publishes it once it has passed.
    pub(super) async fn publish_if_verified(
        &self,
        verify: &Verify,
        plan: &PlannedImage,
        findings: &Findings,
        undo: &mut UndoLog,
    ) -> Result<Image> {
        // Images cannot be renamed, so one that needs another name for its test must be copied.
        let replaces = self.must_replace(plan).await?;
        let candidate = plan.as_candidate(self, replaces)?;
        self.insert_image(&candidate, undo).await?;
        let image = self.wait_until_ready(&candidate.resource).await?;
        self.verify(verify, &image, plan.supplied_key(), findings, undo)
            .await?;

        self.enter(Phase::Publish);
        // Only now is it known that each check has passed, and that none was edited meanwhile.
        let labels = self.entry_labels(findings).await;
        match replaces {
            true => self.replace_by_copy(image, labels, findings, undo).await,
            false => self.release(image.image, plan, &labels, undo).await,
        }
    }

    /// Publishes a copy of an image that needs no test, with `labels` beside the usual ones.
    pub(super) async fn publish_copy(
        &self,
        original: &FoundImage,
        labels: Labels,
        findings: &Findings,
        undo: &mut UndoLog,
    ) -> Result<Image> {
        self.enter(Phase::Publish);
        let plan = plan_copy(self, original);
        if !self.must_replace(&plan).await? {
            return self.make_image(&plan.with_labels(&labels), undo).await;
        }
        // The copy may be refused, which must show while the old image is still there.
        let candidate = plan.as_candidate(self, true)?;
        self.insert_image(&candidate, undo).await?;
        let image = self.wait_until_ready(&candidate.resource).await?;
        self.replace_by_copy(image, labels, findings, undo).await
    }

    async fn must_replace(&self, plan: &PlannedImage) -> Result<bool> {
        Ok(self.config.force && self.compute.image(&plan.resource).await?.is_some())
    }

    /// Deletes the old image, and copies `candidate` to its name.
    pub(super) async fn replace_by_copy(
        &self,
        candidate: FoundImage,
        labels: Labels,
        findings: &Findings,
        undo: &mut UndoLog,
    ) -> Result<Image> {
        if let Some(twin) = self.spare_twin(findings).await {
            undo.replacement = None;
            return Ok(twin);
        }
        let plan = plan_copy(self, &candidate).with_labels(&labels);
        let fallback = Replacement::Image(candidate.image.clone());
        undo.staged = Some((candidate, labels));
        self.make_way(&plan.resource, Some(fallback), undo).await?;
        self.make_image(&plan, undo).await
    }

    /// Publishes the tested image itself. No sweep takes an image that is in a family, so the patch
    /// is the moment of publishing, whatever becomes of the labels.
    async fn release(
        &self,
        mut image: Image,
        plan: &PlannedImage,
        labels: &Labels,
        undo: &mut UndoLog,
    ) -> Result<Image> {
        let resource = &plan.resource;
        let now = self.compute.image(resource).await?;
        let Some(now) = now.filter(|now| now.image.id() == image.id()) else {
            let message = format!("{resource} was deleted or replaced while it was being verified");
            return Err(Error::new(ErrorKind::Conflict, message));
        };
        self.set_dates(plan).await?;
        image.family = plan.family();
        if image.family.is_some() {
            self.join_family(plan).await?;
        }
        match self.make_lasting(plan, labels).await {
            Err(error) if image.family.is_some() => self.warn(format!(
                "{resource} is published, but is no cache entry and still has the label \
                 {EXPIRES_LABEL}: {}",
                error.message()
            )),
            Err(error) => return Err(error),
            Ok(()) => image.details.labels = lasting(&now.labels, labels),
        }
        Ok(self.hand_over(image, plan, undo))
    }

    async fn join_family(&self, plan: &PlannedImage) -> Result<()> {
        let family = plan.family();
        let patch = Mutation::patch_image(&plan.resource, json!({"family": family}));
        let patched = self.compute.change(patch, self.config.timeouts.state());
        let has_joined = |found: &FoundImage| found.image.family == family;
        self.unless_it_shows(patched.await, plan, has_joined).await
    }

    async fn make_lasting(&self, plan: &PlannedImage, added: &Labels) -> Result<()> {
        let edit = |present: &Labels| lasting(present, added);
        let limit = self.config.timeouts.state();
        let labelled = self.compute.relabel_image(&plan.resource, edit, limit);
        let lasts = |found: &FoundImage| found.labels.get(EXPIRES_LABEL).is_none();
        self.unless_it_shows(labelled.await, plan, lasts).await
    }

    /// A change whose replies were all lost has still succeeded if the image shows it.
    async fn unless_it_shows(
        &self,
        changed: Result<()>,
        plan: &PlannedImage,
        shows: impl Fn(&FoundImage) -> bool,
    ) -> Result<()> {
        if changed.as_ref().is_err_and(Error::outcome_is_unknown)
            && let Ok(Some(found)) = self.compute.image(&plan.resource).await
            && shows(&found)
        {
            return Ok(());
        }
        changed
    }

    /// Takes the finished image out of clean-up's reach.
    pub(super) fn hand_over(&self, image: Image, plan: &PlannedImage, undo: &mut UndoLog) -> Image {
        undo.keep(&plan.resource);
        undo.replacement = None;
        self.events.send(Event::ImageReady {
            image: image.clone(),
        });
        image
    }
}

fn lasting(present: &Labels, added: &Labels) -> Labels {
    let mut labels = without_expiry(present);
    labels.extend(added.iter());
    labels
}
