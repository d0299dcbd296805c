//! The Lease in the API server. Each write names the version that was read, so only one racer wins.

use std::fmt;
use std::time::{Duration, SystemTime};

use gcp_types::{Error, ErrorKind, Result};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::PostParams;

use super::Election;
use crate::controller::connection::api_error;

#[derive(Debug)]
pub(super) struct Record {
    api: Api<Lease>,
    pub(super) election: Election,
}

impl Record {
    pub(super) fn new(election: &Election, client: &kube::Client) -> Self {
        Self {
            api: Api::namespaced(client.clone(), &election.namespace),
            election: election.clone(),
        }
    }

    pub(super) async fn read(&self) -> Result<Option<Lease>> {
        let call = self.api.get_opt(&self.election.name);
        self.bounded("reading", call).await
    }

    /// Puts `spec` in the Lease that was read, or in a new one if there was none.
    pub(super) async fn write(&self, read: Option<Lease>, spec: LeaseSpec) -> Result<Lease> {
        let (name, options) = (&self.election.name, PostParams::default());
        let exists = read.is_some();
        let mut lease = read.unwrap_or_default();
        lease.metadata.name = Some(name.clone());
        lease.spec = Some(spec);
        if exists {
            let call = self.api.replace(name, &options, &lease);
            self.bounded("updating", call).await
        } else {
            let call = self.api.create(&options, &lease);
            self.bounded("creating", call).await
        }
    }

    /// A call that hangs must leave time for another before the renew deadline.
    async fn bounded<T>(
        &self,
        verb: &str,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T> {
        let limit = self.election.renew_deadline / 2;
        let late = || Error::new(ErrorKind::Timeout, format!("no answer within {limit:?}"));
        let answer = tokio::time::timeout(limit, call).await;
        answer
            .map_or_else(|_| Err(late()), |answer| answer.map_err(api_error))
            .map_err(|error| error.context(format!("{verb} {self}")))
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let election = &self.election;
        write!(f, "Lease {}/{}", election.namespace, election.name)
    }
}

pub(super) fn holder(spec: &LeaseSpec) -> Option<&str> {
    let holder = spec.holder_identity.as_deref();
    holder.filter(|name| !name.is_empty())
}

/// A name alone would not do: two replicas may have been given the same.
pub(super) fn is_same_term(a: &LeaseSpec, b: &LeaseSpec) -> bool {
    a.holder_identity == b.holder_identity
        && a.acquire_time == b.acquire_time
        && a.lease_transitions == b.lease_transitions
}

pub(super) fn now() -> Option<MicroTime> {
    Timestamp::try_from(SystemTime::now()).ok().map(MicroTime)
}

pub(super) fn whole_seconds(duration: Duration) -> i32 {
    i32::try_from(duration.as_nanos().div_ceil(1_000_000_000)).unwrap_or(i32::MAX)
}
