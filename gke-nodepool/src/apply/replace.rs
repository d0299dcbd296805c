//! Runs a replacement to its end. The cloud says where it stands, so a handle adds nothing.

use gcp_types::{Error, ErrorKind, Result};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::PoolEvent;
use super::pending::Pending;
use super::session::{Look, MAX_UNANSWERED, Session, is_busy};
use super::steps::{changed_since, request_for};
use crate::google::poll_pause;
use crate::observe::Roster;
use crate::plan::{NODE_COUNT, REPLACEMENT};
use crate::replace::{self, MAX_FUTILE, Progress};
use crate::{Impact, NodePoolSpec, ObservedPool, Plan, PlanStep};

/// Refuses to begin a replacement other than the one that was reviewed.
pub(super) async fn require_planned(session: &Session, plan: &Plan) -> Result<()> {
    let (google, spec) = (&session.google, plan.spec());
    let roster = Roster::read(google, spec.id().cluster_id()).await?;
    if replace::is_under_way(spec, &roster) {
        // Otherwise an old plan could undo a replacement that a later spec has begun.
        let is_planned = announces(plan, REPLACEMENT) || replace::was_begun_for(spec, &roster);
        return is_planned.then_some(()).ok_or_else(changed_since);
    }
    let (pool, fresh) = replace::survey(google, spec, &roster).await?;
    let mut fields = fresh.steps().iter().flat_map(PlanStep::fields);
    let is_planned = match (pool, fresh.impact()) {
        (None, _) => false,
        (_, Impact::ReplacePool) if announces(plan, REPLACEMENT) => {
            fields.all(|field| announces(plan, field))
        }
        (_, Impact::ReplacePool) => fresh.agrees_with(plan),
        // It has ended, so only what follows a hand-over may be left.
        (_, impact) => impact == Impact::KeepNodes || fields.all(|field| field == NODE_COUNT),
    };
    is_planned.then_some(()).ok_or_else(changed_since)
}

/// Returns the pool that is left.
pub(super) async fn run(session: &mut Session, plan: &Plan) -> Result<ObservedPool> {
    hand_over(session, plan.spec()).await?;
    let roster = Roster::read(&session.google, plan.pool().cluster_id()).await?;
    let (pool, rest) = replace::survey(&session.google, plan.spec(), &roster).await?;
    let mut pool = pool.ok_or_else(changed_since)?;
    session.id = pool.id().clone();
    // A successor is no smaller than the old pool, so a lower count in the spec is still to come.
    for step in rest.steps() {
        let is_announced = |field| field == NODE_COUNT || announces(plan, field);
        let is_covered = step.impact() == Impact::KeepNodes || step.fields().all(is_announced);
        let call = step.call().filter(|_| is_covered);
        let request = |look: Look<'_>| request_for(&rest, step, look.pool);
        session.emit(PoolEvent::Replacing {
            doing: format!("finishing: {step}"),
        });
        let call = call.ok_or_else(changed_since)?;
        session.write(call, Some(pool), request).await?;
        pool = session.observe().await?.ok_or_else(changed_since)?;
    }
    Ok(pool)
}

fn announces(plan: &Plan, field: &str) -> bool {
    let mut fields = plan.steps().iter().flat_map(PlanStep::fields);
    fields.any(|announced| announced == field)
}

async fn hand_over(session: &mut Session, spec: &NodePoolSpec) -> Result<()> {
    let (mut backoff, mut setbacks, mut repeats) = (session.backoff(), 0, 0);
    let (mut last, mut since) = (String::new(), Instant::now());
    loop {
        session.pending = Pending::request();
        let is_futile = |doing: &str| repeats >= MAX_FUTILE && doing == last;
        let progress = replace::advance(&session.google, spec, is_futile).await;
        session.pending.unanswered = progress.as_ref().is_err_and(Error::outcome_is_unknown);
        let (doing, operation, is_ours) = match progress {
            Ok(Progress::Done) => return Ok(()),
            Ok(Progress::Futile(error)) => return Err(error),
            Ok(Progress::Sent(operation, doing)) => (doing, Some(operation), true),
            Ok(Progress::Running(operation, doing)) => (doing, Some(operation), false),
            Ok(Progress::Waiting(why)) => (why, None, false),
            Err(error) if is_busy(&error) => {
                session.wait_out(&error, &mut backoff).await?;
                continue;
            }
            Err(error) if is_passing(&error) && setbacks + 1 < MAX_UNANSWERED => {
                setbacks += 1;
                match error.outcome_is_unknown() {
                    true => session.reply_lost(&error, &mut backoff).await?,
                    false => backoff.pause().await?,
                }
                continue;
            }
            Err(error) => return Err(error),
        };
        if doing != last {
            (last, since, repeats) = (doing.clone(), Instant::now(), 0);
            session.emit(PoolEvent::Replacing { doing });
        }
        let Some(operation) = operation else {
            sleep(poll_pause(since.elapsed())).await;
            continue;
        };
        let ended = session.watch(operation).await?;
        if !is_ours {
            continue;
        }
        // After a failed successor, the next round puts the old pool right and says what to do.
        if ended.has_failed() && !(ended.is_creation() && has_successor(session, spec).await) {
            return Err(ended.failure(&Value::Null).context(last));
        }
        (backoff, setbacks, repeats) = (session.backoff(), 0, repeats + 1);
    }
}

async fn has_successor(session: &Session, spec: &NodePoolSpec) -> bool {
    let roster = Roster::read(&session.google, spec.id().cluster_id()).await;
    roster.is_ok_and(|roster| replace::members(spec, &roster).is_ok_and(|pools| pools.len() > 1))
}

/// Whether a fresh look may get past it. A stale etag is refused as `ABORTED`.
fn is_passing(error: &Error) -> bool {
    error.outcome_is_unknown()
        || matches!(error.kind(), ErrorKind::RateLimit | ErrorKind::Unavailable)
        || error
            .reason()
            .is_some_and(|it| it.eq_ignore_ascii_case("aborted"))
}
