use std::time::Duration;

use gcp_comm::{Agent, GuestOs, KeyKind, Login, PrivateKey};
use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, GoDuration, Input, InvalidValue, Secret};

use super::{HostKeyCheck, OsLogin, Protocol, Route};
use crate::Inputs;

const DEFAULT_USER: &str = "builder";

/// How the build reaches its VM and logs in.
///
/// By default it connects over SSH to the VM's external address, with a key that exists only in
/// memory and is not left in the image. To Windows it speaks WinRM over HTTPS, with a password that
/// the guest agent sets for this build.
#[derive(Clone, Debug, bon::Builder)]
pub struct Access {
    #[builder(skip = true)]
    pub(crate) connects: bool,
    /// A template's `ssh_password` and `ssh_agent_auth`, which go beside the build's own key.
    #[builder(skip)]
    pub(crate) further_proofs: (Option<Secret>, Option<Agent>),
    /// An [`Ssh`](crate::Ssh) or a [`WinRm`](crate::WinRm) with options of your choice, or a
    /// connector of your own. The default follows the source image.
    #[builder(into, default)]
    pub(crate) protocol: Protocol,
    /// The way to the VM: direct by default, or through IAP, a bastion or a proxy.
    #[builder(into, default)]
    pub(crate) route: Route,
    /// Connects to the VM's internal address, as from inside its network or through a bastion.
    #[builder(default)]
    pub(crate) internal_ip: bool,
    /// Connects to this name or address instead of either of the VM's.
    #[builder(into)]
    pub(crate) host: Option<String>,
    /// The account for a key in metadata, which the guest agent creates with the right to `sudo`.
    /// The default is `builder`. Where OS Login is on, that names the account instead.
    ///
    /// On Windows the agent creates an administrator, or resets the password of an account that
    /// exists.
    #[builder(into)]
    user: Option<String>,
    /// The type and size of the build's key. The default is ECDSA on P-256.
    pub(crate) temporary_key: Option<KeyKind>,
    /// A login that the VM already accepts. The build then installs no key and resets no password.
    pub(crate) login: Option<Login>,
    /// Turns OS Login on or off for the VM. Unless set, `enable-oslogin` in the VM's metadata
    /// decides, and failing that the project's.
    pub(crate) os_login: Option<bool>,
    /// The account, the user and the key's lifetime, wherever OS Login turns out to be on.
    pub(crate) os_login_options: Option<OsLogin>,
    /// Removes the account and its home folder before imaging. Under OS Login, only the folder is
    /// on the disk. This is refused on Windows.
    #[builder(default)]
    pub(crate) remove_user: bool,
    /// How the VM is told from another machine at its address.
    #[builder(into, default)]
    pub(crate) host_keys: HostKeyCheck,
    /// Starts the VM without `ssh-keys` metadata, and adds that once it has run for this long.
    #[builder(into)]
    wait_to_add_ssh_keys: Option<Input<GoDuration>>,
    /// After the first login, disconnects, waits this long and connects again.
    #[builder(into)]
    pause_before_connecting: Option<Input<GoDuration>>,
    /// Gives up after this many refused logins, of which at most one in 7 seconds counts. Unless
    /// set, only the connect timeout ends the wait.
    pub(crate) handshake_attempts: Option<u32>,
}

impl Access {
    /// The build never logs in, so it can have no steps. A startup script can do the work.
    pub fn none() -> Self {
        Self {
            connects: false,
            ..Self::default()
        }
    }

    pub(crate) fn user(&self) -> &str {
        self.user.as_deref().unwrap_or(DEFAULT_USER)
    }

    pub(crate) fn login_with(&self, user: impl Into<String>, key: &PrivateKey) -> Login {
        let (password, agent) = self.further_proofs.clone();
        let login = Login::key(user, key.clone());
        let login = password.into_iter().fold(login, Login::with_password);
        agent.into_iter().fold(login, Login::with_agent)
    }

    pub(crate) fn wait_to_add_ssh_keys(&self) -> Duration {
        length(self.wait_to_add_ssh_keys.as_ref())
    }

    pub(crate) fn pause_before_connecting(&self) -> Duration {
        length(self.pause_before_connecting.as_ref())
    }

