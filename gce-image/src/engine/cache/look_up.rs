//! Reads the cache beside the other checks before a build, and decides what to take from it.

use futures_util::future::{OptionFuture, join_all};
use gcp_types::{ProjectId, Result};
use jiff::Timestamp;

use super::{CachePlan, Offer, Resume, Shortcut};
use crate::cache::{CACHE_LABEL, Cache, CacheMiss, Digest, Entry, Reuse, Shelf, Wanted};
use crate::engine::Job;
use crate::engine::preflight::Findings;
use crate::google::FoundImage;
use crate::ownership::OWNER_LABEL;

/// All that the cache needs from the cloud. None of it depends on the key.
pub(in crate::engine) struct Survey {
    /// The image that has the new one's name.
    pub(in crate::engine) namesake: Option<FoundImage>,
    /// The newest image of the new one's family, if that is known.
    head: Option<FoundImage>,
    entries: Result<Vec<FoundImage>, CacheMiss>,
}

impl Job {
    /// `None` with the cache off.
    pub(in crate::engine) async fn survey_cache(&self) -> Result<Option<Survey>> {
        let Some(cache) = &self.config.cache else {
            return Ok(None);
        };
        let (image, makes_image) = (&self.names.image, !self.config.skip_create_image);
        let namesake = makes_image.then(|| self.compute.image(image));
        let family = self.config.image_family().filter(|_| makes_image);
        let head = family.map(|family| self.compute.newest_in_family(image.project(), family));
        let (namesake, head, entries) = tokio::join!(
            OptionFuture::from(namesake),
            OptionFuture::from(head),
            self.list_entries(cache)
        );
        Ok(Some(Survey {
            namesake: self
                .unless_forbidden(namesake.unwrap_or(Ok(None)))?
                .flatten(),
            head: head.and_then(Result::ok).flatten(),
            entries,
        }))
    }

    async fn list_entries(&self, cache: &Cache) -> Result<Vec<FoundImage>, CacheMiss> {
        let destination = self.names.image.project();
        let mut projects: Vec<&ProjectId> = vec![destination, &self.config.project];
        projects.extend(cache.other_projects());
        projects.sort();
        projects.dedup();
        let owner = Some(self.ownership.owner());
        let labels = [(CACHE_LABEL, None), (OWNER_LABEL, owner)];
        let mut lists = Vec::new();
        for project in &projects {
            lists.push(self.compute.list_images(project, &labels));
        }
        let lists = join_all(lists).await;

        let mut all = Vec::new();
        for (project, list) in projects.into_iter().zip(lists) {
            match list {
                Ok(images) => all.extend(images),
                // A rollback there would go unseen, so what the others hold is no use either.
                Err(error) if project == destination => {
                    let message = error.message().to_owned();
                    return Err(CacheMiss::Unusable { message });
                }
                Err(error) => self.warn(format!("skipped part of the cache: {}", error.message())),
            }
        }
        Ok(all)
    }

    /// Notes the steps' digests and, with the cache on, fills in the findings' plan and checkpoint.
    pub(in crate::engine) async fn consult_cache(
        &self,
        findings: &mut Findings,
        survey: Option<&Survey>,
    ) {
        let offer = self.read_inputs(findings).await;
        if let Ok(Offer { chain, .. }) = &offer {
            let digests = chain.steps().iter();
            (self.record).note_digests(digests.map(|it| it.as_ref().map(Digest::to_string)));
        }
        let Some((cache, survey)) = self.config.cache.as_ref().zip(survey) else {
            return;
        };
        let mut offer = match offer {
            Ok(offer) => offer,
            Err(error) => {
                let message = self.mask.text(error.message());
                return self.report_miss(None, CacheMiss::Unusable { message });
            }
        };

        let now = Timestamp::now();
        let shelf = survey.entries.as_ref().map(|all| Shelf::new(all, now));
        let shelf = shelf.as_ref().map_err(|&miss| miss.clone());
        let mut plan = CachePlan::default();
        if !self.config.skip_create_image {
            let wanted = offer.wanted(cache, None);
            match wanted.and_then(|it| self.find_shortcut(&it, survey, shelf.clone(), now)) {
                Ok(shortcut) => plan.shortcut = Some(shortcut),
                Err(miss) => self.report_miss(None, miss),
            }
        }
        if !matches!(plan.shortcut, Some(Shortcut::Await)) {
            plan.refused_id = survey.namesake.as_ref().map(|it| it.image.id.clone());
        }
        if plan.shortcut.is_none() && (self.config.force || survey.namesake.is_none()) {
            findings.resume = self.find_checkpoint(&mut offer, cache, shelf, now);
        }
        plan.offer = Some(offer);
        findings.cache = plan;
    }

