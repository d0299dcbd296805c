//! Decides whether a server is our VM's, by the host keys or the certificate that it publishes.

use std::sync::Arc;
use std::time::Duration;

use gcp_comm::{HostKeys, PublicKey, ServerTrust};
use gcp_types::{Error, ErrorKind, Result};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Event;
use super::identity::Identity;
use crate::Resource;
use crate::google::Compute;

/// Gaps between queries double from the first to the longest, which keeps them within Google's
/// limit of ten a minute for each VM.
const FIRST_GAP: Duration = Duration::from_secs(1);
const LONGEST_GAP: Duration = Duration::from_secs(8);

/// Checks the host keys that one VM shows, through its first boot and every later connection.
#[derive(Debug)]
pub(super) struct HostKeyJudge {
    compute: Compute,
    vm: Resource,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    /// Only a published key will do.
    is_strict: bool,
    /// What the guest has published. Once it has, a later silence does not empty this.
    published: Vec<Identity>,
    /// Why nothing is published, once a query has shown that.
    silence: Option<String>,
    /// IAM, a policy or the VM's metadata forbids guest attributes, so asking again is no use.
    is_ruled_out: bool,
    last_shown: Option<Identity>,
    /// The key of the first login. Until then keys may change, as first boot makes new ones.
    pinned: Option<Identity>,
    next_query: Instant,
    gap: Duration,
}

impl HostKeyJudge {
    pub(super) fn new(compute: &Compute, vm: &Resource, is_strict: bool) -> Self {
        Self {
            compute: compute.clone(),
            vm: vm.clone(),
            state: Mutex::new(State::new(is_strict)),
        }
    }

    pub(super) fn as_host_keys(self: &Arc<Self>) -> HostKeys {
        let judge = Arc::clone(self);
        HostKeys::verify_with(move |shown| {
            let judge = Arc::clone(&judge);
            async move { judge.check(Identity::HostKey(shown)).await }
        })
    }

    pub(super) fn as_server_trust(self: &Arc<Self>) -> ServerTrust {
        let judge = Arc::clone(self);
        ServerTrust::verify_with(move |shown| {
            let judge = Arc::clone(&judge);
            async move { judge.check(Identity::Certificate(shown)).await }
        })
    }

    async fn check(&self, shown: Identity) -> Result<()> {
        let mut state = self.state.lock().await;
        if !state.trusts(&shown) && !state.is_ruled_out {
            state.wait_for_turn_to_query().await;
            state.learn(
                &shown,
                self.compute.guest_attributes(&self.vm, "hostkeys").await,
            )?;
        }
        state.judge(shown)
    }

    /// Holds the guest to the key with which it just let us in, and tells how far that is trusted.
    pub(super) async fn pin(&self) -> Result<Vec<Event>> {
        let mut state = self.state.lock().await;
        state.pinned = state.last_shown.clone();
        let pinned = state.pinned.as_ref();
        let is_verified = pinned.is_some_and(|key| state.published.contains(key));
        if state.is_strict && !is_verified {
            let message = "the connector has logged in without checking a host key";
            return Err(Error::new(ErrorKind::HostKey, message).with_advice(
                "have it pass its target on to `Ssh`, or do not require published host keys",
            ));
        }
        let silence = state.silence.iter().filter(|_| !is_verified);
        let warning = silence.map(|silence| {
            let (vm, noun) = (&self.vm, pinned.map_or("host key", Identity::noun));
            Event::warning(format!("trusting the {noun} of {vm} unchecked: {silence}"))
        });
        let connected = Event::Connected {
            host_key: pinned.map(Identity::fingerprint),
            is_verified,
        };
        Ok(warning.chain([connected]).collect())
    }

    pub(super) async fn trusted(&self) -> Vec<PublicKey> {
        let state = self.state.lock().await;
        state
            .published
            .iter()
            .chain(&state.pinned)
            .filter_map(Identity::host_key)
            .cloned()
            .collect()
    }

    /// The error to give if time ran out while the server showed a key that we do not trust.
    pub(super) async fn objection(&self) -> Option<Error> {
        let state = self.state.lock().await;
        let shown = state.last_shown.as_ref().filter(|key| !state.trusts(key))?;
        if state.published.is_empty() {
            return state.is_strict.then(|| state.unverifiable(shown));
        }
        Some(
            Error::new(ErrorKind::HostKey, not_published(shown)).with_advice(format!(
                "another machine may answer at that address, or the image replaces its {} \
                 after the guest has published it",
                shown.noun()
            )),
        )
    }
}

impl State {
    fn new(is_strict: bool) -> Self {
        Self {
            is_strict,
            published: Vec::new(),
            silence: None,
            is_ruled_out: false,
            last_shown: None,
            pinned: None,
            next_query: Instant::now(),
            gap: FIRST_GAP,
        }
    }

    fn trusts(&self, key: &Identity) -> bool {
        self.published.contains(key) || self.pinned.as_ref() == Some(key)
    }

    async fn wait_for_turn_to_query(&mut self) {
        if Instant::now() < self.next_query {
            tokio::time::sleep_until(self.next_query).await;
        }
        self.next_query = Instant::now() + self.gap;
        self.gap = (self.gap * 2).min(LONGEST_GAP);
    }

