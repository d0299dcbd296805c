//! Carries SOAP envelopes to the server and back, on a small pool of logged-in connections.

mod connection;
mod offer;
#[cfg(test)]
mod tests;
mod wire;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use gcp_types::Secret;
use gcp_types::internal::Wait;
use tokio::time::Instant;
use tokio_rustls::rustls::pki_types::CertificateDer;

use super::ntlm::Claim;
use super::{ServerTrust, WinRm, WinRmAuth, tls};
use crate::dial::{address, check_host};
use crate::{Error, ErrorKind, Result, Target};
use connection::{Answer, Connection};
use offer::Scheme;
use wire::Wire;

const MOST_IDLE: usize = 4;
/// Windows closes a connection after two idle minutes. A request that crosses the closing could
/// not be told from one that was acted on.
const LONGEST_IDLE: Duration = Duration::from_secs(60);
/// The limit for each of the TLS handshake and the login, and for a reply to be late.
const GRACE: Duration = Duration::from_secs(60);

/// A reply with the status 200, or 500 for a SOAP fault. The body is plain.
#[derive(Debug)]
pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) body: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Transport(Arc<Shared>);

struct Shared {
    options: WinRm,
    target: Target,
    password: Secret,
    /// Set for HTTPS.
    trust: Option<ServerTrust>,
    authority: String,
    url: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    idle: Vec<(Connection, Instant)>,
    /// What the last successful login used.
    scheme: Option<Scheme>,
    certificate: Option<CertificateDer<'static>>,
}

impl Transport {
    pub(super) fn new(options: &WinRm, target: &Target) -> Result<Self> {
        let invalid = |message: &str| Error::new(ErrorKind::InvalidInput, message);
        let (host, login) = (target.host(), target.login());
        check_host(host)?;
        let password = login.password_secret().cloned().ok_or_else(|| {
            invalid("WinRM needs a password").with_advice("give one with `Login::password`")
        })?;
        if login.user().contains(':') {
            return Err(invalid("the name of a Windows account holds no colon"));
        }
        let trust = target.server_trust.clone().filter(|_| options.https);
        if options.https && trust.is_none() {
            return Err(
                invalid("no certificate is trusted for WinRM over HTTPS").with_advice(
                    "give `Target::server_trust` one of `ServerTrust::thumbprint`, `authority`, \
                 `trust_on_first_use`, `verify_with` and `unchecked`",
                ),
            );
        }
        // An IPv6 zone means something on this machine only.
        let authority = address(host.split('%').next().unwrap_or(host), options.port());
        let protocol = if options.https { "https" } else { "http" };
        Ok(Self(Arc::new(Shared {
            options: options.clone(),
            target: target.clone(),
            password,
            trust,
            url: format!("{protocol}://{authority}{}", wire::PATH),
            authority,
            state: Mutex::default(),
        })))
    }

    pub(super) fn url(&self) -> &str {
        &self.0.url
    }

    /// Sends one envelope, which the server acts on at most once. The error is `Unavailable` if
    /// it did not, and `Disconnected` if it may have.
    ///
    /// Posts run side by side. Dropping one closes its connection.
    pub(super) async fn post(&self, envelope: Vec<u8>) -> Result<Reply> {
        Box::pin(self.0.post(envelope.into())).await
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transport").field(&self.0.url).finish()
    }
}

impl Shared {
    async fn post(&self, envelope: Bytes) -> Result<Reply> {
        while let Some(connection) = self.take_idle() {
            match self.exchange(connection, &envelope).await {
                Ok(Answer::Accepted(reply)) => return Ok(reply),
                // The server has forgotten this connection's login, or closed it.
                Ok(Answer::Refused(_)) => self.state().idle.clear(),
                Err(error) if error.kind() == ErrorKind::Unavailable => {}
                Err(error) => return Err(error),
            }
        }

        let (mut scheme, mut fallback) = self.schemes();
        let mut tried = Vec::new();
        loop {
            let offer = match self.post_on_new_connection(scheme, &envelope).await? {
                Answer::Accepted(reply) => return Ok(reply),
                Answer::Refused(offer) => offer,
            };
            tried.push(scheme);
            let Some(next) = fallback.take().filter(|&next| offer.has(next)) else {
                let user = self.target.login().user();
                return Err(self.locate(offer.refusal(user, &tried, self.options.https)));
            };
            scheme = next;
        }
    }

