//! The steps that change the guest.

mod context;
mod file;
mod mask;
mod output;
mod script;
mod shell;

use std::fmt::Debug;
use std::io;
use std::path::Path;
use std::sync::Arc;

use gcp_types::{Diagnostics, Error, ErrorKind, Result, Secret, async_trait};

pub use context::StepContext;
pub use file::File;
pub(crate) use mask::Mask;
pub use output::OutputStream;
pub(crate) use output::StepLog;
pub use shell::Shell;

/// One step of a build. [`Shell`] and [`File`] are provisioners, and so can your own type be:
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
    /// The future is dropped if the build is cancelled.
    async fn provision(&self, context: &mut StepContext) -> Result<()>;

    /// Reports what is wrong with the step's settings, when the config is built.
    fn validate(&self, _problems: &mut Diagnostics) {}

    /// Texts to mask in the output and errors of every step of the build.
    fn secrets(&self) -> Vec<Secret> {
        Vec::new()
    }
}

/// Lets a list of mixed steps, or one step that several configs share, be added to a config.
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
}

/// The error for a local file or folder that cannot be read.
fn unreadable(path: &Path, cause: &io::Error) -> Error {
    let message = format!("cannot read {}: {cause}", path.display());
    Error::new(ErrorKind::Io, message)
}
