//! Deciding whether a server is the one that we meant to reach.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Callback, PublicKey, known_hosts};
use crate::dial::address;
use crate::{Error, ErrorKind, Result};

/// Which host keys to trust. By default, those in `~/.ssh/known_hosts`.
///
/// The check comes before the login, so a server that fails it learns neither the user's name
/// nor their key. Its error has the kind [`HostKey`](ErrorKind::HostKey).
#[derive(Clone, Debug, Default)]
pub struct HostKeys(Policy);

#[derive(Clone, Debug, Default)]
enum Policy {
    #[default]
    UsersKnownHosts,
    KnownHosts(PathBuf),
    Pinned(Vec<PublicKey>),
    FirstUse(FirstKeys),
    Callback(Callback<PublicKey, ()>),
    Unchecked,
}

impl HostKeys {
    /// Trusts these keys and no others.
    pub fn pinned(keys: impl IntoIterator<Item = PublicKey>) -> Self {
        Self(Policy::Pinned(keys.into_iter().collect()))
    }

    /// Trusts the keys that a file in OpenSSH's format lists for the host and port.
    ///
    /// Hashed names, wildcards, `!` and `@revoked` work as in OpenSSH; `@cert-authority` lines
    /// grant nothing. The file is read at each connection and never written. It may have up to
    /// 64 MiB, and its path may start with `~`.
    pub fn known_hosts(path: impl Into<PathBuf>) -> Self {
        Self(Policy::KnownHosts(path.into()))
    }

    /// Trusts the key that a host shows at the first successful login, and only that one after.
    ///
    /// Attempts before then pin nothing, since a guest replaces its keys during its first boot.
    /// The keys are kept in memory, shared by this value's clones.
    pub fn trust_on_first_use() -> Self {
        Self(Policy::FirstUse(FirstKeys::default()))
    }

    /// Asks `check` about the key that the server shows, once it has proved that it holds it.
    ///
    /// An error refuses the server and is passed on unchanged. Give it the kind
    /// [`HostKey`](ErrorKind::HostKey) to stop, or [`Unavailable`](ErrorKind::Unavailable) to
    /// have [`connect_when_ready`](crate::ConnectorExt::connect_when_ready) try again.
    pub fn verify_with<F>(check: impl Fn(PublicKey) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self(Policy::Callback(Callback::new(check)))
    }

    /// Trusts any server. Whoever can divert the connection can then pose as the guest.
    pub fn unchecked() -> Self {
        Self(Policy::Unchecked)
    }

    pub(super) async fn expect(&self, host: &str, port: u16) -> Result<Expectation> {
        let address = address(host, port);
        let rule = match &self.0 {
            Policy::UsersKnownHosts => Rule::from_file(&users_file().await?, host, port).await?,
            Policy::KnownHosts(path) => Rule::from_file(path, host, port).await?,
            Policy::Pinned(keys) => Rule::one_of(keys.clone(), "among the pinned keys"),
            Policy::FirstUse(first) => match first.lock().get(&address) {
                Some(key) => Rule::same_as_first(key),
                None => Rule::Any,
            },
            Policy::Callback(callback) => Rule::Ask(callback.clone()),
            Policy::Unchecked => Rule::Any,
        };
        Ok(Expectation { address, rule })
    }

    /// Notes a successful login. Another one, side by side with it, may have been the first.
    pub(super) async fn remember(&self, address: String, key: PublicKey) -> Result<()> {
        let Policy::FirstUse(first) = &self.0 else {
            return Ok(());
        };
        let rule = Rule::same_as_first(first.lock().entry(address.clone()).or_insert(key.clone()));
        Expectation { address, rule }.check(&key).await
    }
}

async fn users_file() -> Result<PathBuf> {
    match std::env::home_dir().map(|home| home.join(".ssh").join("known_hosts")) {
        Some(path) if tokio::fs::metadata(&path).await.is_ok() => Ok(path),
        _ => {
            let message = "no host key is trusted, as there is no ~/.ssh/known_hosts";
            Err(Error::new(ErrorKind::HostKey, message)
                .with_advice("say which keys to trust with `Target::host_keys`"))
        }
    }
}

/// What one server has to show.
pub(super) struct Expectation {
    address: String,
    rule: Rule,
}

enum Rule {
    OneOf {
        listed: known_hosts::Listed,
        /// Completes "the key is not …".
        place: String,
    },
    Ask(Callback<PublicKey, ()>),
    Any,
}

impl Rule {
    fn one_of(trusted: Vec<PublicKey>, place: &str) -> Self {
        Self::OneOf {
            listed: known_hosts::Listed {
                trusted,
                ..Default::default()
            },
            place: place.into(),
        }
    }

    fn same_as_first(key: &PublicKey) -> Self {
        Self::one_of(vec![key.clone()], "the one from the first login")
    }

    async fn from_file(path: &Path, host: &str, port: u16) -> Result<Self> {
        let listed = known_hosts::look_up(path, host, port).await?;
        let mut place = format!("listed for it in {}", path.display());
        if let Some(number) = listed.broken_line {
            place += &format!(" (whose line {number} cannot be read)");
        }
        Ok(Self::OneOf { listed, place })
    }
}

impl Expectation {
    /// The keys that are known beforehand to be good.
    pub(super) fn trusted(&self) -> &[PublicKey] {
        match &self.rule {
            Rule::OneOf { listed, .. } => &listed.trusted,
            Rule::Ask(_) | Rule::Any => &[],
        }
    }

    pub(super) async fn check(&self, key: &PublicKey) -> Result<()> {
        let fault = match &self.rule {
            Rule::Any => return Ok(()),
            Rule::Ask(check) => return check.call(key.clone()).await,
            Rule::OneOf { listed, .. } if listed.revoked.contains(key) => "revoked".into(),
            Rule::OneOf { listed, .. } if listed.trusted.contains(key) => return Ok(()),
            Rule::OneOf { place, .. } => format!("not {place}"),
        };
        let (address, shown) = (&self.address, key.describe());
        let message = format!("{address} showed the host key {shown}, which is {fault}");
        Err(Error::new(ErrorKind::HostKey, message).with_advice(
            "this may be another machine; trust the key only once the guest itself confirms it",
        ))
    }
}

#[derive(Clone, Debug, Default)]
struct FirstKeys(Arc<Mutex<HashMap<String, PublicKey>>>);

impl FirstKeys {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, PublicKey>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
