//! The labels that make an image an entry of the cache.

use std::fmt;
use std::time::Duration;

use gcp_types::Labels;
use jiff::Timestamp;

use super::Summary;
use crate::google::FoundImage;
use crate::ownership::{BuildId, EXPIRES_LABEL, KEPT_LABEL};

/// Holds the scheme's version and the entry's [`Kind`]. What the other labels mean depends on it.
pub(crate) const CACHE_LABEL: &str = "gce-image-cache";
const KEY_LABEL: &str = "gce-image-key";
const ORIGIN_LABEL: &str = "gce-image-origin";
const INPUTS_LABEL: &str = "gce-image-inputs";
const VERIFIED_LABEL: &str = "gce-image-verified";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Image,
    Checkpoint,
    /// An image without a key, which is never a hit. To deprecate it withdraws its checkpoints.
    Uncached,
}

impl Kind {
    pub(super) fn of_label(word: &str) -> Option<Self> {
        let mut kinds = [Self::Image, Self::Checkpoint, Self::Uncached].into_iter();
        kinds.find(|kind| kind.label() == word)
    }

    /// A change to what any of the labels means needs a new version here.
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Image => "v1-image",
            Self::Checkpoint => "v1-checkpoint",
            Self::Uncached => "v1-uncached",
        }
    }
}

/// The build that booted the source image. Copies and resumed builds hand it on, so it dates the
/// oldest work in an image, and tells which images share that work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    began: Timestamp,
    build: String,
}

impl Origin {
    pub(crate) fn now(build: &BuildId) -> Self {
        Self {
            began: Timestamp::now(),
            build: build.to_string(),
        }
    }

    fn read(text: &str) -> Option<Self> {
        let (second, build) = text.split_once('-')?;
        Some(Self {
            began: Timestamp::from_second(second.parse().ok()?).ok()?,
            build: build.to_owned(),
        })
    }

    pub(crate) fn build(&self) -> &str {
        &self.build
    }

    /// In whole seconds, and zero if its machine's clock was ahead of ours.
    pub(crate) fn age(&self, now: Timestamp) -> Duration {
        let seconds = now.as_second() - self.began.as_second();
        Duration::from_secs(seconds.try_into().unwrap_or_default())
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.began.as_second(), self.build)
    }
}

/// What an entry's labels say.
#[derive(Clone, Debug)]
pub(crate) struct Tag {
    pub(crate) kind: Kind,
    pub(crate) key: String,
    pub(crate) origin: Origin,
    pub(crate) inputs: Summary,
    /// The digest of the checks that the image has passed.
    pub(crate) verified: Option<String>,
}

impl Tag {
    pub(crate) fn uncached(origin: Origin) -> Self {
        Self {
            kind: Kind::Uncached,
            key: String::new(),
            origin,
            inputs: Summary::new("", "", "", &[]),
            verified: None,
        }
    }

    /// `None` for another version's labels, and for those that no build would write.
    pub(crate) fn read(labels: &Labels) -> Option<Self> {
        let kind = Kind::of_label(labels.get(CACHE_LABEL)?)?;
        let origin = Origin::read(labels.get(ORIGIN_LABEL)?)?;
        if kind == Kind::Uncached {
            return Some(Self::uncached(origin));
        }
        Some(Self {
            kind,
            key: labels.get(KEY_LABEL)?.to_owned(),
            origin,
            inputs: Summary::read(labels.get(INPUTS_LABEL)?)?,
            verified: labels.get(VERIFIED_LABEL).map(str::to_owned),
        })
    }

    pub(crate) fn labels(&self) -> Labels {
        let mut labels = Labels::new();
        labels.insert(CACHE_LABEL, self.kind.label());
        labels.insert(ORIGIN_LABEL, self.origin.to_string());
        if self.kind == Kind::Uncached {
            return labels;
        }
        labels.insert(KEY_LABEL, &self.key);
        labels.insert(INPUTS_LABEL, self.inputs.to_string());
        labels.extend(self.verified.iter().map(|checks| (VERIFIED_LABEL, checks)));
        labels
    }
}

/// An image that a build has offered to later ones.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) found: FoundImage,
    pub(crate) tag: Tag,
}

impl Entry {
    /// An image under test, or one kept after failing it, is no entry whatever else it carries.
    pub(crate) fn read(found: &FoundImage) -> Option<Self> {
        let labels = &found.labels;
        let is_published = labels
            .get(EXPIRES_LABEL)
            .or(labels.get(KEPT_LABEL))
            .is_none();
        let tag = Tag::read(labels).filter(|_| is_published)?;
        let found = found.clone();
        Some(Self { found, tag })
    }

    pub(super) fn is_deprecated(&self) -> bool {
        !matches!(self.found.deprecation.as_str(), "" | "ACTIVE")
    }

    pub(super) fn is_same_image_as(&self, other: &Self) -> bool {
        (self.tag.kind, other.tag.kind) == (Kind::Image, Kind::Image)
            && self.tag.key == other.tag.key
    }

    /// Whether it is newer than `older` and named as its replacement. A rollback names an older one.
    pub(super) fn supersedes(&self, older: &Self) -> bool {
        let link = older.found.replacement.as_deref();
        self.found.created > older.found.created
            && link.is_some_and(|link| link.ends_with(self.found.image.path().as_str()))
    }

    /// Whether it has taken the place of `older` in a family.
    pub(super) fn follows(&self, older: &Self) -> bool {
        let (ours, theirs) = (&self.found.image, &older.found.image);
        self.found.is_current()
            && ours.family().is_some()
            && (ours.project(), ours.family()) == (theirs.project(), theirs.family())
            && self.found.created > older.found.created
    }
}
