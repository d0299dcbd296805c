//! OS Login: the SSH keys that an account keeps with Google, and not in metadata.

mod profiles;

use std::time::{Duration, SystemTime};

use gcp_types::Result;
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::oneshot;

pub(crate) use self::profiles::Profiles;
use self::profiles::{Key, Profile};
use crate::Emulator;
use crate::identity::{Identity, check_account, unique_id};
use crate::json::{int64, text};
use crate::server::{ApiError, Call, Reply, Routes};

pub(crate) const IMPORT_KEY: &str = "oslogin.users.importSshPublicKey";
pub(crate) const GET_PROFILE: &str = "oslogin.users.getLoginProfile";
pub(crate) const DELETE_KEY: &str = "oslogin.users.sshPublicKeys.delete";

/// Long enough for the writes of parallel clients to overlap.
const WRITE_TIME: Duration = Duration::from_millis(5);

pub(crate) fn register(routes: &mut Routes) {
    routes.add(
        IMPORT_KEY,
        "POST /v1/users/{user}:importSshPublicKey",
        import,
    );
    routes.add(GET_PROFILE, "GET /v1/users/{user}/loginProfile", get);
    routes.add(
        DELETE_KEY,
        "DELETE /v1/users/{user}/sshPublicKeys/{key}",
        delete,
    );
}

async fn import(call: Call) -> Reply {
    call.accept_query(&["projectId", "regions"])?;
    let project = project(&call)?;
    let mut fields = call
        .body
        .as_object()
        .into_iter()
        .flat_map(|body| body.keys());
    let known = ["key", "expirationTimeUsec", "fingerprint", "name"];
    if let Some(field) = fields.find(|field| !known.contains(&field.as_str())) {
        let message = format!("Invalid JSON payload received. Unknown name \"{field}\".");
        return Err(ApiError::invalid_argument(message));
    }
    let malformed = || ApiError::invalid_argument("Invalid value at 'expiration_time_usec'.");
    let expiry = call.body.get("expirationTimeUsec");
    let expiry = expiry.map(|expiry| int64(expiry).ok_or_else(malformed));
    let key = Key::new(text(&call.body["key"]), expiry.transpose()?)?;
    write(&call, move |profile| {
        profile.add(key)?;
        Ok(json!({"loginProfile": profile.json(project.as_deref())}))
    })
    .await
}

async fn get(call: Call) -> Reply {
    call.accept_query(&["projectId", "systemId"])?;
    let (account, project) = (own_account(&call)?, project(&call)?);
    let profiles = &call.shared.os_login;
    Ok(profiles.with(&account, |profile| profile.json(project.as_deref())))
}

async fn delete(call: Call) -> Reply {
    call.accept_query(&[])?;
    let fingerprint = call.path("key").to_owned();
    write(&call, move |profile| {
        profile.remove(&fingerprint).map(|()| json!({}))
    })
    .await
}

/// One write to a profile at a time. Once begun, it ends even if the client hangs up.
async fn write(call: &Call, change: impl FnOnce(&mut Profile) -> Reply + Send + 'static) -> Reply {
    let account = own_account(call)?;
    let profiles = call.shared.os_login.clone();
    let begin = |profile: &mut Profile| std::mem::replace(&mut profile.is_being_written, true);
    if profiles.with(&account, begin) {
        let message = "Multiple concurrent mutations were attempted. Please retry the request.";
        return Err(ApiError::new(409, "aborted", message));
    }
    let (sender, reply) = oneshot::channel();
    call.shared.spawn(async move {
        tokio::time::sleep(WRITE_TIME).await;
        let reply = profiles.with(&account, |profile| {
            profile.is_being_written = false;
            change(profile)
        });
        sender.send(reply).ok();
    });
    let stopped = |_| ApiError::new(503, "backendError", "The emulator is stopping.");
    reply.await.map_err(stopped)?
}

fn own_account(call: &Call) -> Result<String, ApiError> {
    let (asked, caller) = (call.path("user"), Identity::of_caller(call).email);
    if asked.eq_ignore_ascii_case(&caller) || asked == unique_id(&caller).to_string() {
        return Ok(caller);
    }
    let message = format!(
        "End user credentials must match the user specified in the request. \
         Request for user [{asked}] does not match the credential for [{caller}]."
    );
    Err(ApiError::new(403, "forbidden", message))
}

fn project(call: &Call) -> Result<Option<String>, ApiError> {
    match call.query("projectId") {
        Some(project) if !call.shared.world().compute.has_project(project) => {
            let message = format!("The caller does not have permission on project {project}.");
            Err(ApiError::new(403, "forbidden", message))
        }
        project => Ok(project.map(str::to_owned)),
    }
}

impl Emulator {
    /// Puts a line of a `.pub` file in the OS Login profile of `account`. Fails if the key is
    /// malformed or the profile is full.
    #[doc(hidden)]
    pub fn add_login_key(
        &self,
        account: &str,
        key: &str,
        expires: Option<SystemTime>,
    ) -> Result<()> {
        check_account(account)?;
        let expires = expires.map(Timestamp::try_from).transpose();
        let expires = expires.map_err(|error| ApiError::invalid_argument(error.to_string()))?;
        let key = Key::new(key, expires.map(Timestamp::as_microsecond))?;
        let profiles = &self.shared.os_login;
        Ok(profiles.with(account, |profile| profile.add(key))?)
    }

    /// Puts a person's account outside the projects' organisation. Guests then know it by a user
    /// name with `ext_` in front, which OS Login gives only to requests that name a project.
    #[doc(hidden)]
    pub fn make_account_external(&self, account: &str) -> Result<()> {
        check_account(account)?;
        let profiles = &self.shared.os_login;
        profiles.with(account, |profile| profile.is_external = true);
        Ok(())
    }
}
