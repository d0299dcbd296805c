//! Whose the cloud's token is.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use gcloud_sdk::tonic::codegen::http::Method;
use gcp_types::internal::{Call, send_json};
use gcp_types::{Cloud, Error, ErrorKind, Result, Service};
use serde_json::{Value, json};

const ACTION: &str = "finding the account for OS Login";
const ADVICE: &str = "name the account in the OS Login options, or use a token with the scope \
                      https://www.googleapis.com/auth/userinfo.email";

/// The caller's address, or a service account's unique id where its token hides the address.
pub(crate) async fn own_account(cloud: &Cloud) -> Result<String> {
    let token = Call::new(cloud, ACTION).send(|| async { Ok(cloud.access_token().await) });
    if let Some(signer) = signer(token.await??.expose()) {
        return Ok(signer);
    }
    // The token goes in its usual header, so that no URL holds it.
    let body = json!({});
    let info = Call::new(cloud, ACTION)
        .send(|| {
            send_json(
                cloud,
                Service::OAuth2,
                Method::POST,
                "/tokeninfo",
                Some(&body),
            )
        })
        .await
        .map_err(|error| match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::Permission => error.with_advice(ADVICE),
            _ => error,
        })?;
    account_in(&info).map(str::to_owned).ok_or_else(|| {
        let error = Error::new(ErrorKind::Permission, "the token does not say whose it is");
        error.context(ACTION).with_advice(ADVICE)
    })
}

/// A service account's key signs its own tokens, of which tokeninfo knows nothing.
fn signer(token: &str) -> Option<String> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?);
    let claims: Value = serde_json::from_slice(&claims.ok()?).ok()?;
    let issuer = claims["iss"].as_str()?;
    issuer.contains('@').then(|| issuer.to_owned())
}

fn account_in(info: &Value) -> Option<&str> {
    let field = |name: &str| info[name].as_str().filter(|text| !text.is_empty());
    // For a person this is an OAuth client's name, which is no number.
    let unique_id = field("azp").filter(|id| id.bytes().all(|byte| byte.is_ascii_digit()));
    field("email").or(unique_id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_self_signed_token_names_its_signer() {
        let token = |claims: &str| format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(claims));
        let signed = token(r#"{"iss":"ci@acme.iam.gserviceaccount.com"}"#);
        assert_eq!(signer(&signed).unwrap(), "ci@acme.iam.gserviceaccount.com");
        assert_eq!(signer(&token(r#"{"iss":"https://example.com"}"#)), None);
        assert_eq!(signer("ya29.a0AfH6SMB"), None);
    }

    #[test]
    fn the_address_beats_the_number_and_a_client_name_is_no_account() {
        let both = json!({"email": "a@b.c", "azp": "1"});
        assert_eq!(account_in(&both), Some("a@b.c"));
        assert_eq!(account_in(&json!({"azp": "104"})), Some("104"));
        let person = json!({"azp": "32.apps.googleusercontent.com"});
        assert_eq!(account_in(&person), None);
        assert_eq!(account_in(&json!([])), None);
    }
}
