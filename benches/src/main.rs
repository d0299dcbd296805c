//! Benchmarks beside the peers, on loopback. Run them with `scripts/bench`.
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod comm;
mod fleet;
mod measure;
mod template;

use clap::Parser;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Parser)]
enum Arguments {
    /// Transfers, output and IAP, beside OpenSSH, Packer and gcloud.
    Comm(comm::Options),
    /// Our side of those, as a process of its own like each peer.
    #[command(hide = true)]
    CommClient(comm::client::Options),
    /// A fleet's pass over 1,000 and 10,000 pools that need no change.
    Fleet(fleet::Options),
    /// The fleet of that.
    #[command(hide = true)]
    FleetClient { clusters: usize, endpoint: String },
    /// The emulator of that.
    #[command(hide = true)]
    FleetServer { clusters: usize },
    /// Validating a template, beside `packer inspect`.
    Template(template::Options),
    /// Our side of that.
    #[command(hide = true)]
    TemplateClient { path: std::path::PathBuf },
}

#[tokio::main]
async fn main() -> Result<()> {
    match Arguments::parse() {
        Arguments::Comm(options) => comm::run(options).await,
        Arguments::CommClient(options) => comm::client::run(options).await,
        Arguments::Fleet(options) => fleet::run(options).await,
        Arguments::FleetClient { clusters, endpoint } => {
            fleet::client::run(clusters, &endpoint).await
        }
        Arguments::FleetServer { clusters } => fleet::server::run(clusters).await,
        Arguments::Template(options) => template::run(options).await,
        Arguments::TemplateClient { path } => template::validate(path),
    }
}
