//! The build cache.

mod key;

pub use key::Inputs;
pub(crate) use key::{Chain, Digest, Key, Resolved, digest_of_steps};
