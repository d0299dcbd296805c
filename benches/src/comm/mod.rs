//! gcp-comm beside OpenSSH and Packer on one sshd, and beside gcloud on the emulator's IAP relay.

pub(crate) mod client;
mod iap;
mod ssh;
mod tls;

use crate::Result;
use crate::harness::Row;
use crate::sshd::USER;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How often each program runs. The median counts.
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// The same for Packer, which is slow.
    #[arg(long, default_value_t = 1)]
    packer_rounds: usize,
    /// Run only these.
    #[arg(value_parser = ["upload", "folder", "output", "iap"])]
    only: Vec<String>,
}

impl Options {
    fn wants(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|only| only == name)
    }
}

pub(crate) async fn run(options: Options) -> Result<Vec<Row>> {
    let mut rows = ssh::races(&options).await?;
    if options.wants("iap") {
        rows.extend(iap::races(&options).await?);
    }
    Ok(rows)
}
