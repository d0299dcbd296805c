//! Packer's `file` provisioner.

use std::sync::Arc;

use gcp_types::{DiagnosticCode, Diagnostics, Result, async_trait};

use super::confined::{Reach, confine};
use super::{BuildNames, checked};
use crate::template::Settings;
use crate::template::fault::Fault;
use crate::{File, Inputs, Provisioner, StepContext};

pub(crate) fn decode(settings: &mut Settings<'_>, _: &BuildNames) -> Option<Arc<dyn Provisioner>> {
    let destination = settings.required_text("destination");
    let is_generated = settings.flag("generated").unwrap_or_default();
    let is_download = is_download(settings);
    let content = settings.text("content");
    let listed = settings.texts("sources").unwrap_or_default().into_iter();
    let sources = listed.map(|source| ("sources", source));
    let sources: Vec<_> = sources
        .chain(settings.text("source").map(|one| ("source", one)))
        .collect();
    if !settings.is_known() {
        return None;
    }

    let refusal = match (&content, sources.is_empty()) {
        (None, true) => Some((
            "source",
            DiagnosticCode::MissingValue,
            "give it, sources or content",
        )),
        (Some(_), false) => Some((
            "content",
            DiagnosticCode::InvalidValue,
            "it does not go with a source",
        )),
        (Some(_), true) if is_download == Some(true) => Some((
            "content",
            DiagnosticCode::InvalidValue,
            "it cannot be downloaded",
        )),
        _ => None,
    };
    if let Some((name, code, message)) = refusal {
        settings.report(name, Fault::new(code, message));
        return None;
    }
    let (destination, is_download) = (destination?, is_download?);
    if let Some(content) = content {
        let file = File::content(content, remote_path(&destination));
        return checked(settings, file, &[("remote", "destination")]);
    }
    let copies = sources.iter().map(|(name, source)| match is_download {
        true => download(settings, name, source, &destination),
        false => upload(settings, name, source, &destination, is_generated),
    });
    let copies: Vec<_> = copies.collect();
    Some(Arc::new(Copies(copies.into_iter().collect::<Option<_>>()?)))
}

/// Under Packer the guest's shell expands `~`. Here a relative path starts at the same home.
pub(super) fn remote_path(path: &str) -> String {
    match path.strip_prefix('~') {
        Some("") => "./".to_owned(),
        Some(rest) if rest.starts_with(['/', '\\']) => format!(".{rest}"),
        _ => path.to_owned(),
    }
}

fn is_download(settings: &mut Settings<'_>) -> Option<bool> {
    match settings.text("direction").as_deref() {
        None | Some("upload") => Some(false),
        Some("download") => Some(true),
        Some(other) => {
            settings.invalid("direction", format!("{other:?} is not upload or download"));
            None
        }
    }
}

/// `name` is the setting that gave `source`.
fn upload(
    settings: &mut Settings<'_>,
    name: &str,
    source: &str,
    destination: &str,
    is_generated: bool,
) -> Option<Arc<dyn Provisioner>> {
    // Joined to the working directory, it would stand for all of that.
    if source.is_empty() {
        settings.invalid(name, r#""" is not a path"#);
        return None;
    }
    let local = settings.local_path(name, source)?;
    let file = File::upload(&local, remote_path(destination)).generated(is_generated);
    let step = confine(settings.host, Arc::new(file), Reach::Reads(vec![local]));
    checked(
        settings,
        step,
        &[("", name), ("local", name), ("remote", "destination")],
    )
}

fn download(
    settings: &mut Settings<'_>,
    name: &str,
    source: &str,
    destination: &str,
) -> Option<Arc<dyn Provisioner>> {
    let local = settings.local_path("destination", destination)?;
    let file = match source.contains(['*', '?', '[']) {
        true => File::download_matching(remote_path(source), &local),
        false => File::download(remote_path(source), &local),
    };
    let step = confine(settings.host, Arc::new(file), Reach::Writes(local));
    checked(
        settings,
        step,
        &[
            ("", "destination"),
            ("local", "destination"),
            ("remote", name),
        ],
    )
}

/// The transfers of one step, in order.
#[derive(Debug)]
struct Copies(Vec<Arc<dyn Provisioner>>);

#[async_trait]
impl Provisioner for Copies {
    fn name(&self) -> String {
        let names: Vec<_> = self.0.iter().map(|copy| copy.name()).collect();
        names.join(", ")
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        for copy in &self.0 {
            copy.provision(context).await?;
        }
        Ok(())
    }

    fn validate(&self, problems: &mut Diagnostics) {
        self.0.iter().for_each(|copy| copy.validate(problems));
    }

    async fn inputs(&self) -> Result<Option<Inputs>> {
        let mut all = Vec::new();
        for copy in &self.0 {
            all.push(copy.inputs().await?);
        }
        let all: Option<Vec<_>> = all.into_iter().collect();
        Ok(all.map(|all| Inputs::new("files").parts("copy", all)))
    }
}
