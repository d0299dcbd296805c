//! Comparisons with outside programs. Only `scripts/interop` runs those.

#[cfg(feature = "template")]
mod corpus;
mod differences;
mod packer;
mod packer_requests;
#[cfg(feature = "template")]
mod same_files;
