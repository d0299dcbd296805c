//! Which Kubernetes API server to talk to, and as whom.

mod kubeconfig;
#[cfg(test)]
mod tests;
mod token_file;
mod transport;

use std::path::PathBuf;

use gcp_types::{Error, ErrorKind, Result};
use kube::Config;

/// The way to a Kubernetes API server. Nothing is read until the controller runs.
#[derive(Clone, Debug)]
pub struct Kubernetes {
    source: Source,
    context: Option<String>,
}

#[derive(Clone, Debug)]
enum Source {
    Pod,
    File(PathBuf),
    Environment,
}

impl Kubernetes {
    /// The cluster that this process runs in, as its pod's service account.
    pub fn in_cluster() -> Self {
        Self::of(Source::Pod)
    }

    /// The current context of one kubeconfig file.
    pub fn from_kubeconfig(path: impl Into<PathBuf>) -> Self {
        Self::of(Source::File(path.into()))
    }

    /// What kubectl would use: the files in `KUBECONFIG`, or else `~/.kube/config`, or else the
    /// pod's own cluster. A file that is there but wrong is an error, and is never passed over.
    pub fn from_env() -> Self {
        Self::of(Source::Environment)
    }

    /// Uses this context of the kubeconfig in place of its current one.
    #[must_use]
    pub fn context(mut self, name: impl Into<String>) -> Self {
        self.context = Some(name.into());
        self
    }

    fn of(source: Source) -> Self {
        let context = None;
        Self { source, context }
    }

    /// Sends nothing. The client repeats no request, so a check before a write is not outrun.
    pub(crate) async fn client(&self) -> Result<kube::Client> {
        let this = self.clone();
        // Files are read, and credential plugins run, with blocking calls.
        let connect = move || transport::client(this.config()?);
        let client = tokio::task::spawn_blocking(connect).await;
        client
            .unwrap_or_else(|stop| Err(Error::new(ErrorKind::Other, stop.to_string())))
            .map_err(|error| error.context(self.action()))
    }

    fn config(&self) -> Result<Config> {
        let paths = match &self.source {
            Source::Pod => Vec::new(),
            Source::File(path) => vec![path.clone()],
            Source::Environment => kubeconfig::default_paths(),
        };
        match paths.is_empty() {
            true => self.pod_config(),
            false => kubeconfig::config(&paths, self.context.as_ref()),
        }
    }

    fn pod_config(&self) -> Result<Config> {
        if let Some(context) = &self.context {
            let message = format!("there is no kubeconfig in which to find context {context:?}");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Config::incluster().map_err(|cause| {
            Error::new(ErrorKind::InvalidInput, "found no service account")
                .with_source(cause)
                .with_advice("outside a pod, name a kubeconfig")
        })
    }

    fn action(&self) -> String {
        match &self.source {
            Source::Pod => "connecting to this pod's cluster".into(),
            Source::File(path) => format!("using the kubeconfig {}", path.display()),
            Source::Environment => "using the default kubeconfig".into(),
        }
    }
}

/// A failed call to the API server, with a kind that follows its HTTP status.
pub(crate) fn api_error(error: kube::Error) -> Error {
    let kube::Error::Api(status) = error else {
        let message = "the Kubernetes API server gave no usable answer";
        return Error::new(ErrorKind::Unavailable, message).with_source(error);
    };
    let kind = match status.code {
        400 | 422 => ErrorKind::InvalidInput,
        401 => ErrorKind::Unauthenticated,
        403 => ErrorKind::Permission,
        404 => ErrorKind::NotFound,
        409 => ErrorKind::Conflict,
        429 => ErrorKind::RateLimit,
        500.. => ErrorKind::Unavailable,
        _ => ErrorKind::Other,
    };
    let message = format!("Kubernetes answered {}: {}", status.code, status.message);
    Error::new(kind, message).with_http_status(status.code)
}
