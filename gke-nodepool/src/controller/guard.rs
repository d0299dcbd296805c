//! The last look at Kubernetes before a pool is deleted.

use gcp_types::{Error, ErrorKind, Result, async_trait};

use super::object::Object;
use super::server::Reader;
use crate::google::Gate;
use crate::{ApiCall, PoolId};

/// Lets a delete through only while the CRD stays and the object asks what it did when the pass began.
#[derive(Debug)]
pub(super) struct DeleteGuard {
    pub(super) reader: Reader,
    pub(super) object: Object,
}

#[async_trait]
impl Gate for DeleteGuard {
    async fn admit(&self, pool: &PoolId, call: ApiCall) -> Result<()> {
        if call != ApiCall::Delete {
            return Ok(());
        }
        // Kubernetes' "not found" must never be taken for the pool's.
        let refuse = |why: String| {
            Error::new(
                ErrorKind::Cancelled,
                format!("{pool} is not deleted: {why}"),
            )
        };
        let unread = |error: Error| refuse(format!("{error:#}"));
        let Self { reader, object } = self;
        let fresh = reader.in_shard(object.namespace(), object.name()).await;
        if !fresh
            .map_err(unread)?
            .is_some_and(|fresh| fresh.asks_the_same_as(object))
        {
            return Err(refuse("its object has just changed".to_owned()));
        }
        if reader.goes_with_crd(object).await.map_err(unread)? {
            return Err(refuse("the CRD is being deleted".to_owned()));
        }
        Ok(())
    }
}
