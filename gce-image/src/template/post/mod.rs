//! Packer's post-processors, read into the typed ones.

#[cfg(test)]
mod tests;
mod transfer;

use std::sync::Arc;

use gcp_types::{Diagnostics, Result, Secret, async_trait};

use super::steps::{BuildNames, shell_local};
use super::{Settings, Use};
use crate::{Artifact, ImageConfig, Manifest, PostContext, PostProcessor};

const ARTIFICE: &str = "artifice";
const EXPORT: &str = "googlecompute-export";
const IMPORT: &str = "googlecompute-import";
const MANIFEST: &str = "manifest";
const SHELL_LOCAL: &str = "shell-local";
pub(crate) const KINDS: &[&str] = &[ARTIFICE, EXPORT, IMPORT, MANIFEST, SHELL_LOCAL];

/// Reads what every post-processor has, be it built in or not.
pub(crate) fn read_common(settings: &mut Settings<'_>) {
    // It is only for `-except`, which the formats have carried out.
    settings.text("name");
}

pub(crate) fn decode(
    kind: &str,
    settings: &mut Settings<'_>,
    build: &BuildNames,
) -> Option<Arc<dyn PostProcessor>> {
    let keeps_input = settings.flag("keep_input_artifact");
    // As in Packer, those that hand their input on keep it whatever the template says.
    let (processor, keeps_input): (Box<dyn PostProcessor>, _) = match kind {
        ARTIFICE => (Box::new(artifice(settings)?), keeps_input.unwrap_or(true)),
        EXPORT => (
            Box::new(transfer::export(settings)?),
            keeps_input.unwrap_or(false),
        ),
        IMPORT => (Box::new(transfer::import(settings)?), true),
        MANIFEST => (Box::new(manifest(settings, build)?), true),
        SHELL_LOCAL => (Box::new(shell_local::read(settings, build)?), true),
        _ => return None,
    };
    Some(Arc::new(AsInPacker {
        processor,
        keeps_input,
    }))
}

fn artifice(settings: &mut Settings<'_>) -> Option<Artifact> {
    settings.require("files");
    let files = settings.paths("files")?;
    if files.is_empty() {
        settings.invalid("files", "name at least one");
    }
    Some(Artifact::from_files(files))
}

fn manifest(settings: &mut Settings<'_>, build: &BuildNames) -> Option<Manifest> {
    let output = settings.text("output");
    let output = settings.local_path(
        "output",
        output.as_deref().unwrap_or("packer-manifest.json"),
    );
    // Packer writes a source's own name, without its type.
    let name = build
        .name
        .strip_prefix("googlecompute.")
        .unwrap_or(&build.name);
    let manifest = Manifest::builder()
        .build_name(name)
        .run_id(&settings.host.run_id)
        .maybe_strip_path(settings.flag("strip_path"))
        .maybe_strip_time(settings.flag("strip_time"))
        .maybe_custom_data(settings.text_map("custom_data"));
    checked(settings, manifest.output(output?).build(), &[])
}

/// Gives `processor` if it is valid. `names` is as for [`Settings::passes`].
pub(super) fn checked<P: PostProcessor>(
    settings: &mut Settings<'_>,
    processor: P,
    names: &[(&str, &str)],
) -> Option<P> {
    let is_sound = settings.passes(names, |problems| processor.validate(problems));
    is_sound.then_some(processor)
}

/// Adds `keep_input_artifact`, and skips the work after a build that made no image.
#[derive(Debug)]
struct AsInPacker {
    processor: Box<dyn PostProcessor>,
    keeps_input: bool,
}

#[async_trait]
impl PostProcessor for AsInPacker {
    fn name(&self) -> String {
        self.processor.name()
    }

    async fn process(&self, input: &Artifact, context: &mut PostContext) -> Result<Artifact> {
        if context.facts().image().is_none() {
            let name = self.name();
            context.log.warn(&format!(
                "skipped the post-processor ({name}), since no image was made"
            ));
            return Ok(input.clone());
        }
        context.discards_input = !self.keeps_input;
        self.processor.process(input, context).await
    }

    fn validate(&self, problems: &mut Diagnostics) {
        self.processor.validate(problems);
    }

    fn secrets(&self) -> Vec<Secret> {
        self.processor.secrets()
    }

    fn uses(&self, build: &ImageConfig) -> Vec<Use> {
        self.processor.uses(build)
    }
}

/// Takes the place of a type that the caller skips. Without it its sequence might be gone, and no
/// longer keep the image that another sequence gives up.
#[derive(Debug)]
pub(super) struct Skipped(pub(super) String);

#[async_trait]
impl PostProcessor for Skipped {
    fn name(&self) -> String {
        format!("skip {}", self.0)
    }

    async fn process(&self, input: &Artifact, _: &mut PostContext) -> Result<Artifact> {
        Ok(input.clone())
    }
}
