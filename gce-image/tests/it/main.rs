//! Tests of the public API, against the emulator and against scripted HTTP answers.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod answers;
mod attempts;
mod builds;
mod cache;
mod checkpoints;
mod config;
mod failures;
mod family;
mod faults;
mod file_rights;
mod files;
mod interop;
mod interruptions;
mod limits;
mod local;
mod lost_links;
mod mistakes;
mod options;
mod os_login;
mod post;
mod preflight;
mod replacing;
mod retries;
mod sets;
mod shell;
mod shell_commands;
mod startup;
mod steps;
mod support;
mod sweep;
#[cfg(feature = "template")]
mod template;
mod verify;
mod windows;
mod windows_power;
