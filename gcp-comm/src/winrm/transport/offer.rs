//! What a 401 says about how to log in.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use http::header::WWW_AUTHENTICATE;

use crate::connect::FREE_REFUSAL;
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scheme {
    Ntlm,
    Basic,
}

impl Scheme {
    /// WinRM takes bare NTLM messages under `Negotiate`.
    pub(super) fn in_headers(self) -> &'static str {
        match self {
            Self::Ntlm => "Negotiate",
            Self::Basic => "Basic",
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Ntlm => "NTLM",
            Self::Basic => "Basic",
        }
    }
}

/// The schemes in `WWW-Authenticate`, each with the text that follows it.
pub(super) struct Offer(Vec<(String, String)>);

impl Offer {
    pub(super) fn read(headers: &HeaderMap) -> Self {
        let mut schemes = Vec::new();
        for value in headers.get_all(WWW_AUTHENTICATE) {
            let value = String::from_utf8_lossy(value.as_bytes());
            let unquoted: String = value.split('"').step_by(2).collect();
            for item in unquoted.split(',').map(str::trim) {
                let (name, rest) = item.split_once(' ').unwrap_or((item, ""));
                let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
                if is_word && (1..=32).contains(&name.len()) {
                    schemes.push((name.to_owned(), rest.trim().to_owned()));
                }
            }
        }
        Self(schemes)
    }

    pub(super) fn has(&self, scheme: Scheme) -> bool {
        self.text_after(scheme).is_some()
    }

    pub(super) fn ntlm_challenge(&self) -> Result<Option<Vec<u8>>> {
        let token = self.text_after(Scheme::Ntlm).filter(|t| !t.is_empty());
        let challenge = token.map(|token| BASE64_STANDARD.decode(token));
        challenge.transpose().map_err(|cause| {
            let message = "the server's NTLM challenge is not base64";
            Error::new(ErrorKind::Other, message).with_source(cause)
        })
    }

    /// The error for a login that was refused with each of `tried`, the last time with this offer.
    pub(super) fn refusal(&self, user: &str, tried: &[Scheme], https: bool) -> Error {
        let offered: Vec<&str> = self.0.iter().take(8).map(|(name, _)| &**name).collect();
        let offered = match offered.as_slice() {
            [] => "no scheme".to_owned(),
            names => names.join(", "),
        };
        let names: Vec<&str> = tried.iter().map(|scheme| scheme.name()).collect();
        let names = names.join(" and ");
        let message = format!("the server refused {user:?} with {names}; it offers {offered}");
        let error = Error::new(ErrorKind::Unauthenticated, message);

        // A wrong password counts towards locking the account. One that nobody looked at does not.
        if !tried.iter().any(|&scheme| self.has(scheme)) {
            return error.with_reason(FREE_REFUSAL).with_advice(
                "use a scheme that it offers (NTLM needs Negotiate), or turn this one on in the guest",
            );
        }
        error.with_advice(if tried == [Scheme::Basic] && !https {
            "check the user and the password; Basic over HTTP also needs AllowUnencrypted"
        } else {
            "check the user and the password, and that the account is an administrator"
        })
    }

    fn text_after(&self, scheme: Scheme) -> Option<&str> {
        let mut schemes = self.0.iter();
        let (_, text) = schemes.find(|(name, _)| name.eq_ignore_ascii_case(scheme.in_headers()))?;
        Some(text)
    }
}
