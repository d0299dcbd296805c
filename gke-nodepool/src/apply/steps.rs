//! Takes a plan's steps in turn, and holds each against the live pool just before it is sent.
//!
//! The check is to plan again. That catches what an etag does not, such as a resize that has
//! turned from growing into shrinking, and it covers the calls that take no etag.

use gcp_types::{Error, ErrorKind, Result};
use serde_json::Value;
use tracing::Instrument;

use super::{PoolEvent, Session};
use crate::{Allow, ApiCall, ObservedPool, Plan, PoolStatus, Step, json};

pub(super) async fn run(session: &mut Session, plan: &Plan, allow: Allow) -> Result<ObservedPool> {
    let steps = permitted_steps(plan, allow)?;
    let mut pool = session.observe().await?;
    require_unchanged(plan, pool.as_ref())?;
    let total = steps.len();
    for (number, (step, call)) in (1..).zip(steps) {
        session.emit(PoolEvent::StepStarted {
            number,
            total,
            summary: step.to_string(),
        });
        let request = |pool: Option<&ObservedPool>, may_have_arrived: bool| {
            if number == 1 && !may_have_arrived {
                require_unchanged(plan, pool)?;
            }
            request_for(plan, step, pool)
        };
        let span = tracing::info_span!("node pool step", pool = %plan.pool(), number, %call);
        session
            .write(call, pool, request)
            .instrument(span)
            .await
            .map_err(|error| error.context(format!("step {number} of {total}, {step}")))?;
        session.emit(PoolEvent::StepFinished { number, total });
        pool = session
            .observe()
            .await
            .map_err(|error| error.context(format!("after step {number} of {total}")))?;
    }
    pool.ok_or_else(changed_since)
}

fn permitted_steps(plan: &Plan, allow: Allow) -> Result<Vec<(&Step, ApiCall)>> {
    let refused = plan
        .steps()
        .iter()
        .filter(|step| !allow.permits(step.impact()));
    let refused: Vec<String> = refused.map(Step::to_string).collect();
    if !refused.is_empty() {
        let message = format!("{allow} does not allow this: {}", refused.join("; "));
        let advice = format!("nothing was changed; to accept it, allow {}", plan.impact());
        return Err(Error::new(ErrorKind::ConsentRequired, message).with_advice(advice));
    }
    let with_call = |step| Ok((step, Step::call(step).ok_or_else(|| needs_new_pool(step))?));
    plan.steps().iter().map(with_call).collect()
}

fn require_unchanged(plan: &Plan, pool: Option<&ObservedPool>) -> Result<()> {
    match crate::plan(plan.spec(), pool)?.agrees_with(plan) {
        true => Ok(()),
        false => Err(changed_since()),
    }
}

/// The body to send for `step`, or `None` if the pool already has what the step is for.
fn request_for(plan: &Plan, step: &Step, pool: Option<&ObservedPool>) -> Result<Option<Value>> {
    match (step.call() == Some(ApiCall::Create), pool) {
        (true, Some(pool)) if is_anothers(plan, pool) => return Err(changed_since()),
        (true, Some(_)) => return Ok(None),
        (false, None) => return Err(changed_since()),
        _ => {}
    }
    let fresh = crate::plan(plan.spec(), pool)?;
    let shares_a_field = |other: &&Step| other.fields().any(|a| step.fields().any(|b| a == b));
    let Some(fresh) = fresh.steps().iter().find(shares_a_field) else {
        return Ok(None);
    };
    if !step.covers(fresh) {
        return Err(changed_since());
    }
    let mut body = fresh.request().clone();
    if let (Some(ApiCall::Update), Some(etag)) = (step.call(), pool.and_then(ObservedPool::etag)) {
        json::put(&mut body, "etag", etag.into());
    }
    Ok(Some(body))
}

/// After a lost reply, a healthy pool that does not match the spec is not the one we asked for.
fn is_anothers(plan: &Plan, pool: &ObservedPool) -> bool {
    pool.status() == Some(PoolStatus::Running)
        && crate::plan(plan.spec(), Some(pool)).is_ok_and(|rest| !rest.is_empty())
}

fn changed_since() -> Error {
    Error::new(
        ErrorKind::Conflict,
        "the pool has changed since the plan was made",
    )
    .with_advice("plan again, and review the new plan")
}

fn needs_new_pool(step: &Step) -> Error {
    let fields = step.fields().collect::<Vec<_>>().join(", ");
    Error::new(
        ErrorKind::Unsupported,
        format!("GKE cannot change {fields} in an existing pool"),
    )
    .with_advice("nothing was changed; create a pool with another name, then delete this one")
}
