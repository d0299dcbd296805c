//! The reads that the clusters of one sweep share.

use std::sync::Arc;

use crate::PoolId;
use crate::concurrent::SharedReads;
use crate::google::{Google, Operation};
use crate::observe::ZoneReads;

/// A location's upgrades that are running or did not succeed. Absent if they are not known.
pub(super) type OpenUpgrades = Option<Arc<[Operation]>>;

#[derive(Default)]
pub(crate) struct SweepReads {
    pub(super) zones: ZoneReads,
    locations: SharedReads<String, OpenUpgrades>,
}

impl SweepReads {
    /// Lists a location once. If that fails, each pool's own pass tries again and reports it.
    pub(super) async fn open_upgrades_near(&self, google: &Google, pool: &PoolId) -> OpenUpgrades {
        let read = async {
            let mut operations = google.operations_near(pool).await.ok()?;
            operations.retain(|it| it.is_upgrade() && (!it.is_done() || it.has_failed()));
            Some(operations.into())
        };
        self.locations.get(pool.location_path(), read).await
    }
}
