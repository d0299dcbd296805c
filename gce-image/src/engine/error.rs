use std::fmt;

use gcp_types::internal::FormatVersion;
use gcp_types::{Error, ErrorKind};
use serde::Serialize;

use super::outcome::Remains;
use crate::ownership::BuildId;
use crate::{Image, Leftover, Phase, Resource};

/// Why a build failed, and what it could not delete.
///
/// It converts into an [`Error`] whose text names the leftovers too. As JSON it has `format_version`,
/// `build_id`, `phase`, `error`, `kept_image`, `kept_disks` and `leftovers`.
#[derive(Clone, Serialize)]
pub struct BuildError {
    format_version: FormatVersion,
    build_id: Option<String>,
    phase: Option<Phase>,
    error: Error,
    kept_image: Option<Box<Image>>,
    kept_disks: Vec<Resource>,
    leftovers: Vec<Leftover>,
}

impl BuildError {
    pub(super) fn new(error: Error, phase: Option<Phase>, remains: Remains) -> Self {
        let error = remains.notes.iter().fold(error, Error::with_detail);
        Self {
            format_version: FormatVersion,
            build_id: None,
            phase,
            error: remains.leftovers.iter().fold(error, Error::with_detail),
            kept_image: remains.kept_image.map(Box::new),
            kept_disks: remains.kept_disks,
            leftovers: remains.leftovers,
        }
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
        Self::new(error, None, Remains::default())
    }
}

impl From<BuildError> for Error {
    fn from(failure: BuildError) -> Self {
        failure.error
    }
}
