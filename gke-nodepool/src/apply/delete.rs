//! Deletes a pool, with or without regard for disruption budgets.

use gcp_types::Result;
use serde_json::Value;

use super::session::{Look, Session};
use super::{Budgets, PoolEvent};
use crate::ApiCall;

type Request = fn(Look<'_>) -> Result<Option<Value>>;

pub(super) async fn run(session: &mut Session, budgets: Budgets) -> Result<bool> {
    let Some(pool) = session.observe().await? else {
        return Ok(false);
    };
    let mut steps: Vec<(&str, ApiCall, Request)> = Vec::new();
    if budgets == Budgets::Respected && !pool.respects_budgets() {
        steps.push((
            "make the pool respect disruption budgets",
            ApiCall::Update,
            respect_budgets,
        ));
    }
    steps.push(("delete the pool", ApiCall::Delete, |look| {
        Ok(look.pool.map(|_| Value::Null))
    }));
    let total = steps.len();
    for (number, (summary, call, request)) in (1..).zip(steps) {
        session.emit(PoolEvent::StepStarted {
            step: number,
            steps: total,
            summary: summary.to_owned(),
        });
        session.write(call, Some(pool.clone()), request).await?;
        session.emit(PoolEvent::StepFinished {
            step: number,
            steps: total,
        });
    }
    Ok(true)
}

fn respect_budgets(look: Look<'_>) -> Result<Option<Value>> {
    let pool = look.pool.filter(|pool| !pool.respects_budgets());
    Ok(pool.map(|pool| pool.with_etag(ApiCall::Update, pool.budgets_request(true))))
}
