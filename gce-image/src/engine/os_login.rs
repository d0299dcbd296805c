//! Puts the build's key in the caller's OS Login profile, and takes it out again.

use std::time::Duration;

use gcp_comm::PublicKey;
use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};
use jiff::Timestamp;

use super::{Event, Job, Leftover, UndoLog};
use crate::OsLogin;
use crate::google::os_login::{Import, OurKey, own_account, remove_key};

/// How long clean-up waits for an unanswered import. The key costs nothing, and expires.
const PATIENCE: Duration = Duration::from_secs(5);

/// Who can log in with a key that OS Login holds.
#[derive(Clone, Debug)]
pub(super) struct ImportedKey {
    pub(super) account: String,
    pub(super) user: String,
}

impl Job {
    #[tracing::instrument(skip_all)]
    pub(super) async fn import_login_key(
        &self,
        key: &PublicKey,
        settings: &OsLogin,
        undo: &mut UndoLog,
    ) -> Result<ImportedKey> {
        let cloud = self.compute.cloud();
        let account = match &settings.account {
            Some(account) => account.clone(),
            None => own_account(cloud).await?,
        };
        let expires = match settings.key_lifetime() {
            Some(lifetime) => Timestamp::now()
                .checked_add(lifetime)
                .unwrap_or(Timestamp::MAX),
            None => self.ownership.expires(),
        };
        let key = OurKey::new(
            &account,
            key,
            &self.config.project,
            &self.ownership,
            expires,
        )?;
        self.events.send(Event::Creating {
            resource: key.resource.clone(),
        });
        let import = undo.login_key.insert(Import::new(key));
        let in_profile = Box::pin(import.carry_out(cloud)).await?;
        let user = settings.user.choose(in_profile.as_deref()).ok_or_else(|| {
            let message = format!("the OS Login profile of {account} has no Linux user");
            Error::new(ErrorKind::NotFound, message).with_advice(
                "have the organisation's administrator add one, or name it in the OS Login options",
            )
        })?;
        Ok(ImportedKey { account, user })
    }

    pub(super) async fn remove_login_key(&self, log: &mut UndoLog, leftovers: &mut Vec<Leftover>) {
        let Some(mut import) = log.login_key.take().filter(Import::may_have_had_effect) else {
            return;
        };
        if let Err(error) = Box::pin(self.take_back(&mut import)).await {
            let reason = format!(
                "{}; it expires at {:.0}",
                error.message(),
                import.key.expires
            );
            self.give_up_on(import.key.resource, &reason, leftovers);
        }
    }

    async fn take_back(&self, import: &mut Import) -> Result<()> {
        let cloud = self.compute.cloud();
        let resource = import.key.resource.clone();
        // Asked before the look at the profile, which proves nothing while a request is under way.
        let was_in_flight = import.is_in_flight();
        if !import.has_arrived(cloud).await? {
            if !was_in_flight {
                return Ok(());
            }
            self.events.send(Event::Settling {
                resource: resource.clone(),
            });
            let limit = PATIENCE.min(self.config.timeouts.clean_up());
            let wait = Wait::new("the answer to its import", limit);
            let answered = wait.run(import.answered()).await;
            if !import.has_arrived(cloud).await? {
                return answered;
            }
        }
        self.events.send(Event::Deleting { resource });
        remove_key(cloud, &import.key).await
    }
}
