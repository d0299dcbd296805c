//! Takes the build's traces out of the guest before its disk is imaged.

use std::time::Duration;

use gcp_comm::{Command, CommunicatorExt};
use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};

use super::login::GuestLogin;
use super::preflight::Findings;
use super::{Connection, Job};
use crate::StepContext;

const SCRIPT: &str = include_str!("leave.sh");
/// Removing its own key takes no privilege, so a user who has lost `sudo` still does that.
const AS_ROOT_IF_ALLOWED: &str = r#"if sudo -n true 2>/dev/null; then
exec sudo -n sh -c "$@" "$HOME"; else exec sh -c "$@" "$HOME"; fi"#;

const SCRIPT_LIMIT: Duration = Duration::from_secs(60);
/// Enough for a guest that the last step has restarted.
const RECONNECT_LIMIT: Duration = Duration::from_secs(45);

/// A command that takes something of the build's out of the guest.
#[derive(Clone, Debug)]
pub(crate) struct Chore {
    pub(super) command: Command,
    /// What it removes.
    pub(super) traces: String,
}

impl Chore {
    pub(crate) async fn run(&self, connection: &Connection) -> Result<()> {
        run(connection, &self.command).await
    }

    pub(crate) fn warning(&self, error: &Error) -> String {
        let (traces, cause) = (&self.traces, error.message());
        format!("{traces} may remain in the image: {cause}")
    }
}

impl Job {
    /// The build's last use of the guest. It never fails the build.
    #[tracing::instrument(skip_all)]
    pub(super) async fn leave_guest(&self, connection: &mut Connection, tidying: Option<Chore>) {
        if let Some(chore) = tidying
            && let Err(error) = self.tidy(connection, &chore.command).await
        {
            self.warn(self.mask.text(&chore.warning(&error)));
        }
    }

    /// Takes out what another build, which starts from this disk, could not. An account of the
    /// build's own stays for the steps to come, and the guest agent gives it its key back.
    pub(super) async fn tidy_for_checkpoint(
        &self,
        context: &mut StepContext,
        login: &GuestLogin,
        findings: &Findings,
    ) -> Result<()> {
        let left_behind = |traces: &str, cause: &str| {
            let message = format!("{traces} could not be removed: {cause}");
            Error::new(ErrorKind::CommandFailed, message)
        };
        // Under OS Login the next build may be another account's, with another home folder.
        let removes_user = self.config.access.remove_user && login.account.is_some();
        let user = context.target().login().user();
        if let Some(chore) = removal(user, removes_user, login, findings) {
            let tidied = self.tidy(&mut context.connection, &chore.command).await;
            tidied.map_err(|error| left_behind(&chore.traces, error.message()))?;
        }
        match context.unremoved_script() {
            Some(path) => Err(left_behind(path, "the guest did not answer")),
            None => Ok(()),
        }
    }

    pub(super) fn tidying(
        &self,
        user: &str,
        login: &GuestLogin,
        findings: &Findings,
    ) -> Option<Chore> {
        let chore = removal(user, self.config.access.remove_user, login, findings);
        chore.filter(|_| !self.config.skip_create_image)
    }

    async fn tidy(&self, connection: &mut Connection, command: &Command) -> Result<()> {
        match run(connection, command).await {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Unavailable | ErrorKind::Disconnected
                ) => {}
            outcome => return outcome,
        }
        tokio::select! {
            reopened = connection.reopen_unless_refused(RECONNECT_LIMIT) => reopened?,
            () = self.until_vm_is_down() => {
                return Err(Error::new(ErrorKind::Unavailable, "the guest has shut down"));
            }
        }
        run(connection, command).await
    }

    pub(super) async fn until_vm_is_down(&self) {
        let vm = self.vm();
        let mut wait = Wait::new(format!("{vm} to stop"), Duration::MAX);
        loop {
            let state = self.compute.vm_state(&vm).await;
            let is_down = state.is_ok_and(|state| state.is_none_or(|state| state.is_down()));
            if is_down || wait.pause().await.is_err() {
                return;
            }
        }
    }
}

/// Windows keeps no key on its disk: its SSH server asks the agent for them.
fn removal(
    user: &str,
    removes_user: bool,
    login: &GuestLogin,
    findings: &Findings,
) -> Option<Chore> {
    if findings.source.is_windows() {
        return None;
    }
    let key = login.key_on_disk().map(|key| key.to_string());
    let (removal, traces) = match (&key, removes_user) {
        (Some(_), false) => ("nothing", "the build's public key".to_owned()),
        (Some(_), true) => ("account", format!("the account {user}")),
        (None, true) => ("home", format!("the home folder of {user}")),
        (None, false) => return None,
    };
    let key = key.unwrap_or_default();
    let command = command(SCRIPT, [&key, user, removal]);
    Some(Chore { command, traces })
}

fn command(script: &str, arguments: [&str; 3]) -> Command {
    // A checkout on Windows may have changed the file's line ends.
    let script = script.replace('\r', "");
    Command::new("sh")
        .args(["-c", AS_ROOT_IF_ALLOWED, "sh", &script, "sh"])
        .args(arguments)
}

async fn run(connection: &Connection, command: &Command) -> Result<()> {
    let wait = Wait::new("the guest to be tidied", SCRIPT_LIMIT);
    let output = wait
        .run(connection.communicator().output(command))
        .await??;
    if output.exit().success() {
        return Ok(());
    }
    // On a pseudo-terminal, complaints come as standard output.
    let said = [output.stdout(), output.stderr()].concat();
    let said = String::from_utf8_lossy(&said);
    let last_line = said.trim().lines().last();
    let message = last_line.map_or_else(|| output.exit().to_string(), str::to_owned);
    Err(Error::new(ErrorKind::CommandFailed, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_checked_out_with_crlf_is_sent_like_a_clean_one() {
        let sent = |script| command(script, ["key", "builder", "nothing"]);
        assert_eq!(sent("cd /\r\nls\r\n"), sent("cd /\nls\n"));
    }
}
