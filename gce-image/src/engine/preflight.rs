//! The look-ups before a build. They run together and create nothing.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use futures_util::future::{OptionFuture, join_all};
use gcp_types::{EncryptionKey, Error, ErrorKind, KmsKeyName, ResourceName, Result, Zone};
use serde_json::Value;

use super::blueprint::Metadata;
use super::cache::{CachePlan, Resume};
use super::mistakes::{Mistakes, is_mistake};
use super::{Event, Job, fit};
use crate::google::{FoundImage, FoundMachineType, kms};
use crate::{Network, Resource, ResourceKind, Step};

/// What the preflight has learnt.
pub(super) struct Findings {
    pub(super) source: FoundImage,
    /// The caller's own, with its files read.
    pub(super) metadata: Metadata,
    /// The image's `shieldedInstanceInitialState`.
    pub(super) secure_boot_keys: Option<Value>,
    /// The IP of each static address, by name.
    pub(super) addresses: BTreeMap<ResourceName, String>,
    pub(super) cache: CachePlan,
    pub(super) resume: Option<Resume>,
}

impl Job {
    #[tracing::instrument(skip_all)]
    pub(super) async fn preflight(&self) -> Result<Findings> {
        let config = &self.config;
        let zones: Vec<_> = [&config.zone]
            .into_iter()
            .chain(&config.fallback_zones)
            .collect();
        let (new, existing) = self.named_resources(&zones);
        let addresses: Vec<_> = config.networks().filter_map(Network::address).collect();
        let keys = config.encryption_keys().filter_map(EncryptionKey::kms_name);
        let keys: BTreeSet<_> = keys.collect();

        let (local, zones, source, new, existing, addresses, keys, survey) = tokio::join!(
            self.check_local_files(),
            join_all(zones.into_iter().map(|zone| self.check_zone(zone))),
            Box::pin(self.resolve_source()),
            join_all(new.iter().map(|resource| self.check_free(resource))),
            join_all(existing.iter().map(|disk| self.check_exists(disk))),
            join_all(addresses.into_iter().map(|name| self.find_address(name))),
            join_all(keys.into_iter().map(|key| self.check_key(key))),
            Box::pin(self.survey_cache()),
        );

        let mut mistakes = Mistakes::default();
        mistakes.note(local);
        let machine_type = mistakes.note_all(zones).into_iter().flatten().next();
        if let Ok(source) = &source {
            mistakes.note_all(fit::check(config, source, machine_type.as_ref()));
            mistakes.note_all(self.check_steps(source));
        }
        mistakes.note(source.as_ref().map_err(Error::clone));
        let survey = mistakes.note(survey).flatten();
        let namesake = survey.as_ref().and_then(|survey| survey.namesake.as_ref());
        let namesake = namesake.filter(|_| !config.force);
        // One of the same owner may be a hit, which takes the key to tell.
        if namesake.is_some_and(|image| !self.has_our_owner(image)) {
            mistakes.note::<()>(Err(name_is_taken(&self.names.image)));
        }
        mistakes.note_all(new.into_iter().chain(existing).chain(keys));
        let addresses = mistakes.note_all(addresses);
        mistakes.into_result()?;

        let source = source?;
        self.events.send(Event::SourceResolved {
            image: source.image.clone(),
        });
        let mut metadata = self.config.machine.read_metadata().await?;
        self.read_startup_script(&mut metadata).await?;
        let mut findings = Findings {
            source,
            metadata,
            secure_boot_keys: self.config.image.options.read_secure_boot_keys().await?,
            addresses: addresses.into_iter().collect(),
            cache: CachePlan::default(),
            resume: None,
        };
        Box::pin(self.consult_cache(&mut findings, survey.as_ref())).await;
        if namesake.is_some() && findings.cache.shortcut.is_none() {
            return Err(name_is_taken(&self.names.image));
        }
        Ok(findings)
    }

    /// What must not exist yet, and what must, in whichever of `zones` the build ends up.
    fn named_resources(&self, zones: &[&Zone]) -> (Vec<Resource>, Vec<Resource>) {
        let (mut new, mut existing) = (Vec::new(), Vec::new());
        // The cache makes its own look at the image's name.
        if !self.config.skip_create_image && !self.config.force && self.config.cache.is_none() {
            new.push(self.names.image.clone());
        }
        let mut job = self.clone();
        for &zone in zones {
            job.zone = zone.clone();
            new.extend(job.chosen_names());
            existing.extend(job.existing_disks());
        }
        // Zones of one region share their regional disks.
        for resources in [&mut new, &mut existing] {
            let mut seen = HashSet::new();
            resources.retain(|resource| seen.insert(resource.clone()));
        }
        (new, existing)
    }

    /// Whether each step is for the kind of guest that `source` gives.
    pub(super) fn check_steps(&self, source: &FoundImage) -> Vec<Result<()>> {
        let config = &self.config;
        let Some(os) = config.access.protocol.guest_os(source.guest_os()) else {
            return Vec::new();
        };
        let check = |(number, step): (usize, &Step)| {
            let title = format!("{} {number} ({})", self.step_noun(), self.name_of(step));
            step.check_guest_os(os)
                .map_err(|error| error.context(title))
        };
        let steps = config.steps.iter().chain(&config.on_error);
        (1..).zip(steps).map(check).collect()
    }

