//! One VM's way from launch to image, and another VM's after a stockout or a preemption.

use gcp_types::{ErrorKind, Result};

use super::cache::Making;
use super::capture::StoppedVm;
use super::checkpoint::{self, ImagingRate, Saved};
use super::guest_work::Attempt;
use super::login::GuestLogin;
use super::preflight::Findings;
use super::{Event, Job, Phase, UndoLog};
use crate::BuildFacts;

impl Job {
    pub(super) async fn keep_attempting(
        &self,
        findings: &Findings,
        login: &GuestLogin,
        undo: &mut UndoLog,
    ) -> Result<BuildFacts> {
        let mut job = self.clone();
        let mut other_zones = self.config.fallback_zones.iter();
        let mut retries = 0..self.config.machine.preemption_retries();
        let mut saved = Saved::found(findings);
        loop {
            let error = match Box::pin(job.attempt(findings, login, &mut saved, undo)).await {
                Err(error) => error,
                facts => return facts,
            };
            let zone = match error.kind() {
                // By then the VM has done its work, and the zone is not what is lacking.
                _ if undo.has_begun_imaging() => None,
                ErrorKind::Stockout => other_zones.next(),
                ErrorKind::Preempted => retries.next().map(|_| &job.zone),
                _ => match &saved {
                    Some(gone) if self.has_lost(gone, &error, undo).await => {
                        let title = checkpoint::title(gone.steps_done);
                        let fate = match error.kind() {
                            ErrorKind::Permission => "could not be booted",
                            _ => "is gone",
                        };
                        self.warn(format!("{title} {fate}, so all the steps will run"));
                        findings.cache.start_afresh();
                        saved = None;
                        self.record.note_reuse(None);
                        Some(&job.zone)
                    }
                    _ => None,
                },
            };
            let Some(zone) = zone.cloned() else {
                return Err(error);
            };
            self.events.send(Event::starting_again(
                &zone,
                &self.mask.error(error.clone()),
            ));
            if !job.abandon_attempt(undo).await {
                return Err(error);
            }
            job.zone = zone;
            job.current_step.set(None);
        }
    }

    async fn attempt(
        &self,
        findings: &Findings,
        login: &GuestLogin,
        saved: &mut Option<Saved>,
        undo: &mut UndoLog,
    ) -> Result<BuildFacts> {
        let blueprint = self.blueprint_from(saved.as_ref(), findings, login.plan())?;
        let vm = self.launch(&blueprint, undo).await?;
        let attempt = Attempt {
            findings,
            login,
            blueprint: &blueprint,
            vm: &vm,
            saved,
            imaging_rate: ImagingRate::default(),
        };
        let guest_work = self.work_in_guest(attempt, undo);
        let (login, is_off) = self.while_vm_runs(&vm, Box::pin(guest_work)).await?;
        let mut facts = BuildFacts {
            login,
            build_id: self.ownership.id().to_string(),
            source_image: findings.source.image.clone(),
            image: None,
            vm: vm.resource.clone(),
        };
        if let Some(image) = &blueprint.image {
            self.enter(Phase::Capture);
            let stopped = match is_off {
                true => StoppedVm(vm.resource),
                false => self.stop(vm, &blueprint).await?,
            };
            let making = Making::Capture(&stopped, image);
            facts.image = Some(self.make_or_adopt(making, findings, undo).await?);
        }
        Ok(facts)
    }
}
