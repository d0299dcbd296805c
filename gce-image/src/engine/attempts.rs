//! One VM's way from launch to image, and a fresh start after a stockout or a preemption.

use gcp_types::{Error, ErrorKind, Result};

use super::cache::Making;
use super::capture::StoppedVm;
use super::login::GuestLogin;
use super::preflight::Findings;
use super::startup::FinishedMark;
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
        loop {
            let error = match Box::pin(job.attempt(findings, login, undo)).await {
                Err(error) => error,
                facts => return facts,
            };
            let zone = match error.kind() {
                // By then the VM has done its work, and the zone is not what is lacking.
                _ if undo.has_begun_imaging() => None,
                ErrorKind::Stockout => other_zones.next(),
                ErrorKind::Preempted => retries.next().map(|_| &job.zone),
                _ => None,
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
        }
    }

    async fn attempt(
        &self,
        findings: &Findings,
        login: &GuestLogin,
        undo: &mut UndoLog,
    ) -> Result<BuildFacts> {
        let blueprint = self.blueprint(findings, login.plan())?;
        let vm = self.launch(&blueprint, undo).await?;
        let guest_work = async {
            let (connection, mark) = self.reach_guest(&vm, findings, login).await?;
            let Some(connection) = connection else {
                return Ok((None, false));
            };
            let target = connection.target();
            let tidying = self.tidying(target.login().user(), login, findings);
            let reached = (
                target.login().clone(),
                target.host().to_owned(),
                connection.port(),
            );
            let chores = mark.iter().map(FinishedMark::removal);
            let chores = chores.chain(tidying.clone()).collect();
            let mut context = self.provision(connection, chores, &vm, findings).await?;
            if !context.is_off {
                self.remove_mark(&mut context.connection, mark).await;
                self.leave_guest(&mut context.connection, tidying).await;
            }
            context.communicator().close().await;
            Ok::<_, Error>((Some(reached), context.is_off))
        };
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
