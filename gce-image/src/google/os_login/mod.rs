//! The keys that builds keep in the caller's OS Login profile.

mod account;
mod marks;

use gcloud_sdk::google::cloud::oslogin::common::{OperatingSystemType, SshPublicKey};
use gcloud_sdk::google::cloud::oslogin::v1::os_login_service_client::OsLoginServiceClient;
use gcloud_sdk::google::cloud::oslogin::v1::{
    DeleteSshPublicKeyRequest, GetLoginProfileRequest, ImportSshPublicKeyRequest, LoginProfile,
};
use gcp_types::internal::{Call, Wait};
use gcp_types::{Cloud, Error, ErrorKind, ProjectId, Result, Service};
use google_cloud_gax::error::Error as ClientError;
use jiff::Timestamp;
use tokio::sync::watch;

pub(crate) use account::own_account;
pub(crate) use marks::OurKey;

use super::grpc::{Channel, answer, routed};
use super::if_found;

/// One key's import, with what clean-up must know of it wherever the build is dropped.
#[derive(Debug)]
pub(crate) struct Import {
    pub(crate) key: OurKey,
    /// Whether a try that has ended put the key in the profile, or may have.
    may_have_worked: bool,
    is_confirmed: bool,
    is_trying: bool,
    /// Each request holds a receiver until it is answered, and ends when this is dropped.
    requests: watch::Sender<()>,
}

impl Import {
    pub(crate) fn new(key: OurKey) -> Self {
        Self {
            key,
            may_have_worked: false,
            is_confirmed: false,
            is_trying: false,
            requests: watch::Sender::new(()),
        }
    }

    /// Gives the profile's user for the key's project, if it has one.
    pub(crate) async fn carry_out(&mut self, cloud: &Cloud) -> Result<Option<String>> {
        let mut wait = turns(cloud);
        let mut has_pruned = false;
        let profile = loop {
            self.is_trying = true;
            let sent = self.send(cloud).await;
            self.is_trying = false;
            self.may_have_worked |= sent.as_ref().err().is_none_or(Error::outcome_is_unknown);
            match sent {
                Ok(profile) => break profile,
                Err(error) if error.kind() == ErrorKind::Conflict => {
                    wait.pause().await.map_err(|_| as_busy(&error))?;
                }
                Err(error) if is_full(&error) => {
                    // With nothing to prune, another build may just have made the room.
                    let is_hopeless = !prune(cloud, &self.key).await? && has_pruned;
                    if is_hopeless || wait.remaining().is_zero() {
                        return Err(error.with_advice(
                            "remove old keys with `gcloud compute os-login ssh-keys remove`",
                        ));
                    }
                    has_pruned = true;
                }
                Err(error) => return Err(error),
            }
        };
        self.is_confirmed = self.locate(&profile);
        Ok(user_in(&profile))
    }

    /// An import has no request id by which a late copy could be made harmless. So each request
    /// runs as a task, whose answer can still be awaited after a timeout or a cancellation.
    async fn send(&self, cloud: &Cloud) -> Result<LoginProfile> {
        let key = &self.key;
        let request = ImportSshPublicKeyRequest {
            parent: format!("users/{}", key.account),
            ssh_public_key: Some(SshPublicKey {
                key: key.line(),
                expiration_time_usec: key.expires.as_microsecond(),
                ..SshPublicKey::default()
            }),
            // Without it, a person from another organisation gets a name that the VM refuses.
            project_id: key.resource.project().to_string(),
            regions: Vec::new(),
        };
        let action = format!("importing an OS Login key for {}", key.account);
        let imported = Call::new(cloud, action).send(|| {
            let (mut client, mut wanted) = (client(cloud), self.requests.subscribe());
            let request = routed("parent", &request.parent, request.clone());
            let task = async move {
                tokio::select! {
                    result = client.import_ssh_public_key(request) => answer(result),
                    _ = wanted.changed() => Err(ClientError::io("the build has ended")),
                }
            };
            async { tokio::spawn(task).await.map_err(ClientError::io)? }
        });
        Ok(imported.await?.login_profile.unwrap_or_default())
    }

    /// Takes the key's fingerprint from `profile`, and says whether it is there.
    fn locate(&mut self, profile: &LoginProfile) -> bool {
        let key = &mut self.key;
        let mut entries = profile.ssh_public_keys.iter();
        let Some((fingerprint, _)) = entries.find(|(_, stored)| key.is_entry(stored)) else {
            return false;
        };
        key.resource.place_in_profile(&key.account, fingerprint);
        true
    }

    pub(crate) fn may_have_had_effect(&self) -> bool {
        self.may_have_worked || self.is_trying
    }

