//! Tests of the public API. Those in `cases` run against every server that we have.

#![cfg(feature = "ssh")]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod booting;
mod cases;
#[cfg(feature = "conformance")]
mod conformance;
mod emulator;
mod http_proxy;
#[cfg(feature = "iap")]
mod iap;
mod interop;
mod keys;
mod own_implementations;
mod proofs;
mod routes;
mod support;
mod transfers;
#[cfg(feature = "winrm")]
mod wsman;
