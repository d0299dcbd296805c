use std::fmt;

use gcp_types::internal::FormatVersion;
use gcp_types::{Error, ErrorKind};
use serde::Serialize;

use super::Job;
use super::outcome::Remains;
use crate::ownership::BuildId;
use crate::{Image, Leftover, Phase, Resource};

/// Why a build failed, and what it could not delete.
///
/// It prints as the failure, its advice, and then the leftovers with the way to delete them. It
/// converts into an [`Error`] with the same text, whose advice holds the leftovers.
///
/// As JSON it has `format_version`, `build_id`, `phase`, `step`, `error`, `image`, `kept_image`,
/// `kept_disks` and `leftovers`.
#[derive(Clone, Serialize)]
pub struct BuildError {
    format_version: FormatVersion,
    build_id: Option<String>,
    phase: Option<Phase>,
    step: Option<usize>,
    error: Error,
    image: Option<Box<Image>>,
    kept_image: Option<Box<Image>>,
    kept_disks: Vec<Resource>,
    leftovers: Vec<Leftover>,
}

impl BuildError {
    pub(super) fn new(job: &Job, error: Error, phase: Phase, remains: Remains) -> Self {
        Self {
            phase: Some(phase),
            step: job.current_step.get(),
            kept_image: remains.kept_image.map(Box::new),
            kept_disks: remains.kept_disks,
            leftovers: remains.leftovers,
            ..remains.notes.iter().fold(error, Error::with_detail).into()
        }
    }

    pub(super) fn with_image(mut self, image: Option<Image>) -> Self {
        self.image = image.map(Box::new);
        self
    }

    pub(super) fn of_build(mut self, id: &BuildId) -> Self {
        self.build_id = Some(id.to_string());
        self
    }

    /// The same as [`Build::id`](crate::Build::id). A build that a set never started has none.
    pub fn build_id(&self) -> Option<&str> {
        self.build_id.as_deref()
    }

    /// The part of the build that failed, if the build had begun.
    pub fn phase(&self) -> Option<Phase> {
        self.phase
    }

    /// The number of the step, check or post-processor that was running, as its events give it.
    /// The [`phase`](Self::phase) tells which of the three it is.
    pub fn step(&self) -> Option<usize> {
        self.step
    }

    /// What went wrong first.
    pub fn kind(&self) -> ErrorKind {
        self.error.kind()
    }

    /// That failure, with Google's code and our advice, and without the leftovers.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The finished image, if only a post-processor has failed. It stays.
    pub fn image(&self) -> Option<&Image> {
        self.image.as_deref()
    }

    /// The attached disks that were made to be kept, and the disk of a capture that failed after
    /// `force` had deleted the old image. No sweep takes them, unless the error says so.
    pub fn kept_disks(&self) -> &[Resource] {
        &self.kept_disks
    }

    /// The image that failed its checks under `keep_on_error`, or one that passed them but could
    /// not take the name of the image that `force` had deleted. It is in no family, and no sweep
    /// takes it, unless the error says so.
    pub fn kept_image(&self) -> Option<&Image> {
        self.kept_image.as_deref()
    }

    /// What clean-up could not delete, or left for debugging.
    pub fn leftovers(&self) -> &[Leftover] {
        &self.leftovers
    }

    fn in_full(&self) -> Error {
        with_leftovers(self.error.clone(), self.build_id(), &self.leftovers)
    }
}

/// Lists a build's leftovers below the advice of `error`, which is not about them.
pub(crate) fn with_leftovers(
    error: Error,
    build_id: Option<&str>,
    leftovers: &[Leftover],
) -> Error {
    let Some(id) = build_id.filter(|_| !leftovers.is_empty()) else {
        return error;
    };
    let earlier = error.advice().map(|advice| format!("{advice}\nhelp: "));
    let mut advice = earlier.unwrap_or_default();
    advice += &format!("a Sweep with build_id {id} deletes what is temporary among these:");
    for leftover in leftovers {
        advice += &format!("\n  {leftover}");
    }
    error.with_advice(advice)
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.in_full(), f)
    }
}

impl fmt::Debug for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.in_full(), f)
    }
}

impl std::error::Error for BuildError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}

impl From<Error> for BuildError {
    fn from(error: Error) -> Self {
        Self {
            format_version: FormatVersion,
            build_id: None,
            phase: None,
            step: None,
            error,
            image: None,
            kept_image: None,
            kept_disks: Vec::new(),
            leftovers: Vec::new(),
        }
    }
}

impl From<BuildError> for Error {
    fn from(failure: BuildError) -> Self {
        failure.in_full()
    }
}
