//! How a build ended.

use std::fmt;

use gcp_types::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

use super::post::Products;
use super::{Job, PhaseTime, StepDigest};
use crate::{Artifact, Image, Resource, Reuse};

const FORMAT_VERSION: u32 = 1;

/// What still exists of a build after its clean-up, apart from the image.
#[derive(Debug, Default)]
pub(super) struct Remains {
    pub(super) leftovers: Vec<Leftover>,
    pub(super) kept_disks: Vec<Resource>,
    pub(super) kept_image: Option<Image>,
    /// Lines for the build's error.
    pub(super) notes: Vec<String>,
}

/// What a successful build made. It prints as the image's path, then any artifacts and leftovers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    format_version: u32,
    build_id: String,
    source_image: Image,
    #[serde(default)]
    steps: Vec<StepDigest>,
    #[serde(default)]
    phases: Vec<PhaseTime>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reuse: Option<Reuse>,
    image: Option<Image>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    artifacts: Vec<Artifact>,
    kept_disks: Vec<Resource>,
    leftovers: Vec<Leftover>,
}

impl Outcome {
    pub(super) fn new(
        job: &Job,
        source_image: Image,
        products: Products,
        remains: Remains,
    ) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            build_id: job.ownership.id().to_string(),
            source_image,
            steps: job.step_digests(),
            phases: job.record.phases(),
            reuse: job.record.reuse(),
            image: products.image,
            artifacts: products.artifacts,
            kept_disks: remains.kept_disks,
            leftovers: remains.leftovers,
        }
    }

    /// The new image, which is `READY`. It is `None` only with `skip_create_image`, or if a
    /// template's `keep_input_artifact` had it deleted.
    pub fn image(&self) -> Option<&Image> {
        self.image.as_ref()
    }

    /// What the post-processors made, in order.
    pub fn artifacts(&self) -> &[Artifact] {
        &self.artifacts
    }

    /// The image that the build started from.
    pub fn source_image(&self) -> &Image {
        &self.source_image
    }

    /// The config's steps in order, each with the digest of its inputs.
    pub fn steps(&self) -> &[StepDigest] {
        &self.steps
    }

    /// The phases that the build went through, in the order in which they first began. Their times
    /// add up to the build's.
    pub fn phases(&self) -> &[PhaseTime] {
        &self.phases
    }

    /// What the build took from the cache, if anything.
    pub fn reuse(&self) -> Option<&Reuse> {
        self.reuse.as_ref()
    }

    /// The same as [`Build::id`](crate::Build::id).
    pub fn build_id(&self) -> &str {
        &self.build_id
    }

    /// The attached disks that were made to be kept.
    pub fn kept_disks(&self) -> &[Resource] {
        &self.kept_disks
    }

    /// What clean-up could not delete.
    pub fn leftovers(&self) -> &[Leftover] {
        &self.leftovers
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.image {
            Some(image) => image.fmt(f)?,
            None => f.write_str("no image, as asked")?,
        }
        for artifact in &self.artifacts {
            write!(f, "\n{artifact}")?;
        }
        self.leftovers
            .iter()
            .try_for_each(|leftover| write!(f, "\n{leftover}"))
    }
}

/// A resource that a build may have made, and could not confirm to be gone. It may cost money.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leftover {
    resource: Resource,
    reason: String,
}

impl Leftover {
    pub(crate) fn new(resource: Resource, reason: &str) -> Self {
        Self {
            resource,
            reason: reason.to_owned(),
        }
    }

    /// What to look for and delete.
    pub fn resource(&self) -> &Resource {
        &self.resource
    }

    /// Why clean-up gave up.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl fmt::Display for Leftover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} may be left behind: {}",
            self.resource.path(),
            self.reason
        )
    }
}

/// Why a build failed, and what it could not delete.
///
/// It converts into an [`Error`] whose text names the leftovers too.
#[derive(Clone)]
pub struct BuildError {
    error: Error,
    kept_image: Option<Box<Image>>,
    kept_disks: Vec<Resource>,
    leftovers: Vec<Leftover>,
}

impl BuildError {
    pub(super) fn new(error: Error, remains: Remains) -> Self {
        let error = remains.notes.iter().fold(error, Error::with_detail);
        Self {
            error: remains.leftovers.iter().fold(error, Error::with_detail),
            kept_image: remains.kept_image.map(Box::new),
            kept_disks: remains.kept_disks,
            leftovers: remains.leftovers,
        }
    }

    /// What went wrong first.
    pub fn kind(&self) -> ErrorKind {
        self.error.kind()
    }

    /// That failure, with Google's code and our advice.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The attached disks that were made to be kept, and the disk of a capture that failed after
    /// `force` had deleted the old image. No sweep takes them, unless the error says so.
    pub fn kept_disks(&self) -> &[Resource] {
        &self.kept_disks
    }

    /// The image that failed its checks under `keep_on_failure`, or one that passed them but could
    /// not take the name of the image that `force` had deleted. It is in no family, and no sweep
    /// takes it, unless the error says so.
    pub fn kept_image(&self) -> Option<&Image> {
        self.kept_image.as_deref()
    }

    /// What clean-up could not delete, or left for debugging.
    pub fn leftovers(&self) -> &[Leftover] {
        &self.leftovers
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl fmt::Debug for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl std::error::Error for BuildError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}

impl From<Error> for BuildError {
    fn from(error: Error) -> Self {
        Self::new(error, Remains::default())
    }
}

impl From<BuildError> for Error {
    fn from(failure: BuildError) -> Self {
        failure.error
    }
}
