//! Keeps a startup script that has finished from running again after a reboot.

use gcp_comm::{Command, CommunicatorExt};
use gcp_types::{Error, Result};

use super::CHORE_LIMIT;
use super::wrapper::{RETIRED, Wrapper};
use crate::engine::{Chore, Connection, Job};
use crate::{Resource, StartupScript};

/// What stands between a reboot and a second run of the script.
#[derive(Debug)]
pub(in crate::engine) enum Rerun {
    /// The metadata holds no script, or nothing more can be done.
    Prevented,
    /// The wrapper finds its own exit code in a guest attribute, while the guest has curl or wget.
    Recorded,
    /// The wrapper finds this file, which must not reach the image.
    Marked(String),
}

impl Rerun {
    pub(in crate::engine) fn chore(&self) -> Option<Chore> {
        let Self::Marked(path) = self else {
            return None;
        };
        Some(Chore {
            command: Command::new("rm").args(["-f", path]).timeout(CHORE_LIMIT),
            traces: format!("the empty file {path}"),
        })
    }
}

impl Job {
    /// Logs in meanwhile.
    pub(super) async fn prevent_rerun(
        &self,
        vm: &Resource,
        wrapper: &Wrapper,
        connect: impl Future<Output = Result<Option<Connection>>>,
    ) -> Result<(Option<Connection>, Rerun)> {
        let has_checkpoints = !self.config.checkpoints.is_empty();
        let prevent = async {
            if !has_checkpoints && self.has_recorded_its_end(vm, wrapper).await {
                return Ok(Rerun::Recorded);
            }
            self.retire_script(vm).await.map(|()| Rerun::Prevented)
        };
        let (rerun, connection) = tokio::join!(Box::pin(prevent), connect);
        match (rerun, connection?) {
            (Ok(rerun), connection) => Ok((connection, rerun)),
            // A mark would have to be both on the disk and off it.
            (Err(error), _) if has_checkpoints => {
                Err(error
                    .context("keeping the startup script from running again after a checkpoint"))
            }
            (Err(error), Some(connection)) => {
                let rerun = self.leave_mark(&connection, wrapper, &error).await;
                Ok((Some(connection), rerun))
            }
            (Err(_), None) => Ok((None, Rerun::Prevented)),
        }
    }

    /// Runs `work`, and beside it retires a script that only its record holds back.
    pub(in crate::engine) async fn while_retiring<T>(
        &self,
        vm: &Resource,
        rerun: &Rerun,
        work: impl Future<Output = T>,
    ) -> T {
        let retire = async {
            if matches!(rerun, Rerun::Recorded)
                && let Err(refusal) = Box::pin(self.retire_script(vm)).await
            {
                self.warn_of_rerun("if a step removes curl and wget", &refusal);
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            done = work => done,
            never = retire => never,
        }
    }

    async fn has_recorded_its_end(&self, vm: &Resource, wrapper: &Wrapper) -> bool {
        let written = self.compute.guest_attributes(vm, &wrapper.tag).await;
        written.is_ok_and(|written| written.iter().any(|(key, _)| key == "exit"))
    }

    async fn retire_script(&self, vm: &Resource) -> Result<()> {
        let (key, limit) = (StartupScript::KEY, self.config.timeouts.state());
        let retired = |_: Option<&str>| RETIRED.to_owned();
        self.compute.edit_metadata(vm, key, retired, limit).await
    }

    /// For a build that could not change the metadata, which `refusal` explains.
    async fn leave_mark(
        &self,
        connection: &Connection,
        wrapper: &Wrapper,
        refusal: &Error,
    ) -> Rerun {
        let path = wrapper.mark();
        let touch = Command::new("touch").arg(&path).timeout(CHORE_LIMIT);
        match connection.communicator().run(&touch).await {
            Ok(_) => {
                self.warn_of_rerun(&format!("if a step removes {path}"), refusal);
                Rerun::Marked(path)
            }
            Err(error) => {
                self.warn_of_rerun(&format!("({})", error.message()), refusal);
                Rerun::Prevented
            }
        }
    }

    fn warn_of_rerun(&self, risk: &str, refusal: &Error) {
        let cause = refusal.message();
        let message = format!("a reboot may run the startup script again {risk}: {cause}");
        self.warn(self.mask.text(&message));
    }

    /// It never fails the build, whose last step may have shut the guest down.
    pub(in crate::engine) async fn remove_mark(&self, connection: &mut Connection, rerun: &Rerun) {
        let Some(Chore { command, traces }) = rerun.chore() else {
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
