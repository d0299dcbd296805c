//! Standing by until the Lease is free or has run out, and taking it.

use std::time::Duration;

use gcp_types::{CancelHandle, Error, ErrorKind, Result};
use k8s_openapi::api::coordination::v1::LeaseSpec;
use tokio::time::{Instant, sleep};

use super::leadership::Moment;
use super::record::{Record, holder, now, whole_seconds};
use super::{Election, Leadership};

/// An API server that has just started refuses for a moment what it will then allow.
const REFUSALS_TO_BELIEVE: u32 = 5;

impl Election {
    /// Waits until this replica leads, through any outage of the API server.
    ///
    /// Fails with [`ErrorKind::Cancelled`], or with a refusal that the server keeps giving.
    pub(crate) async fn acquire(
        &self,
        client: &kube::Client,
        cancel: &CancelHandle,
    ) -> Result<Leadership> {
        tokio::select! {
            biased;
            () = cancel.cancelled() => {
                Err(Error::new(ErrorKind::Cancelled, "cancelled while standing by"))
            }
            outcome = campaign(Record::new(self, client)) => outcome,
        }
    }
}

async fn campaign(record: Record) -> Result<Leadership> {
    let identity = record.election.identity.clone();
    tracing::info!(identity, "standing by for {record}");
    let (mut seen, mut refusals) = (None, 0);
    loop {
        match try_to_take(&record, &mut seen).await {
            Ok(Some((term, sent))) => {
                tracing::info!(identity, "leading, as the holder of {record}");
                return Ok(Leadership::begin(record, term, sent));
            }
            Ok(None) => refusals = 0,
            // Another candidate was faster.
            Err(error) if error.kind() == ErrorKind::Conflict => refusals = 0,
            Err(error) => {
                refusals = if is_refusal(&error) { refusals + 1 } else { 0 };
                if refusals == REFUSALS_TO_BELIEVE {
                    return Err(error.with_advice(
                        "the namespace must exist, and the controller's account must be allowed \
                         to get, create and update the Lease",
                    ));
                }
                tracing::warn!("{error:#}");
            }
        }
        sleep(record.election.retry_period).await;
    }
}

/// The Lease as it last was, and since when this replica has known it to be so.
struct Sighting {
    spec: Option<LeaseSpec>,
    since: Instant,
    held_for: Duration,
}

async fn try_to_take(
    record: &Record,
    seen: &mut Option<Sighting>,
) -> Result<Option<(LeaseSpec, Moment)>> {
    let election = &record.election;
    let lease = record.read().await?;
    let spec = lease.as_ref().and_then(|lease| lease.spec.clone());
    let sighting = match seen.take() {
        Some(earlier) if earlier.spec == spec => earlier,
        earlier => Sighting {
            held_for: match &spec {
                Some(spec) => held_for(spec, election),
                // The holder of a Lease that was deleted may not know yet.
                None => earlier.map_or(Duration::ZERO, |earlier| earlier.held_for),
            },
            since: Instant::now(),
            spec,
        },
    };
    let sighting = seen.insert(sighting);
    if sighting.since.elapsed() < sighting.held_for {
        return Ok(None);
    }

    let transitions = sighting.spec.as_ref().map_or(0, |spec| {
        let so_far = spec.lease_transitions.unwrap_or(0);
        so_far.saturating_add(1)
    });
    let claim = LeaseSpec {
        holder_identity: Some(election.identity.clone()),
        lease_duration_seconds: Some(whole_seconds(election.lease_duration)),
        acquire_time: now(),
        renew_time: now(),
        lease_transitions: Some(transitions),
        ..LeaseSpec::default()
    };
    let sent = Moment::now();
    // The server's copy is the term, since it has the times as they will be read back.
    let written = record.write(lease, claim).await?;
    Ok(written.spec.map(|term| (term, sent)))
}

/// The holder's own duration counts, because its renew deadline was chosen to fit that.
fn held_for(spec: &LeaseSpec, election: &Election) -> Duration {
    match (holder(spec), spec.lease_duration_seconds) {
        (None, _) => Duration::ZERO,
        (_, Some(seconds @ 1..)) => Duration::from_secs(seconds.unsigned_abs().into()),
        _ => election.lease_duration,
    }
}

fn is_refusal(error: &Error) -> bool {
    use ErrorKind::{InvalidInput, NotFound, Permission, Unauthenticated};
    matches!(
        error.kind(),
        InvalidInput | NotFound | Permission | Unauthenticated
    )
}
