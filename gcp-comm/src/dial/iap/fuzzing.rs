//! The dialer with no HTTP and no credentials under it.

use std::sync::Arc;
use std::time::Duration;

use super::Iap;
use super::hosts::Hosts;
use super::relay::{Query, Relay};
use crate::{Dialer, Duplex, Result, Secret, async_trait};

/// Takes what `route` opens for a WebSocket to the relay. It waits a day, and never resumes.
pub fn iap_over(route: impl Dialer + 'static) -> Result<Iap> {
    const DAY: Duration = Duration::from_secs(24 * 60 * 60);
    Ok(Iap {
        relay: Arc::new(Bare(route)),
        project: "fuzzing".parse()?,
        hosts: Hosts::Instances("us-central1-a".parse()?, "nic0".into()),
        timeout: DAY,
        silence_timeout: DAY,
        resume_timeout: Duration::ZERO,
        permission_grace: Duration::ZERO,
        refusals: Arc::default(),
    })
}

#[derive(Debug)]
struct Bare<D>(D);

#[async_trait]
impl<D: Dialer> Relay for Bare<D> {
    async fn open(&self, _: &str, _: &Query, _: &Secret) -> Result<Box<dyn Duplex>> {
        self.0.dial("relay", 443).await
    }

    async fn token(&self) -> Result<Secret> {
        Ok(Secret::new(""))
    }

    async fn forget(&self, _: &Secret) -> bool {
        false
    }
}
