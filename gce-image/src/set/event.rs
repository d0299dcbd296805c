use std::fmt;

use gcp_types::{ErrorKind, ResourceName};
use serde::{Deserialize, Serialize};

use super::report::BuildResult;
use crate::{Event, Image};

/// Something that happened to one build of a set. It prints as a line that starts with its name.
///
/// A build has `Started`, any `Progress`, and `Succeeded` or `Failed`; or else only `Skipped`. As
/// JSON it is an object whose `type` is the variant's name in kebab case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SetEvent {
    /// The build has begun.
    #[non_exhaustive]
    Started {
        /// Its name in the set.
        build: ResourceName,
        /// Its [id](crate::Build::id).
        id: String,
    },
    /// The build has an event of its own.
    #[non_exhaustive]
    Progress {
        /// Its name in the set.
        build: ResourceName,
        /// What happened.
        event: Event,
    },
    /// The build has succeeded and cleaned up.
    #[non_exhaustive]
    Succeeded {
        /// Its name in the set.
        build: ResourceName,
        /// The same as [`Outcome::image`](crate::Outcome::image).
        image: Option<Image>,
    },
    /// The build has failed or was cancelled, and its clean-up has ended.
    #[non_exhaustive]
    Failed {
        /// Its name in the set.
        build: ResourceName,
        /// What went wrong.
        kind: ErrorKind,
        /// The first line of its error.
        message: String,
    },
    /// The build will not be started.
    #[non_exhaustive]
    Skipped {
        /// Its name in the set.
        build: ResourceName,
        /// Why not.
        reason: String,
    },
}

impl SetEvent {
    pub(super) fn ended(build: ResourceName, result: &BuildResult) -> Self {
        match result {
            Ok(outcome) => Self::Succeeded {
                build,
                image: outcome.image().cloned(),
            },
            Err(failure) => Self::Failed {
                build,
                kind: failure.kind(),
                message: first_line(failure.error().message()).to_owned(),
            },
        }
    }

    /// The build's name in the set.
    pub fn build(&self) -> &ResourceName {
        match self {
            Self::Started { build, .. }
            | Self::Progress { build, .. }
            | Self::Succeeded { build, .. }
            | Self::Failed { build, .. }
            | Self::Skipped { build, .. } => build,
        }
    }
}

impl fmt::Display for SetEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.build())?;
        match self {
            Self::Started { id, .. } => write!(f, "started as {id}"),
            Self::Progress { event, .. } => event.fmt(f),
            Self::Succeeded { image, .. } => match image {
                Some(image) => write!(f, "succeeded with {image}"),
                None => f.write_str("succeeded"),
            },
            Self::Failed { message, .. } => write!(f, "failed: {message}"),
            Self::Skipped { reason, .. } => write!(f, "not started: {reason}"),
        }
    }
}

pub(super) fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}
