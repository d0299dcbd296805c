//! The checks on a request for a link: its headers and its query.

use std::num::NonZeroU16;
use std::str::FromStr;

use axum::extract::{FromRequestParts, WebSocketUpgrade};
use axum::http::header;
use axum::http::request::Parts;

use crate::server::ApiError;

const ORIGIN: &str = "bot:iap-tunneler";
const SUBPROTOCOL: &str = "relay.tunnel.cloudproxy.app";

/// Far above the largest frame, so that a frame that is merely too large gets its close code.
const LARGEST_MESSAGE: usize = 1 << 20;

const HOST_PARAMETERS: [&str; 4] = ["region", "network", "host", "group"];

pub(super) async fn handshake(head: &mut Parts) -> Result<WebSocketUpgrade, ApiError> {
    let upgrade = WebSocketUpgrade::from_request_parts(head, &())
        .await
        .map_err(|rejection| invalid(rejection.body_text()))?
        .protocols([SUBPROTOCOL])
        .max_message_size(LARGEST_MESSAGE)
        .max_frame_size(LARGEST_MESSAGE);
    if !head.headers.get_all(header::ORIGIN).iter().eq([ORIGIN]) {
        let message = format!("The header Origin must be {ORIGIN}.");
        return Err(ApiError::new(403, "forbidden", message));
    }
    if upgrade.selected_protocol().is_none() {
        return Err(invalid(format!("The subprotocol must be {SUBPROTOCOL}.")));
    }
    Ok(upgrade)
}

/// What a client wants a link for.
pub(super) enum Wish {
    Connect(Target),
    Reconnect {
        id: String,
        zone: String,
        received: u64,
    },
}

pub(super) struct Target {
    project: String,
    pub(super) zone: String,
    instance: String,
    pub(super) interface: String,
    pub(super) port: u16,
}

impl Target {
    pub(super) fn path(&self) -> String {
        format!(
            "projects/{}/zones/{}/instances/{}",
            self.project, self.zone, self.instance
        )
    }
}

impl Wish {
    pub(super) fn parse(method: &str, query: &[(String, String)]) -> Result<Self, ApiError> {
        let mut query = Parameters(query.to_vec());
        if HOST_PARAMETERS.iter().any(|name| query.has(name)) {
            return Err(ApiError::unimplemented("IAP tunnels to hosts of a group"));
        }
        let wish = if method == super::CONNECT {
            Self::Connect(Target {
                project: query.take("project")?,
                zone: query.take("zone")?,
                instance: query.take("instance")?,
                interface: query.take("interface")?,
                port: query.take::<NonZeroU16>("port")?.get(),
            })
        } else {
            Self::Reconnect {
                id: query.take("sid")?,
                zone: query.take("zone")?,
                received: query.take("ack")?,
            }
        };
        // It tells which of gcloud's two WebSocket libraries calls, and changes nothing.
        if query.has("newWebsocket") {
            query.take::<String>("newWebsocket")?;
        }
        match query.0.first() {
            None => Ok(wish),
            Some((name, _)) => Err(invalid(format!(
                "The parameter '{name}' is unknown or repeated."
            ))),
        }
    }
}

/// The query parameters that have not been read.
struct Parameters(Vec<(String, String)>);

impl Parameters {
    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(key, _)| key == name)
    }

    fn take<T: FromStr>(&mut self, name: &str) -> Result<T, ApiError> {
        let given = |(key, value): &mut (String, String)| key == name && !value.is_empty();
        let Some((_, value)) = self.0.extract_if(.., given).next() else {
            return Err(invalid(format!("The parameter '{name}' is missing.")));
        };
        value
            .parse()
            .map_err(|_| invalid(format!("The parameter '{name}' cannot be '{value}'.")))
    }
}

fn invalid(message: String) -> ApiError {
    ApiError::new(400, "invalid", message)
}
