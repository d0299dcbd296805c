//! The order in which a pool is replaced.

use std::fmt;
use std::str::FromStr;

use gcp_types::InvalidValue;
use serde::{Deserialize, Serialize};

/// How a change that needs a new pool is made, once [`Allow::ReplacePool`](crate::Allow) permits it.
///
/// It parses from and prints as `create-first` or `delete-first`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Replacement {
    /// The old pool is deleted once a successor of its size is running. Quota must hold both.
    #[default]
    CreateFirst,
    /// The old nodes are deleted before any new one is made, as scarce GPUs may require. Pods have
    /// nowhere to run in between, and nothing promises that the machines are there to be had again.
    DeleteFirst,
}

impl Replacement {
    fn word(self) -> &'static str {
        match self {
            Self::CreateFirst => "create-first",
            Self::DeleteFirst => "delete-first",
        }
    }
}

impl FromStr for Replacement {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let mut all = [Self::CreateFirst, Self::DeleteFirst].into_iter();
        all.find(|order| order.word() == text).ok_or_else(|| {
            InvalidValue::new("replacement", text, "expected create-first or delete-first")
        })
    }
}

impl fmt::Display for Replacement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}
