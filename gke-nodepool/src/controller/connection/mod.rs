//! Which Kubernetes API server to talk to, and as whom.

#[cfg(test)]
mod tests;
mod transport;

use std::path::PathBuf;

use gcp_types::{Error, ErrorKind, Result};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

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
        let (this, runtime) = (self.clone(), tokio::runtime::Handle::current());
        // kube reads files and runs credential plugins with blocking calls.
        let connect = move || transport::client(runtime.block_on(this.config())?);
        let client = tokio::task::spawn_blocking(connect).await;
        client
            .unwrap_or_else(|stop| Err(Error::new(ErrorKind::Other, stop.to_string())))
            .map_err(|error| error.context(self.action()))
    }

    async fn config(&self) -> Result<Config> {
        let file = match &self.source {
            Source::Pod => return self.pod_config(),
            Source::File(path) => Kubeconfig::read_from(path),
            Source::Environment => match Kubeconfig::read() {
                Err(error) if is_in_pod_without_kubeconfig(&error) => return self.pod_config(),
                file => file,
            },
        };
        let file = file.map_err(bad_kubeconfig)?;
        let mut options = KubeConfigOptions::default();
        options.context.clone_from(&self.context);
        let proxy = own_proxy(&file, self.context.as_ref());
        let config = Config::from_custom_kubeconfig(file, &options).await;
        let mut config = config.map_err(bad_kubeconfig)?;
        // The environment's proxy is not for this machine's own ports, as in kubectl.
        if proxy.is_none() && transport::is_loopback(&config.cluster_url) {
            config.proxy_url = None;
        }
        Ok(config)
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

fn own_proxy(file: &Kubeconfig, context: Option<&String>) -> Option<String> {
    let name = context.or(file.current_context.as_ref())?;
    let context = file.contexts.iter().find(|known| known.name == *name)?;
    let name = &context.context.as_ref()?.cluster;
    let cluster = file.clusters.iter().find(|known| known.name == *name)?;
    let proxy = cluster.cluster.as_ref()?.proxy_url.clone();
    proxy.filter(|url| !url.is_empty())
}

fn is_in_pod_without_kubeconfig(error: &KubeconfigError) -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_absent = match error {
        KubeconfigError::FindPath => true,
        KubeconfigError::ReadConfig(cause, _) => cause.kind() == std::io::ErrorKind::NotFound,
        _ => false,
    };
    is_absent && !is_set("KUBECONFIG") && is_set("KUBERNETES_SERVICE_HOST")
}

fn bad_kubeconfig(error: KubeconfigError) -> Error {
    match error {
        KubeconfigError::ReadConfig(cause, path) => {
            Error::new(ErrorKind::Io, format!("cannot read {}", path.display())).with_source(cause)
        }
        // The parser's own message quotes the lines around the fault, which may hold a token.
        KubeconfigError::Parse(cause) => {
            let place = cause.location().map(|at| format!(" at line {}", at.line()));
            let message = format!("it is not a valid kubeconfig{}", place.unwrap_or_default());
            Error::new(ErrorKind::InvalidInput, message)
        }
        KubeconfigError::LoadContext(name) => Error::new(
            ErrorKind::InvalidInput,
            format!("it has no context {name:?}"),
        ),
        KubeconfigError::CurrentContextNotSet => {
            Error::new(ErrorKind::InvalidInput, "it has no current-context")
        }
        other => Error::new(ErrorKind::InvalidInput, other.to_string()),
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
