//! What runs inside a VM.
//!
//! The [`Hypervisor`] makes disks and [`Machine`]s. Each boot of a machine starts an SSH server and
//! a guest agent, which are the same for every [`Guest`]. They work on a `System`, which is what
//! differs: the sandbox runs commands, and the recorder only notes them.

mod activity;
mod agent;
mod attributes;
mod disk_contents;
mod hypervisor;
mod machine;
mod metadata;
mod network;
mod recorder;
#[cfg(target_os = "linux")]
mod sandbox;
mod serial;
mod ssh;
mod system;
mod windows;
mod winrm;

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use gcp_types::InvalidValue;

use crate::world::lock;

pub(crate) use activity::ActivityLog;
pub use activity::{GuestActivity, GuestCommand, GuestUpload};
pub(crate) use attributes::GuestAttribute;
pub(crate) use disk_contents::DiskContents;
pub(crate) use hypervisor::Hypervisor;
pub(crate) use machine::{Machine, MachineSpec};
pub(crate) use metadata::Metadata;
pub(crate) use network::{Address, Ports};
pub use recorder::GuestAnswer;
pub(crate) use windows::Installation;

/// What answers the commands that are sent to a VM. Neither runs them on the host itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Guest {
    /// Commands really run, in Linux namespaces over an overlay of the host's `/usr`.
    ///
    /// What they write is the VM's disk, and ends up in images made from it. They have no network,
    /// and see neither the host's home folders nor its environment. Every account is user 0, so
    /// file permissions are not enforced. `sudo` and `reboot` work.
    Sandbox,
    /// Commands are recorded, and uploads are kept. Nothing runs: a command ends with exit status
    /// 0, unless a [`GuestAnswer`] says otherwise.
    Recorder,
}

impl Guest {
    /// The sandbox if it works on this machine, and otherwise the recorder.
    #[doc(hidden)]
    pub async fn detect() -> Self {
        match hypervisor::platform(Self::Sandbox).await {
            Ok(_) => Self::Sandbox,
            Err(error) => {
                tracing::info!(%error, "guest commands will be recorded, not run");
                Self::Recorder
            }
        }
    }
}

impl fmt::Display for Guest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Sandbox => "sandbox",
            Self::Recorder => "recorder",
        })
    }
}

impl FromStr for Guest {
    type Err = InvalidValue;

    fn from_str(name: &str) -> Result<Self, InvalidValue> {
        match name {
            "sandbox" => Ok(Self::Sandbox),
            "recorder" => Ok(Self::Recorder),
            _ => Err(InvalidValue::new("guest", name, "use sandbox or recorder")),
        }
    }
}

/// How long after the start of a boot each part of a guest is ready. By default all are at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bon::Builder)]
pub struct BootDelays {
    /// Until then, connections to the SSH port are refused.
    #[builder(default)]
    ssh: Duration,
    /// Until then, the keys in `ssh-keys` metadata are not installed, so logins are refused.
    #[builder(default)]
    account: Duration,
    /// Until then, a new VM publishes no host keys, and its SSH server shows keys that it will
    /// replace, as a real one shows those left in its image.
    #[builder(default)]
    host_keys: Duration,
    /// Until then, a new VM's SSH server shows those old keys even if new ones are published.
    #[builder(default)]
    host_key_reload: Duration,
    /// Until then, connections to a Windows VM's WinRM ports are refused.
    #[builder(default)]
    winrm: Duration,
    /// Until then, a Windows VM does not answer the requests for a password in `windows-keys`.
    #[builder(default)]
    password_agent: Duration,
    /// How long Windows stays up after a command has told it to power off or restart. This one
    /// counts from the command.
    #[builder(default)]
    power_off: Duration,
}
