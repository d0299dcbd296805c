//! Who the build logs in as, and how the guest learns of its key.

use gcp_comm::{KeyKind, Login, PrivateKey};
use gcp_types::Result;

use super::blueprint::Metadata;
use super::preflight::Findings;
use super::{Connection, Job, UndoLog};

/// How the build will log in. Making one changes nothing in the cloud.
#[derive(Debug)]
pub(super) struct LoginPlan {
    user: String,
    key: PrivateKey,
}

/// A login that a VM made from its plan will accept.
#[derive(Debug)]
pub(super) struct GuestLogin {
    plan: LoginPlan,
    pub(super) login: Login,
}

impl LoginPlan {
    pub(super) fn add_to(&self, metadata: &mut Metadata) {
        // The first lets the guest publish its host keys. The second keeps the accounts of all
        // who have a key in the project out of the image.
        for setting in ["enable-guest-attributes", "block-project-ssh-keys"] {
            metadata
                .entry(setting.to_owned())
                .or_insert_with(|| "TRUE".to_owned());
        }
        let (user, key) = (&self.user, self.key.public_key());
        let ours = format!("{user}:{key} {user}");
        metadata
            .entry("ssh-keys".to_owned())
            .and_modify(|theirs| *theirs = format!("{ours}\n{theirs}"))
            .or_insert(ours);
    }
}

impl GuestLogin {
    pub(super) fn plan(&self) -> &LoginPlan {
        &self.plan
    }
}

impl Job {
    pub(super) async fn plan_login(&self, _findings: &Findings) -> Result<LoginPlan> {
        Ok(LoginPlan {
            user: self.config.access.user.clone(),
            key: PrivateKey::generate(KeyKind::default()).await?,
        })
    }

    pub(super) async fn prepare_login(
        &self,
        plan: LoginPlan,
        _undo: &mut UndoLog,
    ) -> Result<GuestLogin> {
        let login = Login::key(&plan.user, plan.key.clone());
        Ok(GuestLogin { plan, login })
    }

    /// The build's last use of the guest. It never fails the build.
    pub(super) async fn leave_guest(&self, connection: Option<Connection>, _login: &GuestLogin) {
        if let Some(connection) = connection {
            connection.communicator().close().await;
        }
    }
}
