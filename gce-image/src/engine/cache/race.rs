//! Two builds that want one name for the same image: the later takes the earlier's.

use std::time::Duration;

use gcp_types::internal::Wait;
use gcp_types::{ErrorKind, Result};
use jiff::Timestamp;

use crate::Image;
use crate::cache::{Entry, Reuse, Tag, Wanted};
use crate::engine::blueprint::PlannedImage;
use crate::engine::capture::StoppedVm;
use crate::engine::preflight::{Findings, name_is_taken};
use crate::engine::{Event, Job, UndoLog};
use crate::google::FoundImage;
use crate::ownership::{BUILD_LABEL, EXPIRES_LABEL};

/// How often a name may turn out to be taken and then free again.
const ROUNDS: usize = 3;

#[derive(Clone, Copy)]
pub(in crate::engine) enum Making<'a> {
    Capture(&'a StoppedVm, &'a PlannedImage),
    Copy(&'a Entry),
}

/// What has the new image's name, once no other build is at work on it.
enum Holder {
    Nothing,
    /// The very image that this build would make.
    Twin(Image, Duration),
    Other,
}

impl Job {
    pub(in crate::engine) async fn make_or_adopt(
        &self,
        making: Making<'_>,
        findings: &Findings,
        undo: &mut UndoLog,
    ) -> Result<Image> {
        let Some(wanted) = self.wanted_image(findings) else {
            return self.make(making, findings, undo).await;
        };
        if let Some(twin) = self.spare_twin(findings).await {
            return Ok(twin);
        }
        let mut first_error = None;
        let mut rounds = 1..ROUNDS;
        loop {
            let error = match self.make(making, findings, undo).await {
                Err(error) if matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Busy) => {
                    error
                }
                made => return made,
            };
            let error = first_error.take().unwrap_or(error);
            // The disk is deleted as the test begins.
            let has_source = undo.test_vm.is_none() || undo.staged.is_some();
            match self.holder(&wanted, findings).await {
                Holder::Twin(image, age) => {
                    undo.replacement = None;
                    // Our refused insert made nothing, so clean-up need not look at the name.
                    undo.keep(&self.names.image);
                    return Ok(self.adopt(image, age));
                }
                Holder::Nothing if has_source && rounds.next().is_some() => {
                    first_error = Some(error)
                }
                Holder::Nothing | Holder::Other => return Err(error),
            }
        }
    }

    /// Keeps `force` from deleting an equal image that another build has just given to its caller.
    pub(in crate::engine) async fn spare_twin(&self, findings: &Findings) -> Option<Image> {
        let wanted = self.wanted_image(findings).filter(|_| self.config.force)?;
        match self.holder(&wanted, findings).await {
            Holder::Twin(image, age) => Some(self.adopt(image, age)),
            Holder::Nothing | Holder::Other => None,
        }
    }

    async fn make(
        &self,
        making: Making<'_>,
        findings: &Findings,
        undo: &mut UndoLog,
    ) -> Result<Image> {
        if let Some((image, labels)) = undo.staged.clone() {
            return Box::pin(self.replace_by_copy(image, labels, findings, undo)).await;
        }
        match making {
            Making::Capture(vm, plan) => {
                Box::pin(self.capture(vm.clone(), plan, findings, undo)).await
            }
            Making::Copy(Entry { found, tag }) => {
                Box::pin(self.publish_copy(found, tag.labels(), findings, undo)).await
            }
        }
    }

    /// `None` if the other build made nothing, or something that `force` may replace.
    pub(super) async fn await_twin(&self, findings: &Findings) -> Result<Option<Image>> {
        let Some(wanted) = self.wanted_image(findings) else {
            return Ok(None);
        };
        match self.holder(&wanted, findings).await {
            Holder::Twin(image, age) => Ok(Some(self.adopt(image, age))),
            Holder::Other if !self.config.force => Err(name_is_taken(&self.names.image)),
            Holder::Other | Holder::Nothing => Ok(None),
        }
    }

    fn adopt(&self, image: Image, age: Duration) -> Image {
        let reuse = Reuse::Returned {
            image: image.clone(),
        };
        self.report_hit(reuse, age);
        self.return_image(image)
    }

    fn wanted_image(&self, findings: &Findings) -> Option<Wanted> {
        let offer = findings.cache.offer.as_ref()?;
        offer.wanted(self.config.cache.as_ref()?, None).ok()
    }

    /// What cannot be read, or is not finished in time, is no twin.
    async fn holder(&self, wanted: &Wanted, findings: &Findings) -> Holder {
        let resource = &self.names.image;
        let mut wait = Wait::new("another build's image", self.config.timeouts.imaging());
        let mut announcement = Some(Event::AwaitingOtherBuild {
            resource: resource.clone(),
        });
        let refused_id = findings.cache.refused_id.as_deref();
        let is_new = |found: &FoundImage| refused_id != Some(found.image.id());
        let found = loop {
            match self.compute.image(resource).await {
                Ok(Some(found)) if self.is_being_made(&found, wanted, is_new(&found)) => {}
                Ok(Some(found)) if found.status == "DELETING" => {}
                Ok(Some(found)) => break found,
                Ok(None) => return Holder::Nothing,
                Err(_) => return Holder::Other,
            }
            if let Some(event) = announcement.take() {
                self.events.send(event);
            }
            if wait.pause().await.is_err() {
                return Holder::Other;
            }
        };

        let is_rivals = is_new(&found) && !self.ownership.has_made(&found.labels);
        let entry = self
            .own_entry(&found)
            .filter(|entry| is_rivals && wanted.has_key_of(entry) && self.is_in_place(&found));
        let Some(entry) = entry else {
            return Holder::Other;
        };
        // What a build beside ours has just made from the source is as fresh as ours would be.
        let mut wanted = wanted.clone();
        if found.labels.get(BUILD_LABEL) == Some(entry.tag.origin.build()) {
            wanted.max_age = Duration::MAX;
        }
        let now = Timestamp::now();
        match wanted.judge(&entry, now) {
            Ok(()) => Holder::Twin(found.image, entry.tag.origin.age(now)),
            Err(_) => Holder::Other,
        }
    }

    /// Whether another build of our owner is making or testing it, for all we know with our key.
    ///
    /// An image under test may be a killed build's, so `force` waits only for one that it has seen
    /// appear.
    pub(super) fn is_being_made(
        &self,
        found: &FoundImage,
        wanted: &Wanted,
        awaits_test: bool,
    ) -> bool {
        let deadline = found.labels.get(EXPIRES_LABEL);
        let deadline = deadline.and_then(|second| second.parse::<i64>().ok());
        let is_under_test = deadline.is_some_and(|second| second > Timestamp::now().as_second());
        self.has_our_owner(found)
            && !self.ownership.has_made(&found.labels)
            && Tag::read(&found.labels).is_none_or(|tag| tag.key == wanted.key)
            && (found.status == "PENDING" || (is_under_test && awaits_test))
    }
}
