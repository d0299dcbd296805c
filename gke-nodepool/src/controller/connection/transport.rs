//! HTTP and TLS under kube's client. kube's own stack would install a process-wide TLS provider.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use gcp_types::{Error, ErrorKind, Result};
use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, Response, Uri};
use kube::Config;
use kube::client::{AuthError, Body, ConfigExt as _};
use kube::config::{AuthInfo, ExecInteractiveMode};
use reqwest::{Certificate, Identity, NoProxy, Proxy};
use secrecy::ExposeSecret as _;
use tower::{BoxError, ServiceBuilder};

use super::kubeconfig::named_file;
use super::token_file::TokenFile;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Longer than a watch, which the server ends after five minutes at most.
const READ_TIMEOUT: Duration = Duration::from_secs(330);

/// Blocks, to read files and to run a credential plugin.
pub(super) fn client(mut config: Config) -> Result<kube::Client> {
    if let Some(plugin) = &mut config.auth_info.exec {
        plugin.interactive_mode = Some(ExecInteractiveMode::Never);
    }
    let http = http_client(&config)?;
    let token_file = TokenFile::take_from(&mut config.auth_info)?.map(Arc::new);
    // kube would panic on it.
    if let Some(token) = &config.auth_info.token
        && HeaderValue::from_str(token.expose_secret()).is_err()
    {
        let message = "the token has a line break or another control character";
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    let token = config.auth_layer().map_err(|cause| match cause {
        kube::Error::Auth(cause) => no_token(&cause),
        other => invalid("the user", other),
    })?;
    if token.is_none() && config.auth_info.exec.is_some() {
        let message = "the credential plugin gave no token, and its certificates are not supported";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let headers = config.extra_headers_layer();
    let service = ServiceBuilder::new()
        .map_err(|error: BoxError| match error.downcast_ref::<AuthError>() {
            Some(cause) => BoxError::from(no_token(cause)),
            None => error,
        })
        .layer(config.base_uri_layer())
        .option_layer(token)
        .layer(headers.map_err(|cause| invalid("the user to impersonate", cause))?)
        .service_fn(move |request| send(http.clone(), token_file.clone(), request));
    Ok(kube::Client::new(service, config.default_namespace))
}

/// kube's own messages quote what the plugin printed, which may hold a token.
fn no_token(cause: &AuthError) -> Error {
    let why = match cause {
        AuthError::AuthExecRun { cmd, out } => {
            let complaint = String::from_utf8_lossy(&out.stderr);
            format!("{cmd} failed ({}): {}", out.status, complaint.trim())
        }
        AuthError::AuthExecParse(_) => "the plugin did not print an ExecCredential".into(),
        other => other.to_string(),
    };
    let message = format!("cannot get the user's token: {why}");
    Error::new(ErrorKind::Unauthenticated, message)
}

async fn send(
    http: reqwest::Client,
    token_file: Option<Arc<TokenFile>>,
    request: Request<Body>,
) -> Result<Response<reqwest::Body>, BoxError> {
    let (mut head, body) = request.into_parts();
    if let Some(file) = token_file {
        head.headers.insert(AUTHORIZATION, file.header().await);
    }
    let request = Request::from_parts(head, body.collect_bytes().await?);
    Ok(http.execute(request.try_into()?).await?.into())
}

fn http_client(config: &Config) -> Result<reqwest::Client> {
    let server = &config.cluster_url;
    if !matches!(server.scheme_str(), Some("http" | "https")) {
        let message = "the server's URL must start with https:// or http://";
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    if config.tls_server_name.is_some() {
        let error = Error::new(ErrorKind::Unsupported, "tls-server-name is not supported");
        return Err(error.with_advice("name the server as its certificate does"));
    }
    // With HTTP/2, one dead connection would hold up the Lease's renewals along with the watches.
    let mut builder = reqwest::Client::builder()
        .http1_only()
        .user_agent(concat!("gke-nodepool/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
        .tls_danger_accept_invalid_certs(config.accept_invalid_certs)
        .no_proxy();
    if let Some(url) = &config.proxy_url {
        let proxy = Proxy::all(url.to_string()).map_err(|cause| invalid("the proxy", cause))?;
        builder = builder.proxy(proxy.no_proxy(NoProxy::from_env()));
    }
    if let Some(roots) = &config.root_cert {
        if roots.is_empty() {
            let message = "the certificate authority holds no PEM certificate";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let roots = roots.iter().map(|der| Certificate::from_der(der));
        let roots: reqwest::Result<Vec<_>> = roots.collect();
        builder = builder.tls_certs_only(roots.map_err(|cause| invalid("the authority", cause))?);
    } else if server.scheme_str() == Some("http") {
        builder = builder.tls_certs_only([]);
    }
    if let Some(identity) = identity(&config.auth_info)? {
        builder = builder.identity(identity);
    }
    builder
        .build()
        .map_err(|cause| invalid("a certificate or key", cause))
}

fn identity(user: &AuthInfo) -> Result<Option<Identity>> {
    let certificate = pem(
        "client-certificate",
        user.client_certificate_data.as_deref(),
        user.client_certificate.as_deref(),
    )?;
    let key_data = user.client_key_data.as_ref().map(|key| key.expose_secret());
    let key = pem("client-key", key_data, user.client_key.as_deref())?;
    match (certificate, key) {
        (None, None) => Ok(None),
        (Some(certificate), Some(key)) => Identity::from_pem(&[certificate, key].join(&b'\n'))
            .map(Some)
            .map_err(|cause| invalid("the client's certificate or key", cause)),
        _ => {
            let message = "client-certificate and client-key need each other";
            Err(Error::new(ErrorKind::InvalidInput, message))
        }
    }
}

fn pem(field: &str, data: Option<&str>, path: Option<&str>) -> Result<Option<Vec<u8>>> {
    match (data, path) {
        (Some(data), _) => {
            let data: String = data.split_whitespace().collect();
            let message = format!("{field}-data is not base64");
            let bytes = BASE64_STANDARD.decode(data).map(Some);
            bytes.map_err(|_| Error::new(ErrorKind::InvalidInput, message))
        }
        (None, Some(path)) => Ok(Some(named_file(field, path)?.into_bytes())),
        (None, None) => Ok(None),
    }
}

pub(super) fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn invalid(what: &str, cause: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("{what} is not valid")).with_source(cause)
}
