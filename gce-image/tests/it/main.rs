//! Tests of the public API, against the emulator and against scripted HTTP answers.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod builds;
mod config;
mod faults;
mod files;
mod interruptions;
mod mistakes;
mod options;
mod os_login;
mod requests;
mod retries;
mod shell;
mod startup;
mod support;
mod sweep;