    /// The scheme to try, and the one to try after it. Once NTLM has worked, nobody can talk us
    /// into Basic.
    fn schemes(&self) -> (Scheme, Option<Scheme>) {
        match (self.options.auth, self.state().scheme) {
            (WinRmAuth::Ntlm, _) | (WinRmAuth::Any, Some(Scheme::Ntlm)) => (Scheme::Ntlm, None),
            (WinRmAuth::Basic, _) => (Scheme::Basic, None),
            (WinRmAuth::Any, None) => (Scheme::Ntlm, Some(Scheme::Basic)),
            (WinRmAuth::Any, Some(Scheme::Basic)) => (Scheme::Basic, Some(Scheme::Ntlm)),
        }
    }

    async fn post_on_new_connection(
        &self,
        scheme: Scheme,
        envelope: &Bytes,
    ) -> Result<Answer<Reply>> {
        let (wire, certificate) = self.open().await?;
        let end_point = certificate.as_deref().map(tls::end_point);
        let claim = Claim {
            account: self.target.login().user(),
            password: self.password.expose(),
            host: self.target.host(),
            end_point: end_point.as_deref(),
        };
        let login = Connection::log_in(wire, scheme, &claim);
        let connection = match self.prepare("the login", login).await? {
            Answer::Accepted(connection) => connection,
            Answer::Refused(offer) => return Ok(Answer::Refused(offer)),
        };
        let answer = self.exchange(connection, envelope).await?;
        if let Answer::Accepted(_) = answer {
            self.note_login(scheme, certificate)?;
        }
        Ok(answer)
    }

    /// Dials, and for HTTPS judges the server's certificate.
    async fn open(&self) -> Result<(Wire, Option<CertificateDer<'static>>)> {
        let (host, port) = (self.target.host(), self.options.port());
        let mut stream = self.target.dialer().dial(host, port).await?;
        let mut certificate = None;
        if let Some(trust) = &self.trust {
            let handshake = tls::handshake(stream, host);
            let (secured, chain) = self.prepare("the TLS handshake", handshake).await?;
            let is_known = self.state().certificate.as_ref() == Some(&chain.leaf);
            if !is_known {
                trust.check(host, port, &chain).await?;
            }
            (stream, certificate) = (secured, Some(chain.leaf));
        }
        // A server counts the envelope without its wrapping, and may overshoot a little.
        let longest_reply = self.options.max_envelope_size.saturating_mul(2);
        let wire = Wire::new(stream, &self.authority, longest_reply).await?;
        Ok((wire, certificate))
    }

    /// Runs a step that comes before the envelope, so that losing it loses nothing.
    async fn prepare<T>(&self, step: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = Wait::new(step, GRACE).run(work).await.flatten();
        outcome.map_err(|error| {
            self.locate(match error.kind() {
                ErrorKind::Disconnected | ErrorKind::Timeout => {
                    Error::new(ErrorKind::Unavailable, format!("{step} broke off"))
                        .with_source(error)
                }
                _ => error,
            })
        })
    }

    /// Only a connection whose exchange was completed goes back into the pool.
    async fn exchange(
        &self,
        mut connection: Connection,
        envelope: &Bytes,
    ) -> Result<Answer<Reply>> {
        let limit = self.options.operation_timeout.saturating_add(GRACE);
        let wait = Wait::new("a reply", limit);
        let outcome = wait.run(connection.post(envelope.clone())).await;
        let outcome =
            outcome.unwrap_or_else(|late| Err(Error::new(ErrorKind::Disconnected, late.message())));
        let idle = &mut self.state().idle;
        match &outcome {
            Ok(Answer::Accepted(_)) if idle.len() < MOST_IDLE => {
                idle.push((connection, Instant::now()));
            }
            // Whatever cut this connection has most likely cut the others, unseen.
            Err(error) if error.kind() == ErrorKind::Disconnected => idle.clear(),
            _ => {}
        }
        outcome.map_err(|error| self.locate(error))
    }

    fn note_login(
        &self,
        scheme: Scheme,
        certificate: Option<CertificateDer<'static>>,
    ) -> Result<()> {
        let mut state = self.state();
        if let (Some(trust), Some(leaf)) = (&self.trust, &certificate) {
            let remembered = trust.remember(self.target.host(), self.options.port(), leaf);
            remembered.inspect_err(|_| state.idle.clear())?;
        }
        (state.scheme, state.certificate) = (Some(scheme), certificate);
        Ok(())
    }

    fn take_idle(&self) -> Option<Connection> {
        let idle = &mut self.state().idle;
        idle.retain(|(_, since)| since.elapsed() < LONGEST_IDLE);
        idle.pop().map(|(connection, _)| connection)
    }

    fn locate(&self, error: Error) -> Error {
        error.context(format!("calling {}", self.url))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
