//! The route through an HTTP proxy.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use gcp_types::internal::{Validate, Wait};
use gcp_types::{Diagnostics, Secret};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::{DIAL_TIMEOUT, Dialer, Duplex, Tcp, address, check_host};
use crate::{Error, ErrorKind, Result, async_trait};

const LONGEST_REPLY: u64 = 64 * 1024;

/// Dials through an HTTP proxy with `CONNECT`. The proxy looks up the guest's name.
///
/// A proxy that refuses the login or the destination gives [`Permission`](ErrorKind::Permission).
#[derive(Clone, Debug, bon::Builder)]
pub struct HttpProxy {
    /// The proxy's name or IP address.
    #[builder(into)]
    host: String,
    /// The proxy's port. 80 unless set.
    #[builder(default = 80)]
    port: u16,
    /// The user and password for the proxy. Basic authentication sends both unencrypted.
    #[builder(with = |user: impl Into<String>, password: impl Into<Secret>| (user.into(), password.into()))]
    login: Option<(String, Secret)>,
    /// The route to the proxy. [`Tcp`] unless set.
    #[builder(default = Arc::new(Tcp::default()))]
    via: Arc<dyn Dialer>,
    /// The limit for the proxy to log us in and reach the guest. 15 seconds unless set.
    #[builder(default = DIAL_TIMEOUT)]
    timeout: Duration,
}

impl Validate for HttpProxy {
    fn validate(&self, problems: &mut Diagnostics) {
        if self.port == 0 {
            problems.invalid("port", "must be from 1 to 65535");
        }
        if self.timeout.is_zero() {
            problems.invalid("timeout", "must be longer than zero");
        }
        if matches!(&self.login, Some((user, _)) if user.contains(':')) {
            problems.invalid("login", "the user must not hold a colon");
        }
    }
}

#[async_trait]
impl Dialer for HttpProxy {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Duplex>> {
        let mut problems = Diagnostics::new();
        problems.check("http_proxy", self);
        problems.finish(|| Some(()))?;
        check_host(host)?;

        let proxy = format!("the HTTP proxy {}", address(&self.host, self.port));
        // A zone means something on this machine only.
        let guest = address(host.split('%').next().unwrap_or(host), port);
        let stream = self.via.dial(&self.host, self.port).await;
        let stream = stream.map_err(|error| error.context("reaching the HTTP proxy"))?;
        // The buffer stays on the stream: it may hold the guest's first bytes.
        let mut stream = BufReader::new(stream);
        let status = Wait::new(format!("{proxy} to reach {guest}"), self.timeout)
            .run(ask(&mut stream, &self.request(&guest)))
            .await?;

        let not_reached = format!("{proxy} did not connect us to {guest}");
        Err(match status {
            Ok(200..=299) => return Ok(Box::new(stream)),
            // Not `Unauthenticated`, which is tried again: a proxy does not learn a password later.
            Ok(401 | 407) => {
                Error::new(ErrorKind::Permission, format!("{proxy} refused the login"))
                    .with_advice("give the proxy's user and password")
            }
            Ok(status) => {
                let kind = match status {
                    403 => ErrorKind::Permission,
                    408 | 429 | 500 | 502.. => ErrorKind::Unavailable,
                    _ => ErrorKind::Unsupported,
                };
                Error::new(kind, format!("{not_reached}: HTTP status {status}"))
            }
            Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                Error::new(ErrorKind::Unsupported, not_reached)
                    .with_source(cause)
                    .with_advice("check that this port is an HTTP proxy")
            }
            Err(cause) => Error::new(ErrorKind::Unavailable, not_reached).with_source(cause),
        })
    }
}

impl HttpProxy {
    fn request(&self, guest: &str) -> String {
        let mut request = format!("CONNECT {guest} HTTP/1.1\r\nHost: {guest}\r\n");
        if let Some((user, password)) = &self.login {
            let login = BASE64_STANDARD.encode(format!("{user}:{}", password.expose()));
            request += &format!("Proxy-Authorization: Basic {login}\r\n");
        }
        request + "\r\n"
    }
}

/// Sends the request, reads the head of the reply and returns its status.
async fn ask(stream: &mut BufReader<Box<dyn Duplex>>, request: &str) -> io::Result<u16> {
    stream.write_all(request.as_bytes()).await?;
    stream.flush().await?;

    let malformed = |fault: &'static str| io::Error::new(io::ErrorKind::InvalidData, fault);
    let mut head = stream.take(LONGEST_REPLY);
    let mut status = None;
    loop {
        let mut line = Vec::new();
        head.read_until(b'\n', &mut line).await?;
        if !line.ends_with(b"\n") {
            return Err(match head.limit() {
                0 => malformed("its reply is too long"),
                _ => io::ErrorKind::UnexpectedEof.into(),
            });
        }
        match (status, line.trim_ascii().is_empty()) {
            (None, _) => {
                status = Some(status_in(&line).ok_or_else(|| malformed("its reply is not HTTP"))?);
            }
            (Some(100..=199), true) => status = None,
            (Some(status), true) => return Ok(status),
            (Some(_), false) => {}
        }
    }
}

fn status_in(line: &[u8]) -> Option<u16> {
    let line = String::from_utf8_lossy(line.strip_prefix(b"HTTP/1.")?);
    line.split_ascii_whitespace().nth(1)?.parse().ok()
}
