//! The messages of `google.cloud.secretmanager.v1`.

use axum::http::Method;
use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use serde_json::Value;

use super::{RestForm, decode};
use crate::json::text;
use crate::secrets::ACCESS;
use crate::server::ApiError;

pub(super) const SERVICE: &str = "/google.cloud.secretmanager.v1.SecretManagerService";

pub(super) fn rest_form(rpc: &str, message: &[u8]) -> Result<Option<RestForm>, ApiError> {
    if rpc != "AccessSecretVersion" {
        return Ok(None);
    }
    let Access { name, .. } = decode(message)?;
    Ok(Some(
        RestForm::new(ACCESS, Method::GET, &name, encode).suffix(":access"),
    ))
}

fn encode(json: &Value) -> Vec<u8> {
    let payload = &json["payload"];
    let payload = Payload {
        data: BASE64_STANDARD
            .decode(text(&payload["data"]))
            .unwrap_or_default(),
        data_crc32c: text(&payload["dataCrc32c"]).parse().ok(),
    };
    let answer = Access {
        name: text(&json["name"]).to_owned(),
        payload: Some(payload),
    };
    answer.encode_to_vec()
}

/// The answer. The request is the same without its payload.
#[derive(Message)]
struct Access {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "2")]
    payload: Option<Payload>,
}

#[derive(Message)]
struct Payload {
    #[prost(bytes = "vec", tag = "1")]
    data: Vec<u8>,
    #[prost(int64, optional, tag = "2")]
    data_crc32c: Option<i64>,
}
