//! What a caller hands to a fleet.

use std::sync::Arc;

use crate::{DesiredPool, PoolId, Status, Tenant};

pub(super) type Name = Arc<str>;

/// One tenant's wish for one pool, under a name of your choice that is unique in the fleet.
#[derive(Clone, Debug)]
pub struct Claim {
    pub(super) name: Name,
    pub(super) tenant: Tenant,
    pub(super) desired: Arc<DesiredPool>,
    pub(super) status: Option<Arc<Status>>,
    pub(super) is_retiring: bool,
}

impl Claim {
    /// `name` is yours, such as the key of a row in your database. It is never sent to Google.
    pub fn new(name: impl AsRef<str>, tenant: &Tenant, desired: impl Into<DesiredPool>) -> Self {
        Self {
            name: name.as_ref().into(),
            tenant: tenant.clone(),
            desired: Arc::new(desired.into()),
            status: None,
            is_retiring: false,
        }
    }

    /// Carries on from a status that you stored. A fleet that has the claim keeps its own status.
    #[must_use]
    pub fn last_status(mut self, status: impl Into<Option<Status>>) -> Self {
        self.status = status.into().map(Arc::new);
        self
    }

    /// Asks for what [`Fleet::retire`](crate::Fleet::retire) does, from the start. After a restart
    /// this carries a deletion on, with no moment in which the pool could be created again.
    #[must_use]
    pub fn retiring(mut self) -> Self {
        self.is_retiring = true;
        self
    }

    pub(super) fn pool(&self) -> &PoolId {
        self.desired.spec.id()
    }

    /// Whether both mean one pool, and find it in the same way.
    pub(super) fn has_the_pool_of(&self, other: &Self) -> bool {
        self.pool() == other.pool()
            && self.desired.spec.name_prefix() == other.desired.spec.name_prefix()
    }

    pub(super) fn asks_the_same_as(&self, other: &Self) -> bool {
        self.tenant.identity() == other.tenant.identity()
            && self.is_retiring == other.is_retiring
            && self.desired == other.desired
    }
}
