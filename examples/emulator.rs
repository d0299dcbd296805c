//! Serves the emulator until killed, for clients in other processes or languages.
//!
//! The first line on stdout is JSON: `{"endpoint": URL, "guest": "sandbox", "ssh_port": N,
//! "winrm_http_port": N, "winrm_https_port": N}`.
#![allow(clippy::print_stdout, clippy::print_stderr)]

#[path = "support/signals.rs"]
mod signals;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;
use gcp_emulator::{Emulator, Guest};
use gcp_types::GoDuration;
use serde_json::json;

/// A local Compute Engine (under /compute/v1/) and GKE (under /v1/) that take any bearer token.
#[derive(Parser)]
struct Arguments {
    /// The API's port on 127.0.0.1; 0 takes a free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// The port on which every VM takes SSH, each at its own loopback address; 0 takes a free one
    #[arg(long, default_value_t = 0)]
    ssh_port: u16,
    /// The same for WinRM over HTTP, on Windows VMs
    #[arg(long, default_value_t = 0)]
    winrm_http_port: u16,
    /// The same for WinRM over HTTPS
    #[arg(long, default_value_t = 0)]
    winrm_https_port: u16,
    /// How long every operation takes, such as 3s
    #[arg(long, default_value = "0s")]
    operation_time: GoDuration,
    /// What runs the VMs' commands: sandbox or recorder [default: sandbox where it works]
    #[arg(long)]
    guest: Option<Guest>,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = serve(Arguments::parse()).await else {
        return ExitCode::SUCCESS;
    };
    match error.source() {
        Some(cause) => eprintln!("error: {error}: {cause}"),
        None => eprintln!("error: {error}"),
    }
    ExitCode::FAILURE
}

async fn serve(arguments: Arguments) -> Result<(), Box<dyn Error>> {
    let stop_requested = signals::watch()?;
    let emulator = Emulator::builder()
        .port(arguments.port)
        .ssh_port(arguments.ssh_port)
        .winrm_http_port(arguments.winrm_http_port)
        .winrm_https_port(arguments.winrm_https_port)
        .operation_time(arguments.operation_time.get())
        .maybe_guest(arguments.guest)
        .record_requests(false)
        .start()
        .await?;
    let announcement = json!({
        "endpoint": emulator.endpoint(),
        "guest": emulator.guest().to_string(),
        "ssh_port": emulator.ssh_port(),
        "winrm_http_port": emulator.winrm_http_port(),
        "winrm_https_port": emulator.winrm_https_port(),
    });
    println!("{announcement}");

    // Returning drops the emulator, which stops its VMs and removes their disks.
    stop_requested.await;
    Ok(())
}
