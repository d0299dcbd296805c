use std::fmt;

use gcp_types::GoDuration;
use serde::{Deserialize, Serialize};

use crate::Image;

/// Why the cache had no image, or no checkpoint, for a build. It prints as a clause.
///
/// A change is named against the entry that is most like the build. As JSON it is an object whose
/// `why` is the variant's name in kebab case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "why", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CacheMiss {
    /// The owner has no entry to compare with.
    #[non_exhaustive]
    NoEntry {},
    /// The owner's entries are labelled in a way that this version does not read.
    #[non_exhaustive]
    OtherVersion {},
    /// The source resolves to another image.
    #[non_exhaustive]
    SourceChanged {
        /// The entry.
        image: Image,
    },
    /// A setting that can change the disk differs.
    #[non_exhaustive]
    SettingsChanged {
        /// The entry.
        image: Image,
    },
    /// A step was changed, added or removed.
    #[non_exhaustive]
    StepChanged {
        /// The entry.
        image: Image,
        /// The first that differs, counted from 1.
        step: usize,
    },
    /// An option of the image differs that a copy could not change, such as its licences.
    #[non_exhaustive]
    ImageOptionsChanged {
        /// The entry.
        image: Image,
    },
    /// The checkpoints' places differ, or something of which the labels hold too little to name it.
    #[non_exhaustive]
    OtherChange {
        /// The entry.
        image: Image,
    },
    /// A step cannot name its inputs, so nothing from there on is cached.
    #[non_exhaustive]
    UnknownInputs {
        /// Its number.
        step: usize,
    },
    /// The matching entry is still being made, has failed or is being deleted.
    #[non_exhaustive]
    NotReady {
        /// The entry.
        image: Image,
    },
    /// The matching entry is deprecated, or holds the same work as an image that is.
    #[non_exhaustive]
    Deprecated {
        /// The deprecated image.
        image: Image,
    },
    /// The matching entry has reached the maximum age.
    #[non_exhaustive]
    TooOld {
        /// The entry.
        image: Image,
        /// The age of the oldest work in it.
        age: GoDuration,
    },
    /// The build verifies its image, and the matching entry is not known to pass the same checks.
    #[non_exhaustive]
    NotVerified {
        /// The entry.
        image: Image,
    },
    /// The only matching entry has the new image's name, but is not in the family or the storage
    /// location that is asked for, or with `force` is not the family's newest.
    #[non_exhaustive]
    Misplaced {
        /// The entry.
        image: Image,
    },
    /// The cache cannot serve this build, say because images may not be listed.
    #[non_exhaustive]
    Unusable {
        /// The cause.
        message: String,
    },
}

impl fmt::Display for CacheMiss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoEntry {} => f.write_str("this owner has no entry yet"),
            Self::OtherVersion {} => {
                f.write_str("this owner's entries are labelled for another version of the cache")
            }
            Self::SourceChanged { image } => write!(f, "{} had another source", image.name()),
            Self::SettingsChanged { image } => write!(f, "{} had other settings", image.name()),
            Self::StepChanged { image, step } => {
                write!(f, "step {step} has changed since {}", image.name())
            }
            Self::ImageOptionsChanged { image } => {
                write!(f, "{} had other image options", image.name())
            }
            Self::OtherChange { image } => write!(
                f,
                "{} had other checkpoints, or differs in a way that its labels do not tell",
                image.name()
            ),
            Self::UnknownInputs { step } => write!(f, "step {step} cannot name its inputs"),
            Self::NotReady { image } => write!(f, "{} is not ready", image.name()),
            Self::Deprecated { image } => {
                write!(f, "{}, which holds that work, is deprecated", image.name())
            }
            Self::TooOld { image, age } => write!(f, "the work in {} is {age} old", image.name()),
            Self::NotVerified { image } => {
                write!(f, "{} is not known to pass these checks", image.name())
            }
            Self::Misplaced { image } => write!(
                f,
                "{} has the name that is asked for, but not the family or location",
                image.name()
            ),
            Self::Unusable { message } => f.write_str(message),
        }
    }
}
