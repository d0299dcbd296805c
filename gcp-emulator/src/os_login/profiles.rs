//! Each account's login profile: its user name and its keys.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use aws_lc_rs::digest::{SHA256, digest};
use jiff::Timestamp;
use russh::keys::PublicKey;
use serde_json::{Map, Value, json};

use crate::identity::{is_service_account, unique_id};
use crate::server::ApiError;
use crate::world::lock;
use crate::{Resource, ResourceKind};

const LARGEST_PROFILE: usize = 32 * 1024;
const LONGEST_USER_NAME: usize = 32;

/// The profiles by account. Guests hold a clone, and ask it at each login.
#[derive(Clone, Debug, Default)]
pub(crate) struct Profiles(Arc<Mutex<BTreeMap<String, Profile>>>);

#[derive(Debug, Default)]
pub(super) struct Profile {
    account: String,
    pub(super) is_external: bool,
    pub(super) is_being_written: bool,
    /// By fingerprint.
    keys: BTreeMap<String, Key>,
}

#[derive(Debug)]
pub(super) struct Key {
    text: String,
    parsed: PublicKey,
    expiry_microseconds: Option<i64>,
}

impl Key {
    pub(super) fn new(text: &str, expiry_microseconds: Option<i64>) -> Result<Self, ApiError> {
        let parsed = PublicKey::from_openssh(text.trim())
            .map_err(|_| ApiError::invalid_argument("The SSH public key is malformed."))?;
        Ok(Self {
            text: text.to_owned(),
            parsed,
            expiry_microseconds,
        })
    }

    fn fingerprint(&self) -> String {
        let hash = digest(&SHA256, self.text.as_bytes());
        hash.as_ref().iter().map(|b| format!("{b:02x}")).collect()
    }

    fn admits(&self, offered: &PublicKey) -> bool {
        let now = Timestamp::now().as_microsecond();
        self.parsed.key_data() == offered.key_data()
            && self.expiry_microseconds.is_none_or(|expiry| now < expiry)
    }
}

impl Profiles {
    pub(super) fn with<T>(&self, account: &str, work: impl FnOnce(&mut Profile) -> T) -> T {
        let empty = || Profile {
            account: account.to_owned(),
            ..Profile::default()
        };
        work(
            lock(&self.0)
                .entry(account.to_owned())
                .or_insert_with(empty),
        )
    }

    pub(crate) fn admits(&self, user: &str, offered: &PublicKey) -> bool {
        lock(&self.0).values().any(|profile| {
            profile.user_name(true) == user && profile.keys.values().any(|key| key.admits(offered))
        })
    }

    pub(crate) fn resources(&self) -> Vec<Resource> {
        let profiles = lock(&self.0);
        let keys = profiles.values().flat_map(Profile::keys_json);
        keys.map(|(_, key)| {
            let name = crate::json::text(&key["name"]).to_owned();
            Resource::new(ResourceKind::LoginKey, name, key)
        })
        .collect()
    }
}

impl Profile {
    /// Only a project can tell that an account is from another organisation.
    fn user_name(&self, is_for_project: bool) -> String {
        if is_service_account(&self.account) {
            return format!("sa_{}", unique_id(&self.account));
        }
        let is_marked = self.is_external && is_for_project;
        let prefix = if is_marked { "ext_" } else { "" };
        let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let name = prefix.chars().chain(self.account.chars().map(plain));
        let name: String = name.take(LONGEST_USER_NAME).collect();
        name.to_ascii_lowercase()
    }

    /// The same text again only changes the expiry. Expired keys take space like any other.
    pub(super) fn add(&mut self, key: Key) -> Result<(), ApiError> {
        let fingerprint = key.fingerprint();
        let is_new = self.keys.insert(fingerprint.clone(), key).is_none();
        if is_new && self.json(None).to_string().len() > LARGEST_PROFILE {
            self.keys.remove(&fingerprint);
            let message = "Login profile size exceeds 32 KiB. \
                           Delete profile values to make additional space.";
            let refusal = ApiError::new(400, "failedPrecondition", message);
            return Err(refusal.status("FAILED_PRECONDITION"));
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, fingerprint: &str) -> Result<(), ApiError> {
        let missing = || ApiError::new(404, "notFound", "Requested entity was not found.");
        self.keys.remove(fingerprint).map(drop).ok_or_else(missing)
    }

    pub(super) fn json(&self, project: Option<&str>) -> Value {
        let id = unique_id(&self.account);
        let user = self.user_name(project.is_some());
        let uid = (1_000_000 + id % 1_000_000_000).to_string();
        let mut account = json!({
            "primary": true,
            "username": user,
            "uid": uid,
            "gid": uid,
            "homeDirectory": format!("/home/{user}"),
            "operatingSystemType": "LINUX",
        });
        if let Some(project) = project {
            account["accountId"] = project.into();
        }
        let mut profile = json!({"name": id.to_string(), "posixAccounts": [account]});
        if !self.keys.is_empty() {
            profile["sshPublicKeys"] = self.keys_json().into();
        }
        profile
    }

    fn keys_json(&self) -> Map<String, Value> {
        let entry = |(fingerprint, key): (&String, &Key)| {
            let name = format!("users/{}/sshPublicKeys/{fingerprint}", self.account);
            let mut json = json!({"key": key.text, "fingerprint": fingerprint, "name": name});
            if let Some(expiry) = key.expiry_microseconds {
                json["expirationTimeUsec"] = expiry.to_string().into();
            }
            (fingerprint.clone(), json)
        };
        self.keys.iter().map(entry).collect()
    }
}
