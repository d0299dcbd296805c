//! The steps that change the guest.

mod ansible;
mod ansible_local;
mod check;
mod code;
mod context;
mod exit;
mod file;
mod launcher;
mod length;
mod local;
mod mask;
mod output;
mod power_off;
mod reboot;
mod recovery;
mod script;
mod shell;
mod shutdown;
mod staging;
mod step;
mod template;
mod variables;
mod windows;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use gcp_comm::GuestOs;
use gcp_types::{Diagnostics, Result, Secret, async_trait};

pub use ansible::Ansible;
pub use ansible_local::AnsibleLocal;
pub(crate) use check::check_guest_os;
pub use context::StepContext;
pub use file::File;
pub use local::LocalShell;
pub(crate) use mask::{Mask, telling_lines};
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
use crate::local_file::check_local;
use check::check_remote;
use length::Length;

/// The work of one [`Step`]. [`Shell`], [`File`] and [`Reboot`] are provisioners, and so can your
/// own type be:
///
/// ```
/// use gce_image::{
///     Command, CommunicatorExt, Diagnostics, Inputs, Provisioner, Result, StepContext, async_trait,
/// };
///
/// #[derive(Debug)]
/// struct Greeting(String);
///
/// #[async_trait]
/// impl Provisioner for Greeting {
///     fn name(&self) -> String {
///         "set the greeting".into()
///     }
///
///     async fn provision(&self, context: &mut StepContext) -> Result<()> {
///         context.communicator().upload_bytes(self.0.as_bytes(), "/tmp/motd", 0o644).await?;
///         context.run(&Command::new("sudo").args(["mv", "/tmp/motd", "/etc/motd"])).await
///     }
///
///     fn validate(&self, problems: &mut Diagnostics) {
///         if self.0.is_empty() {
///             problems.invalid("text", "it is empty");
///         }
///     }
///
///     // Without it, the cache skips neither this step nor any after it.
///     async fn inputs(&self) -> Result<Option<Inputs>> {
///         Ok(Some(Inputs::new("greeting").text("text", &self.0)))
///     }
/// }
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// # use gce_image::{Build, Cache, ImageConfig, Source};
/// # let emulator = gcp_emulator::Emulator::start().await?;
/// # let config = |text: &str| {
/// #     let config = ImageConfig::builder().project("demo-project").zone("us-central1-a");
/// #     let config = config.source(Source::family("debian-12")).cache(Cache::default());
/// #     config.provision(Greeting(text.into())).build()
/// # };
/// # assert!(config("").is_err());
/// # for is_reused in [false, true] {
/// #     let outcome = Build::start(&emulator.cloud(), config("Welcome")?).finish().await?;
/// #     assert_eq!(outcome.reuse().is_some(), is_reused);
/// # }
/// # Ok(())
/// # }
/// ```
///
/// A provisioner may call another, as in `Shell::inline(["…"]).provision(context).await`. It must
/// then pass on that one's answers to the other methods too, above all [`secrets`](Self::secrets)
/// and [`inputs`](Self::inputs).
#[async_trait]
pub trait Provisioner: Debug + Send + Sync {
    /// What events and errors call the step.
    fn name(&self) -> String;

    /// Does the step's work. An error or a panic fails the build, which then cleans up. The
    /// error gets the step's name in front, and the build's secrets are masked in it.
    ///
    /// The future is dropped if the build is cancelled or the step's timeout passes.
    async fn provision(&self, context: &mut StepContext) -> Result<()>;

    /// Reports what is wrong with the step's settings, when the config is built. Paths are
    /// relative to the step.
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

    /// Whether the step generalises a Windows guest, as `GCESysprep` does. A config with a
    /// checkpoint after such a step is refused.
    ///
    /// It is asked when the config is built, and may read the step's files.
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
