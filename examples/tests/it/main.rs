//! Runs the examples as a user would.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod communicators;
mod controller;
mod controller_usage;
mod emulator;
mod fleet;
mod gpu_pool;
mod hardened;
mod iap_forward;
mod interop;
mod manifest;
mod platform_service;
mod quickstart;
mod sweep;
mod template;
mod windows;

/// The example's program, which `cargo test` builds unless it is given `--test`.
fn example(name: &str) -> tokio::process::Command {
    let test_program = std::env::current_exe().unwrap();
    let profile = test_program.ancestors().nth(2).unwrap();
    let mut command = tokio::process::Command::new(profile.join("examples").join(name));
    command.kill_on_drop(true);
    command
}
