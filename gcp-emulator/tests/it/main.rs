//! The emulator, tested over plain HTTP and SSH.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod api;
mod gke;
