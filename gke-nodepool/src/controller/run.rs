//! The controller's turns at standing by and leading.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use gcp_types::{CancelHandle, ErrorKind, Result};

use super::lease::Leadership;
use super::server::{Reader, Writer};
use super::{Controller, term};

/// How long running passes get to note what they have sent. A pod has 30 s by default.
const GRACE: Duration = Duration::from_secs(10);

impl Controller {
    /// Stands by until elected, and works until `cancel`. If it loses the Lease, it stands by again.
    ///
    /// On `cancel`, running passes get ten seconds to end, and the Lease is handed on. Dropping the
    /// future stops the work at once. Either way, operations that GKE has accepted run on, and the
    /// next leader waits for them.
    ///
    /// # Errors
    ///
    /// Only for what waiting does not mend: settings or credentials that Kubernetes refuses.
    pub async fn run(&self, cancel: &CancelHandle) -> Result<()> {
        let reader = tokio::select! {
            reader = self.connect() => reader?,
            () = cancel.cancelled() => return Ok(()),
        };
        while !cancel.is_cancelled() {
            let leadership = match self.election.acquire(&reader.client, cancel).await {
                Err(_) if cancel.is_cancelled() => break,
                acquired => Arc::new(acquired?),
            };
            self.lead(&reader, &leadership, cancel).await;
            // The passes have been dropped, and their shares with them.
            if let Some(leadership) = Arc::into_inner(leadership) {
                leadership.release().await;
            }
        }
        Ok(())
    }

    async fn connect(&self) -> Result<Reader> {
        use ErrorKind::{InvalidInput, Permission, Unauthenticated};
        let reader = Reader {
            client: self.kubernetes.client().await?,
            selector: self.selector.clone(),
        };
        let mut forbidden = 0;
        for scope in &self.scopes {
            let Err(error) = reader.probe(scope.as_deref()).await else {
                continue;
            };
            // A server that is down or lacks the CRD is left to the watches, and so is a
            // namespace that has gone with its rights while others remain.
            forbidden += usize::from(error.kind() == Permission);
            if matches!(error.kind(), InvalidInput | Unauthenticated)
                || forbidden == self.scopes.len()
            {
                return Err(error);
            }
        }
        Ok(reader)
    }

    async fn lead(&self, reader: &Reader, leadership: &Arc<Leadership>, cancel: &CancelHandle) {
        let writer = Writer {
            reader: reader.clone(),
            leadership: Arc::clone(leadership),
        };
        let (tenants, scopes) = (self.tenants.clone(), self.scopes.clone());
        let work = term::serve(writer, tenants, scopes, cancel.clone()).boxed();
        let out_of_time = pin!(async {
            cancel.cancelled().await;
            tokio::time::sleep(GRACE).await;
        });
        tokio::select! {
            biased;
            () = leadership.lost() => tracing::warn!("lost the Lease; standing by"),
            () = out_of_time => {}
            () = work => {}
        }
    }
}