    pub(crate) fn needs_external_ip(&self) -> bool {
        self.connects && !self.internal_ip && self.host.is_none() && self.route.as_iap().is_none()
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = Secret> {
        self.login.iter().flat_map(|login| {
            let key = login.private_key().and_then(|key| key.to_openssh().ok());
            login.password_secret().cloned().into_iter().chain(key)
        })
    }

    fn check_login(&self, problems: &mut Diagnostics) {
        if let Some(login) = &self.login {
            problems.check("login", login);
            for (path, is_set) in [
                ("user", self.user.is_some()),
                ("temporary_key", self.temporary_key.is_some()),
                ("os_login_options", self.os_login_options.is_some()),
                ("remove_user", self.remove_user),
            ] {
                if is_set {
                    problems.invalid(path, "is for the build's own key, which login replaces");
                }
            }
            return;
        }
        let user = self.user();
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if !(1..=32).contains(&user.len()) || user.starts_with('-') || !user.chars().all(is_allowed)
        {
            let rule = "use 1 to 32 letters, digits, dots, underscores and hyphens, \
                        with no hyphen first";
            problems.invalid("user", InvalidValue::new("user name", user, rule));
        }
        if self.user.is_some() && self.os_login == Some(true) {
            problems.invalid("user", "OS Login names the user; see os_login_options");
        }
        problems.check("os_login_options", &self.os_login_options);
        if self.os_login_options.is_some() && self.os_login == Some(false) {
            problems.invalid("os_login_options", "has no effect, as os_login is false");
        }
        if self.remove_user && user == "root" {
            problems.invalid("remove_user", "root cannot be removed; choose another user");
        }
        if let Some(KeyKind::Rsa { bits }) = self.temporary_key
            && let Err(error) = KeyKind::from_type("rsa", Some(bits))
        {
            let (fault, advice) = (error.message(), error.advice().unwrap_or_default());
            problems.invalid("temporary_key", format!("{fault}: {advice}"));
        }
    }

    fn check_host(&self, problems: &mut Diagnostics) {
        let Some(host) = &self.host else { return };
        let is_allowed = |c: char| c.is_alphanumeric() || "._-%".contains(c);
        let is_name = !host.is_empty() && host.chars().all(is_allowed);
        if !is_name && host.parse::<std::net::Ipv6Addr>().is_err() {
            let rule = "give a name or an IP address, without a port";
            problems.invalid("host", InvalidValue::new("host", host, rule));
        }
        if self.route.as_iap().is_some() {
            problems.invalid("host", "IAP finds the VM by its name, and takes no host");
        }
    }

    /// Its part of a cache key: who runs the steps and how, but not the way there or the proof.
    pub(super) fn inputs(&self, os: GuestOs) -> Inputs {
        let Self {
            connects,
            protocol,
            login,
            os_login,
            os_login_options,
            remove_user,
            wait_to_add_ssh_keys,
            pause_before_connecting,
            user: _,
            further_proofs: _,
            temporary_key: _,
            route: _,
            internal_ip: _,
            host: _,
            host_keys: _,
            handshake_attempts: _,
        } = self;
        let os_login_options = os_login_options.clone().unwrap_or_default();
        Inputs::new("access")
            .flag("connects", *connects)
            .parts("protocol", [protocol.inputs(os)])
            .text("user", self.user())
            .each("own_user", login.as_ref().map(Login::user))
            .each("os_login", os_login)
            .parts("os_login_options", [os_login_options.inputs()])
            .flag("remove_user", *remove_user)
            .pause("wait_to_add_keys", length(wait_to_add_ssh_keys.as_ref()))
            .pause("pause", length(pause_before_connecting.as_ref()))
    }
}

fn length(wait: Option<&Input<GoDuration>>) -> Duration {
    wait.and_then(Input::get).copied().unwrap_or_default().get()
}

impl Default for Access {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl Validate for Access {
    fn validate(&self, problems: &mut Diagnostics) {
        self.check_login(problems);
        self.check_host(problems);
        problems.check("protocol", &self.protocol);
        problems.check("route", &self.route);
        problems.check("wait_to_add_ssh_keys", &self.wait_to_add_ssh_keys);
        problems.check("pause_before_connecting", &self.pause_before_connecting);
        if self.handshake_attempts == Some(0) {
            problems.invalid("handshake_attempts", "must be at least 1, or be left unset");
        }
    }
}