    pub(crate) fn is_in_flight(&self) -> bool {
        !self.requests.is_closed()
    }

    pub(crate) async fn answered(&self) {
        self.requests.closed().await;
    }

    /// Whether the key has reached the profile.
    pub(crate) async fn has_arrived(&mut self, cloud: &Cloud) -> Result<bool> {
        if !self.is_confirmed {
            let profile = profile(cloud, &self.key.account, self.key.resource.project()).await?;
            self.is_confirmed = self.locate(&profile);
        }
        Ok(self.is_confirmed)
    }
}

/// The keys that the caller's builds in `project` have in the profile, oldest first.
pub(crate) async fn our_keys(cloud: &Cloud, project: &ProjectId) -> Result<Vec<OurKey>> {
    let mut keys = marked_keys(cloud, &own_account(cloud).await?, project).await?;
    keys.retain(|key| key.resource.project() == project);
    Ok(keys)
}

/// A key that is gone already is no error.
pub(crate) async fn remove_key(cloud: &Cloud, key: &OurKey) -> Result<()> {
    let name = &key.resource.path();
    let mut wait = turns(cloud);
    loop {
        let removed = Call::new(cloud, format!("removing {}", key.resource)).send(|| async move {
            let request = DeleteSshPublicKeyRequest { name: name.clone() };
            let request = routed("name", name, request);
            answer(client(cloud).delete_ssh_public_key(request).await)
        });
        match if_found(removed.await) {
            Err(error) if error.kind() == ErrorKind::Conflict => {
                wait.pause().await.map_err(|_| as_busy(&error))?;
            }
            removed => return removed.map(drop),
        }
    }
}

/// Removes the expired keys of all builds from the profile that `new` is for, and says whether
/// there were any.
async fn prune(cloud: &Cloud, new: &OurKey) -> Result<bool> {
    let mut keys = marked_keys(cloud, &new.account, new.resource.project()).await?;
    let now = Timestamp::now();
    keys.retain(|key| key.expires <= now);
    for key in &keys {
        remove_key(cloud, key).await?;
    }
    Ok(!keys.is_empty())
}

/// Those of every project: `project` only picks the view of the profile.
async fn marked_keys(cloud: &Cloud, account: &str, project: &ProjectId) -> Result<Vec<OurKey>> {
    let stored = profile(cloud, account, project).await?.ssh_public_keys;
    let mut keys: Vec<_> = stored
        .iter()
        .filter_map(|(fingerprint, key)| OurKey::read(account, fingerprint, key))
        .collect();
    keys.sort_by_key(|key| (key.created, key.resource.path()));
    Ok(keys)
}

async fn profile(cloud: &Cloud, account: &str, project: &ProjectId) -> Result<LoginProfile> {
    let request = &GetLoginProfileRequest {
        name: format!("users/{account}"),
        project_id: project.to_string(),
        system_id: String::new(),
    };
    Call::new(cloud, format!("reading the OS Login profile of {account}"))
        .send(|| async move {
            let request = routed("name", &request.name, request.clone());
            answer(client(cloud).get_login_profile(request).await)
        })
        .await
}

fn client(cloud: &Cloud) -> OsLoginServiceClient<Channel> {
    OsLoginServiceClient::new(Channel::new(cloud, Service::OsLogin))
}

/// A profile takes one write at a time, and refuses the others with 409.
fn turns(cloud: &Cloud) -> Wait {
    let policy = cloud.retry();
    Wait::new("a turn to change the login profile", policy.deadline())
        .pauses(policy.first_pause(), policy.longest_pause())
}

/// For a write whose turn never came. As a `Conflict` it would read as a name that is taken, and
/// not as trouble that passes.
fn as_busy(refusal: &Error) -> Error {
    let mut error = Error::new(ErrorKind::Busy, refusal.message())
        .with_advice("run fewer builds of this account at once, or raise the retry deadline");
    if let Some(reason) = refusal.reason() {
        error = error.with_reason(reason);
    }
    if let Some(status) = refusal.http_status() {
        error = error.with_http_status(status);
    }
    match refusal.outcome_is_unknown() {
        true => error.with_unknown_outcome(),
        false => error,
    }
}

/// Google has no code of its own for this.
fn is_full(error: &Error) -> bool {
    error.kind() == ErrorKind::InvalidInput && error.message().contains("profile size exceeds")
}

fn user_in(profile: &LoginProfile) -> Option<String> {
    let accounts = profile.posix_accounts.iter().filter(|account| {
        !account.username.is_empty()
            && account.operating_system_type() != OperatingSystemType::Windows
    });
    let first_primary = accounts.min_by_key(|account| !account.primary);
    first_primary.map(|account| account.username.clone())
}
