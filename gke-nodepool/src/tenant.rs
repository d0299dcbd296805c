//! Whose credentials reach which projects.

use std::collections::BTreeSet;
use std::sync::Arc;

use gcp_types::{Cloud, Error, ErrorKind, Input, ProjectId, Result};

use crate::{NodePools, PoolId};

/// One party of a service that manages pools for several: its [`Cloud`], and the projects that its
/// pools may be in.
///
/// Clones are cheap. Pools of one tenant, or of its clones, share their reads.
#[derive(Clone, Debug)]
pub struct Tenant(Arc<Rights>);

#[derive(Debug)]
struct Rights {
    pools: NodePools,
    projects: Option<BTreeSet<ProjectId>>,
}

impl Tenant {
    /// A tenant whose pools must be in one of `projects`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if one of them is not a project id.
    pub fn new(
        cloud: &Cloud,
        projects: impl IntoIterator<Item = impl Into<Input<ProjectId>>>,
    ) -> Result<Self> {
        let projects = projects.into_iter().map(|id| id.into().into_result());
        Ok(Self::with(cloud, Some(projects.collect::<Result<_, _>>()?)))
    }

    /// A tenant whose pools may be wherever `cloud` reaches.
    pub fn with_any_project(cloud: &Cloud) -> Self {
        Self::with(cloud, None)
    }

    fn with(cloud: &Cloud, projects: Option<BTreeSet<ProjectId>>) -> Self {
        let pools = NodePools::new(cloud);
        Self(Arc::new(Rights { pools, projects }))
    }

    /// The handle for `pool`, if the tenant may have a pool there.
    pub(crate) fn pools_for(&self, pool: &PoolId) -> Result<&NodePools> {
        match &self.0.projects {
            Some(allowed) if !allowed.contains(pool.project()) => {
                let message = format!("{pool} is in a project that this tenant may not use");
                Err(Error::new(ErrorKind::Permission, message))
            }
            _ => Ok(&self.0.pools),
        }
    }

    /// Equal for a tenant and its clones, and for no others that exist at the same time.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}
