//! Keeps a startup script that has finished from running again after a reboot.

use gcp_comm::{Command, CommunicatorExt};
use gcp_types::{Error, ErrorKind, Result};

use super::CHORE_LIMIT;
use super::wrapper::{RETIRED, Wrapper};
use crate::engine::{Chore, Connection, Job};
use crate::google::Begun;
use crate::{Resource, StartupScript};

/// What the build has to come back to after its last step.
#[derive(Debug, Default)]
pub(in crate::engine) struct LooseEnds {
    pub(in crate::engine) mark: Option<FinishedMark>,
    /// The change of metadata, if it was not awaited.
    pub(in crate::engine) retirement: Option<Begun>,
}

/// A file in the guest that keeps the script from running again. It must not reach the image.
#[derive(Debug)]
pub(in crate::engine) struct FinishedMark(String);

impl FinishedMark {
    pub(in crate::engine) fn removal(&self) -> Chore {
        let path = &self.0;
        Chore {
            command: Command::new("rm").args(["-f", path]).timeout(CHORE_LIMIT),
            traces: format!("the empty file {path}"),
        }
    }
}

impl Job {
    /// Takes the wrapper out of the metadata before any step can reboot, and logs in meanwhile.
    pub(super) async fn prevent_rerun(
        &self,
        vm: &Resource,
        wrapper: &Wrapper,
        connect: impl Future<Output = Result<Option<Connection>>>,
    ) -> Result<(Option<Connection>, LooseEnds)> {
        let retire = Box::pin(self.retire_script(vm, wrapper));
        let (retirement, connection) = tokio::join!(retire, connect);
        match (retirement, connection?) {
            // A mark would have to be both on the disk and off it.
            (Err(error), _) if !self.config.checkpoints.is_empty() => {
                Err(error
                    .context("keeping the startup script from running again after a checkpoint"))
            }
            (Err(error), Some(connection)) => {
                let mark = self.leave_mark(&connection, wrapper, &error).await;
                let retirement = None;
                Ok((Some(connection), LooseEnds { mark, retirement }))
            }
            (retirement, connection) => {
                let (mark, retirement) = (None, retirement.ok().flatten());
                Ok((connection, LooseEnds { mark, retirement }))
            }
        }
    }

    async fn retire_script(&self, vm: &Resource, wrapper: &Wrapper) -> Result<Option<Begun>> {
        let (key, limit) = (StartupScript::KEY, self.config.timeouts.state());
        // The record holds the script back for the seconds that the operation takes.
        if self.config.checkpoints.is_empty() && self.has_recorded_its_end(vm, wrapper).await {
            match self.compute.begin_to_set_metadata(vm, key, RETIRED).await {
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                begun => return begun.map(Some),
            }
        }
        let retired = |_: Option<&str>| RETIRED.to_owned();
        self.compute.edit_metadata(vm, key, retired, limit).await?;
        Ok(None)
    }

    pub(in crate::engine) async fn warn_if_not_retired(&self, retirement: Option<Begun>) {
        if let Some(begun) = retirement
            && let Some(failure) = Box::pin(self.compute.failure_so_far(&begun)).await
        {
            self.warn(self.mask.text(&format!(
                "the startup script ran again if the guest rebooted without curl or wget: {}",
                failure.message()
            )));
        }
    }

    async fn has_recorded_its_end(&self, vm: &Resource, wrapper: &Wrapper) -> bool {
        let written = self.compute.guest_attributes(vm, &wrapper.tag).await;
        written.is_ok_and(|written| written.iter().any(|(key, _)| key == "exit"))
    }

    /// For a build that could not change the metadata, which `refusal` explains.
    async fn leave_mark(
        &self,
        connection: &Connection,
        wrapper: &Wrapper,
        refusal: &Error,
    ) -> Option<FinishedMark> {
        let path = wrapper.mark();
        let touch = Command::new("touch").arg(&path).timeout(CHORE_LIMIT);
        let made = connection.communicator().run(&touch).await;
        let risk = match &made {
            Ok(_) => format!("if a step removes {path}"),
            Err(error) => format!("({})", error.message()),
        };
        self.warn(self.mask.text(&format!(
            "a reboot may run the startup script again {risk}: {}",
            refusal.message()
        )));
        made.is_ok().then_some(FinishedMark(path))
    }

    /// It never fails the build, whose last step may have shut the guest down.
    pub(in crate::engine) async fn remove_mark(
        &self,
        connection: &mut Connection,
        mark: Option<FinishedMark>,
    ) {
        let Some(Chore { command, traces }) = mark.as_ref().map(FinishedMark::removal) else {
            return;
        };
        let is_removed = connection.communicator().run(&command).await.is_ok()
            || (connection.reopen_unless_refused(CHORE_LIMIT).await.is_ok()
                && connection.communicator().run(&command).await.is_ok());
        if !is_removed {
            self.warn(format!("{traces} may be left in the image"));
        }
    }
}
