//! Tokens of a service account, made with another identity's.
//!
//! `google-cloud-auth` can do this too, but only at Google's own address.

use std::time::Duration;

use serde_json::{Value, json};

use super::classify::from_client_error;
use super::clients::Clients;
use super::endpoints::{Endpoints, Service};
use super::rest::answer_to;
use super::tokens::{Authorizer, Token, TokenSource};
use crate::{Error, ErrorKind, Result, ServiceAccountEmail};

const LIFETIME: Duration = Duration::from_secs(3600);
const SCOPES: [&str; 2] = [
    "https://www.googleapis.com/auth/cloud-platform",
    "https://www.googleapis.com/auth/userinfo.email",
];

pub(super) struct Impersonation {
    caller: Authorizer,
    account: ServiceAccountEmail,
    url: String,
    clients: Clients,
}

impl Impersonation {
    pub(super) fn new(
        caller: Authorizer,
        account: ServiceAccountEmail,
        endpoints: &Endpoints,
    ) -> Self {
        let base = endpoints.of(Service::IamCredentials);
        Self {
            url: format!("{base}/v1/projects/-/serviceAccounts/{account}:generateAccessToken"),
            caller,
            account,
            clients: Clients::default(),
        }
    }

    async fn generate(&self) -> Result<Value> {
        let body = json!({"scope": SCOPES, "lifetime": format!("{}s", LIFETIME.as_secs())});
        let mut may_renew = true;
        loop {
            let grant = self.caller.grant().await?;
            let request = self.clients.http(&self.url).await?.post(&self.url);
            let answer = answer_to(request.headers(grant.headers()?).json(&body)).await;
            match answer.map_err(from_client_error) {
                Err(error) if error.http_status() == Some(401) && may_renew => {
                    may_renew = false;
                    if !self.caller.forget(&grant.token).await {
                        return Err(error);
                    }
                }
                Err(error) if error.kind() == ErrorKind::Permission => {
                    return Err(error.with_advice(
                        "grant the caller roles/iam.serviceAccountTokenCreator on that account",
                    ));
                }
                answer => return answer,
            }
        }
    }
}

#[async_trait::async_trait]
impl TokenSource for Impersonation {
    async fn token(&self) -> Result<Token> {
        let answer = self.generate().await.and_then(|answer| {
            match answer.get("accessToken").and_then(Value::as_str) {
                // The lifetime asked for, not the answer's `expireTime`: our clock may be wrong.
                Some(token) => Ok(Token::new(token).valid_for(LIFETIME)),
                None => Err(Error::new(
                    ErrorKind::Unauthenticated,
                    "the answer has no token",
                )),
            }
        });
        answer.map_err(|error| error.context(format!("impersonating {}", self.account)))
    }
}
