//! Benchmarks beside the peers, on loopback. Run them with `scripts/bench`.
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod adoption;
mod comm;
mod fleet;
mod growth;
mod harness;
mod image;
mod latency;
mod pools;
mod sshd;
mod template;

use clap::{Parser, Subcommand};

use harness::Row;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Runs one benchmark, or all. Tables go to stderr and JSON to stdout.
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    role: Option<Role>,
}

#[derive(Subcommand)]
enum Role {
    #[command(flatten)]
    Benchmark(Benchmark),
    #[command(subcommand, hide = true)]
    Client(Client),
}

#[derive(Parser)]
enum Benchmark {
    /// Transfers, output and IAP, beside OpenSSH, Packer and gcloud.
    Comm(comm::Options),
    /// Validating a template, beside `packer inspect`.
    Template(template::Options),
    /// A minimal build, and the time that it loses in waits, beside Packer.
    Build(image::minimal::Options),
    /// A build of 100 shell steps, beside OpenSSH and Packer.
    Steps(image::steps::Options),
    /// Rebuilding an image with the cache, beside Packer.
    Cache(image::cache::Options),
    /// 100 and 1,000 builds at once in one process.
    Crowd(image::crowd::Options),
    /// A fleet's pass over 1,000 and 10,000 pools that need no change.
    Fleet(fleet::Options),
    /// Planning 100 pools and updating one, beside OpenTofu.
    Pools(pools::Options),
    /// Parsing, validation and planning at the usual size and at ten times that.
    Growth(growth::Options),
    /// Each crate's dependencies and cold build time.
    Adoption(adoption::Options),
}

/// Our side of a benchmark, as a process of its own like each peer.
#[derive(Subcommand)]
enum Client {
    Comm(comm::client::Options),
    Template { path: std::path::PathBuf },
    Image(image::client::Options),
    Fleet { clusters: usize, endpoint: String },
    Pools(pools::client::Options),
    Growth { scale: std::num::NonZeroUsize },
}

impl Benchmark {
    /// Each one, with its default options.
    fn all() -> Vec<Self> {
        let command = <Self as clap::CommandFactory>::command();
        let names = command.get_subcommands().map(clap::Command::get_name);
        names.map(|name| Self::parse_from(["", name])).collect()
    }

    async fn run(self) -> Result<Vec<Row>> {
        match self {
            Self::Comm(options) => comm::run(options).await,
            Self::Template(options) => template::run(options).await,
            Self::Build(options) => image::minimal::run(options).await,
            Self::Steps(options) => image::steps::run(options).await,
            Self::Cache(options) => image::cache::run(options).await,
            Self::Crowd(options) => image::crowd::run(options).await,
            Self::Fleet(options) => fleet::run(options).await,
            Self::Pools(options) => pools::run(options).await,
            Self::Growth(options) => growth::run(options).await,
            Self::Adoption(options) => adoption::run(options).await,
        }
    }
}

impl Client {
    async fn run(self) -> Result<()> {
        match self {
            Self::Comm(options) => comm::client::run(options).await,
            Self::Template { path } => template::validate(path),
            Self::Image(options) => image::client::run(options).await,
            Self::Fleet { clusters, endpoint } => fleet::client::run(clusters, &endpoint).await,
            Self::Pools(options) => pools::client::run(options).await,
            Self::Growth { scale } => growth::sample(scale),
        }
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let benchmarks = match Arguments::parse().role {
        Some(Role::Client(client)) => return client.run().await,
        Some(Role::Benchmark(benchmark)) => vec![benchmark],
        None => Benchmark::all(),
    };
    harness::prepare()?;
    let mut all_rows = Vec::new();
    for benchmark in benchmarks {
        let rows = benchmark.run().await?;
        eprintln!("\n{}", harness::table(&rows));
        all_rows.extend(rows);
    }
    println!("{}", serde_json::to_string_pretty(&all_rows)?);
    Ok(())
}
