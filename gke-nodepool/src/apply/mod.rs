//! Carries out plans and deletions. It checks and waits, and decides nothing.

mod action;
mod event;
mod session;
mod steps;

use gcp_types::Result;
use serde_json::Value;

pub use action::{Action, Running};
pub use event::PoolEvent;
use session::Session;

use crate::google::Google;
use crate::{Allow, ApiCall, ObservedPool, Plan, PoolId};

pub(crate) fn apply(google: Google, plan: Plan, allow: Allow) -> Action<ObservedPool> {
    Action::new(move |controls| async move {
        let id = plan.pool();
        let mut session = Session::new(google, id.clone(), controls);
        let outcome = steps::run(&mut session, &plan, allow).await;
        outcome.map_err(|error| error.context(format!("applying the plan for {id}")))
    })
}

pub(crate) fn delete(google: Google, id: Result<PoolId>) -> Action<bool> {
    Action::new(move |controls| async move {
        let id = id?;
        let mut session = Session::new(google, id.clone(), controls);
        let outcome = delete_if_there(&mut session).await;
        outcome.map_err(|error| error.context(format!("deleting {id}")))
    })
}

async fn delete_if_there(session: &mut Session) -> Result<bool> {
    let Some(pool) = session.observe().await? else {
        return Ok(false);
    };
    session.emit(PoolEvent::StepStarted {
        number: 1,
        total: 1,
        summary: "delete the pool".to_owned(),
    });
    session
        .write(ApiCall::Delete, Some(pool), |pool, _| {
            Ok(pool.map(|_| Value::Null))
        })
        .await?;
    session.emit(PoolEvent::StepFinished {
        number: 1,
        total: 1,
    });
    Ok(true)
}
