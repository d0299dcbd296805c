//! Which cloud an example talks to.

use gcp_emulator::Emulator;
use gcp_types::{Cloud, Credentials};

use super::Result;

#[derive(clap::Args)]
#[command(next_help_heading = "Cloud (an embedded emulator by default)")]
pub(crate) struct CloudOptions {
    /// Use Google Cloud, with the default credentials.
    #[arg(long, global = true, conflicts_with_all = ["endpoint", "access_token"])]
    pub(crate) gcp: bool,
    /// Use this base URL for every service.
    #[arg(long, global = true, value_name = "URL", requires = "access_token")]
    endpoint: Option<String>,
    /// The bearer token for --endpoint.
    #[arg(long, global = true, value_name = "TOKEN", requires = "endpoint")]
    access_token: Option<String>,
}

impl CloudOptions {
    pub(crate) fn is_embedded(&self) -> bool {
        !self.gcp && self.endpoint.is_none()
    }

    /// The cloud, and the embedded emulator if it is that. Dropping the emulator stops it.
    pub(crate) async fn connect(&self) -> Result<(Cloud, Option<Emulator>)> {
        if self.is_embedded() {
            eprintln!("Using an embedded emulator, which keeps nothing. --gcp uses Google Cloud.");
            let emulator = Emulator::start().await?;
            return Ok((emulator.cloud(), Some(emulator)));
        }
        let cloud = Cloud::builder()
            .maybe_endpoint(self.endpoint.as_deref())
            .maybe_credentials(self.access_token.as_deref().map(Credentials::access_token))
            .build()
            .await?;
        Ok((cloud, None))
    }
}
