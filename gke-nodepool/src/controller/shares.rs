//! How many passes run at once, so that a tenant whose calls hang holds up no other.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit, TryAcquireError};

use crate::Tenant;

pub(super) const PASSES_AT_ONCE: u16 = 32;
const PASSES_FOR_ONE_OF_SEVERAL: usize = 8;

/// By each tenant's identity. Empty if there is only one, who may have all passes.
pub(super) struct Shares(HashMap<usize, Semaphore>);

impl Shares {
    pub(super) fn new<'a>(tenants: impl Iterator<Item = &'a Tenant>) -> Self {
        let share =
            |tenant: &Tenant| (tenant.identity(), Semaphore::new(PASSES_FOR_ONE_OF_SEVERAL));
        let shares: HashMap<_, _> = tenants.map(share).collect();
        Self(if shares.len() > 1 {
            shares
        } else {
            HashMap::new()
        })
    }

    /// A turn, to hold during the pass. The error says when to ask again: waiting here would take
    /// up one of the passes.
    pub(super) fn take(
        &self,
        tenant: Option<&Tenant>,
    ) -> Result<Option<SemaphorePermit<'_>>, Duration> {
        let share = tenant.and_then(|tenant| self.0.get(&tenant.identity()));
        let later = |_: TryAcquireError| Duration::from_millis(fastrand::u64(100..2000));
        share.map(Semaphore::try_acquire).transpose().map_err(later)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::settings::tests::tenant;

    #[tokio::test]
    async fn a_tenant_has_all_passes_only_if_it_is_alone() {
        let (red, blue) = (tenant().await, tenant().await);
        let alone = Shares::new([&red, &red.clone()].into_iter());
        let turns: Result<Vec<_>, _> = (0..PASSES_AT_ONCE)
            .map(|_| alone.take(Some(&red)))
            .collect();
        assert!(turns.is_ok());

        let shared = Shares::new([&red, &blue].into_iter());
        let mut turns: Vec<_> = (0..PASSES_AT_ONCE)
            .flat_map(|_| shared.take(Some(&red)))
            .collect();
        assert_eq!(turns.len(), PASSES_FOR_ONE_OF_SEVERAL);
        assert!(shared.take(Some(&blue)).is_ok());
        turns.pop();
        assert!(shared.take(Some(&red)).is_ok());
    }
}
