//! The build cache. Its entries are images, and all that it knows is in their labels.

mod entry;
mod key;
mod miss;
mod prune;
mod shelf;
mod summary;

use std::time::Duration;

use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, GoDuration, Input, ProjectId};
use serde::{Deserialize, Serialize};

pub(crate) use entry::{CACHE_LABEL, Entry, Kind, Origin, Tag};
pub use key::Inputs;
pub(crate) use key::{Chain, Digest, Resolved, digest_of_steps};
pub use miss::CacheMiss;
pub use prune::{Prune, PruneBuilder, PruneReport, PrunedCheckpoint};
pub(crate) use shelf::{Checks, Shelf, Wanted};
pub(crate) use summary::Summary;

use crate::Image;

/// Lets a build reuse the images and checkpoints of earlier builds that had the same owner and the
/// same inputs, and offer its own to later ones. `.cache(Cache::default())` turns it on.
///
/// | In the key | Not in the key |
/// |---|---|
/// | The source image and the owner | The image's name, family, project, description and labels |
/// | Each step's [`Inputs`]: its scripts, files and variables, secret ones too | Steps' names, timeouts and retries |
/// | The machine, disks, networks and login, as far as the guest can tell | Zones, scheduling and the route |
/// | The image's licences, features, architecture and keys | What the guest fetches for itself |
///
/// **A script that upgrades packages does not run again until
/// [`max_age`](CacheBuilder::max_age) has passed.** For a nightly build set that below a day, or
/// each night publishes the same content under a new name. A token that changes with each build
/// does the opposite, and never hits.
///
/// - A hit under a new name is a copy, with the labels and the family that you ask for.
/// - With [`Verify`](crate::Verify), only an image that has passed the same checks is a hit, and it
///   is not tested again.
/// - To deprecate an image withdraws its copies and checkpoints too, as a rollback needs. That does
///   not hold once a newer image with the same work has followed it in its family, so
///   [`FamilyUpkeep`](crate::FamilyUpkeep) leaves a family's newest a hit.
#[derive(Clone, Debug, bon::Builder)]
pub struct Cache {
    /// How long work may be reused, counted from the start of the build that booted the source
    /// image. The default is 7 days. With zero the build reuses nothing, and renews the cache.
    #[builder(into, default = "168h")]
    max_age: Input<GoDuration>,
    /// Projects whose images may be copied, beside the build's and the new image's.
    #[builder(default, with = |projects: impl IntoIterator<Item = impl Into<Input<ProjectId>>>| {
        projects.into_iter().map(Into::into).collect()
    })]
    other_projects: Vec<Input<ProjectId>>,
}

impl Default for Cache {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl Cache {
    pub(crate) fn max_age(&self) -> Duration {
        self.max_age.get().map_or(Duration::ZERO, |age| age.get())
    }

    pub(crate) fn other_projects(&self) -> impl Iterator<Item = &ProjectId> {
        self.other_projects.iter().filter_map(Input::get)
    }
}

impl Validate for Cache {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("max_age", &self.max_age);
        problems.check("other_projects", &self.other_projects);
    }
}

/// What a build took from the [`Cache`].
///
/// As JSON it is an object whose `how` is the variant's name in kebab case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "how", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reuse {
    /// Its result is an image that another build made. It stays as that build left it.
    #[non_exhaustive]
    Returned {
        /// That image.
        image: Image,
    },
    /// Its result is a copy, and no VM was started.
    #[non_exhaustive]
    Copied {
        /// The image that was copied.
        image: Image,
    },
    /// Its VM started from a checkpoint.
    #[non_exhaustive]
    Resumed {
        /// The checkpoint.
        image: Image,
        /// How many steps that spared.
        steps_done: usize,
    },
}

impl std::fmt::Display for Reuse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Returned { image } => write!(f, "using {image} as it is"),
            Self::Copied { image } => write!(f, "copying {image}"),
            Self::Resumed { image, steps_done } => {
                write!(f, "going on after step {steps_done} from {image}")
            }
        }
    }
}
