//! Who the build logs in as, and how the guest learns of its key.

use gcp_comm::{Login, PrivateKey, PublicKey};
use gcp_types::{ErrorKind, Result};
use jiff::Timestamp;

use super::blueprint::Metadata;
use super::preflight::Findings;
use super::{Job, UndoLog};
use crate::{HostKeyCheck, OsLogin, Resource};

const SSH_KEYS: &str = "ssh-keys";

/// How the build will log in. Making one changes nothing in the cloud.
#[derive(Debug)]
pub(super) struct LoginPlan {
    proof: Proof,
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

    /// The build's key, if the guest agent writes it to the disk.
    pub(super) fn key_on_disk(&self) -> Option<PublicKey> {
        match &self.plan.proof {
            Proof::KeyInMetadata(key) => Some(key.public_key()),
            _ => None,
        }
    }
}

impl Job {
    pub(super) async fn plan_login(&self, findings: &Findings) -> Result<LoginPlan> {
        let access = &self.config.access;
        // A local port that is taken must not be found out by a VM that already runs.
        self.open_route(&self.vm()).await?;
        let proof = self.choose_proof(&findings.metadata).await?;

        let mut defaults = Vec::new();
        if access.connects && !matches!(access.host_keys, HostKeyCheck::Custom(_)) {
            // Lets the guest publish its host keys.
            defaults.push(("enable-guest-attributes", "TRUE"));
        }
        if matches!(proof, Proof::KeyInMetadata(_) | Proof::KeyInProfile(_)) {
            // Keeps the accounts of all who have a key in the project out of the image.
            defaults.push(("block-project-ssh-keys", "TRUE"));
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
            defaults,
            os_login: access.os_login,
            ssh_keys: lines.reduce(|ours, theirs| format!("{ours}\n{theirs}")),
            adds_keys_late: !access.wait_to_add_ssh_keys().is_zero(),
        })
    }

    async fn choose_proof(&self, metadata: &Metadata) -> Result<Proof> {
        let access = &self.config.access;
        if !access.connects {
            return Ok(Proof::None);
        }
        if let Some(login) = &access.login {
            return Ok(Proof::CallersOwn(Box::new(login.clone())));
        }
        let key = PrivateKey::generate(access.temporary_key.unwrap_or_default());
        Ok(match tokio::try_join!(key, self.uses_os_login(metadata))? {
            (key, true) => Proof::KeyInProfile(key),
            (key, false) => Proof::KeyInMetadata(key),
        })
    }

    /// The first that is set decides: the option, the VM's metadata, the project's.
    async fn uses_os_login(&self, metadata: &Metadata) -> Result<bool> {
        let chosen = self.config.access.os_login;
        if let Some(is_on) = chosen.or_else(|| os_login_switch(metadata)) {
            return Ok(is_on);
        }
        match self.compute.project_metadata(&self.config.project).await {
            Ok(metadata) => Ok(os_login_switch(&metadata).unwrap_or(false)),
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

fn os_login_switch(metadata: &Metadata) -> Option<bool> {
    OsLogin::read_switch(metadata.get(OsLogin::KEY)?)
}

/// Older agents need the JSON in just this form. A valid `user` holds nothing to escape.
fn expiring_line(user: &str, key: &PublicKey, expires: Timestamp) -> String {
    let expires = expires.strftime("%Y-%m-%dT%H:%M:%S+0000");
    format!(r#"{user}:{key} google-ssh {{"userName":"{user}","expireOn":"{expires}"}}"#)
}
