//! A process and its descendants, which end together.

use std::io;
use std::process::Stdio;

#[cfg(unix)]
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

/// Ends the processes when it is dropped, unless it was released.
///
/// It is a shell that leads their process group and waits for its input to end. So the group's id cannot
/// pass to another, and the group ends even if this process is killed.
#[cfg(unix)]
pub(super) struct Family(Child);

#[cfg(unix)]
impl Family {
    /// It writes a line when it is ready, and one whenever the terminal stops the group.
    /// `TERM` comes first, so that programs can end the children that have left the group.
    const WATCH: &str = "trap '' HUP INT PIPE TERM; trap 'stopped=1; echo' TTIN TTOU; echo; \
        while stopped=; read -r line; [ -n \"$stopped\" ]; do :; done; \
        trap '' TTIN TTOU; kill -s TERM 0; kill -s CONT 0; sleep 1; kill -s KILL 0";

    pub(super) async fn start(command: &mut Command) -> io::Result<(Child, Self)> {
        let leader = Command::new("/bin/sh")
            .args(["-c", Self::WATCH])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let group = leader.id().ok_or(io::ErrorKind::NotFound)?;
        let mut family = Self(leader);
        family.next_line().await?;
        let child = command.process_group(group.cast_signed()).spawn()?;
        Ok((child, family))
    }

    /// Returns when a member tries to use the terminal. As the group is in the background, that
    /// stops it for good.
    pub(super) async fn stopped(&mut self) {
        if self.next_line().await.is_err() {
            std::future::pending().await
        }
    }

    async fn next_line(&mut self) -> io::Result<()> {
        let lines = self.0.stdout.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        lines.read_u8().await.map(drop)
    }

    /// Lets what still runs go on.
    pub(super) async fn release(mut self) {
        // It can only fail if the leader has gone already.
        self.0.kill().await.ok();
    }
}

/// Ends the processes when it is dropped, unless it was released.
#[cfg(not(unix))]
pub(super) struct Family(Option<u32>);

#[cfg(not(unix))]
impl Family {
    pub(super) async fn start(command: &mut Command) -> io::Result<(Child, Self)> {
        let child = command.spawn()?;
        let family = Self(child.id());
        Ok((child, family))
    }

    /// Never returns: a console stops no program.
    pub(super) async fn stopped(&mut self) {
        std::future::pending().await
    }

    /// Lets what still runs go on.
    pub(super) async fn release(mut self) {
        self.0 = None;
    }
}

#[cfg(not(unix))]
impl Drop for Family {
    fn drop(&mut self) {
        if let Some(id) = self.0 {
            let ending = std::process::Command::new("taskkill")
                .args(["/F", "/T", "/PID", &id.to_string()])
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn();
            if let Err(cause) = ending {
                tracing::warn!(%cause, id, "cannot end a local process");
            }
        }
    }
}
