//! The route through a SOCKS5 proxy.

use std::sync::Arc;
use std::time::Duration;

use gcp_types::internal::{Validate, Wait};
use gcp_types::{Diagnostics, Secret};
use tokio_socks::tcp::Socks5Stream;

use super::{DIAL_TIMEOUT, Dialer, Duplex, Tcp, address, check_host};
use crate::{Error, ErrorKind, Result, async_trait};

/// Dials through a SOCKS5 proxy, which looks up the guest's name.
///
/// A proxy that refuses the login or the destination gives [`Permission`](ErrorKind::Permission).
#[derive(Clone, Debug, bon::Builder)]
pub struct Socks5 {
    /// The proxy's name or IP address.
    #[builder(into)]
    host: String,
    /// The proxy's port. 1080 unless set.
    #[builder(default = 1080)]
    port: u16,
    /// The user and password for the proxy. The protocol sends both unencrypted.
    #[builder(with = |user: impl Into<String>, password: impl Into<Secret>| (user.into(), password.into()))]
    login: Option<(String, Secret)>,
    /// The route to the proxy. [`Tcp`] unless set.
    #[builder(default = Arc::new(Tcp::default()))]
    via: Arc<dyn Dialer>,
    /// The limit for the proxy to log us in and reach the guest. 15 seconds unless set.
    #[builder(default = DIAL_TIMEOUT)]
    timeout: Duration,
}

impl Validate for Socks5 {
    fn validate(&self, problems: &mut Diagnostics) {
        if self.port == 0 {
            problems.invalid("port", "must be from 1 to 65535");
        }
        if self.timeout.is_zero() {
            problems.invalid("timeout", "must be longer than zero");
        }
        if let Some((user, password)) = &self.login {
            for (name, text) in [("user", user.as_str()), ("password", password.expose())] {
                if !(1..=255).contains(&text.len()) {
                    problems.invalid("login", format!("the {name} must be 1 to 255 bytes long"));
                }
            }
        }
    }
}

#[async_trait]
impl Dialer for Socks5 {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Duplex>> {
        let mut problems = Diagnostics::new();
        problems.check("socks5", self);
        problems.finish(|| Some(()))?;
        check_host(host)?;

        let proxy = format!("the SOCKS5 proxy {}", address(&self.host, self.port));
        let stream = self.via.dial(&self.host, self.port).await;
        let stream = stream.map_err(|error| error.context("reaching the SOCKS5 proxy"))?;
        let request = async {
            let Some((user, password)) = &self.login else {
                return Socks5Stream::connect_with_socket(stream, (host, port)).await;
            };
            let password = password.expose();
            Socks5Stream::connect_with_password_and_socket(stream, (host, port), user, password)
                .await
        };
        let guest = address(host, port);
        let stream = Wait::new(format!("{proxy} to reach {guest}"), self.timeout)
            .run(request)
            .await?
            .map_err(|cause| explain(cause, &proxy, &guest))?;
        Ok(stream.into_inner())
    }
}

fn explain(cause: tokio_socks::Error, proxy: &str, guest: &str) -> Error {
    use tokio_socks::Error as Socks;

    let not_reached = |kind| Error::new(kind, format!("{proxy} did not connect us to {guest}"));
    let error = match cause {
        // Not `Unauthenticated`, which is tried again: a proxy does not learn a password later.
        Socks::PasswordAuthFailure(_)
        | Socks::NoAcceptableAuthMethods
        | Socks::AuthorizationRequired => {
            Error::new(ErrorKind::Permission, format!("{proxy} refused the login"))
                .with_advice("give the proxy's user and password")
        }
        Socks::ConnectionNotAllowedByRuleset => not_reached(ErrorKind::Permission),
        Socks::InvalidTargetAddress(_) => not_reached(ErrorKind::InvalidInput),
        Socks::CommandNotSupported | Socks::AddressTypeNotSupported => {
            not_reached(ErrorKind::Unsupported)
        }
        Socks::InvalidResponseVersion | Socks::UnknownAuthMethod | Socks::InvalidReservedByte => {
            not_reached(ErrorKind::Unsupported).with_advice("check that this port speaks SOCKS5")
        }
        _ => not_reached(ErrorKind::Unavailable),
    };
    error.with_source(cause)
}
