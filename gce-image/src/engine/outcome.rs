//! What a build has made, and what it has left behind.

use std::fmt;

use gcp_types::internal::FormatVersion;
use serde::{Deserialize, Serialize};

use super::post::Products;
use super::{Job, PhaseTime, StepDigest};
use crate::{Artifact, Image, Resource, Reuse};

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
    format_version: FormatVersion,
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
            format_version: FormatVersion,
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
///
/// A [`Sweep`](crate::Sweep) takes a temporary one after the build's deadline, or at once if it is
/// given the [`build_id`](crate::SweepBuilder::build_id).
/// Delete by hand an image that was not under test, and a disk that was made to be kept.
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
