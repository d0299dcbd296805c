//! All that a build does in its guest, from the first login to the last command.

use gcp_comm::Login;
use gcp_types::Result;

use super::blueprint::Blueprint;
use super::checkpoint::{self, ImagingRate, Saved};
use super::launch::RunningVm;
use super::login::GuestLogin;
use super::preflight::Findings;
use super::startup::{FinishedMark, LooseEnds};
use super::{Job, UndoLog};

/// One VM's part of a build.
pub(super) struct Attempt<'a> {
    pub(super) findings: &'a Findings,
    pub(super) login: &'a GuestLogin,
    pub(super) blueprint: &'a Blueprint,
    pub(super) vm: &'a RunningVm,
    /// The deepest checkpoint that there is an image of. The VM has booted from its first value.
    pub(super) saved: &'a mut Option<Saved>,
    pub(super) imaging_rate: ImagingRate,
}

/// The login, the host and the port.
type Reached = (Login, String, u16);

impl Job {
    /// Tells how the guest was reached, if at all, and whether it has powered itself off.
    pub(super) async fn work_in_guest(
        &self,
        mut attempt: Attempt<'_>,
        undo: &mut UndoLog,
    ) -> Result<(Option<Reached>, bool)> {
        let (vm, findings, login) = (attempt.vm, attempt.findings, attempt.login);
        let start = attempt.saved.clone();
        let (connection, LooseEnds { mark, retirement }) = match start {
            Some(_) => {
                let connection = Box::pin(self.reach_resumed_guest(vm, login)).await?;
                (connection, LooseEnds::default())
            }
            None => self.reach_guest(vm, findings, login).await?,
        };
        let Some(connection) = connection else {
            return Ok((None, false));
        };
        let tidying = self.tidying(connection.target().login().user(), login, findings);
        let chores = mark.iter().map(FinishedMark::removal);
        let chores = chores.chain(tidying.clone()).collect();
        let mut context = self.step_context(connection, chores, vm, findings);

        let mut done = start.as_ref().map_or(0, |start| start.steps_done);
        for position in self.checkpoints_after(start.as_ref()) {
            self.run_steps(done..position, &mut context, findings)
                .await?;
            let passage = self.pass_checkpoint(position, &mut attempt, &mut context, undo);
            let passed = Box::pin(passage).await;
            passed.map_err(|error| error.context(checkpoint::title(position)))?;
            done = position;
        }
        self.run_steps(done..self.config.steps.len(), &mut context, findings)
            .await?;

        self.warn_if_not_retired(retirement).await;
        if !context.is_off {
            self.remove_mark(&mut context.connection, mark).await;
            self.leave_guest(&mut context.connection, tidying).await;
        }
        context.communicator().close().await;
        let target = context.target();
        let reached = (
            target.login().clone(),
            target.host().to_owned(),
            context.port(),
        );
        Ok((Some(reached), context.is_off))
    }
}
