//! The messages of `google.cloud.kms.v1`.

use axum::http::Method;
use prost::Message;
use serde_json::Value;

use super::{Encoder, RestForm, decode};
use crate::json::text;
use crate::kms::{GET_KEY, GET_VERSION, PURPOSES, STATES};
use crate::server::ApiError;

pub(super) const SERVICE: &str = "/google.cloud.kms.v1.KeyManagementService";

pub(super) fn rest_form(
    rpc: &str,
    message: &[u8],
    routing: &str,
) -> Result<Option<RestForm>, ApiError> {
    let (method, encoder): (_, Encoder) = match rpc {
        "GetCryptoKey" => (GET_KEY, |json| key(json).encode_to_vec()),
        "GetCryptoKeyVersion" => (GET_VERSION, |json| version(json).encode_to_vec()),
        _ => return Ok(None),
    };
    let GetRequest { name } = decode(message)?;
    if !name.contains("/locations/global/") && routing != format!("name={name}") {
        let message = "The request was sent to location 'global', which the key is not in. \
                       Name the key in the header x-goog-request-params.";
        return Err(ApiError::new(404, "notFound", message));
    }
    Ok(Some(RestForm::new(method, Method::GET, &name, encoder)))
}

fn key(json: &Value) -> CryptoKey {
    CryptoKey {
        name: text(&json["name"]).to_owned(),
        primary: json.get("primary").map(version),
        purpose: number(&PURPOSES, &json["purpose"]),
    }
}

fn version(json: &Value) -> CryptoKeyVersion {
    CryptoKeyVersion {
        name: text(&json["name"]).to_owned(),
        state: number(&STATES, &json["state"]),
    }
}

fn number(values: &[(&str, i32)], name: &Value) -> i32 {
    let found = values.iter().find(|(known, _)| name == known);
    found.map_or(0, |(_, number)| *number)
}

#[derive(Message)]
struct GetRequest {
    #[prost(string, tag = "1")]
    name: String,
}

#[derive(Message)]
struct CryptoKey {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "2")]
    primary: Option<CryptoKeyVersion>,
    #[prost(int32, tag = "3")]
    purpose: i32,
}

#[derive(Message)]
struct CryptoKeyVersion {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(int32, tag = "3")]
    state: i32,
}
