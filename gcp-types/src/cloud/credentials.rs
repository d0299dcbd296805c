//! The ways to say who the caller is.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::endpoints::Endpoints;
use super::google_auth::{GoogleTokens, LARGEST_KEY_FILE};
use super::impersonation::Impersonation;
use super::tokens::{Authorizer, TokenSource, bearer_header};
use crate::internal::{Validate, read_file_async, read_text};
use crate::{Diagnostics, Error, ErrorKind, Input, ProjectId, Result, Secret, ServiceAccountEmail};

/// Who calls Google Cloud. Nothing is read or sent until a [`Cloud`](super::Cloud) uses it.
#[derive(Clone, Debug)]
pub struct Credentials {
    base: Base,
    impersonated: Vec<Input<ServiceAccountEmail>>,
}

#[derive(Clone)]
enum Base {
    ApplicationDefault,
    KeyFile(PathBuf),
    KeyJson(Secret),
    AccessToken(Secret),
    Source(Arc<dyn TokenSource>),
    GoogleCloudAuth(google_cloud_auth::credentials::Credentials),
}

impl Credentials {
    /// The file in `GOOGLE_APPLICATION_CREDENTIALS`, or else the one that
    /// `gcloud auth application-default login` wrote, or else the metadata server's account.
    pub fn application_default() -> Self {
        Self::new(Base::ApplicationDefault)
    }

    /// A Google credentials file: a service account key, a user's refresh token or an external
    /// account. It may have up to 1 MiB.
    ///
    /// Such a file can name URLs to call and programs to run, so never take one from a tenant.
    pub fn key_file(path: impl Into<PathBuf>) -> Self {
        Self::new(Base::KeyFile(path.into()))
    }

    /// The text of a [credentials file](Self::key_file).
    pub fn key_json(json: impl Into<Secret>) -> Self {
        Self::new(Base::KeyJson(json.into()))
    }

    /// A fixed token. It is never renewed, and Google's usually last an hour.
    pub fn access_token(token: impl Into<Secret>) -> Self {
        // A token read from a file or a command usually ends with a newline.
        Self::new(Base::AccessToken(token.into().expose().trim().into()))
    }

    /// Tokens that your own code fetches.
    pub fn token_source(source: impl TokenSource) -> Self {
        Self::new(Base::Source(Arc::new(source)))
    }

    /// Credentials made with version 1 of the crate `google-cloud-auth`.
    pub fn google_cloud_auth_v1(credentials: google_cloud_auth::credentials::Credentials) -> Self {
        Self::new(Base::GoogleCloudAuth(credentials))
    }

    /// Acts as a service account, on which these credentials need
    /// `roles/iam.serviceAccountTokenCreator`. Calling it again makes a chain.
    #[must_use]
    pub fn impersonate(mut self, account: impl Into<Input<ServiceAccountEmail>>) -> Self {
        self.impersonated.push(account.into());
        self
    }

    fn new(base: Base) -> Self {
        Self {
            base,
            impersonated: Vec::new(),
        }
    }

    pub(super) async fn into_authorizer(
        self,
        endpoints: &Endpoints,
        quota_project: Option<ProjectId>,
    ) -> Result<Authorizer> {
        let universe = endpoints.universe_domain();
        let base = match self.base {
            Base::AccessToken(token) => Authorizer::fixed(token),
            Base::Source(source) => Authorizer::cached(source),
            Base::ApplicationDefault => {
                Authorizer::google(GoogleTokens::application_default(universe).await?)
            }
            Base::KeyFile(path) => Authorizer::google(
                from_key_file(&path, universe)
                    .await
                    .map_err(|error| error.context(format!("key file {}", path.display())))?,
            ),
            Base::KeyJson(json) => Authorizer::google(
                GoogleTokens::from_json(json.expose(), universe)
                    .await
                    .map_err(|error| error.context("key JSON"))?,
            ),
            Base::GoogleCloudAuth(given) => {
                Authorizer::google(GoogleTokens::given(given, universe).await?)
            }
        };

        let mut authorizer = base.billed_to(quota_project.clone());
        for account in self.impersonated {
            let source = Impersonation::new(authorizer, account.into_result()?, endpoints);
            authorizer = Authorizer::cached(Arc::new(source)).billed_to(quota_project.clone());
        }
        Ok(authorizer)
    }
}

async fn from_key_file(path: &Path, universe: &str) -> Result<GoogleTokens> {
    let bytes = read_file_async(path, LARGEST_KEY_FILE)
        .await
        .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot read it: {cause}")))?;
    GoogleTokens::from_json(&read_text(&bytes)?, universe).await
}

impl Validate for Credentials {
    fn validate(&self, problems: &mut Diagnostics) {
        if let Base::AccessToken(token) = &self.base
            && let Err(invalid) = bearer_header(token)
        {
            problems.invalid("access_token", invalid);
        }
        problems.check("impersonate", &self.impersonated);
    }
}

impl fmt::Debug for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ApplicationDefault => f.write_str("application default"),
            Self::KeyFile(path) => write!(f, "key file {}", path.display()),
            Self::KeyJson(_) => f.write_str("key JSON"),
            Self::AccessToken(_) => f.write_str("access token"),
            Self::Source(_) => f.write_str("token source"),
            Self::GoogleCloudAuth(_) => f.write_str("google-cloud-auth"),
        }
    }
}
