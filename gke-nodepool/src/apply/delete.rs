//! Deletes a pool, with or without regard for disruption budgets.

use gcp_types::Result;
use serde_json::{Value, json};

use super::session::{Look, Session};
use super::{Budgets, PoolEvent};
use crate::{ApiCall, ObservedPool, json};

const RESPECT_BUDGETS: &str = "nodeDrainConfig.respectPdbDuringNodePoolDeletion";

type Request = fn(Look<'_>) -> Result<Option<Value>>;

pub(super) async fn run(session: &mut Session, budgets: Budgets) -> Result<bool> {
    let Some(pool) = session.observe().await? else {
        return Ok(false);
    };
    let mut steps: Vec<(&str, ApiCall, Request)> = Vec::new();
    if budgets == Budgets::Respected && !respects_budgets(&pool) {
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
            number,
            total,
            summary: summary.to_owned(),
        });
        session.write(call, Some(pool.clone()), request).await?;
        session.emit(PoolEvent::StepFinished { number, total });
    }
    Ok(true)
}

fn respects_budgets(pool: &ObservedPool) -> bool {
    json::at(pool.as_json(), RESPECT_BUDGETS) == true
}

fn respect_budgets(look: Look<'_>) -> Result<Option<Value>> {
    Ok(look
        .pool
        .filter(|pool| !respects_budgets(pool))
        .map(|pool| {
            let mut body = json!({"nodeDrainConfig": pool.as_json()["nodeDrainConfig"]});
            json::put(&mut body, RESPECT_BUDGETS, true.into());
            if let Some(etag) = pool.etag() {
                json::put(&mut body, "etag", etag.into());
            }
            body
        }))
}
