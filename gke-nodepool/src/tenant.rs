//! Whose credentials reach which projects.

use std::sync::Arc;

use gcp_types::{Cloud, Input, ProjectId, Result};

use crate::google::Google;
use crate::{NodePools, PoolId};

/// One party of a service that manages pools for several: its [`Cloud`], and the projects that its
/// pools may be in. [`Cloud::with_credentials`] makes each tenant's from one.
///
/// Hand it to a [`Claim`](crate::Claim), or plan and apply through its [`pools`](Self::pools). Only
/// the pool's own project is checked, as it is written, so a project's number does not match its
/// id. The service account, keys, networks and reservations that a spec names are left to IAM.
///
/// Clones are cheap. Pools of one tenant, or of its clones, share their reads.
#[derive(Clone, Debug)]
pub struct Tenant(Arc<NodePools>);

impl Tenant {
    /// A tenant whose pools must be in one of `projects`.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if one of them is not a project id.
    pub fn new(
        cloud: &Cloud,
        projects: impl IntoIterator<Item = impl Into<Input<ProjectId>>>,
    ) -> Result<Self> {
        let projects = projects.into_iter().map(|id| id.into().into_result());
        let google = Google::new(cloud).confined_to(projects.collect::<Result<_, _>>()?);
        Ok(Self(Arc::new(NodePools { google })))
    }

    /// A tenant whose pools may be wherever `cloud` reaches.
    pub fn with_any_project(cloud: &Cloud) -> Self {
        Self(Arc::new(NodePools::new(cloud)))
    }

    /// Reads and changes pools as this tenant.
    ///
    /// No method makes a call for another project. One that would fails with
    /// [`Permission`](crate::ErrorKind::Permission), also when the project comes from a stored plan or handle.
    pub fn pools(&self) -> &NodePools {
        &self.0
    }

    /// The same, if the tenant may have a pool there.
    pub(crate) fn pools_for(&self, pool: &PoolId) -> Result<&NodePools> {
        self.0.google.require_allowed(&pool.to_string())?;
        Ok(&self.0)
    }

    /// Equal for a tenant and its clones, and for no others that exist at the same time.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}
