//! What a user's program would do with gcp-comm.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use gcp_comm::{
    Command, Communicator, CommunicatorExt, Connector, Dialer, HostKeys, Iap, IapHosts, LocalPort,
    Login, PrivateKey, Ssh, Streams, Target, Tunnel,
};
use gcp_emulator::{DEMO_PROJECT, DEMO_ZONE};
use gcp_types::{Cloud, Credentials};
use serde_json::json;

use super::USER;
use crate::Result;
use crate::harness::{Figure, Unit, peak_memory_in};

#[derive(clap::Args)]
pub(crate) struct Options {
    port: u16,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Upload {
        local: PathBuf,
        remote: String,
    },
    Run {
        line: String,
    },
    /// Offers a VM's SSH port on `port`, through the relay at this URL.
    Tunnel {
        vm: String,
        relay: String,
    },
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let port = options.port;
    match options.action {
        Action::Upload { local, remote } => {
            let guest = connect(port).await?;
            guest.upload_path(local, &remote).await?;
            guest.close().await;
        }
        Action::Run { line } => {
            let guest = connect(port).await?;
            let exit = guest
                .execute(
                    &Command::raw(line),
                    Streams::new().stdout(tokio::io::stdout()),
                )
                .await?;
            if !exit.success() {
                return Err(exit.to_string().into());
            }
            guest.close().await;
        }
        Action::Tunnel { vm, relay } => return tunnel(port, &vm, relay).await,
    }
    let status = tokio::fs::read_to_string("/proc/self/status").await?;
    Ok(tokio::fs::write("client-status", status).await?)
}

async fn connect(port: u16) -> Result<Box<dyn Communicator>> {
    let login = Login::key(USER, PrivateKey::from_file("key").await?);
    let target = Target::new("127.0.0.1", login).host_keys(HostKeys::known_hosts("known_hosts"));
    Ok(Ssh::builder().port(port).build().connect(&target).await?)
}

async fn tunnel(port: u16, vm: &str, relay: String) -> Result<()> {
    let cloud = Cloud::builder()
        .endpoint(relay)
        .credentials(Credentials::access_token("any"));
    let iap = Iap::builder()
        .cloud(&cloud.build().await?)
        .project(DEMO_PROJECT)
        .hosts(IapHosts::instances(DEMO_ZONE))
        .build()?;
    // A dial ends after the relay's first frame, so its whole length bounds the time after that.
    let mut seconds = Vec::new();
    for _ in 0..21 {
        let started = Instant::now();
        let _stream = iap.dial(vm, 22).await?;
        seconds.push(started.elapsed().as_secs_f64());
    }

    let _port = LocalPort::open(Arc::new(iap), &Tunnel::new(port, vm, 22)).await?;
    println!("{}", json!(seconds));
    std::future::pending().await
}

/// The peak resident memory of the last client.
pub(super) async fn peak_memory() -> Result<Figure> {
    let peak = peak_memory_in(&tokio::fs::read_to_string("client-status").await?)?;
    Ok(Figure::new("gcp-comm", peak, Unit::Mebibytes))
}
