//! One HTTP connection, with a limit on the size of replies.

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, USER_AGENT};
use http::{HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use tokio_util::task::AbortOnDropHandle;

use crate::{Duplex, Error, ErrorKind, Result};

pub(super) const PATH: &str = "/wsman";
pub(super) const SOAP: &str = "application/soap+xml;charset=UTF-8";
const LONGEST_HEAD: usize = 64 * 1024;

pub(super) struct Wire {
    sender: SendRequest<Full<Bytes>>,
    authority: String,
    longest_reply: usize,
    _driver: AbortOnDropHandle<hyper::Result<()>>,
}

impl Wire {
    pub(super) async fn new(
        stream: Box<dyn Duplex>,
        authority: &str,
        longest_reply: usize,
    ) -> Result<Self> {
        let handshake = Builder::new()
            .title_case_headers(true)
            .max_header_size(LONGEST_HEAD)
            .handshake(TokioIo::new(stream));
        let (sender, driver) = handshake.await.map_err(not_sent)?;
        Ok(Self {
            sender,
            authority: authority.to_owned(),
            longest_reply,
            _driver: AbortOnDropHandle::new(tokio::spawn(driver)),
        })
    }

    /// Fails with `Unavailable` only if no part of the request left.
    pub(super) async fn post(
        &mut self,
        authorization: Option<&HeaderValue>,
        content_type: &'static str,
        body: Bytes,
    ) -> Result<Response<Bytes>> {
        // Windows wants a length even on an empty POST.
        let mut request = Request::post(PATH)
            .header(HOST, self.authority.as_str())
            .header(USER_AGENT, concat!("gcp-comm/", env!("CARGO_PKG_VERSION")))
            .header(CONTENT_TYPE, content_type)
            .header(CONTENT_LENGTH, body.len());
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let request = request.body(Full::new(body)).map_err(|cause| {
            Error::new(ErrorKind::InvalidInput, "the host does not fit in a header")
                .with_source(cause)
        })?;

        self.sender.ready().await.map_err(not_sent)?;
        let (head, body) = match self.sender.try_send_request(request).await {
            Ok(response) => response.into_parts(),
            Err(failure) if failure.message().is_some() => {
                return Err(not_sent(failure.into_error()));
            }
            Err(failure) if failure.error().is_parse() => {
                let message = "the server's reply is not well-formed HTTP";
                return Err(Error::new(ErrorKind::Other, message)
                    .with_source(failure.into_error())
                    .with_advice("check the port, and whether it speaks HTTP or HTTPS"));
            }
            Err(failure) => return Err(lost().with_source(failure.into_error())),
        };
        match Limited::new(body, self.longest_reply).collect().await {
            Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
            Err(cause) if cause.is::<LengthLimitError>() => {
                let limit = self.longest_reply;
                let message = format!("the server's reply is longer than {limit} bytes");
                Err(Error::new(ErrorKind::Other, message))
            }
            Err(cause) => Err(lost().with_source(cause)),
        }
    }
}

fn not_sent(cause: hyper::Error) -> Error {
    Error::new(ErrorKind::Unavailable, "the server closed the connection").with_source(cause)
}

fn lost() -> Error {
    let message = "the connection was lost before the reply was complete";
    Error::new(ErrorKind::Disconnected, message)
}
