//! Takes a plan's steps in turn, and holds each against the live pool just before it is sent.
//!
//! The check is to plan again. That catches what an etag does not, such as a resize that has
//! turned from growing into shrinking, and it covers the calls that take no etag.

use gcp_types::{Error, ErrorKind, Result};
use serde_json::Value;
use tracing::Instrument;

use super::action::Controls;
use super::session::{Look, Session};
use super::{Applied, ApplyError, InProgress, PoolEvent, StepReport, replace};
use crate::google::Google;
use crate::{Allow, ApiCall, Impact, ObservedPool, Plan, PlanStep, PoolStatus, observe};

/// Carries a plan on from where `from` says that it is.
pub(super) async fn run(
    google: &Google,
    from: InProgress,
    controls: Controls,
) -> Result<Applied, ApplyError> {
    let InProgress {
        plan,
        allow,
        steps_done,
        pending,
        ..
    } = from;
    let limit = controls.limit.clone();
    let mut session = Session::new(google.for_spec(plan.spec()), plan.pool().clone(), controls);
    session.pending = pending;
    let mut run = Run {
        session,
        plan,
        allow,
        done: steps_done,
        is_in_step: false,
    };
    match limit.run(run.remaining_steps()).await {
        Ok(Ok(pool)) => Ok(Applied::new(pool, StepReport::new(&run.plan, run.done))),
        Ok(Err(error)) if run.session.pending.is_nothing() => Err(run.failed(error)),
        Ok(Err(error)) | Err(error) => Err(run.interrupted(error)),
    }
}

struct Run {
    session: Session,
    plan: Plan,
    allow: Allow,
    done: usize,
    is_in_step: bool,
}

impl Run {
    async fn remaining_steps(&mut self) -> Result<ObservedPool> {
        require_consent(&self.plan, self.allow)?;
        let (session, plan) = (&mut self.session, &self.plan);
        let steps = plan.steps().iter().map(|step| Some((step, step.call()?)));
        let Some(steps) = steps.collect::<Option<Vec<_>>>() else {
            return Box::pin(self.replacement()).await;
        };
        let mut pool = session.observe().await?;
        let is_untouched = self.done == 0 && session.pending.is_nothing();
        if is_untouched {
            require_unchanged(plan, pool.as_ref())?;
            // A pool with the spec's mark may have appeared under another name.
            if pool.is_none()
                && plan.spec().name_prefix().is_some()
                && observe::find_for(&session.google, plan.spec())
                    .await?
                    .is_some()
            {
                return Err(changed_since());
            }
        }
        let total = steps.len();
        for (number, (step, call)) in (1..).zip(steps).skip(self.done) {
            self.is_in_step = true;
            session.emit(PoolEvent::StepStarted {
                step: number,
                steps: total,
                summary: step.to_string(),
            });
            let request = |look: Look<'_>| {
                if number == 1 && !look.may_have_arrived {
                    require_unchanged(plan, look.pool)?;
                }
                request_for(plan, step, look.pool)
            };
            let span = tracing::info_span!("node pool step", pool = %plan.pool(), number, %call);
            session.write(call, pool, request).instrument(span).await?;
            (self.done, self.is_in_step) = (number, false);
            session.emit(PoolEvent::StepFinished {
                step: number,
                steps: total,
            });
            pool = session.observe().await?;
        }
        pool.ok_or_else(changed_since)
    }

    async fn replacement(&mut self) -> Result<ObservedPool> {
        let (session, plan) = (&mut self.session, &self.plan);
        let [step] = plan.steps() else {
            return Err(changed_since());
        };
        replace::require_planned(session, plan).await?;
        let (number, total) = (1, 1);
        self.is_in_step = true;
        session.emit(PoolEvent::StepStarted {
            step: number,
            steps: total,
            summary: step.to_string(),
        });
        let span = tracing::info_span!("node pool replacement", pool = %plan.pool());
        let pool = replace::run(session, plan).instrument(span).await?;
        (self.done, self.is_in_step) = (number, false);
        session.emit(PoolEvent::StepFinished {
            step: number,
            steps: total,
        });
        Ok(pool)
    }

    /// Nothing of ours is running at GKE, and going on would not help.
    fn failed(self, error: Error) -> ApplyError {
        let steps = StepReport::new(&self.plan, self.done);
        let steps = if self.is_in_step {
            steps.with_next_failed()
        } else {
            steps
        };
        ApplyError::new(self.placed(error), steps, None)
    }

    /// We have stopped waiting, or have lost sight of GKE.
    fn interrupted(self, error: Error) -> ApplyError {
        let error = self.session.pending.explain(self.placed(error));
        let handle = InProgress::new(self.plan, self.allow).at(self.done, self.session.pending);
        ApplyError::new(error, handle.steps(), Some(handle))
    }

    fn placed(&self, error: Error) -> Error {
        let (done, total) = (self.done, self.plan.steps().len());
        let error = match self.plan.steps().get(done).filter(|_| self.is_in_step) {
            Some(step) => error.context(format!("step {} of {total}, {step}", done + 1)),
            None if done > 0 => error.context(format!("after step {done} of {total}")),
            None => error,
        };
        error.context(format!("applying the plan for {}", self.plan.pool()))
    }
}

