//! Access tokens: where they come from, and how long they are reused.

use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::google_auth::GoogleTokens;
use crate::{Error, InvalidValue, ProjectId, Result, Secret};

pub(super) const QUOTA_PROJECT_HEADER: &str = "x-goog-user-project";

/// A token is renewed this long before its end, or halfway through a shorter life.
const RENEWAL_MARGIN: Duration = Duration::from_secs(240);

/// Your own supply of access tokens, such as a vault or a token broker.
///
/// Implement it with [`async_trait`](crate::async_trait).
#[async_trait::async_trait]
pub trait TokenSource: Send + Sync + 'static {
    /// Fetches a new token.
    ///
    /// The [`Cloud`](super::Cloud) keeps it until shortly before its end or until Google refuses
    /// it, and never asks twice at once. An error of kind `Unavailable` or `RateLimit` is retried;
    /// any other reaches the caller as `Unauthenticated`.
    async fn token(&self) -> Result<Token>;
}

/// An OAuth access token from a [`TokenSource`].
#[derive(Clone, Debug)]
pub struct Token {
    secret: Secret,
    lifetime: Option<Duration>,
}

impl Token {
    /// A token that is used until Google refuses it.
    pub fn new(secret: impl Into<Secret>) -> Self {
        Self {
            secret: secret.into(),
            lifetime: None,
        }
    }

    /// Says how long from now the token is valid, so that it is renewed in time.
    #[must_use]
    pub fn valid_for(mut self, lifetime: Duration) -> Self {
        self.lifetime = Some(lifetime);
        self
    }
}

/// What one request needs to be accepted.
pub(super) struct Grant {
    pub(super) token: Secret,
    pub(super) quota_project: Option<ProjectId>,
}

impl Grant {
    pub(super) fn headers(&self) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        headers.insert(AUTHORIZATION, bearer_header(&self.token)?);
        if let Some(project) = self
            .quota_project
            .as_ref()
            .and_then(|id| id.as_str().parse().ok())
        {
            headers.insert(QUOTA_PROJECT_HEADER, project);
        }
        Ok(headers)
    }
}

pub(super) fn bearer_header(token: &Secret) -> Result<HeaderValue, InvalidValue> {
    let token = token.expose();
    let is_one_word = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    match HeaderValue::try_from(format!("Bearer {token}")) {
        Ok(mut value) if is_one_word => {
            value.set_sensitive(true);
            Ok(value)
        }
        _ => Err(InvalidValue::secret(
            "access token",
            "expected one word of ASCII characters",
        )),
    }
}

/// Gives each request its [`Grant`].
pub(super) struct Authorizer {
    supply: Supply,
    quota_project: Option<ProjectId>,
}

enum Supply {
    Fixed(Secret),
    Google(GoogleTokens),
    Cached(CachedTokens),
}

impl Authorizer {
    pub(super) fn fixed(token: Secret) -> Self {
        Self::new(Supply::Fixed(token))
    }

    pub(super) fn google(tokens: GoogleTokens) -> Self {
        Self::new(Supply::Google(tokens))
    }

    pub(super) fn cached(source: Arc<dyn TokenSource>) -> Self {
        Self::new(Supply::Cached(CachedTokens {
            source,
            held: Mutex::new(None),
        }))
    }

    fn new(supply: Supply) -> Self {
        Self {
            supply,
            quota_project: None,
        }
    }

    pub(super) fn billed_to(self, quota_project: Option<ProjectId>) -> Self {
        Self {
            quota_project,
            ..self
        }
    }

    /// The project that the caller chose, not the one in a credentials file.
    pub(super) fn quota_project(&self) -> Option<&ProjectId> {
        self.quota_project.as_ref()
    }

    pub(super) async fn grant(&self) -> Result<Grant> {
        let fetched = match &self.supply {
            Supply::Fixed(token) => Ok((token.clone(), None)),
            Supply::Google(tokens) => tokens.token().await,
            Supply::Cached(tokens) => tokens.token().await.map(|token| (token, None)),
        };
        let (token, own_project) = fetched.map_err(Error::into_token_failure)?;
        Ok(Grant {
            token,
            quota_project: self.quota_project.clone().or(own_project),
        })
    }

    /// Drops a token that Google refused, and says whether another can be had.
    pub(super) async fn forget(&self, refused: &Secret) -> bool {
        match &self.supply {
            Supply::Fixed(_) => return false,
            Supply::Google(tokens) => tokens.forget(refused).await,
            Supply::Cached(tokens) => tokens.forget(refused).await,
        }
        true
    }
}

struct CachedTokens {
    source: Arc<dyn TokenSource>,
    held: Mutex<Option<HeldToken>>,
}

struct HeldToken {
    token: Token,
    fetched: Instant,
}

impl HeldToken {
    fn is_fresh(&self) -> bool {
        self.token.lifetime.is_none_or(|lifetime| {
            self.fetched.elapsed() < lifetime - RENEWAL_MARGIN.min(lifetime / 2)
        })
    }
}

impl CachedTokens {
    async fn token(&self) -> Result<Secret> {
        // Held across the fetch, so that a thousand callers cause one.
        let mut held = self.held.lock().await;
        if let Some(fresh) = held.as_ref().filter(|held| held.is_fresh()) {
            return Ok(fresh.token.secret.clone());
        }
        let fetched = Instant::now();
        let token = self.source.token().await?;
        bearer_header(&token.secret)?;
        Ok(held
            .insert(HeldToken { token, fetched })
            .token
            .secret
            .clone())
    }

    async fn forget(&self, refused: &Secret) {
        // Another caller may have replaced it already.
        let mut held = self.held.lock().await;
        held.take_if(|held| held.token.secret.expose() == refused.expose());
    }
}
