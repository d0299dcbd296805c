//! Who the build logs in as, and how the guest learns of its key.

use gcp_comm::{GuestOs, Login, PrivateKey, PublicKey};
use gcp_types::{ErrorKind, Result};
use jiff::Timestamp;

use super::blueprint::Metadata;
use super::preflight::Findings;
use super::{Job, UndoLog, access_fit};
use crate::{OsLogin, Resource};

const SSH_KEYS: &str = "ssh-keys";

/// How the build will log in. Making one changes nothing in the cloud.
#[derive(Debug)]
pub(super) struct LoginPlan {
    proof: Proof,
    pub(super) os: GuestOs,
    /// Metadata for the VM, unless the caller's has these keys.
    defaults: Vec<(&'static str, &'static str)>,
    /// The caller's choice, which beats the metadata.
    os_login: Option<bool>,
    /// The caller's lines and ours, for `ssh-keys`.
    ssh_keys: Option<String>,
    adds_keys_late: bool,
}

#[derive(Debug)]
enum Proof {
    None,
    CallersOwn(Box<Login>),
    KeyInMetadata(PrivateKey),
    KeyInProfile(PrivateKey),
    /// Each VM has its own, which is known only once it runs.
    ResetPassword,
}

/// A login that a VM made from its plan will accept.
#[derive(Debug)]
pub(super) struct GuestLogin {
    plan: LoginPlan,
    /// `None` for a build that never connects.
    pub(super) login: Option<Login>,
    /// The Google account whose OS Login profile holds the build's key.
    pub(super) account: Option<String>,
}

impl LoginPlan {
    pub(super) fn add_to(&self, metadata: &mut Metadata) {
        for &(key, value) in &self.defaults {
            metadata.entry(key.into()).or_insert_with(|| value.into());
        }
        if let Some(is_on) = self.os_login {
            metadata.insert(OsLogin::KEY.into(), is_on.to_string().to_uppercase());
        }
        match self.ssh_keys.clone().filter(|_| !self.adds_keys_late) {
            Some(lines) => metadata.insert(SSH_KEYS.into(), lines),
            None => metadata.remove(SSH_KEYS),
        };
    }
}

impl GuestLogin {
    pub(super) fn plan(&self) -> &LoginPlan {
        &self.plan
    }

    /// The build's key, if the guest agent writes it to the disk. On Windows it does not.
    pub(super) fn key_on_disk(&self) -> Option<PublicKey> {
        match &self.plan.proof {
            Proof::KeyInMetadata(key) if self.plan.os == GuestOs::Posix => Some(key.public_key()),
            _ => None,
        }
    }

    /// Whether `login` still lacks the password that the guest agent is to set.
    pub(super) fn needs_password(&self) -> bool {
        matches!(self.plan.proof, Proof::ResetPassword)
    }

    /// What the VM must do to let this login in.
    pub(super) fn advice(&self) -> String {
        if let Some(account) = &self.account {
            return format!(
                "{account} needs roles/compute.osAdminLogin, and roles/iam.serviceAccountUser on \
                 the VM's service account"
            );
        }
        let advice = match (&self.plan.proof, self.plan.os) {
            (Proof::ResetPassword, _) => {
                "the account must be enabled and an administrator, and no script may change its \
                 password"
            }
            (Proof::KeyInMetadata(_), GuestOs::Windows) => {
                "Windows needs the package google-compute-engine-ssh to take a key from metadata"
            }
            (Proof::KeyInMetadata(_), _) => {
                "the image needs Google's guest agent to take a key from metadata"
            }
            _ => "the VM must accept access.login, as the build installs no key",
        };
        advice.to_owned()
    }
}

impl Job {
    pub(super) async fn plan_login(&self, findings: &Findings) -> Result<LoginPlan> {
        let access = &self.config.access;
        access_fit::check(access, findings)?;
        self.check_resumable(findings)?;
        let os = findings.source.guest_os();
        // A local port that is taken must not be found out by a VM that already runs.
        self.open_route(&self.vm(), os).await?;
        let proof = self.choose_proof(&findings.metadata, os).await?;

        let mut defaults = Vec::new();
        if access.connects && access.host_keys.reads_published() {
            // Lets the guest publish its host keys.
            defaults.push(("enable-guest-attributes", "TRUE"));
        }
        if matches!(proof, Proof::KeyInMetadata(_) | Proof::KeyInProfile(_)) {
            // Keeps the accounts of all who have a key in the project out of the image.
            defaults.push(("block-project-ssh-keys", "TRUE"));
        }
        let is_ssh = access.connects && access.protocol.is_ssh(os);
        let has_windows_key = os == GuestOs::Windows && matches!(proof, Proof::KeyInMetadata(_));
        if has_windows_key || (os == GuestOs::Windows && is_ssh) {
            defaults.push(("enable-windows-ssh", "TRUE"));
        }
        let ours = match &proof {
            Proof::KeyInMetadata(key) => {
                let expires = self.ownership.expires();
                Some(expiring_line(access.user(), &key.public_key(), expires))
            }
            _ => None,
        };
        let theirs = findings.metadata.get(SSH_KEYS).cloned();
        let lines = ours.into_iter().chain(theirs);
        Ok(LoginPlan {
            proof,
            os,
            defaults,
            // An agent that finds OS Login on may pass over the keys in metadata.
            os_login: access.os_login.or(has_windows_key.then_some(false)),
            ssh_keys: lines.reduce(|ours, theirs| format!("{ours}\n{theirs}")),
            adds_keys_late: !access.wait_to_add_ssh_keys().is_zero(),
        })
    }

