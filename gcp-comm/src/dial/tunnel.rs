//! A port to listen on, and where its connections go.

use std::fmt;
use std::str::FromStr;

use gcp_types::Diagnostics;
use gcp_types::internal::Validate;

use super::{address, check_host};
use crate::InvalidValue;

/// A loopback port on one side of a route, and the host and port that it leads to on the other.
///
/// Its text form is `listenPort:host:port`, as in `8080:localhost:80` or `8080:[::1]:80`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tunnel {
    listen_port: u16,
    host: String,
    port: u16,
}

impl Tunnel {
    /// Leads from `listen_port` to `port` of `host`, a name that the far side looks up.
    pub fn new(listen_port: u16, host: impl Into<String>, port: u16) -> Self {
        Self {
            listen_port,
            host: host.into(),
            port,
        }
    }

    /// The port that takes connections.
    pub fn listen_port(&self) -> u16 {
        self.listen_port
    }

    /// The host that they go to.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The port that they go to.
    pub fn port(&self) -> u16 {
        self.port
    }
}

impl Validate for Tunnel {
    fn validate(&self, problems: &mut Diagnostics) {
        if let Err(error) = check_host(&self.host) {
            problems.invalid("host", error.message());
        }
        if self.port == 0 {
            problems.invalid("port", "must be from 1 to 65535");
        }
    }
}

impl FromStr for Tunnel {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let invalid = |why: &str| {
            let rule = format!("{why}; write listenPort:host:port, as in 8080:localhost:80");
            InvalidValue::new("tunnel", text, rule)
        };
        let number = |digits: &str, least: u16| {
            let port = digits.parse().ok().filter(|port| *port >= least);
            port.ok_or_else(|| invalid(&format!("{digits:?} is not a port")))
        };
        let (listen_port, (host, port)) = text
            .trim()
            .split_once(':')
            .and_then(|(first, rest)| Some((first, rest.rsplit_once(':')?)))
            .ok_or_else(|| invalid("it needs three parts"))?;
        let listen_port = number(listen_port, 0)?;
        let in_brackets = host.strip_prefix('[').and_then(|h| h.strip_suffix(']'));
        let host = in_brackets.unwrap_or(host);
        check_host(host).map_err(|error| invalid(error.message()))?;
        Ok(Self::new(listen_port, host, number(port, 1)?))
    }
}

impl fmt::Display for Tunnel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.listen_port, address(&self.host, self.port))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_form_goes_there_and_back() {
        for (text, tunnel) in [
            ("8080:localhost:80", Tunnel::new(8080, "localhost", 80)),
            ("0:10.0.0.2:65535", Tunnel::new(0, "10.0.0.2", 65535)),
            ("1:[::1]:2", Tunnel::new(1, "::1", 2)),
        ] {
            assert_eq!(text.parse::<Tunnel>().unwrap(), tunnel);
            assert_eq!(tunnel.to_string(), text);
        }
    }

    #[test]
    fn a_refusal_names_the_part_at_fault() {
        for (text, why) in [
            ("8080:80", "three parts"),
            ("65536:db:80", "\"65536\" is not a port"),
            ("80:db:0", "\"0\" is not a port"),
            ("80:db:http", "\"http\" is not a port"),
            ("80::80", "\"\" is not a host"),
            ("0.0.0.0:80:db:80", "\"0.0.0.0\" is not a port"),
        ] {
            let error = text.parse::<Tunnel>().unwrap_err();
            assert!(error.to_string().contains(why), "{error}");
        }
    }
}
