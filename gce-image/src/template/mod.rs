//! Packer templates, read into ordinary configs. It needs the feature `template`.
//!
//! [`Template::builder`] loads HCL2 or legacy JSON offline, and [`Template::resolve`] reads the
//! data sources and gives an [`ImageConfig`](crate::ImageConfig) for each build:
//!
//! ```
//! use gce_image::template::Template;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let emulator = gcp_emulator::Emulator::builder().guest(gcp_emulator::Guest::Recorder).start().await?;
//! # let (cloud, folder) = (emulator.cloud(), tempfile::tempdir()?);
//! # std::fs::write(folder.path().join("web.pkr.hcl"), r#"
//! # variable "project" {}
//! # source "googlecompute" "web" {
//! #   project_id = var.project
//! #   zone = "us-central1-a"
//! #   source_image_family = "debian-12"
//! #   ssh_username = "packer"
//! # }
//! # build { sources = ["source.googlecompute.web"] }
//! # "#)?;
//! let template = Template::builder().path(folder.path()).var("project", "demo-project").load()?;
//! for build in template.resolve(Some(&cloud)).await? {
//!     let outcome = build.start().finish().await?;
//!     assert!(outcome.to_string().contains("/images/packer-"));
//! }
//! # Ok(()) }
//! ```
//!
//! - [`Registry`] adds provisioners, post-processors and [`DataSource`]s of your own, which read
//!   their [`Settings`].
//! - [`Restrictions`] and a [`Policy`] bound a template that someone else has written.
//!
//! The repository's `docs/templates.md` is the guide. `docs/packer-options.md` lists every option
//! with its Rust setter, and `docs/from-packer.md` the differences from Packer.

#[cfg(test)]
mod accepted_options;
mod assemble;
mod data;
mod description;
mod eval;
mod fault;
mod functions;
mod go_template;
mod hcl;
mod host;
mod json;
mod late;
mod legacy;
mod load;
mod place;
pub(crate) mod policy;
mod post;
mod registry;
mod report;
mod resolve;
mod root;
mod secrets;
mod settings;
mod source;
mod steps;
mod syntax;
mod value;

use std::sync::Arc;

use gcp_types::{Diagnostics, Error, ErrorKind, Result};
use serde::Serialize;

pub use data::DataSource;
pub use load::{Restrictions, TemplateBuilder};
pub use policy::{Policy, Use};
pub use registry::Registry;
pub use resolve::ResolvedBuild;
pub use settings::Settings;

/// The limits on nesting are set so that this is enough. Only what is used takes memory.
const STACK_BYTES: usize = 64 << 20;

/// A Packer template that has passed every check that needs no network.
#[derive(Clone, Debug)]
pub struct Template {
    format: Arc<dyn description::Format>,
    assembler: Arc<assemble::Assembler>,
    builds: Vec<TemplateBuild>,
    warnings: Diagnostics,
}

impl Template {
    /// The selected `googlecompute` builds.
    pub fn builds(&self) -> &[TemplateBuild] {
        &self.builds
    }

    /// What was skipped or is amiss, but stops no build.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }
}

/// What a template says of one build. Sensitive values are masked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TemplateBuild {
    name: String,
    options: serde_json::Value,
    skipped: Vec<String>,
}

impl TemplateBuild {
    /// Its name as Packer prints it, such as `googlecompute.web`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// An object of its source's options, by Packer's names. A value that awaits a data source is
    /// the string `<unknown>`.
    pub fn options(&self) -> &serde_json::Value {
        &self.options
    }

    /// The type of each provisioner and post-processor that was left out as you asked.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }
}

/// Evaluation recurses, and the caller's thread may have little stack.
fn on_a_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    let failed = || Error::new(ErrorKind::Other, "the template could not be evaluated");
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let started = thread.spawn_scoped(scope, work);
        let joined = started.map_err(|cause| failed().with_source(cause))?.join();
        joined.map_err(|_| failed().with_detail("a plugin's factory or the evaluator panicked"))
    })
}

async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let ended = tokio::task::spawn_blocking(|| on_a_deep_stack(work)).await;
    ended.map_err(|cause| {
        Error::new(ErrorKind::Cancelled, "the runtime is ending").with_source(cause)
    })?
}
