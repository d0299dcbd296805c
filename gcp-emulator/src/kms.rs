//! Cloud KMS, as far as it tells whether a key can encrypt.

use std::collections::BTreeMap;

use gcp_types::{InvalidValue, KmsKeyName, Result};
use serde_json::{Value, json};

use crate::Emulator;
use crate::server::{ApiError, Call, Reply, Routes};

pub(crate) const GET_KEY: &str = "cloudkms.cryptoKeys.get";
pub(crate) const GET_VERSION: &str = "cloudkms.cryptoKeyVersions.get";

const SYMMETRIC: &str = "ENCRYPT_DECRYPT";
const PRIMARY: &str = "1";

/// The names and numbers of `CryptoKeyPurpose`.
pub(crate) const PURPOSES: [(&str, i32); 5] = [
    (SYMMETRIC, 1),
    ("ASYMMETRIC_SIGN", 5),
    ("ASYMMETRIC_DECRYPT", 6),
    ("RAW_ENCRYPT_DECRYPT", 7),
    ("MAC", 9),
];

/// The names and numbers of `CryptoKeyVersionState`.
pub(crate) const STATES: [(&str, i32); 8] = [
    ("ENABLED", 1),
    ("DISABLED", 2),
    ("DESTROYED", 3),
    ("DESTROY_SCHEDULED", 4),
    ("PENDING_GENERATION", 5),
    ("PENDING_IMPORT", 6),
    ("IMPORT_FAILED", 7),
    ("GENERATION_FAILED", 8),
];

/// The seeded keys, by name.
#[derive(Debug, Default)]
pub(crate) struct State(BTreeMap<String, Key>);

#[derive(Clone, Debug)]
struct Key {
    purpose: &'static str,
    /// The state of each version.
    versions: BTreeMap<String, &'static str>,
}

impl Default for Key {
    fn default() -> Self {
        Self {
            purpose: SYMMETRIC,
            versions: BTreeMap::from([(PRIMARY.to_owned(), "ENABLED")]),
        }
    }
}

impl Key {
    fn version(&self, key_name: &str, version: &str) -> Option<Value> {
        let state = self.versions.get(version)?;
        Some(json!({"name": format!("{key_name}/cryptoKeyVersions/{version}"), "state": state}))
    }
}

pub(crate) fn register(routes: &mut Routes) {
    let key = "GET /v1/projects/{project}/locations/{location}/keyRings/{ring}/cryptoKeys/{key}";
    routes.add(GET_KEY, key, get_key);
    let version = format!("{key}/cryptoKeyVersions/{{version}}");
    routes.add(GET_VERSION, &version, get_version);
}

/// Compute takes any key to exist, and so does a ring that has not been seeded.
fn find(call: &Call) -> Result<(String, Key), ApiError> {
    call.accept_query(&[])?;
    let [project, location, ring, key] =
        ["project", "location", "ring", "key"].map(|p| call.path(p));
    let ring = format!("projects/{project}/locations/{location}/keyRings/{ring}/");
    let name = format!("{ring}cryptoKeys/{key}");
    let keys = &call.shared.world().kms.0;
    match keys.get(&name) {
        Some(key) => Ok((name, key.clone())),
        None if keys.keys().any(|other| other.starts_with(&ring)) => {
            Err(not_found("CryptoKey", &name))
        }
        None => Ok((name, Key::default())),
    }
}

fn not_found(what: &str, name: &str) -> ApiError {
    ApiError::new(404, "notFound", format!("{what} {name} not found."))
}

async fn get_key(call: Call) -> Reply {
    let (name, key) = find(&call)?;
    let mut answer = json!({"name": name, "purpose": key.purpose});
    if key.purpose == SYMMETRIC {
        answer["primary"] = key.version(&name, PRIMARY).into();
    }
    Ok(answer)
}

async fn get_version(call: Call) -> Reply {
    let (name, key) = find(&call)?;
    let version = call.path("version");
    key.version(&name, version).ok_or_else(|| {
        let name = format!("{name}/cryptoKeyVersions/{version}");
        not_found("CryptoKeyVersion", &name)
    })
}

impl Emulator {
    /// Adds a Cloud KMS key for a purpose such as `ENCRYPT_DECRYPT`, with an enabled version 1.
    /// From then on, its key ring has only the keys that were seeded.
    #[doc(hidden)]
    pub fn add_kms_key(&self, name: &str, purpose: &str) -> Result<()> {
        let purpose = one_of("key purpose", &PURPOSES, purpose)?;
        self.edit_kms_key(name, |key, _| key.purpose = purpose)
    }

    /// Puts a version of a KMS key in a state such as `DISABLED`, and adds either if need be. A
    /// name without a version stands for version 1, which is the primary.
    #[doc(hidden)]
    pub fn set_kms_key_state(&self, name: &str, state: &str) -> Result<()> {
        let state = one_of("key state", &STATES, state)?;
        self.edit_kms_key(name, |key, version| {
            key.versions.insert(version.to_owned(), state);
        })
    }

    fn edit_kms_key(&self, name: &str, edit: impl FnOnce(&mut Key, &str)) -> Result<()> {
        let name: KmsKeyName = name.parse()?;
        let name = name.as_str();
        let parts = name.split_once("/cryptoKeyVersions/");
        let (key, version) = parts.unwrap_or((name, PRIMARY));
        let keys = &mut self.shared.world().kms.0;
        edit(keys.entry(key.to_owned()).or_default(), version);
        Ok(())
    }
}

fn one_of(what: &str, values: &[(&'static str, i32)], name: &str) -> Result<&'static str> {
    let names: Vec<_> = values.iter().map(|(name, _)| *name).collect();
    let found = names.iter().copied().find(|known| *known == name);
    let rule = || format!("use one of {}", names.join(", "));
    Ok(found.ok_or_else(|| InvalidValue::new(what, name, rule()))?)
}
