//! Whose each token is: OAuth's tokeninfo, and the tokens of impersonation.

use std::collections::HashMap;
use std::fmt;

use aws_lc_rs::digest::{SHA256, digest};
use gcp_types::{InvalidValue, Result};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use uuid::Uuid;

use crate::json::{items, text};
use crate::server::{ApiError, Call, Reply, Routes};
use crate::{DEMO_ACCOUNT, Emulator};

const CLOUD_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const EMAIL_SCOPE: &str = "https://www.googleapis.com/auth/userinfo.email";
const LIFETIME: SignedDuration = SignedDuration::from_hours(1);

/// The tokens that are not the default account's.
#[derive(Default)]
pub(crate) struct Tokens(HashMap<String, Identity>);

#[derive(Clone, Debug)]
pub(crate) struct Identity {
    pub(crate) email: String,
    scopes: Vec<String>,
}

impl Identity {
    fn new(email: &str) -> Self {
        Self {
            email: email.to_owned(),
            scopes: vec![CLOUD_SCOPE.to_owned(), EMAIL_SCOPE.to_owned()],
        }
    }

    pub(crate) fn of_caller(call: &Call) -> Self {
        let known = call
            .shared
            .world()
            .tokens
            .0
            .get(call.token.expose())
            .cloned();
        known.unwrap_or_else(|| Self::new(DEMO_ACCOUNT))
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.values()).finish()
    }
}

/// An account's number, which has 21 digits as Google's do.
pub(crate) fn unique_id(email: &str) -> u128 {
    let hash = digest(&SHA256, email.as_bytes());
    let start = hash.as_ref().first_chunk().copied().unwrap_or_default();
    10_u128.pow(20) + u128::from(u64::from_be_bytes(start))
}

pub(crate) fn is_service_account(email: &str) -> bool {
    email.ends_with(".gserviceaccount.com")
}

pub(crate) fn check_account(email: &str) -> Result<()> {
    match email.split_once('@') {
        Some((name, domain)) if !name.is_empty() && domain.contains('.') => Ok(()),
        _ => Err(InvalidValue::new("account", email, "expected NAME@DOMAIN").into()),
    }
}

pub(crate) fn register(routes: &mut Routes) {
    for line in ["GET /tokeninfo", "POST /tokeninfo"] {
        routes.add("oauth2.tokeninfo", line, token_info);
    }
    routes.add(
        "iamcredentials.serviceAccounts.generateAccessToken",
        "POST /v1/projects/-/serviceAccounts/{account}:generateAccessToken",
        generate_token,
    );
}

async fn token_info(call: Call) -> Reply {
    call.accept_query(&[])?;
    let Identity { email, scopes } = Identity::of_caller(&call);
    let id = unique_id(&email).to_string();
    let mut answer = json!({
        "azp": id,
        "aud": id,
        "scope": scopes.join(" "),
        "expires_in": LIFETIME.as_secs().to_string(),
    });
    if scopes.iter().any(|scope| scope == EMAIL_SCOPE) {
        answer["email"] = email.into();
        answer["email_verified"] = "true".into();
    }
    Ok(answer)
}

async fn generate_token(call: Call) -> Reply {
    call.accept_query(&[])?;
    let email = call.path("account").to_owned();
    if !is_service_account(&email) {
        let message = format!("Not found; Gaia id not found for email {email}");
        return Err(ApiError::new(404, "notFound", message));
    }
    let scopes = items(&call.body["scope"]).iter();
    let scopes: Vec<_> = scopes.map(|scope| text(scope).to_owned()).collect();
    if scopes.is_empty() {
        return Err(ApiError::invalid_argument("Scope required."));
    }
    let token = format!("emulator-{}", Uuid::new_v4().simple());
    let tokens = &mut call.shared.world().tokens.0;
    tokens.insert(token.clone(), Identity { email, scopes });
    let expires = Timestamp::now() + LIFETIME;
    Ok(json!({"accessToken": token, "expireTime": format!("{expires:.0}")}))
}

impl Emulator {
    /// Makes `token` an access token of `account`, such as `ada@example.com`. Any other token is
    /// [`DEMO_ACCOUNT`]'s.
    ///
    /// To call as that account, give `Credentials::access_token(token)` to
    /// [`Cloud::with_credentials`](crate::Cloud::with_credentials) on [`cloud`](Self::cloud).
    pub fn add_token(&self, token: &str, account: &str) -> Result<()> {
        check_account(account)?;
        let tokens = &mut self.shared.world().tokens.0;
        tokens.insert(token.to_owned(), Identity::new(account));
        Ok(())
    }
}
