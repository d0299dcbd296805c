//! Proving to the server who we are.

use std::sync::OnceLock;
use std::time::Duration;

use russh::client::{AuthResult, Handle};
use russh::keys::agent::AgentIdentity;
use russh::keys::{HashAlg, PrivateKeyWithHashAlg};
use russh::{AgentAuthError, MethodKind, MethodSet};
use tokio::time::Instant;

use super::agent;
use super::handshake::{Failure, Listener};
use super::interactive::Dialogue;
use super::proofs::{Identity, Offer};
use crate::connect::FREE_REFUSAL;
use crate::{Error, ErrorKind, Login};

/// By default, OpenSSH hangs up at the sixth refusal.
const REFUSALS_PER_CONNECTION: usize = 5;
const PAUSE_BETWEEN_OFFERS: Duration = Duration::from_secs(1);
/// Well within the two minutes that OpenSSH allows for a login.
const LONGEST_STAY: Duration = Duration::from_secs(60);

/// Logs in, by whichever of the login's proofs the server takes.
///
/// A server that charges for each refused connection is offered the keys again on this one for up to
/// `linger`. Any other is better asked on a new connection, since OpenSSH looks the account
/// up only once in each.
pub(super) async fn log_in(
    handle: &mut Handle<Listener>,
    login: &Login,
    address: &str,
    server_version: &OnceLock<String>,
    linger: Duration,
) -> Result<(), Failure> {
    let started = Instant::now();
    let mut attempt = Attempt {
        handle,
        login,
        agent: None,
        methods: MethodSet::from(&[MethodKind::PublicKey][..]),
        admitted: false,
        accepted: Vec::new(),
        refused: Vec::new(),
        refusals: 0,
        sent_secret: false,
        agent_fault: None,
    };
    let offers = attempt.gather_offers().await?;
    attempt.offer_each(offers.clone()).await?;

    let charges = server_version
        .get()
        .is_none_or(|it| charges_for_refusals(it));
    if charges && attempt.only_keys_were_refused() {
        attempt
            .repeat_keys(offers, started + linger.min(LONGEST_STAY))
            .await?;
    }
    if attempt.admitted {
        return Ok(());
    }
    let refusal = attempt.refusal(address);
    // Passwords are never hurried: failures can lock the account.
    Err(Failure::Refused(if charges || attempt.sent_secret {
        refusal
    } else {
        refusal.with_reason(FREE_REFUSAL)
    }))
}

/// `PerSourcePenalties` came with OpenSSH 9.8, and is on by default.
fn charges_for_refusals(server_version: &str) -> bool {
    let Some((_, release)) = server_version.split_once("OpenSSH") else {
        return false;
    };
    let digits = release.split(|symbol: char| !symbol.is_ascii_digit());
    let mut numbers = digits.filter_map(|number| number.parse::<u32>().ok());
    let release = numbers.next().zip(numbers.next());
    release.is_none_or(|release| release >= (9, 8))
}

struct Attempt<'a> {
    handle: &'a mut Handle<Listener>,
    login: &'a Login,
    agent: Option<agent::Client>,
    /// What the server takes next.
    methods: MethodSet,
    admitted: bool,
    /// Proofs that were good, but not enough.
    accepted: Vec<String>,
    refused: Vec<String>,
    refusals: usize,
    sent_secret: bool,
    agent_fault: Option<Error>,
}

