//! Reads kubeconfigs and the files that they name. kube's own readers have no limit.

use std::ffi::OsString;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use gcp_types::internal::{read_file, read_text};
use gcp_types::{Error, ErrorKind, Result};
use kube::Config;
use kube::config::{Cluster, KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::transport::is_loopback;

/// Thousands of clusters fit, each with its certificates.
const MAX_KUBECONFIG_BYTES: u64 = 16 << 20;
const MAX_NAMED_FILE_BYTES: u64 = 1 << 20;

/// The files that kubectl would read. There are none if it would use the pod's own cluster.
pub(super) fn default_paths() -> Vec<PathBuf> {
    paths_in(|name| std::env::var_os(name), std::env::home_dir())
}

pub(super) fn paths_in(
    variable: impl Fn(&str) -> Option<OsString>,
    home: Option<PathBuf>,
) -> Vec<PathBuf> {
    let listed = variable("KUBECONFIG").unwrap_or_default();
    let mut paths: Vec<PathBuf> = std::env::split_paths(&listed).collect();
    paths.retain(|path| !path.as_os_str().is_empty());
    if paths.is_empty() {
        let is_in_pod = variable("KUBERNETES_SERVICE_HOST").is_some_and(|it| !it.is_empty());
        let own = home.map(|home| home.join(".kube").join("config"));
        paths.extend(own.filter(|path| !is_in_pod || path.try_exists().unwrap_or(true)));
    }
    paths
}

/// The settings of `context`, or of the current one. The first file that has a name wins. Blocks.
pub(super) fn config(paths: &[PathBuf], context: Option<&String>) -> Result<Config> {
    let mut merged = Kubeconfig::default();
    for path in paths {
        let file = read(path).map_err(|error| match paths {
            [_] => error,
            _ => error.context(path.display().to_string()),
        })?;
        merged = merged.merge(file).map_err(invalid)?;
    }
    let mut has_own_proxy = false;
    if let Some(cluster) = cluster_of(&mut merged, context) {
        has_own_proxy = cluster
            .proxy_url
            .as_ref()
            .is_some_and(|url| !url.is_empty());
        inline_authority(cluster)?;
    }
    let options = KubeConfigOptions {
        context: context.cloned(),
        ..KubeConfigOptions::default()
    };
    let config = Config::from_custom_kubeconfig(merged, &options);
    let mut config = tokio::runtime::Handle::current()
        .block_on(config)
        .map_err(invalid)?;
    // The environment's proxy is not for this machine's own ports, as in kubectl.
    if !has_own_proxy && is_loopback(&config.cluster_url) {
        config.proxy_url = None;
    }
    Ok(config)
}

/// The text of a certificate, key or token that `field` names. Blocks.
pub(super) fn named_file(field: &str, path: &str) -> Result<String> {
    text_of(Path::new(path), MAX_NAMED_FILE_BYTES).map_err(|error| error.context(field))
}

fn text_of(path: &Path, limit: u64) -> Result<String> {
    let failure = format!("cannot read {}", path.display());
    match read_file(path, limit) {
        Ok(bytes) => read_text(&bytes).map_err(|error| error.context(failure)),
        Err(cause) => Err(Error::new(ErrorKind::Io, failure).with_source(cause)),
    }
}

fn read(path: &Path) -> Result<Kubeconfig> {
    let text = text_of(path, MAX_KUBECONFIG_BYTES)?;
    if text.contains('\0') {
        let message = "it has NUL bytes, as UTF-16 without a byte order mark does";
        return Err(
            Error::new(ErrorKind::InvalidInput, message).with_advice("save the file as UTF-8")
        );
    }
    let mut file = Kubeconfig::from_yaml(&text).map_err(invalid)?;
    if let Some(folder) = path.parent() {
        anchor_paths(&mut file, folder);
    }
    Ok(file)
}

/// A relative path starts from the kubeconfig's folder. A plugin's bare name is sought in `PATH`.
fn anchor_paths(file: &mut Kubeconfig, folder: &Path) {
    let mut paths = Vec::new();
    for cluster in file.clusters.iter_mut().flat_map(|it| &mut it.cluster) {
        paths.push(&mut cluster.certificate_authority);
    }
    for user in file.auth_infos.iter_mut().flat_map(|it| &mut it.auth_info) {
        paths.extend([
            &mut user.client_certificate,
            &mut user.client_key,
            &mut user.token_file,
        ]);
        let command = user.exec.as_mut().map(|plugin| &mut plugin.command);
        paths.extend(command.filter(|it| {
            it.as_ref()
                .is_some_and(|it| it.contains(['/', MAIN_SEPARATOR]))
        }));
    }
    for path in paths {
        // To kubectl, an empty path is none.
        let given = path.take().filter(|path| !path.is_empty());
        *path = given.map(|path| folder.join(path).to_string_lossy().into_owned());
    }
}

fn cluster_of<'a>(file: &'a mut Kubeconfig, context: Option<&String>) -> Option<&'a mut Cluster> {
    let name = context.or(file.current_context.as_ref())?;
    let context = file.contexts.iter().find(|known| known.name == *name)?;
    let name = &context.context.as_ref()?.cluster;
    let named = file.clusters.iter_mut().find(|known| known.name == *name)?;
    named.cluster.as_mut()
}

fn inline_authority(cluster: &mut Cluster) -> Result<()> {
    if cluster.certificate_authority_data.is_none()
        && let Some(path) = &cluster.certificate_authority
    {
        let pem = named_file("certificate-authority", path)?;
        cluster.certificate_authority_data = Some(BASE64_STANDARD.encode(pem));
    }
    Ok(())
}

fn invalid(error: KubeconfigError) -> Error {
    let message = match error {
        // The parser's own message quotes the lines around the fault, which may hold a token.
        KubeconfigError::Parse(cause) => {
            let place = cause.location().map(|at| format!(" at line {}", at.line()));
            format!("it is not a valid kubeconfig{}", place.unwrap_or_default())
        }
        KubeconfigError::LoadContext(name) => format!("it has no context {name:?}"),
        KubeconfigError::CurrentContextNotSet => "it has no current-context".to_owned(),
        other => other.to_string(),
    };
    Error::new(ErrorKind::InvalidInput, message)
}
