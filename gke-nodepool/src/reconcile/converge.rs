//! The calls of a pass for a pool that is wanted.

use gcp_types::{Error, ErrorKind, Result};

use super::decide::{Move, in_motion, next_move, report};
use super::digest::Digest;
use super::memory::Sent;
use super::pass::{Ending, Pass};
use super::replacing;
use crate::google::Google;
use crate::observe::Roster;
use crate::{ApiCall, ObservedPool, Plan, PlanStep, replace};

/// One reading of the cluster.
struct Look {
    pool: Option<ObservedPool>,
    plan: Plan,
    roster: Roster,
}

pub(super) async fn run(google: &Google, pass: &mut Pass<'_>) -> Result<Ending> {
    let desired = pass.desired;
    if desired.observe_only {
        return observe(google, pass).await;
    }
    pass.check_rename(google).await?;
    if let Some(ending) = replacing::follow_write(google, pass).await? {
        return Ok(ending);
    }
    let first = look(google, pass).await?;
    if pass.memory.notice_replacement(&desired.spec, &first.roster) {
        return replacing::carry_on(google, pass, &first.plan).await;
    }
    if let Some(pool) = &first.pool
        && pass.memory.is_current(pool)
        && let Some(ending) = pass.rest(pool, &first.plan)
    {
        return Ok(ending);
    }

    let history = google.operations_on(first.plan.pool()).await?;
    if let Some(pool) = &first.pool {
        pass.memory.follow_groups(pool, &history);
    }
    if let Some(running) = history.last().filter(|last| !last.is_done()) {
        if let Some(pool) = &first.pool {
            pass.memory.meet(&desired.spec, pool, &first.plan);
        }
        return Ok(pass.wait_for(running));
    }
    // An operation may have ended since the first look, which would then show it as not done.
    let Look { pool, plan, roster } = look(google, pass).await?;
    let etags = [&first.pool, &pool].map(|pool| pool.as_ref().map(ObservedPool::etag));
    if etags[0] != etags[1] || replace::is_under_way(&desired.spec, &roster) {
        return Ok(Ending::changing());
    }
    let Some(pool) = pool else {
        pass.memory.recall_absence(&history)?;
        return create(google, pass, &plan).await;
    };
    pass.memory.meet(&desired.spec, &pool, &plan);
    if let Some(ending) = in_motion(&pool) {
        return Ok(ending);
    }
    pass.memory.recall(&history, &pool, &plan)?;
    pass.memory.prune(desired, &plan);
    match next_move(desired, &pass.memory, &pool, &plan) {
        Move::Send(step) => change(google, pass, &pool, step).await,
        Move::Replace => replacing::begin(google, pass).await,
        Move::Rest(ending) => Ok(ending),
    }
}

async fn observe(google: &Google, pass: &mut Pass<'_>) -> Result<Ending> {
    let Look { pool, plan, .. } = look(google, pass).await?;
    if let Some(pool) = pool.as_ref().filter(|it| pass.memory.must_watch(it, &plan)) {
        let history = google.operations_on(pool.id()).await?;
        if let Some(running) = history.last().filter(|last| !last.is_done()) {
            return Ok(pass.wait_for(running));
        }
        pass.memory.watch(&history, pool, &plan);
    }
    Ok(report(&pass.memory, pool.as_ref(), &plan))
}

async fn look(google: &Google, pass: &mut Pass<'_>) -> Result<Look> {
    let spec = &pass.desired.spec;
    let roster = Roster::read(google, spec.id().cluster_id()).await?;
    let (pool, plan) = replace::survey(google, spec, &roster).await?;
    pass.show(pool.as_ref());
    pass.plan = Some(plan.clone());
    Ok(Look { pool, plan, roster })
}

async fn create(google: &Google, pass: &mut Pass<'_>, plan: &Plan) -> Result<Ending> {
    let spec = &pass.desired.spec;
    let step = plan.steps().first();
    let step = step.ok_or_else(|| Error::new(ErrorKind::Other, "the plan has no creation"))?;
    let sent = Sent::new(spec, ApiCall::Create, Some(step));
    pass.memory.claim(spec, plan.pool());
    let ending = pass.send(google, plan.pool(), sent, step.request()).await?;
    // Without an answer the pool that appears may be another's, so it would be adopted.
    pass.memory.groups = Some(Vec::new());
    pass.memory.making = Some(Digest::of_spec(spec));
    Ok(ending)
}

async fn change(
    google: &Google,
    pass: &mut Pass<'_>,
    pool: &ObservedPool,
    step: &PlanStep,
) -> Result<Ending> {
    let call = step.call();
    let call = call.ok_or_else(|| Error::new(ErrorKind::Other, "the plan's step has no call"))?;
    let body = pool.with_etag(call, step.request().clone());
    let sent = Sent::new(&pass.desired.spec, call, Some(step));
    pass.send(google, pool.id(), sent, &body).await
}
