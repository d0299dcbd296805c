//! The emulator, tested over plain HTTP and SSH.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod api;
mod compute;
mod faults;
mod fixtures;
mod gke;
mod guest;
mod iap;
mod os_login;
mod peers;
mod secrets;
mod server;
mod storage;
mod winrm;
