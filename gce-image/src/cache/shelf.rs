//! Chooses among one owner's entries. Nothing here does I/O.

use std::cmp::Reverse;
use std::time::Duration;

use jiff::Timestamp;

use super::{CACHE_LABEL, CacheMiss, Entry, Kind, Summary};
use crate::google::FoundImage;

/// What an entry must be to spare a build some work.
#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    pub(crate) kind: Kind,
    pub(crate) key: String,
    pub(crate) inputs: Summary,
    pub(crate) checks: Checks,
    pub(crate) max_age: Duration,
}

/// The checks that an image must have passed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Checks {
    #[default]
    None,
    Digest(String),
    /// One of them cannot name its inputs, so no earlier pass counts.
    Unknown,
}

impl Checks {
    pub(crate) fn digest(&self) -> Option<&str> {
        match self {
            Self::Digest(digest) => Some(digest),
            Self::None | Self::Unknown => None,
        }
    }
}

impl Wanted {
    pub(crate) fn has_key_of(&self, entry: &Entry) -> bool {
        entry.tag.kind == self.kind && entry.tag.key == self.key
    }

    /// What speaks against an entry that has the right key, apart from its kin.
    pub(crate) fn judge(&self, entry: &Entry, now: Timestamp) -> Result<(), CacheMiss> {
        let (image, age) = (entry.found.image.clone(), entry.tag.origin.age(now));
        let has_passed = match &self.checks {
            Checks::None => true,
            Checks::Digest(digest) => entry.tag.verified.as_ref() == Some(digest),
            Checks::Unknown => false,
        };
        if entry.is_deprecated() {
            Err(CacheMiss::Deprecated { image })
        } else if !entry.found.is_ready() {
            Err(CacheMiss::NotReady { image })
        } else if age >= self.max_age {
            let age = age.into();
            Err(CacheMiss::TooOld { image, age })
        } else if !has_passed {
            Err(CacheMiss::NotVerified { image })
        } else {
            Ok(())
        }
    }
}

#[derive(Debug)]
pub(crate) struct Shelf {
    /// The freshest work first, and of the same work the newest image.
    entries: Vec<Entry>,
    has_other_version: bool,
    now: Timestamp,
}

impl Shelf {
    pub(crate) fn new(images: &[FoundImage], now: Timestamp) -> Self {
        let mut entries: Vec<_> = images.iter().filter_map(Entry::read).collect();
        entries.sort_by_key(|entry| (entry.tag.origin.age(now), Reverse(entry.found.created)));
        let mut words = images.iter().filter_map(|it| it.labels.get(CACHE_LABEL));
        Self {
            entries,
            has_other_version: words.any(|word| Kind::of_label(word).is_none()),
            now,
        }
    }

    /// The entries that may be used, the best first and at least one.
    ///
    /// Where none has the key, the miss is explained by the most similar entry among those that
    /// `kinship` rates highest.
    pub(crate) fn find<Rank: Ord>(
        &self,
        wanted: &Wanted,
        kinship: impl Fn(&FoundImage) -> Rank,
    ) -> Result<Vec<&Entry>, CacheMiss> {
        let (mut usable, mut first_miss) = (Vec::new(), None);
        for entry in self.entries.iter().filter(|entry| wanted.has_key_of(entry)) {
            let verdict = wanted.judge(entry, self.now);
            match verdict.and_then(|()| self.check_not_withdrawn(entry)) {
                Ok(()) => usable.push(entry),
                Err(miss) => first_miss = first_miss.or(Some(miss)),
            }
        }
        match usable.is_empty() {
            true => Err(first_miss.unwrap_or_else(|| self.explain(wanted, kinship))),
            false => Ok(usable),
        }
    }

    /// To deprecate an image withdraws its copies and its checkpoints too, or they would undo a
    /// rollback. That does not hold once the same work has followed it in its family, which is how
    /// routine upkeep leaves things. After a rollback, only the very same image counts as such.
    fn check_not_withdrawn(&self, entry: &Entry) -> Result<(), CacheMiss> {
        let holds_it = |other: &&Entry| {
            other.tag.kind != Kind::Checkpoint
                && other.tag.origin == entry.tag.origin
                && (entry.tag.kind == Kind::Checkpoint || other.is_same_image_as(entry))
        };
        let kin: Vec<_> = self.entries.iter().filter(holds_it).collect();
        let mut deprecated = kin.iter().filter(|other| other.is_deprecated());
        let is_excused = |old: &Entry| {
            let is_routine = self.entries.iter().any(|new| new.supersedes(old));
            (kin.iter()).any(|new| new.follows(old) && (is_routine || new.is_same_image_as(old)))
        };
        match deprecated.find(|old| !is_excused(old)) {
            Some(withdrawn) => Err(CacheMiss::Deprecated {
                image: withdrawn.found.image.clone(),
            }),
            None => Ok(()),
        }
    }

    fn explain<Rank: Ord>(
        &self,
        wanted: &Wanted,
        kinship: impl Fn(&FoundImage) -> Rank,
    ) -> CacheMiss {
        let is_comparable = |entry: &&Entry| {
            entry.tag.kind == wanted.kind
                && (wanted.kind == Kind::Image
                    || entry.tag.inputs.step_count() == wanted.inputs.step_count())
        };
        let compared = self.entries.iter().filter(is_comparable);
        let compared = compared.map(|it| (&it.found, wanted.inputs.difference(&it.tag.inputs)));
        match compared.max_by_key(|(it, difference)| (kinship(it), *difference, it.created)) {
            Some((nearest, difference)) => difference.since(nearest.image.clone()),
            None if self.has_other_version => CacheMiss::OtherVersion {},
            None => CacheMiss::NoEntry {},
        }
    }
}
