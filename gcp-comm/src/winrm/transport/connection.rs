//! A connection that has logged in. NTLM's login holds for the connection, not for a request.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};

use super::Reply;
use super::offer::{Offer, Scheme};
use super::wire::{SOAP, Wire};
use crate::winrm::ntlm::{self, Claim, Session, multipart};
use crate::{Error, ErrorKind, Result};

/// A 401 means that the server did not act on the request.
pub(super) enum Answer<T> {
    Accepted(T),
    Refused(Offer),
}

pub(super) struct Connection {
    wire: Wire,
    proof: Proof,
}

/// How a request shows who sends it.
enum Proof {
    Basic(HeaderValue),
    /// NTLM within TLS. Its last message goes with the first envelope.
    Bound(Option<HeaderValue>),
    Sealed(Session),
}

impl Connection {
    /// Does as much of the login as can be done without an envelope.
    pub(super) async fn log_in(
        mut wire: Wire,
        scheme: Scheme,
        claim: &Claim<'_>,
    ) -> Result<Answer<Self>> {
        if scheme == Scheme::Basic {
            let user = claim.account.strip_prefix(".\\").unwrap_or(claim.account);
            let login = format!("{user}:{}", claim.password);
            let proof = Proof::Basic(authorization(scheme, login.as_bytes())?);
            return Ok(Answer::Accepted(Self { wire, proof }));
        }

        let first = authorization(scheme, &ntlm::negotiate())?;
        let response = wire.post(Some(&first), SOAP, Bytes::new()).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Err(unexpected(response.status()));
        }
        let offer = Offer::read(response.headers());
        let Some(challenge) = offer.ntlm_challenge()? else {
            return Ok(Answer::Refused(offer));
        };
        let (last, session) = ntlm::authenticate(claim, &challenge)?;
        let last = authorization(scheme, &last)?;
        if claim.end_point.is_some() {
            let proof = Proof::Bound(Some(last));
            return Ok(Answer::Accepted(Self { wire, proof }));
        }

        let response = wire.post(Some(&last), SOAP, Bytes::new()).await?;
        let proof = Proof::Sealed(session);
        match response.status() {
            StatusCode::OK => Ok(Answer::Accepted(Self { wire, proof })),
            StatusCode::UNAUTHORIZED => Ok(Answer::Refused(Offer::read(response.headers()))),
            status => Err(unexpected(status)),
        }
    }

    pub(super) async fn post(&mut self, envelope: Bytes) -> Result<Answer<Reply>> {
        let (authorization, content_type, body) = match &mut self.proof {
            Proof::Basic(header) => (Some(header.clone()), SOAP, envelope),
            Proof::Bound(header) => (header.take(), SOAP, envelope),
            Proof::Sealed(session) => {
                let body = multipart::seal(session, &envelope)?;
                (None, multipart::CONTENT_TYPE, body.into())
            }
        };
        let response = self.wire.post(authorization.as_ref(), content_type, body);
        let response = response.await?;
        let status = match response.status().as_u16() {
            status @ (200 | 500) => status,
            401 => return Ok(Answer::Refused(Offer::read(response.headers()))),
            _ => return Err(unexpected(response.status())),
        };
        let body = match &mut self.proof {
            Proof::Sealed(session) => unseal(session, &response)?,
            Proof::Basic(_) | Proof::Bound(_) => response.into_body().into(),
        };
        Ok(Answer::Accepted(Reply { status, body }))
    }
}

/// Anyone on the route could have written a reply that is not sealed.
fn unseal(session: &mut Session, response: &Response<Bytes>) -> Result<Vec<u8>> {
    let content_type = response.headers().get(CONTENT_TYPE);
    let content_type = content_type.map(|value| value.as_bytes().to_ascii_lowercase());
    if content_type.is_some_and(|value| value.starts_with(b"multipart/encrypted")) {
        return multipart::unseal(session, response.body());
    }
    let status = response.status();
    // A service that is starting or stopping fails without a word, and so without a seal.
    if status.is_server_error() {
        return Err(unexpected(status));
    }
    let message = format!("the server's reply, with HTTP status {status}, is not encrypted");
    Err(Error::new(ErrorKind::Other, message))
}

fn authorization(scheme: Scheme, token: &[u8]) -> Result<HeaderValue> {
    let text = format!("{} {}", scheme.in_headers(), BASE64_STANDARD.encode(token));
    let mut value = HeaderValue::try_from(text).map_err(|cause| {
        Error::new(ErrorKind::Other, "the login does not fit in a header").with_source(cause)
    })?;
    value.set_sensitive(true);
    Ok(value)
}

fn unexpected(status: StatusCode) -> Error {
    let error = |kind| {
        Error::new(
            kind,
            format!("the server answered with HTTP status {status}"),
        )
    };
    match status.as_u16() {
        // Windows' HTTP driver answers so by itself while the WinRM service starts or restarts.
        404 | 503 => error(ErrorKind::Unavailable),
        403 => error(ErrorKind::Permission),
        413 => error(ErrorKind::InvalidInput)
            .with_advice("lower `max_envelope_size` to the guest's MaxEnvelopeSizekb"),
        500.. => error(ErrorKind::Disconnected),
        _ => error(ErrorKind::Other).with_advice("check that this port speaks WinRM"),
    }
}
