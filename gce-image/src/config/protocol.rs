use std::sync::Arc;

use gcp_comm::{Connector, GuestOs, HostKeys, ServerTrust, Ssh, WinRm};
use gcp_types::internal::Validate;
use gcp_types::{Cloud, Diagnostics};

use crate::Inputs;

/// What the build speaks to its VM. An [`Ssh`] and a [`WinRm`] convert into one.
///
/// The default follows the source image: WinRM over HTTPS with NTLM for Windows, and otherwise SSH.
/// A connector with no port of its own uses the [`Cloud`]'s, which on Google Cloud is 22 for SSH,
/// and 5986 or 5985 for WinRM.
#[derive(Clone, Debug, Default)]
pub struct Protocol(Speaker);

#[derive(Clone, Debug, Default)]
enum Speaker {
    #[default]
    ByImage,
    Ssh(Box<Ssh>),
    WinRm(WinRm),
    Custom(Arc<dyn Connector>, u16),
}

/// Which SSH host keys the build trusts, or which certificate under WinRM.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum HostKeyCheck {
    /// Those that the guest publishes through Compute Engine. If it publishes none, or they cannot
    /// be read, that of the first login, with a warning.
    #[default]
    PreferPublished,
    /// Those that the guest publishes, and no others.
    RequirePublished,
    /// The SSH keys that you name, as for an image whose host keys are fixed.
    Custom(HostKeys),
    /// The WinRM certificates that you name.
    Certificate(ServerTrust),
}

impl Protocol {
    /// A connector of your own, and the `port` of the VM that it dials.
    ///
    /// It is given a [`Target`](crate::Target) with the VM's address, the route and the login,
    /// which is an SSH key unless you give one.
    pub fn custom(connector: Arc<dyn Connector>, port: u16) -> Self {
        Self(Speaker::Custom(connector, port))
    }

    pub(crate) fn has_terminal(&self) -> bool {
        matches!(&self.0, Speaker::Ssh(ssh) if ssh.uses_pty())
    }

    pub(crate) fn is_ssh(&self, os: GuestOs) -> bool {
        !matches!(self.0, Speaker::Custom(..)) && self.winrm(os).is_none()
    }

    /// The options, if this means WinRM for such a guest.
    pub(crate) fn winrm(&self, os: GuestOs) -> Option<WinRm> {
        match &self.0 {
            Speaker::WinRm(winrm) => Some(winrm.clone()),
            Speaker::ByImage if os == GuestOs::Windows => Some(WinRm::default()),
            _ => None,
        }
    }

    /// What a connection to an image of `os` will say of its guest, if that can be told.
    pub(crate) fn guest_os(&self, os: GuestOs) -> Option<GuestOs> {
        match &self.0 {
            Speaker::ByImage => Some(os),
            Speaker::Ssh(ssh) => Some(Ssh::clone(ssh).with_default_guest_os(os).guest_os()),
            Speaker::WinRm(_) => Some(GuestOs::Windows),
            Speaker::Custom(..) => None,
        }
    }

    /// The connector and its port.
    pub(crate) fn connector(&self, cloud: &Cloud, os: GuestOs) -> (Arc<dyn Connector>, u16) {
        if let Some(winrm) = self.winrm(os) {
            let usual = match winrm.uses_https() {
                true => cloud.winrm_https_port(),
                false => cloud.winrm_http_port(),
            };
            let winrm = winrm.with_default_port(usual);
            let port = winrm.port();
            return (Arc::new(winrm), port);
        }
        let ssh = match &self.0 {
            Speaker::Custom(connector, port) => return (Arc::clone(connector), *port),
            Speaker::Ssh(ssh) => Ssh::clone(ssh),
            Speaker::ByImage | Speaker::WinRm(_) => Ssh::default(),
        };
        let ssh = ssh.with_default_port(cloud.ssh_port());
        let port = ssh.port();
        (Arc::new(ssh.with_default_guest_os(os)), port)
    }

    /// Its part of a cache key: what a command on the guest can notice.
    pub(super) fn inputs(&self, os: GuestOs) -> Inputs {
        let kind = match &self.0 {
            Speaker::Custom(..) => "custom",
            _ if self.is_ssh(os) => "ssh",
            _ => "winrm",
        };
        Inputs::new(kind)
            .flag("windows", self.guest_os(os) == Some(GuestOs::Windows))
            .flag("terminal", self.has_terminal())
    }
}

impl From<Ssh> for Protocol {
    fn from(ssh: Ssh) -> Self {
        Self(Speaker::Ssh(Box::new(ssh)))
    }
}

impl From<WinRm> for Protocol {
    fn from(winrm: WinRm) -> Self {
        Self(Speaker::WinRm(winrm))
    }
}

impl Validate for Protocol {
    fn validate(&self, problems: &mut Diagnostics) {
        match &self.0 {
            Speaker::Ssh(ssh) => ssh.validate(problems),
            Speaker::WinRm(winrm) => winrm.validate(problems),
            Speaker::Custom(_, 0) => problems.invalid("port", "must be from 1 to 65535"),
            Speaker::ByImage | Speaker::Custom(..) => {}
        }
    }
}

impl HostKeyCheck {
    pub(crate) fn reads_published(&self) -> bool {
        matches!(self, Self::PreferPublished | Self::RequirePublished)
    }
}

impl From<HostKeys> for HostKeyCheck {
    fn from(host_keys: HostKeys) -> Self {
        Self::Custom(host_keys)
    }
}

impl From<ServerTrust> for HostKeyCheck {
    fn from(trust: ServerTrust) -> Self {
        Self::Certificate(trust)
    }
}