    fn find_shortcut(
        &self,
        wanted: &Wanted,
        survey: &Survey,
        shelf: Result<&Shelf, CacheMiss>,
        now: Timestamp,
    ) -> Result<Shortcut, CacheMiss> {
        let mut namesake_miss = None;
        if let Some(namesake) = &survey.namesake {
            if self.is_being_made(namesake, wanted, !self.config.force) {
                return Ok(Shortcut::Await);
            }
            if let Some(entry) = self.own_entry(namesake).filter(|it| wanted.has_key_of(it)) {
                let verdict = wanted.judge(&entry, now);
                match verdict.and_then(|()| self.check_place(namesake, survey)) {
                    Ok(()) => return Ok(self.choose_return(&entry, now)),
                    Err(miss) => namesake_miss = Some(miss),
                }
            }
        }

        let kinship = |found: &FoundImage| {
            let is_in_family = found.image.family() == self.config.image_family();
            (found.resource() == self.names.image, is_in_family)
        };
        let usable = shelf.and_then(|shelf| shelf.find(wanted, kinship));
        let mut usable = usable.map_err(|miss| namesake_miss.clone().unwrap_or(miss))?;
        usable.retain(|entry| entry.found.resource() != self.names.image);

        // With no name asked for any will do, provided that the family leads to it.
        let will_do = |entry: &&&Entry| {
            let head = survey.head.as_ref().map(|head| &head.image);
            self.config.image.name.is_none()
                && self.is_in_place(&entry.found)
                && (self.config.image_family().is_none() || head == Some(&entry.found.image))
        };
        if let Some(entry) = usable.iter().find(will_do) {
            return Ok(self.choose_return(entry, now));
        }
        match (usable.first(), &survey.namesake) {
            (Some(_), Some(namesake)) if !self.config.force => {
                let message = format!("{} is in the way of a copy", namesake.image.name());
                Err(namesake_miss.unwrap_or(CacheMiss::Unusable { message }))
            }
            (Some(&entry), _) => {
                let image = entry.found.image.clone();
                self.report_hit(Reuse::Copied { image }, entry.tag.origin.age(now));
                Ok(Shortcut::Copy(Box::new(entry.clone())))
            }
            (None, _) => Err(namesake_miss.unwrap_or(CacheMiss::NoEntry {})),
        }
    }

    fn choose_return(&self, entry: &Entry, now: Timestamp) -> Shortcut {
        let image = entry.found.image.clone();
        self.report_hit(Reuse::Returned { image }, entry.tag.origin.age(now));
        Shortcut::Return(entry.found.image.clone())
    }

    /// Whether the image of the right name and key is where a new one would be.
    fn check_place(&self, namesake: &FoundImage, survey: &Survey) -> Result<(), CacheMiss> {
        let image = namesake.image.clone();
        let head = survey.head.as_ref().map(|head| &head.image);
        let other_head = head.filter(|head| **head != image);
        if !self.is_in_place(namesake) || (self.config.force && other_head.is_some()) {
            return Err(CacheMiss::Misplaced { image });
        }
        if let Some(head) = other_head {
            let (name, head) = (image.name(), head.name());
            self.warn(format!(
                "the family still leads to {head}, which is newer than {name}"
            ));
        }
        Ok(())
    }

    pub(super) fn is_in_place(&self, found: &FoundImage) -> bool {
        let location = self.config.image.options.storage_location.as_ref();
        found.image.project() == self.names.image.project()
            && found.image.family() == self.config.image_family()
            && location.is_none_or(|location| found.storage_locations.contains(location))
    }

    /// Takes the deepest that can be used, and with it its age.
    fn find_checkpoint(
        &self,
        offer: &mut Offer,
        cache: &Cache,
        shelf: Result<&Shelf, CacheMiss>,
        now: Timestamp,
    ) -> Option<Resume> {
        for &steps_done in self.config.checkpoints.iter().rev() {
            let wanted = offer.wanted(cache, Some(steps_done));
            let usable = wanted.and_then(|wanted| shelf.clone()?.find(&wanted, |_| ()));
            // The right to list another project's images is not the right to boot them.
            let is_ours = |entry: &&Entry| *entry.found.image.project() == self.config.project;
            match usable.map(|usable| usable.into_iter().find(is_ours)) {
                Ok(Some(Entry { found, tag })) => {
                    let image = found.image.clone();
                    self.report_hit(Reuse::Resumed { image, steps_done }, tag.origin.age(now));
                    offer.inherited = Some(tag.origin.clone());
                    let image = found.clone();
                    return Some(Resume { steps_done, image });
                }
                Ok(None) => {
                    let message = "the checkpoint is in another project".to_owned();
                    self.report_miss(Some(steps_done), CacheMiss::Unusable { message });
                }
                Err(miss) => self.report_miss(Some(steps_done), miss),
            }
        }
        None
    }

    pub(super) fn own_entry(&self, found: &FoundImage) -> Option<Entry> {
        Entry::read(found).filter(|_| self.has_our_owner(found))
    }

    pub(in crate::engine) fn has_our_owner(&self, found: &FoundImage) -> bool {
        found.labels.get(OWNER_LABEL) == Some(self.ownership.owner())
    }
}
