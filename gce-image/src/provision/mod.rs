//! The steps that change the guest.

mod ansible;
mod ansible_local;
mod context;
mod file;
mod launcher;
mod local;
mod mask;
mod output;
mod power_off;
mod reboot;
mod recovery;
mod script;
mod shell;
mod shutdown;
mod step;
mod template;
mod windows;

use std::fmt::Debug;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use gcp_comm::GuestOs;
use gcp_types::internal::home;
use gcp_types::{
    DiagnosticCode, Diagnostics, Error, ErrorKind, GoDuration, Input, Result, Secret, async_trait,
};

pub use ansible::Ansible;
pub use ansible_local::AnsibleLocal;
pub use context::StepContext;
pub use file::File;
pub use local::LocalShell;
pub(crate) use mask::Mask;
pub use output::OutputStream;
pub(crate) use output::StepLog;
pub use power_off::PowerOff;
pub use reboot::Reboot;
#[cfg(feature = "template")]
pub(crate) use recovery::PROBE;
pub use shell::Shell;
pub(crate) use shutdown::{Fate, LastCommand, Request};
pub use step::Step;
pub use windows::{ExecutionPolicy, PowerShell, WindowsRestart, WindowsShell};

use crate::Inputs;

/// The work of one [`Step`]. [`Shell`], [`File`] and [`Reboot`] are provisioners, and so can your
/// own type be:
///
/// ```
/// use gce_image::{Command, CommunicatorExt, Provisioner, Result, StepContext, async_trait};
///
/// #[derive(Debug)]
/// struct ReportKernel;
///
/// #[async_trait]
/// impl Provisioner for ReportKernel {
///     fn name(&self) -> String {
///         "report the kernel".into()
///     }
///
///     async fn provision(&self, context: &mut StepContext) -> Result<()> {
///         let release = context.communicator().run(&Command::new("uname").arg("-r")).await?;
///         context.say(&release);
///         Ok(())
///     }
/// }
/// ```
#[async_trait]
pub trait Provisioner: Debug + Send + Sync {
    /// What events and errors call the step.
    fn name(&self) -> String;

    /// Does the step's work. An error or a panic fails the build, which then cleans up.
    ///
    /// The future is dropped if the build is cancelled or the step's timeout passes.
    async fn provision(&self, context: &mut StepContext) -> Result<()>;

    /// Reports what is wrong with the step's settings, when the config is built.
    fn validate(&self, _problems: &mut Diagnostics) {}

    /// Texts to mask in the output and errors of every step of the build.
    fn secrets(&self) -> Vec<Secret> {
        Vec::new()
    }

    /// How long to wait for a lost connection to come back, before the step and during it. `None`
    /// stands for the build's connect timeout.
    fn reconnect_timeout(&self) -> Option<Duration> {
        None
    }

    /// For a last step that has the guest turn itself off, as [`PowerOff`] does: how long the
    /// build waits for that once the step has ended.
    fn power_off_timeout(&self) -> Option<Duration> {
        None
    }

    /// The only kind of guest that the step can work on. On another the build fails, before it
    /// makes anything if the source image tells. `None` stands for any.
    fn guest_os(&self) -> Option<GuestOs> {
        None
    }

    /// Whether the text of its scripts shows a sysprep. It may block.
    #[doc(hidden)]
    fn runs_sysprep(&self) -> bool {
        false
    }

    /// All that decides what the step does to the disk, for the build cache.
    ///
    /// `None`, the default, says that it cannot be named, or that the step has an effect elsewhere
    /// and must not be skipped. This step and those after it then run in every build.
    async fn inputs(&self) -> Result<Option<Inputs>> {
        Ok(None)
    }
}

/// Lets several configs share one provisioner.
#[async_trait]
impl<P: Provisioner + ?Sized> Provisioner for Arc<P> {
    fn name(&self) -> String {
        P::name(self)
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        P::provision(self, context).await
    }

    fn validate(&self, problems: &mut Diagnostics) {
        P::validate(self, problems);
    }

    fn secrets(&self) -> Vec<Secret> {
        P::secrets(self)
    }

    fn reconnect_timeout(&self) -> Option<Duration> {
        P::reconnect_timeout(self)
    }

    fn power_off_timeout(&self) -> Option<Duration> {
        P::power_off_timeout(self)
    }

    fn guest_os(&self) -> Option<GuestOs> {
        P::guest_os(self)
    }

    fn runs_sysprep(&self) -> bool {
        P::runs_sysprep(self)
    }

    async fn inputs(&self) -> Result<Option<Inputs>> {
        P::inputs(self).await
    }
}

/// Refuses a step that `needs` another kind of guest than the build `has`.
pub(crate) fn check_guest_os(needs: Option<GuestOs>, has: GuestOs) -> Result<()> {
    let (message, advice) = match needs {
        Some(needs) if needs != has && needs == GuestOs::Windows => (
            "it needs a Windows guest, and this one is not",
            "use a shell step, or a Windows source image",
        ),
        Some(needs) if needs != has => (
            "it needs a POSIX shell, and the guest runs Windows",
            "use a PowerShell, windows-shell or windows-restart step",
        ),
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::InvalidInput, message).with_advice(advice))
}

/// The error for a local file or folder that cannot be read.
pub(crate) fn unreadable(path: &Path, cause: &io::Error) -> Error {
    let message = format!("cannot read {}: {cause}", path.display());
    Error::new(ErrorKind::Io, message)
}

/// Reads a local file, with `~` expanded as a transfer does.
async fn read_local(path: &Path) -> Result<Vec<u8>> {
    let bytes = tokio::fs::read(home::expand(path)?).await;
    bytes.map_err(|cause| unreadable(path, &cause))
}

/// Reports a local path that `read` fails on, with `~` expanded as a transfer does.
fn check_local<T>(
    field: &str,
    path: &Path,
    problems: &mut Diagnostics,
    read: impl FnOnce(&Path) -> io::Result<T>,
) -> Option<T> {
    home::expand(path)
        .and_then(|full| read(&full).map_err(|cause| unreadable(path, &cause)))
        .map_err(|error| problems.error(field, DiagnosticCode::MissingFile, error))
        .ok()
}

fn check_remote(field: &str, path: &str, problems: &mut Diagnostics) {
    if path.is_empty() || path.contains('\0') {
        problems.invalid(field, format!("{path:?} is not a path"));
    }
    if path == "~" || path.starts_with("~/") {
        let rule = "~ is not expanded; a relative path starts at the user's home";
        problems.invalid(field, rule);
    }
}

/// A pause or a time limit as its setter got it, if that was called.
#[derive(Clone, Debug, Default)]
struct Length(Option<Input<GoDuration>>);

impl Length {
    fn of(length: impl Into<Input<GoDuration>>) -> Self {
        Self(Some(length.into()))
    }

    fn get(&self) -> Option<Duration> {
        Some(self.0.as_ref()?.get().copied()?.get())
    }

    fn check_pause(&self, field: &str, problems: &mut Diagnostics) {
        if let Some(length) = &self.0 {
            problems.check(field, length);
        }
    }

    fn check_limit(&self, field: &str, problems: &mut Diagnostics) {
        self.check_pause(field, problems);
        if self.get() == Some(Duration::ZERO) {
            problems.invalid(field, "a timeout must be longer than zero");
        }
    }
}