pub(super) fn require_consent(plan: &Plan, allow: Allow) -> Result<()> {
    // A stored plan may understate the impact of a step that has no call.
    let impact = |step: &PlanStep| step.call().map_or(Impact::ReplacePool, |_| step.impact());
    let refused = plan
        .steps()
        .iter()
        .filter(|step| !allow.permits(impact(step)));
    let refused: Vec<String> = refused.map(PlanStep::to_string).collect();
    if !refused.is_empty() {
        let message = format!("{allow} does not allow this: {}", refused.join("; "));
        let advice = format!("nothing was changed; to accept it, allow {}", plan.impact());
        return Err(Error::new(ErrorKind::ConsentRequired, message).with_advice(advice));
    }
    Ok(())
}

fn require_unchanged(plan: &Plan, pool: Option<&ObservedPool>) -> Result<()> {
    match crate::plan(plan.spec(), pool)?.agrees_with(plan) {
        true => Ok(()),
        false => Err(changed_since()),
    }
}

/// The body to send for `step`, or `None` if the pool already has what the step is for.
pub(super) fn request_for(
    plan: &Plan,
    step: &PlanStep,
    pool: Option<&ObservedPool>,
) -> Result<Option<Value>> {
    match (step.call() == Some(ApiCall::Create), pool) {
        (true, Some(pool)) if is_anothers(plan, pool) => return Err(changed_since()),
        (true, Some(_)) => return Ok(None),
        (false, None) => return Err(changed_since()),
        _ => {}
    }
    let fresh = crate::plan(plan.spec(), pool)?;
    let shares_a_field = |other: &&PlanStep| other.fields().any(|a| step.fields().any(|b| a == b));
    let Some(fresh) = fresh.steps().iter().find(shares_a_field) else {
        return match is_out_of_reach(step, &fresh, pool) {
            true => Err(changed_since()),
            false => Ok(None),
        };
    };
    if !step.covers(fresh) {
        return Err(changed_since());
    }
    let body = fresh.request().clone();
    Ok(Some(match step.call().zip(pool) {
        Some((call, pool)) => pool.with_etag(call, body),
        None => body,
    }))
}

/// Whether `fresh` lacks the step because its field is now left alone, not because it is met.
fn is_out_of_reach(step: &PlanStep, fresh: &Plan, pool: Option<&ObservedPool>) -> bool {
    let is_autoscaled = pool.is_some_and(|pool| pool.autoscaling().enabled());
    let is_held = |field: &str| fresh.notices().iter().any(|notice| notice.field() == field);
    step.fields().any(is_held) || (step.call() == Some(ApiCall::SetSize) && is_autoscaled)
}

/// After a lost reply, a healthy pool that needs more than the plan's later steps is not the one
/// we asked for.
fn is_anothers(plan: &Plan, pool: &ObservedPool) -> bool {
    let is_planned = |field: &str| {
        plan.steps()
            .iter()
            .skip(1)
            .flat_map(PlanStep::fields)
            .any(|later| later == field)
    };
    let needs_more = |rest: Plan| {
        !rest
            .steps()
            .iter()
            .flat_map(PlanStep::fields)
            .all(is_planned)
    };
    pool.status() == Some(PoolStatus::Running)
        && crate::plan(plan.spec(), Some(pool)).is_ok_and(needs_more)
}

pub(super) fn changed_since() -> Error {
    Error::new(
        ErrorKind::Conflict,
        "the pool has changed since the plan was made",
    )
    .with_advice("plan again, and review the new plan")
}
