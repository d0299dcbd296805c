//! Comparisons with outside programs. Only `scripts/interop` runs those.

mod differences;
mod packer;
mod packer_requests;
