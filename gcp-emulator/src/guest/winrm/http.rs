//! One client's connection, and what Windows checks of a request before it reads the envelope.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use super::login::{Login, Verdict};
use super::shells::Shells;
use super::{MAX_ENVELOPE, Service, sealing, soap};
use crate::guest::ActivityLog;

/// Room for the MIME headers and the signature around a sealed envelope.
const SEALING_OVERHEAD: usize = 1024;

type Response = hyper::Response<Full<Bytes>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scheme {
    Http,
    Https,
}

#[derive(Clone)]
pub(super) struct Connection {
    pub(super) scheme: Scheme,
    pub(super) service: Service,
    pub(super) shells: Arc<Shells>,
    pub(super) activity: ActivityLog,
}

impl Connection {
    pub(super) async fn serve(self, stream: TcpStream) {
        let served = async {
            stream.set_nodelay(true)?;
            match self.scheme {
                Scheme::Http => self.speak_http(stream).await,
                Scheme::Https => {
                    let stream = self.service.tls().accept(stream).await?;
                    self.speak_http(stream).await
                }
            }
        };
        if let Err(error) = served.await {
            tracing::debug!(%error, "a WinRM connection to a guest broke off");
        }
    }

    async fn speak_http(&self, stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let login = Arc::new(Mutex::new(Login::default()));
        let connection = self.clone();
        let answer = service_fn(move |request| {
            let (connection, login) = (connection.clone(), Arc::clone(&login));
            async move {
                connection.activity.count_winrm_request();
                let mut login = login.lock().await;
                let answer = connection.answer(request, &mut login).await;
                let mut response = answer.unwrap_or_else(refusal);
                add_header(&mut response, header::SERVER, "Microsoft-HTTPAPI/2.0");
                Ok::<_, Infallible>(response)
            }
        });
        http1::Builder::new()
            .title_case_headers(true)
            .serve_connection(TokioIo::new(stream), answer)
            .await
            .map_err(io::Error::other)
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        login: &mut Login,
    ) -> Result<Response, StatusCode> {
        let (head, body) = request.into_parts();
        let body = read_body(body).await?;
        check_head(&head)?;
        let authorization = header_text(&head, header::AUTHORIZATION);
        let (user, session) = match login.judge(authorization, &self.service, self.scheme) {
            Verdict::Admit { user, session } => (user, session),
            Verdict::Challenge(challenge) => return Ok(unauthorized(&[&challenge])),
            Verdict::Refuse => return Ok(self.ask_for_login()),
        };
        if body.is_empty() {
            return Ok(Response::default());
        }

        let content_type = header_text(&head, header::CONTENT_TYPE).unwrap_or_default();
        let (envelope, session) = if is_type(content_type, sealing::CONTENT_TYPE) {
            let session = session.ok_or(StatusCode::BAD_REQUEST)?;
            let envelope = session.unwrap(&body).ok_or(StatusCode::BAD_REQUEST)?;
            (envelope, Some(session))
        } else if !is_type(content_type, soap::CONTENT_TYPE) {
            return Err(StatusCode::UNSUPPORTED_MEDIA_TYPE);
        } else if self.scheme == Scheme::Https || self.service.settings().unencrypted {
            (body, None)
        } else {
            return Ok(self.ask_for_login());
        };
        if envelope.len() > MAX_ENVELOPE {
            return Err(StatusCode::PAYLOAD_TOO_LARGE);
        }

        let (status, reply) = match self.shells.answer(&user, &envelope).await {
            Ok(reply) => (StatusCode::OK, reply),
            Err(fault) => (StatusCode::INTERNAL_SERVER_ERROR, fault),
        };
        let (content_type, reply) = match session {
            Some(session) => (sealing::CONTENT_TYPE, session.wrap(reply.into_bytes())),
            None => (soap::CONTENT_TYPE, reply.into_bytes()),
        };
        let mut response = Response::new(reply.into());
        *response.status_mut() = status;
        add_header(&mut response, header::CONTENT_TYPE, content_type);
        Ok(response)
    }

    /// Windows hangs up after this, so a client must log in on a new connection.
    fn ask_for_login(&self) -> Response {
        let mut response = if self.service.settings().basic {
            unauthorized(&["Negotiate", "Basic realm=\"WSMAN\""])
        } else {
            unauthorized(&["Negotiate"])
        };
        add_header(&mut response, header::CONNECTION, "close");
        response
    }
}

/// Reads even a body that is too large to its end, or a reset could overtake the refusal.
async fn read_body(mut body: Incoming) -> Result<Vec<u8>, StatusCode> {
    let mut kept = Ok(Vec::new());
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| StatusCode::BAD_REQUEST)?;
        if let (Ok(bytes), Some(data)) = (&mut kept, frame.data_ref()) {
            bytes.extend_from_slice(data);
            if bytes.len() > MAX_ENVELOPE + SEALING_OVERHEAD {
                kept = Err(StatusCode::PAYLOAD_TOO_LARGE);
            }
        }
    }
    kept
}

fn check_head(head: &Parts) -> Result<(), StatusCode> {
    let has = |name: HeaderName| head.headers.contains_key(name);
    if !has(header::HOST) {
        Err(StatusCode::BAD_REQUEST)
    } else if !head.uri.path().eq_ignore_ascii_case("/wsman") {
        Err(StatusCode::NOT_FOUND)
    } else if head.method != Method::POST {
        Err(StatusCode::METHOD_NOT_ALLOWED)
    } else if !has(header::CONTENT_LENGTH) && !has(header::TRANSFER_ENCODING) {
        Err(StatusCode::LENGTH_REQUIRED)
    } else {
        Ok(())
    }
}

fn header_text(head: &Parts, name: HeaderName) -> Option<&str> {
    head.headers.get(name)?.to_str().ok()
}

/// Whether `given` has the media type and all the parameters of `wanted`.
fn is_type(given: &str, wanted: &str) -> bool {
    let plain = |part: &str| part.trim().replace('"', "").to_ascii_lowercase();
    let given: Vec<_> = given.split(';').map(plain).collect();
    wanted.split(';').all(|part| given.contains(&plain(part)))
}

fn refusal(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    add_header(&mut response, header::CONNECTION, "close");
    response
}

fn unauthorized(challenges: &[&str]) -> Response {
    let mut response = Response::default();
    *response.status_mut() = StatusCode::UNAUTHORIZED;
    for challenge in challenges {
        add_header(&mut response, header::WWW_AUTHENTICATE, challenge);
    }
    response
}

fn add_header(response: &mut Response, name: HeaderName, value: &str) {
    if let Ok(value) = HeaderValue::from_str(value) {
        response.headers_mut().append(name, value);
    }
}