    fn learn(&mut self, shown: &Identity, answer: Result<Vec<(String, String)>>) -> Result<()> {
        match answer {
            Ok(attributes) => {
                let keys: Vec<_> = attributes
                    .iter()
                    .filter_map(|item| shown.parse_alike(item))
                    .collect();
                if keys.is_empty() {
                    self.silence = Some("the guest has published none".to_owned());
                } else {
                    self.published = keys;
                }
            }
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Permission | ErrorKind::InvalidInput
                ) =>
            {
                self.silence = Some(error.message().to_owned());
                self.is_ruled_out = true;
            }
            // This kind has the connection tried again.
            Err(error) if matches!(error.kind(), ErrorKind::Busy | ErrorKind::RateLimit) => {
                return Err(Error::new(ErrorKind::Unavailable, error.message()));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn judge(&mut self, shown: Identity) -> Result<()> {
        let verdict = if self.trusts(&shown) {
            Ok(())
        } else if self.is_strict && self.is_ruled_out && self.published.is_empty() {
            Err(self.unverifiable(&shown))
        } else if self.is_strict || !self.published.is_empty() {
            // This kind has the connection tried again: the guest may be replacing its keys.
            Err(Error::new(ErrorKind::Unavailable, not_published(&shown)))
        } else if self.pinned.is_some() {
            let message = format!(
                "the {} has changed to {}",
                shown.noun(),
                shown.fingerprint()
            );
            Err(Error::new(ErrorKind::HostKey, message))
        } else {
            Ok(())
        };
        self.last_shown = Some(shown);
        verdict
    }

    fn unverifiable(&self, shown: &Identity) -> Error {
        let silence = self.silence.as_deref();
        let message = format!("cannot check {shown}: {}", silence.unwrap_or_default());
        Error::new(ErrorKind::HostKey, message).with_advice(
            "published host keys need the guest agent, guest attributes and the permission \
             compute.instances.getGuestAttributes; without them, change access.host_keys",
        )
    }
}

fn not_published(shown: &Identity) -> String {
    format!("the server shows {shown}, which the guest has not published")
}

#[cfg(test)]
mod tests {
    use gcp_comm::{KeyKind, PrivateKey};

    use super::*;

    async fn new_key() -> Identity {
        let key = PrivateKey::generate(KeyKind::Ed25519).await.unwrap();
        Identity::HostKey(key.public_key())
    }

    fn publishing(key: &Identity) -> Result<Vec<(String, String)>> {
        let text = key.host_key().unwrap().to_string();
        let (algorithm, base64) = text.split_once(' ').unwrap();
        Ok(vec![
            ("winrm".into(), "not a key".into()),
            (algorithm.into(), format!("{base64} root@vm\n")),
        ])
    }

    fn refusal(state: &mut State, key: &Identity) -> Option<ErrorKind> {
        state.judge(key.clone()).err().map(|error| error.kind())
    }

    #[tokio::test]
    async fn a_key_other_than_the_published_one_is_never_accepted() {
        let (ours, other) = (new_key().await, new_key().await);
        let mut state = State::new(false);
        state.learn(&ours, publishing(&ours)).unwrap();
        state.learn(&ours, Ok(Vec::new())).unwrap();

        assert_eq!(refusal(&mut state, &other), Some(ErrorKind::Unavailable));
        assert_eq!(refusal(&mut state, &ours), None);
    }

    #[tokio::test]
    async fn a_silent_guest_is_held_to_the_key_of_the_first_login() {
        let (first, second) = (new_key().await, new_key().await);
        let mut state = State::new(false);
        state.learn(&first, Ok(Vec::new())).unwrap();
        assert_eq!(refusal(&mut state, &first), None);

        state.pinned = Some(first.clone());
        assert_eq!(refusal(&mut state, &second), Some(ErrorKind::HostKey));
        assert_eq!(refusal(&mut state, &first), None);
    }

    fn certificate(byte: &str) -> Identity {
        Identity::Certificate(byte.repeat(20).parse().unwrap())
    }

    #[tokio::test]
    async fn a_certificate_is_judged_by_the_published_thumbprint_alone() {
        let (ours, other) = (certificate("ab"), certificate("cd"));
        let mut state = State::new(false);
        state.learn(&other, publishing(&new_key().await)).unwrap();
        assert_eq!(refusal(&mut state, &other), None);

        let attributes = vec![("winrm".into(), format!("{}\r\n", "AB".repeat(20)))];
        state.learn(&other, Ok(attributes)).unwrap();
        assert_eq!(refusal(&mut state, &other), Some(ErrorKind::Unavailable));
        assert_eq!(refusal(&mut state, &ours), None);
    }

    #[test]
    fn an_outage_is_not_taken_for_silence() {
        for kind in [
            ErrorKind::Unavailable,
            ErrorKind::Busy,
            ErrorKind::RateLimit,
        ] {
            let error = State::new(false)
                .learn(&certificate("ab"), Err(Error::new(kind, "later")))
                .unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unavailable);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_eleventh_query_comes_after_a_minute() {
        let started = Instant::now();
        let mut state = State::new(false);
        for _ in 0..11 {
            state.wait_for_turn_to_query().await;
        }
        assert!(started.elapsed() > Duration::from_secs(60));
    }
}
