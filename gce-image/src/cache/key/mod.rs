//! Cache keys: what goes into an image, reduced to something that fits a label.
//!
//! Keys are stored on images, so a change to any name or encoding here empties every user's cache.

mod chain;
mod digest;
mod digester;
mod inputs;
mod reader;
mod secrets;
#[cfg(test)]
mod tests;

pub(crate) use chain::{Chain, Resolved, digest_of_steps};
pub(crate) use digest::{Digest, Key};
pub use inputs::Inputs;
