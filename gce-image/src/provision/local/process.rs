//! Runs a program on this machine, so that it does not outlive its step.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use gcp_comm::{Exit, Writer};
use gcp_types::internal::home;
use gcp_types::{DiagnosticCode, Diagnostics, Error, ErrorKind, Result, Secret};
use tokio::io::AsyncRead;
use tokio::process::Command;

use super::family::Family;
use crate::local_file::unreadable;
use crate::provision::variables::{Variables, check_posix};

/// How long output is awaited after a program's end. What it left running may hold its pipes.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

const PROMPTED: &str = "it tried to prompt on the terminal, which a step cannot do; \
    give it the answer in a file or a variable";

/// The folder and the environment in which local programs start.
#[derive(Clone, Debug, Default)]
pub(in crate::provision) struct Surroundings {
    pub(in crate::provision) working_dir: Option<PathBuf>,
    /// In place of this process's environment. `Debug` must not show it.
    base: Option<BTreeMap<String, Secret>>,
    pub(in crate::provision) variables: Variables,
}

impl Surroundings {
    pub(in crate::provision) fn set_base(
        &mut self,
        base: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) {
        let entries = base.into_iter();
        let entries = entries.map(|(name, value)| (name.into(), Secret::new(value.into())));
        self.base = Some(entries.collect());
    }

    /// A full path for one that may start with `~` or at the working directory.
    pub(in crate::provision) fn locate(&self, path: &Path) -> Result<PathBuf> {
        let folder = home::expand(self.working_dir.as_deref().unwrap_or(Path::new("")))?;
        std::path::absolute(folder.join(home::expand(path)?))
            .map_err(|cause| unreadable(path, &cause))
    }

    pub(in crate::provision) fn command(&self, program: &str) -> Result<Command> {
        // Systems differ on where a program's relative path starts.
        let mut command = match program.contains(std::path::is_separator) {
            true => Command::new(self.locate(program.as_ref())?),
            false => Command::new(program),
        };
        if let Some(folder) = &self.working_dir {
            command.current_dir(home::expand(folder)?);
        }
        if let Some(base) = &self.base {
            let base = base.iter().map(|(name, value)| (name, value.expose()));
            command.env_clear().envs(base);
        }
        command.envs(self.variables.iter());
        Ok(command)
    }

    pub(in crate::provision) fn check(&self, problems: &mut Diagnostics) {
        self.variables.check(check_posix, problems);
        if self.working_dir.is_some() {
            self.check_path("working_dir", Path::new("."), Entry::Folder, problems);
        }
    }

    /// Reports a path at which there is no entry of the kind wanted.
    pub(in crate::provision) fn check_path(
        &self,
        field: &str,
        path: &Path,
        wanted: Entry,
        problems: &mut Diagnostics,
    ) {
        let found = self.locate(path).and_then(|full| {
            let found = std::fs::metadata(&full).map_err(|cause| unreadable(&full, &cause))?;
            Ok(found.is_dir())
        });
        let shown = path.display();
        match (found, wanted) {
            (Err(error), _) => problems.error(field, DiagnosticCode::MissingFile, error),
            (Ok(true), Entry::File) => problems.invalid(field, format!("{shown} is a folder")),
            (Ok(false), Entry::Folder) => {
                problems.invalid(field, format!("{shown} is not a folder"));
            }
            _ => {}
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(in crate::provision) enum Entry {
    File,
    Folder,
}

/// Runs `command` with empty input. Dropping the future ends it and all that it has started.
pub(in crate::provision) async fn run(
    mut command: Command,
    stdout: &mut Writer<'_>,
    stderr: &mut Writer<'_>,
) -> Result<Exit> {
    let program = Path::new(command.as_std().get_program()).to_owned();
    let failed = |cause: io::Error| {
        let message = format!("cannot run {} on this machine: {cause}", program.display());
        Error::new(ErrorKind::Io, message)
    };
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let (mut child, mut family) = Family::start(&mut command).await.map_err(failed)?;
    let (out, err) = (child.stdout.take(), child.stderr.take());
    let mut output = pin!(async { tokio::try_join!(relay(out, stdout), relay(err, stderr)) });
    let ended = async {
        tokio::select! {
            relayed = &mut output => {
                relayed?;
                child.wait().await
            }
            status = child.wait() => {
                if let Ok(relayed) = tokio::time::timeout(LAST_OUTPUT, &mut output).await {
                    relayed?;
                }
                status
            }
        }
    };
    let status = tokio::select! {
        status = ended => status.map_err(failed)?,
        () = family.stopped() => return Err(failed(io::Error::other(PROMPTED))),
    };
    family.release().await;
    Ok(exit_of(status))
}

async fn relay(pipe: Option<impl AsyncRead + Unpin>, sink: &mut Writer<'_>) -> io::Result<()> {
    if let Some(mut pipe) = pipe {
        tokio::io::copy(&mut pipe, sink).await?;
    }
    Ok(())
}

fn exit_of(status: ExitStatus) -> Exit {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return Exit::Signal(signal.to_string());
    }
    Exit::Code(status.code().map_or(u32::MAX, i32::cast_unsigned))
}

/// A folder that only this user can enter, and that goes when it is dropped.
#[derive(Debug)]
pub(in crate::provision) struct Scratch(tempfile::TempDir);

impl Scratch {
    pub(in crate::provision) fn new() -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("gce-image-");
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.tempdir();
        folder
            .map(Self)
            .map_err(|cause| unwritable(&std::env::temp_dir(), &cause))
    }

    pub(in crate::provision) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(in crate::provision) fn keep(self) -> PathBuf {
        self.0.keep()
    }

    /// Writes a file that has `mode` on systems with modes.
    #[cfg_attr(not(unix), expect(unused_variables))]
    pub(in crate::provision) fn write(
        &self,
        name: &str,
        bytes: impl AsRef<[u8]>,
        mode: u32,
    ) -> Result<PathBuf> {
        let path = self.path().join(name);
        let written = std::fs::write(&path, bytes);
        #[cfg(unix)]
        let written = written.and_then(|()| {
            std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(mode))
        });
        written.map_err(|cause| unwritable(&path, &cause))?;
        Ok(path)
    }
}

pub(in crate::provision) fn unwritable(path: &Path, cause: &io::Error) -> Error {
    let message = format!("cannot write to {}: {cause}", path.display());
    Error::new(ErrorKind::Io, message)
}