    async fn check_local_files(&self) -> Result<()> {
        let config = Arc::clone(&self.config);
        let checked = tokio::task::spawn_blocking(move || config.check_again()).await;
        let checked = checked.map_err(|cause| {
            Error::new(ErrorKind::Other, "checking the config's files").with_source(cause)
        })?;
        Ok(checked?)
    }

    /// Gives the machine type, if the caller may see it.
    pub(super) async fn check_zone(&self, zone: &Zone) -> Result<Option<FoundMachineType>> {
        let (project, machine) = (&self.config.project, &self.config.machine);
        // An overlay's own machine type is Google's to judge.
        let is_overlaid = machine.overlay.touches("machineType");
        let name = machine.machine_type().filter(|_| !is_overlaid);
        let machine_type = name.map(|name| self.compute.machine_type(project, zone, name));
        let (zone_exists, machine_type) = tokio::join!(
            self.compute.check_zone(project, zone),
            OptionFuture::from(machine_type)
        );
        self.unless_forbidden(zone_exists)
            .map_err(|error| match is_mistake(&error) {
                true => error.with_advice("check the spelling of the zone and the project"),
                false => error,
            })?;
        let Some((name, answer)) = name.zip(machine_type) else {
            return Ok(None);
        };
        let missing = || {
            let message = format!("there is no machine type {name} in {zone}");
            Error::new(ErrorKind::NotFound, message)
                .with_advice("check its spelling, or choose a zone that offers it")
        };
        let answer = self.unless_forbidden(answer)?;
        answer.map(|found| found.ok_or_else(missing)).transpose()
    }

    pub(super) async fn check_free(&self, resource: &Resource) -> Result<()> {
        match self.exists(resource).await? {
            Some(true) => Err(name_is_taken(resource)),
            _ => Ok(()),
        }
    }

    async fn check_exists(&self, disk: &Resource) -> Result<()> {
        if self.exists(disk).await? != Some(false) {
            return Ok(());
        }
        let message = format!("there is no {disk} to attach in {}", place_of(disk));
        Err(Error::new(ErrorKind::NotFound, message)
            .with_advice("check its name; a regional disk is named by its link"))
    }

    /// `None` if there is no telling.
    async fn exists(&self, resource: &Resource) -> Result<Option<bool>> {
        match self.compute.labels(resource).await {
            // Its zone does not exist, which the zone's own check says once for all.
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(None),
            answer => self.unless_forbidden(answer.map(|labels| labels.is_some())),
        }
    }

    /// The VM's request holds the IP, so this look-up cannot be skipped.
    async fn find_address(&self, name: &ResourceName) -> Result<(ResourceName, String)> {
        let (project, region) = (&self.config.project, self.config.zone.region());
        let found = self.compute.static_address(project, &region, name).await;
        let found = found.map_err(|error| match error.kind() {
            ErrorKind::Permission => error.with_advice("grant compute.addresses.get"),
            _ => error,
        })?;
        let (kind, flaw, advice) = match found {
            None => (
                ErrorKind::NotFound,
                "does not exist",
                "reserve it in that region",
            ),
            Some(found) if found.is_internal => (
                ErrorKind::InvalidInput,
                "is internal",
                "give its IP as the network's internal_ip",
            ),
            Some(found) if found.is_in_use => (
                ErrorKind::Conflict,
                "is in use",
                "free it, or give each build an address of its own",
            ),
            Some(found) => return Ok((name.clone(), found.ip)),
        };
        let message = format!("the static address {name} in {region} {flaw}");
        Err(Error::new(kind, message).with_advice(advice))
    }

    async fn check_key(&self, key: &KmsKeyName) -> Result<()> {
        let answer = kms::key_problem(self.compute.cloud(), key).await;
        match self.unless_forbidden(answer)?.flatten() {
            Some(problem) => Err(Error::new(ErrorKind::InvalidInput, problem)
                .with_advice("name a symmetric key whose primary version is enabled")),
            None => Ok(()),
        }
    }

    /// `None`, after a warning, if the caller may not look. Such a caller can often still build.
    pub(super) fn unless_forbidden<T>(&self, answer: Result<T>) -> Result<Option<T>> {
        match answer {
            Err(error) if error.kind() == ErrorKind::Permission => {
                self.warn(format!("skipped a check: {}", error.message()));
                Ok(None)
            }
            answer => answer.map(Some),
        }
    }
}

pub(super) fn name_is_taken(resource: &Resource) -> Error {
    let advice = match resource.kind() {
        ResourceKind::Image => "choose another image_name, or set force to replace that image",
        _ => "choose another name, or delete it: a build never takes over what it did not make",
    };
    let message = format!("{resource} already exists in {}", place_of(resource));
    Error::new(ErrorKind::Conflict, message).with_advice(advice)
}

fn place_of(resource: &Resource) -> String {
    match resource.location() {
        Some(place) => place.to_string(),
        None => format!("project {}", resource.project()),
    }
}
