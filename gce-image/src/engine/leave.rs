//! Takes the build's traces out of the guest before its disk is imaged.

use std::time::Duration;

use gcp_comm::{Command, CommunicatorExt};
use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};

use super::login::GuestLogin;
use super::{Connection, Job};

const SCRIPT: &str = include_str!("leave.sh");
/// Removing its own key takes no privilege, so a user who has lost `sudo` still does that.
const AS_ROOT_IF_ALLOWED: &str = r#"if sudo -n true 2>/dev/null; then
exec sudo -n sh -c "$@" "$HOME"; else exec sh -c "$@" "$HOME"; fi"#;

const SCRIPT_LIMIT: Duration = Duration::from_secs(60);
/// Enough for a guest that the last step has restarted.
const RECONNECT_LIMIT: Duration = Duration::from_secs(45);

impl Job {
    /// The build's last use of the guest. It never fails the build.
    #[tracing::instrument(skip_all)]
    pub(super) async fn leave_guest(&self, connection: Option<Connection>, login: &GuestLogin) {
        let Some(mut connection) = connection else {
            return;
        };
        if let Some((command, traces)) = self.tidying(connection.target().login().user(), login)
            && let Err(error) = self.tidy(&mut connection, &command).await
        {
            let cause = self.mask.text(error.message());
            self.warn(format!("{traces} may remain in the image: {cause}"));
        }
        connection.communicator().close().await;
    }

    /// The command and what it removes, if there is anything to remove.
    fn tidying(&self, user: &str, login: &GuestLogin) -> Option<(Command, String)> {
        if self.config.skip_create_image {
            return None;
        }
        let key = login.key_on_disk().map(|key| key.to_string());
        let (removal, traces) = match (&key, self.config.access.remove_user) {
            (Some(_), false) => ("nothing", "the build's public key".to_owned()),
            (Some(_), true) => ("account", format!("the account {user}")),
            (None, true) => ("home", format!("the home folder of {user}")),
            (None, false) => return None,
        };
        let key = key.unwrap_or_default();
        Some((command(SCRIPT, [&key, user, removal]), traces))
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