    async fn choose_proof(&self, metadata: &Metadata, os: GuestOs) -> Result<Proof> {
        let access = &self.config.access;
        if !access.connects {
            return Ok(Proof::None);
        }
        if let Some(login) = &access.login {
            return Ok(Proof::CallersOwn(Box::new(login.clone())));
        }
        if access.protocol.winrm(os).is_some() {
            return Ok(Proof::ResetPassword);
        }
        let key = PrivateKey::generate(access.temporary_key.unwrap_or_default());
        // Windows has no OS Login, even where the project has it on.
        if os == GuestOs::Windows {
            return Ok(Proof::KeyInMetadata(key.await?));
        }
        Ok(match tokio::try_join!(key, self.uses_os_login(metadata))? {
            (key, true) => Proof::KeyInProfile(key),
            (key, false) => Proof::KeyInMetadata(key),
        })
    }

    /// The first that is set decides: the option, the VM's metadata, the project's.
    async fn uses_os_login(&self, metadata: &Metadata) -> Result<bool> {
        let chosen = self.config.access.os_login;
        if let Some(is_on) = chosen.or_else(|| switch(metadata, OsLogin::KEY)) {
            return Ok(is_on);
        }
        match self.compute.project_metadata(&self.config.project).await {
            Ok(metadata) => Ok(switch(&metadata, OsLogin::KEY).unwrap_or(false)),
            Err(error) if matches!(error.kind(), ErrorKind::Permission | ErrorKind::NotFound) => {
                self.warn(format!(
                    "taking OS Login to be off, as access.os_login is not set: {}",
                    error.message()
                ));
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }

    pub(super) async fn prepare_login(
        &self,
        plan: LoginPlan,
        undo: &mut UndoLog,
    ) -> Result<GuestLogin> {
        let access = &self.config.access;
        let (login, account) = match &plan.proof {
            Proof::None => (None, None),
            Proof::ResetPassword => (Some(Login::new(access.user())), None),
            Proof::CallersOwn(login) => (Some(Login::clone(login)), None),
            Proof::KeyInMetadata(key) => (Some(access.login_with(access.user(), key)), None),
            Proof::KeyInProfile(key) => {
                let options = access.os_login_options.clone().unwrap_or_default();
                let public = key.public_key();
                let imported = self.import_login_key(&public, &options, undo).await?;
                let login = access.login_with(imported.user, key);
                (Some(login), Some(imported.account))
            }
        };
        Ok(GuestLogin {
            plan,
            login,
            account,
        })
    }

    /// Carries out `wait_to_add_ssh_keys`. Lines that others have added meanwhile stay.
    pub(super) async fn add_late_keys(&self, vm: &Resource, plan: &LoginPlan) -> Result<()> {
        if !plan.adds_keys_late {
            return Ok(());
        }
        tokio::time::sleep(self.config.access.wait_to_add_ssh_keys()).await;
        let Some(keys) = &plan.ssh_keys else {
            return Ok(());
        };
        let add = |present: Option<&str>| match present {
            Some(present) if present.contains(keys.as_str()) => present.to_owned(),
            Some(present) => format!("{keys}\n{present}"),
            None => keys.clone(),
        };
        let limit = self.config.timeouts.state();
        self.compute.edit_metadata(vm, SSH_KEYS, add, limit).await
    }
}

pub(super) fn switch(metadata: &Metadata, key: &str) -> Option<bool> {
    OsLogin::read_switch(metadata.get(key)?)
}

/// Older agents need the JSON in just this form. A valid `user` holds nothing to escape.
fn expiring_line(user: &str, key: &PublicKey, expires: Timestamp) -> String {
    let expires = expires.strftime("%Y-%m-%dT%H:%M:%S+0000");
    format!(r#"{user}:{key} google-ssh {{"userName":"{user}","expireOn":"{expires}"}}"#)
}
