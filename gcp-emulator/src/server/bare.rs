//! Answers that are only a status and a header.

use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Reply;

/// It travels as a [`Reply`] under this key, which no API has, so that faults treat it as any other.
const KEY: &str = "@bare";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Bare {
    pub(super) status: u16,
    header: Option<(String, String)>,
}

impl Bare {
    pub(crate) fn reply(status: u16, header: Option<(&str, String)>) -> Reply {
        let header = header.map(|(name, value)| (name.to_owned(), value));
        Ok(json!({KEY: Self { status, header }}))
    }

    pub(super) fn in_reply(answer: &Value) -> Option<Self> {
        Self::deserialize(answer.get(KEY)?).ok()
    }
}

impl IntoResponse for Bare {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or_default();
        let mut response = status.into_response();
        if let Some((name, value)) = self.header
            && let (Ok(name), Ok(value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
        {
            response.headers_mut().insert(name, value);
        }
        response
    }
}
