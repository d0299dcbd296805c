//! Who is calling. Basic vouches for one request, and NTLM for the rest of the connection.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Service;
use super::http::Scheme;
use super::ntlm::Handshake;
use super::sealing::Session;

/// How far a connection's NTLM login has come.
#[derive(Default)]
pub(super) enum Login {
    #[default]
    Anonymous,
    Challenged(Handshake),
    Complete {
        user: String,
        session: Option<Box<Session>>,
    },
}

pub(super) enum Verdict<'a> {
    Admit {
        user: String,
        /// There is one if the client logged in with NTLM and asked for sealing.
        session: Option<&'a mut Session>,
    },
    /// The value for `WWW-Authenticate`.
    Challenge(String),
    Refuse,
}

impl Login {
    pub(super) fn judge(
        &mut self,
        authorization: Option<&str>,
        service: &Service,
        scheme: Scheme,
    ) -> Verdict<'_> {
        let Some(authorization) = authorization else {
            return self.standing();
        };
        let before = std::mem::take(self);
        let (method, token) = authorization.split_once(' ').unwrap_or_default();
        let Ok(token) = BASE64_STANDARD.decode(token.trim()) else {
            return Verdict::Refuse;
        };
        if method.eq_ignore_ascii_case("Basic") {
            return match basic_user(&token, service, scheme) {
                Some(user) => Verdict::Admit {
                    user,
                    session: None,
                },
                None => Verdict::Refuse,
            };
        }
        if !method.eq_ignore_ascii_case("Negotiate") {
            return Verdict::Refuse;
        }
        if let Some(handshake) = Handshake::begin(&token, service.host_name()) {
            let challenge = BASE64_STANDARD.encode(handshake.challenge_message());
            *self = Self::Challenged(handshake);
            return Verdict::Challenge(format!("Negotiate {challenge}"));
        }
        if let Self::Challenged(handshake) = before {
            let certificate = (scheme == Scheme::Https).then(|| service.certificate());
            match handshake.finish(&token, service, certificate) {
                Ok((user, session)) => {
                    let session = session.map(Box::new);
                    *self = Self::Complete { user, session };
                }
                Err(reason) => tracing::debug!(?reason, "a guest refused an NTLM login"),
            }
        }
        self.standing()
    }

    fn standing(&mut self) -> Verdict<'_> {
        match self {
            Self::Complete { user, session } => Verdict::Admit {
                user: user.clone(),
                session: session.as_deref_mut(),
            },
            Self::Anonymous | Self::Challenged(_) => Verdict::Refuse,
        }
    }
}

fn basic_user(token: &[u8], service: &Service, scheme: Scheme) -> Option<String> {
    let settings = service.settings();
    let allowed = settings.basic && (scheme == Scheme::Https || settings.unencrypted);
    let (user, password) = str::from_utf8(token).ok()?.split_once(':')?;
    let account = service.account(user)?;
    (allowed && account.password == password).then_some(account.name)
}
