//! Tokens from Google's own credential formats, through `google-cloud-auth`.

use std::sync::Arc;

use google_cloud_auth::credentials::{
    Builder, CacheableResource, Credentials, external_account, external_account_authorized_user,
    impersonated, service_account, user_account,
};
use http::header::AUTHORIZATION;
use serde_json::Value;
use tokio::sync::Mutex;

use super::clients::off_the_runtime;
use super::endpoints::DEFAULT_UNIVERSE;
use super::tokens::QUOTA_PROJECT_HEADER;
use crate::internal::file::check_size;
use crate::{Error, ErrorKind, ProjectId, Result, Secret};

/// Real ones have a few kilobytes.
pub(super) const LARGEST_KEY_FILE: u64 = 1 << 20;

type Recipe = Arc<dyn Fn() -> Result<Credentials> + Send + Sync>;

/// That crate's credentials cannot be told to renew a token, and after one failure they repeat
/// the error for seconds or for ever. So we keep the recipe, and make them anew.
pub(super) struct GoogleTokens {
    recipe: Recipe,
    current: Mutex<Option<Credentials>>,
    universe_domain: String,
}

impl GoogleTokens {
    pub(super) async fn application_default(universe_domain: &str) -> Result<Self> {
        let recipe = || {
            let failure = || {
                let message = "cannot load application default credentials";
                Error::new(ErrorKind::Unauthenticated, message)
            };
            measure_default_file().map_err(|cause| failure().with_source(cause))?;
            let built = Builder::default().build();
            built.map_err(|cause| failure().with_source(cause))
        };
        Self::new(Arc::new(recipe), universe_domain).await
    }

    pub(super) async fn from_json(text: &str, universe_domain: &str) -> Result<Self> {
        let json: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| {
                Error::new(ErrorKind::InvalidInput, format!("it is not JSON: {cause}"))
            })?;
        Self::new(
            Arc::new(move || from_document(json.clone())),
            universe_domain,
        )
        .await
    }

    pub(super) async fn given(credentials: Credentials, universe_domain: &str) -> Result<Self> {
        Self::new(Arc::new(move || Ok(credentials.clone())), universe_domain).await
    }

    async fn new(recipe: Recipe, universe_domain: &str) -> Result<Self> {
        let tokens = Self {
            recipe,
            current: Mutex::new(None),
            universe_domain: universe_domain.to_owned(),
        };
        // A broken file is reported now, not at the first call.
        tokens
            .credentials(&mut *tokens.current.lock().await)
            .await?;
        Ok(tokens)
    }

    async fn credentials(&self, current: &mut Option<Credentials>) -> Result<Credentials> {
        if let Some(credentials) = current {
            return Ok(credentials.clone());
        }
        let recipe = Arc::clone(&self.recipe);
        Ok(current
            .insert(off_the_runtime(move || recipe()).await?)
            .clone())
    }

    /// A token, and the quota project that the credentials name.
    pub(super) async fn token(&self) -> Result<(Secret, Option<ProjectId>)> {
        let mut current = self.current.lock().await;
        let credentials = self.credentials(&mut current).await?;
        let token = read_token(&credentials)
            .await
            .inspect_err(|_| *current = None)?;
        self.check_universe(&credentials).await?;
        Ok(token)
    }

    pub(super) async fn forget(&self, refused: &Secret) {
        let mut current = self.current.lock().await;
        if let Some(credentials) = &*current
            && let Ok((token, _)) = read_token(credentials).await
            && token.expose() == refused.expose()
        {
            *current = None;
        }
    }

    // One cloud's token must never be shown to another.
    async fn check_universe(&self, credentials: &Credentials) -> Result<()> {
        let theirs = credentials.universe_domain().await;
        let theirs = theirs.as_deref().unwrap_or(DEFAULT_UNIVERSE);
        if theirs == self.universe_domain {
            return Ok(());
        }
        let message = format!(
            "the credentials are for {theirs}, not {}",
            self.universe_domain
        );
        Err(Error::new(ErrorKind::Unauthenticated, message)
            .with_advice("set the Cloud's universe_domain, or use other credentials"))
    }
}

/// That crate reads the file whole, whatever its size. Other troubles are left for it to report.
fn measure_default_file() -> Result<(), String> {
    const VARIABLE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
    match std::env::var_os(VARIABLE).map(|path| check_size(path, LARGEST_KEY_FILE)) {
        Some(Err(cause)) => Err(format!("the file in {VARIABLE}: {cause}")),
        _ => Ok(()),
    }
}

fn from_document(json: Value) -> Result<Credentials> {
    let kind = json
        .get("type")
        .and_then(Value::as_str)
        .unwrap_or_default()
        .to_owned();
    let built = match kind.as_str() {
        "service_account" => service_account::Builder::new(json).build(),
        "authorized_user" => user_account::Builder::new(json).build(),
        "impersonated_service_account" => impersonated::Builder::new(json).build(),
        "external_account" => external_account::Builder::new(json).build(),
        "external_account_authorized_user" => {
            external_account_authorized_user::Builder::new(json).build()
        }
        _ => {
            let message = format!(
                "its \"type\" is {kind:?}, not service_account, authorized_user or external_account"
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
    };
    built.map_err(|cause| {
        Error::new(
            ErrorKind::InvalidInput,
            format!("it is not a valid {kind} file"),
        )
        .with_source(cause)
    })
}

async fn read_token(credentials: &Credentials) -> Result<(Secret, Option<ProjectId>)> {
    let headers = match credentials.headers(http::Extensions::new()).await {
        Ok(CacheableResource::New { data, .. }) => data,
        Ok(CacheableResource::NotModified) => http::HeaderMap::new(),
        Err(cause) => {
            let kind = match cause.is_transient() {
                true => ErrorKind::Unavailable,
                false => ErrorKind::Unauthenticated,
            };
            return Err(Error::new(kind, "cannot get an access token")
                .with_source(cause)
                .with_advice(
                    "check the credentials; `gcloud auth application-default login` makes default ones",
                ));
        }
    };
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let token = text(AUTHORIZATION.as_str())
        .and_then(|value| value.strip_prefix("Bearer "))
        .ok_or_else(|| {
            Error::new(
                ErrorKind::Unauthenticated,
                "the credentials give no access token",
            )
        })?;
    let quota_project = text(QUOTA_PROJECT_HEADER).map(str::parse).transpose()?;
    Ok((token.into(), quota_project))
}
