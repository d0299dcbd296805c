//! The ways to prove who calls Google, and the tokens that they lead to.

use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use gce_image::{Access, Credentials, Result, Route, Token, TokenSource, async_trait};
use gcp_emulator::{Fault, Guest};
use serde_json::json;

use crate::builds::{config, passes};
use crate::transcript::{learn, note, note_error};
use crate::{MARKER, secret, serve, start};

struct Broker;

#[async_trait]
impl TokenSource for Broker {
    async fn token(&self) -> Result<Token> {
        let token = Token::new(secret("brokered"));
        note(format_args!("{token:?}"));
        Ok(token)
    }
}

pub(crate) async fn of_each_kind() {
    let (emulator, cloud) = start(Guest::Recorder).await;
    let grant = json!({
        "access_token": secret("granted"), "token_type": "Bearer", "expires_in": 3600,
    });
    let oauth = Router::new()
        .route("/granting", post(Json(grant)))
        .route("/refusing", post(StatusCode::BAD_REQUEST));
    let oauth = serve(oauth).await;
    let user = |path: &str| {
        let file = json!({
            "type": "authorized_user", "client_id": "id", "token_uri": format!("{oauth}/{path}"),
            "client_secret": secret("client"), "refresh_token": secret("refresh"),
        });
        Credentials::key_json(file.to_string())
    };
    let acting_as = async |credentials: Credentials| {
        note(format_args!("{credentials:?}"));
        cloud.with_credentials(credentials).await
    };
    // The token then goes to Compute Engine, to the relay, and to OS Login over gRPC.
    let access = Access::builder().route(Route::iap()).os_login(true).build();
    let config = config!("debian-12").access(access).skip_create_image(true);
    let config = config.build().unwrap();

    for credentials in [user("granting"), Credentials::token_source(Broker)] {
        assert!(passes(&acting_as(credentials).await.unwrap(), &config).await);
    }
    assert!(!passes(&acting_as(user("refusing")).await.unwrap(), &config).await);

    let account = "baker@demo-project.iam.gserviceaccount.com";
    let baker = Credentials::access_token(secret("caller")).impersonate(account);
    let baker = acting_as(baker).await.unwrap();
    let minting = "iamcredentials.serviceAccounts.generateAccessToken";
    let refusal = Fault::refuse(minting, 403, "forbidden").always();
    let refusal = emulator.inject(refusal).unwrap();
    assert!(!passes(&baker, &config).await);
    refusal.lift();
    assert!(passes(&baker, &config).await);
    learn(baker.access_token().await.unwrap().expose());
    let expired = Fault::refuse("compute.instances.insert", 401, "authError");
    emulator.inject(expired.always()).unwrap();
    assert!(!passes(&baker, &config).await);

    for broken in [
        Credentials::key_json(format!(
            r#"{{"type": "service_account", "private_key": "{MARKER}""#
        )),
        Credentials::key_json(
            json!({"type": "service_account", "private_key": MARKER}).to_string(),
        ),
        Credentials::access_token(format!("Bearer {MARKER}")),
    ] {
        note_error(&acting_as(broken).await.unwrap_err());
    }
}
