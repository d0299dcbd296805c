//! What happens to an image once it is made.

mod artifact;
mod context;
mod export;
mod import;
mod manifest;
mod shell;

use std::fmt::Debug;
use std::sync::Arc;

use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, Result, Secret, async_trait};

pub use artifact::Artifact;
pub use context::{BuildFacts, PostContext};
pub use export::{Export, ExportBuilder};
pub use import::{Import, ImportBuilder};
pub use manifest::{Manifest, ManifestBuilder};

/// Work that follows a build's clean-up, such as writing a [`Manifest`].
///
/// A failure fails the build, and the image stays.
#[async_trait]
pub trait PostProcessor: Debug + Send + Sync {
    /// What events and errors call it.
    fn name(&self) -> String;

    /// Gives what it made of `input`, or else a copy of `input`. The next in its sequence gets that.
    ///
    /// The future is dropped if the build is cancelled or its deadline passes.
    async fn process(&self, input: &Artifact, context: &mut PostContext) -> Result<Artifact>;

    /// Reports what is wrong with its settings, when the config is built.
    fn validate(&self, _problems: &mut Diagnostics) {}

    /// Texts to mask in all of the build's output and errors.
    fn secrets(&self) -> Vec<Secret> {
        Vec::new()
    }

    /// What it would use in Google Cloud after `_build`, for a template's policy to judge.
    #[cfg(feature = "template")]
    fn uses(&self, _build: &crate::ImageConfig) -> Vec<crate::template::Use> {
        Vec::new()
    }
}

/// Lets several configs share one post-processor.
#[async_trait]
impl<P: PostProcessor + ?Sized> PostProcessor for Arc<P> {
    fn name(&self) -> String {
        P::name(self)
    }

    async fn process(&self, input: &Artifact, context: &mut PostContext) -> Result<Artifact> {
        P::process(self, input, context).await
    }

    fn validate(&self, problems: &mut Diagnostics) {
        P::validate(self, problems);
    }

    fn secrets(&self) -> Vec<Secret> {
        P::secrets(self)
    }

    #[cfg(feature = "template")]
    fn uses(&self, build: &crate::ImageConfig) -> Vec<crate::template::Use> {
        P::uses(self, build)
    }
}

/// Post-processors of which the first gets the image, and each other the result of the one before.
#[derive(Clone, Debug)]
#[must_use]
pub struct PostSequence(pub(crate) Vec<Arc<dyn PostProcessor>>);

impl PostSequence {
    /// Starts with the one that gets the image.
    pub fn new(first: impl PostProcessor + 'static) -> Self {
        Self(vec![Arc::new(first)])
    }

    /// Adds one that gets the result so far.
    pub fn then(mut self, next: impl PostProcessor + 'static) -> Self {
        self.0.push(Arc::new(next));
        self
    }
}

impl<P: PostProcessor + 'static> From<P> for PostSequence {
    fn from(only: P) -> Self {
        Self::new(only)
    }
}

impl Validate for PostSequence {
    fn validate(&self, problems: &mut Diagnostics) {
        for (index, processor) in self.0.iter().enumerate() {
            match index {
                0 => processor.validate(problems),
                _ => problems.within(&format!("then[{}]", index - 1), |problems| {
                    processor.validate(problems);
                }),
            }
        }
    }
}
