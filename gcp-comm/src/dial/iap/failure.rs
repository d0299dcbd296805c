//! What each way of losing a link means, and what can be done about it.

use std::fmt::Display;

use crate::{Error, ErrorKind};

pub(super) const NORMAL_CLOSE: u32 = 1000;
pub(super) const NOT_AUTHORIZED: u32 = 4033;

const GRANT_THE_ROLE: &str = "grant the caller roles/iap.tunnelResourceAccessor on the project, \
    the VM or the destination group; a new grant or a new VM takes about a minute";
const RENEW_THE_TOKEN: &str = "renew the credentials; a fixed access token lasts an hour";
const CHECK_THE_NAME: &str = "check the project, the zone and the VM's name, and that it runs";
const CHECK_THE_NETWORK: &str = "check the network, and any proxy on the way to the relay";
const REPORT_IT: &str = "check that the endpoint is an IAP relay; if it is, please report this";

/// Why a link could not be made, or ended.
#[derive(Debug)]
pub(super) struct Failure {
    pub(super) error: Error,
    pub(super) remedy: Remedy,
}

/// What may save the session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Remedy {
    NewLink,
    NewToken,
    None,
}

impl Failure {
    /// The link broke without a word from the relay.
    pub(super) fn dropped(cause: impl Display) -> Self {
        let message = format!("the link to the relay broke: {cause}");
        Self {
            error: Error::new(ErrorKind::Unavailable, message).with_advice(CHECK_THE_NETWORK),
            remedy: Remedy::NewLink,
        }
    }

    /// The relay sent something that the protocol forbids.
    pub(super) fn violation(what: impl Display) -> Self {
        let message = format!("the relay broke the protocol with {what}");
        Self {
            error: Error::new(ErrorKind::Other, message).with_advice(REPORT_IT),
            remedy: Remedy::None,
        }
    }

    /// No WebSocket came about.
    pub(super) fn not_opened(error: Error) -> Self {
        let (error, remedy) = match (error.http_status(), error.kind()) {
            (Some(401), _) => (error.with_advice(RENEW_THE_TOKEN), Remedy::NewToken),
            (Some(403), _) => (error.with_advice(GRANT_THE_ROLE), Remedy::None),
            (Some(404), _) => (error.with_advice(CHECK_THE_NAME), Remedy::None),
            (_, ErrorKind::Unavailable | ErrorKind::Timeout) => (error, Remedy::NewLink),
            (_, ErrorKind::RateLimit) => {
                let error = recast(&error, ErrorKind::Unavailable);
                (
                    error.with_advice("open fewer tunnels at once"),
                    Remedy::NewLink,
                )
            }
            _ => (error, Remedy::None),
        };
        Self { error, remedy }
    }

    /// The relay closed the link to `port` with `code`.
    pub(super) fn closed(code: u32, reason: &str, port: u16) -> Self {
        use ErrorKind::{Disconnected, Other, Permission, Unauthenticated, Unavailable};
        const RECONNECT: &str = "open a new connection";
        let firewall = firewall_advice(port);
        let (meaning, kind, advice) = match code {
            NORMAL_CLOSE => ("the VM hung up", Unavailable, &*firewall),
            4001 => ("it does not know the session", Disconnected, RECONNECT),
            4002 => ("the session is in use", Disconnected, RECONNECT),
            4003 => ("it cannot reach the port", Unavailable, &*firewall),
            4004 => ("it wants a new token", Unauthenticated, RENEW_THE_TOKEN),
            4005..=4008 | 4013 => ("it refused one of our frames", Other, REPORT_IT),
            4009 => ("it cannot write to the VM", Disconnected, RECONNECT),
            4010 => ("it cannot read from the VM", Disconnected, RECONNECT),
            NOT_AUTHORIZED => ("the caller is not authorised", Permission, GRANT_THE_ROLE),
            4047 => ("it cannot find the VM", Unavailable, CHECK_THE_NAME),
            4051 => ("it no longer finds the VM", Disconnected, CHECK_THE_NAME),
            4074 => ("it cannot resend what was lost", Disconnected, RECONNECT),
            _ => ("it failed", Unavailable, "try again"),
        };
        let remedy = match (code, kind) {
            (NORMAL_CLOSE | 4003 | 4047, _) => Remedy::None,
            (_, Unauthenticated) => Remedy::NewToken,
            (_, Unavailable) => Remedy::NewLink,
            _ => Remedy::None,
        };
        let message = match reason {
            "" => format!("the relay closed with code {code}: {meaning}"),
            _ => format!("the relay closed with code {code} ({reason:?}): {meaning}"),
        };
        let error = Error::new(kind, message).with_reason(code.to_string());
        Self {
            error: error.with_advice(advice),
            remedy,
        }
    }
}

pub(super) fn firewall_advice(port: u16) -> String {
    format!(
        "check that something listens on port {port}, and that a firewall rule admits \
         35.235.240.0/20 to it"
    )
}

/// An error of another kind, with the words, the codes, the cause and the advice of `error`.
pub(super) fn recast(error: &Error, kind: ErrorKind) -> Error {
    let mut new = Error::new(kind, error.message());
    if let Some(cause) = std::error::Error::source(error) {
        new = new.with_source(cause.to_string());
    }
    if let Some(reason) = error.reason() {
        new = new.with_reason(reason);
    }
    if let Some(status) = error.http_status() {
        new = new.with_http_status(status);
    }
    match error.advice() {
        Some(advice) => new.with_advice(advice),
        None => new,
    }
}
