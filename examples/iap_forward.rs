//! Offers a port of a VM on this machine, through Identity-Aware Proxy, until Ctrl-C.
//!
//! `cargo run --example iap_forward -- web-1 22 --local-port 2222 --gcp --project acme-dev`

#![allow(clippy::print_stderr, clippy::print_stdout)]

#[path = "support/cloud.rs"]
mod cloud;

use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use gcp_comm::{Dialer, Iap, IapHosts, LocalPort, Tunnel};
use gcp_emulator::{DEMO_PROJECT, DEMO_ZONE};

use crate::cloud::CloudOptions;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Offers a port of a VM on 127.0.0.1, through Identity-Aware Proxy.
#[derive(Parser)]
struct Arguments {
    /// The VM's name.
    #[arg(default_value = "demo-vm")]
    vm: String,
    /// The VM's port.
    #[arg(default_value_t = 22)]
    port: u16,
    /// The port to listen on. 0 takes a free one.
    #[arg(long, default_value_t = 0)]
    local_port: u16,
    /// The VM's project.
    #[arg(long, default_value = DEMO_PROJECT)]
    project: String,
    /// The VM's zone.
    #[arg(long, default_value = DEMO_ZONE)]
    zone: String,
    #[command(flatten)]
    cloud: CloudOptions,
}

#[tokio::main]
async fn main() -> ExitCode {
    match forward(Arguments::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn forward(arguments: Arguments) -> Result<()> {
    let (cloud, emulator) = arguments.cloud.connect().await?;
    if let Some(emulator) = &emulator {
        emulator.add_vm(&arguments.vm, "").await?;
    }
    let iap = Iap::builder()
        .cloud(&cloud)
        .project(&arguments.project)
        .hosts(IapHosts::instances(&arguments.zone))
        .build()?;

    // A wrong name or a missing role shows now, and not at the first client.
    iap.dial(&arguments.vm, arguments.port).await?;

    let mut ctrl_c = pin!(tokio::signal::ctrl_c());
    let tunnel = Tunnel::new(arguments.local_port, &arguments.vm, arguments.port);
    let port = LocalPort::open(Arc::new(iap), &tunnel).await?;
    println!("Listening on {}", port.address());
    loop {
        tokio::select! {
            failure = port.next_failure() => eprintln!("warning: {failure:#}"),
            signal = &mut ctrl_c => return Ok(signal?),
        }
    }
}
