//! The last word on whether a write goes out.

use std::fmt::Debug;

use gcp_types::{Result, async_trait};

use crate::{ApiCall, PoolId};

/// Asked just before each try of each write, by a controller's lease and by a fleet's limits.
#[async_trait]
pub(crate) trait Gate: Debug + Send + Sync {
    /// An error means that the write is not sent. Any wait counts against the try's time limit.
    async fn admit(&self, pool: &PoolId, call: ApiCall) -> Result<()>;
}