impl<'a> Attempt<'a> {
    async fn gather_offers(&mut self) -> Result<Vec<Offer<'a>>, Failure> {
        let mut in_agent = Vec::new();
        if let Some(agent) = &self.login.proofs.agent {
            match agent.identities(self.handle.agent_session_binding()).await {
                Ok((client, identities)) => (self.agent, in_agent) = (Some(client), identities),
                Err(fault) => self.agent_fault = Some(fault),
            }
        }
        let offers = Offer::all(self.login, in_agent);
        match self.agent_fault.take_if(|_| offers.is_empty()) {
            Some(fault) => Err(Failure::Refused(fault)),
            None => Ok(offers),
        }
    }

    async fn offer_each(&mut self, mut offers: Vec<Offer<'a>>) -> Result<(), Failure> {
        // Asking first costs a round trip, but keeps a password from a server that takes none.
        if !matches!(offers.last(), Some(Offer::Key(..))) {
            let answer = self.handle.authenticate_none(self.login.user()).await?;
            self.note(answer)?;
        }
        self.offer_what_fits(&mut offers).await
    }

    async fn offer_what_fits(&mut self, offers: &mut Vec<Offer<'a>>) -> Result<(), Failure> {
        while !self.admitted {
            let fits = |offer: &Offer<'_>| self.methods.contains(&offer.method());
            let Some(index) = offers.iter().position(fits) else {
                break;
            };
            let (answer, proof) = match self.send(offers.remove(index)).await {
                // The server has had enough. As a broken link, this would be retried in haste.
                Err(Failure::Protocol(_)) if self.refusals > 0 => {
                    self.methods = MethodSet::empty();
                    break;
                }
                sent => sent?,
            };
            let list = if self.note(answer)? {
                &mut self.accepted
            } else {
                self.refusals += 1;
                &mut self.refused
            };
            if !list.contains(&proof) {
                list.push(proof);
            }
        }
        Ok(())
    }

    fn only_keys_were_refused(&self) -> bool {
        !self.admitted && !self.sent_secret && self.accepted.is_empty()
    }

    /// Spreads the tries that the server has left over the time that we have.
    async fn repeat_keys(
        &mut self,
        mut offers: Vec<Offer<'a>>,
        end: Instant,
    ) -> Result<(), Failure> {
        offers.retain(|offer| !matches!(offer, Offer::Key(_, HashAlg::Sha256)));
        let is_key = |offer: &&Offer<'_>| matches!(offer, Offer::Key(..));
        let keys = offers.iter().filter(is_key).count();
        let tries_left = REFUSALS_PER_CONNECTION.saturating_sub(self.refusals);
        let rounds = tries_left.checked_div(keys).unwrap_or(0) as u32;
        let time_left = end.saturating_duration_since(Instant::now());
        let pause = (time_left / (rounds + 1)).max(PAUSE_BETWEEN_OFFERS);

        for _ in 0..rounds {
            let is_welcome = self.methods.contains(&MethodKind::PublicKey);
            if !is_welcome || !self.only_keys_were_refused() || Instant::now() + pause >= end {
                break;
            }
            tokio::time::sleep(pause).await;
            self.offer_what_fits(&mut offers.clone()).await?;
        }
        Ok(())
    }

    /// Takes in the server's answer, and says whether the proof was good.
    fn note(&mut self, answer: AuthResult) -> Result<bool, Failure> {
        let AuthResult::Failure {
            remaining_methods,
            partial_success,
        } = answer
        else {
            self.admitted = true;
            return Ok(true);
        };
        // russh reports a connection that ended as a refusal. After real ones, it is one: the
        // server has had enough.
        if remaining_methods.is_empty() && self.handle.is_closed() && self.refusals == 0 {
            return Err(russh::Error::Disconnect.into());
        }
        self.methods = remaining_methods;
        Ok(partial_success)
    }

    /// The server's answer, and what to call the proof.
    async fn send(&mut self, offer: Offer<'a>) -> Result<(AuthResult, String), Failure> {
        match offer {
            Offer::Key(identity, hash) => {
                Ok((self.send_key(&identity, hash).await?, identity.describe()))
            }
            Offer::Password(password) => {
                self.sent_secret = true;
                let user = self.login.user();
                let answer = self.handle.authenticate_password(user, password.expose());
                Ok((answer.await?, "a password".into()))
            }
            Offer::Interactive => {
                self.sent_secret = true;
                let mut dialogue = Dialogue::new(self.login);
                Ok((dialogue.hold(self.handle).await?, dialogue.describe()))
            }
        }
    }

    async fn send_key(&mut self, key: &Identity<'_>, hash: HashAlg) -> Result<AuthResult, Failure> {
        let (handle, user) = (&mut *self.handle, self.login.user());
        // Without a hash, RSA signs with SHA-1.
        let hash = key.is_rsa().then_some(hash);
        let (identity, agent) = match (key, &mut self.agent) {
            (Identity::Own(key, certificate), _) => {
                let key = PrivateKeyWithHashAlg::new(key.0.clone(), hash);
                return Ok(match certificate {
                    Some(certificate) => {
                        let certificate = (*certificate.0).clone();
                        handle
                            .authenticate_openssh_cert(user, key, certificate)
                            .await?
                    }
                    None => handle.authenticate_publickey(user, key).await?,
                });
            }
            (Identity::InAgent(identity), Some(agent)) => (identity.clone(), agent),
            (Identity::InAgent(_), None) => return Err(russh::Error::Inconsistent.into()),
        };
        let answer = match *identity {
            AgentIdentity::PublicKey { key, .. } => {
                let answer = handle.authenticate_publickey_with(user, key, hash, agent);
                answer.await
            }
            AgentIdentity::Certificate { certificate, .. } => {
                let answer = handle.authenticate_certificate_with(user, certificate, hash, agent);
                answer.await
            }
        };
        answer.map_err(|cause| match cause {
            AgentAuthError::Send(_) => russh::Error::Disconnect.into(),
            AgentAuthError::Key(cause) => {
                let message = format!("cannot sign with {}", key.describe());
                Failure::Refused(Error::new(ErrorKind::Permission, message).with_source(cause))
            }
        })
    }

    fn refusal(&self, address: &str) -> Error {
        let mut message = format!("{address} refused the login of {:?}", self.login.user());
        if !self.refused.is_empty() {
            message = format!("{message} with {}", self.refused.join(", "));
        }
        let methods: Vec<&str> = self.methods.iter().map(Into::into).collect();
        let advice = if methods.is_empty() {
            "the server hung up, as it does after MaxAuthTries refusals: offer fewer keys".into()
        } else if !self.accepted.is_empty() {
            let accepted = self.accepted.join(" and ");
            format!("the server accepted {accepted}, but also wants one of {methods:?}")
        } else if self.refused.is_empty() {
            format!("the login has nothing that the server takes, which is {methods:?}")
        } else {
            format!("check that the account exists and takes these; the server offers {methods:?}")
        };
        let refusal = Error::new(ErrorKind::Unauthenticated, message).with_advice(advice);
        match &self.agent_fault {
            Some(fault) => refusal.with_source(fault.clone()),
            None => refusal,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn openssh_charges_from_9_8() {
        for (version, expected) in [
            ("SSH-2.0-OpenSSH_9.2p1 Debian-2+deb12u10", false),
            ("SSH-2.0-OpenSSH_for_Windows_9.5", false),
            ("SSH-2.0-dropbear_2024.86", false),
            ("SSH-2.0-OpenSSH_9.8", true),
            ("SSH-2.0-OpenSSH_10.0p2 Debian-7", true),
            ("SSH-2.0-OpenSSH", true),
        ] {
            assert_eq!(charges_for_refusals(version), expected, "{version}");
        }
    }
}
