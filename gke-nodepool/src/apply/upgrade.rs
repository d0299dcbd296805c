//! Steers an upgrade, whoever started it: cancel, complete and roll back.

use gcp_types::{Error, ErrorKind, Result};
use serde_json::json;

use super::pending::Pending;
use super::session::{Look, MAX_UNANSWERED, Session};
use super::{BlueGreenPhase, Budgets};
use crate::google::{Operation, Signal};
use crate::{ApiCall, ObservedPool, observe};

pub(super) async fn cancel(session: &mut Session) -> Result<bool> {
    let Some(upgrade) = signal_upgrade(session, Signal::Cancel).await? else {
        return Ok(false);
    };
    Ok(session.watch(upgrade).await?.has_failed())
}

pub(super) async fn complete(session: &mut Session) -> Result<bool> {
    let Some(upgrade) = signal_upgrade(session, Signal::Complete).await? else {
        return Ok(false);
    };
    session.follow(upgrade).await.map(|_| true)
}

pub(super) async fn roll_back(session: &mut Session, budgets: Budgets) -> Result<ObservedPool> {
    let pool = existing_pool(session).await?;
    let before = session.google.latest_operation(&session.id).await?;
    // Waited out like any other operation, an upgrade would finish and leave nothing to undo.
    if let Some(running) = before
        .as_ref()
        .filter(|last| is_running_upgrade(last) && !last.is_aborting())
    {
        let message = format!("{} is still running", running.name());
        return Err(Error::new(ErrorKind::Busy, message).with_advice(
            "stop an upgrade with cancel_upgrade first; if it is a rollback, let it end",
        ));
    }
    // The pool does not show a rollback, so a lost one is known by its operation.
    let is_new = |trace: &Operation| {
        trace.is_upgrade()
            && before
                .as_ref()
                .is_none_or(|before| before.name() != trace.name())
    };
    let body = json!({"respectPdb": budgets == Budgets::Respected});
    let request = |look: Look<'_>| Ok((!look.trace.is_some_and(is_new)).then(|| body.clone()));
    session
        .write(ApiCall::Rollback, Some(pool), request)
        .await?;
    existing_pool(session).await
}

/// Gets a signal to the pool's running upgrade, if there is one, and returns that upgrade.
async fn signal_upgrade(session: &mut Session, signal: Signal) -> Result<Option<Operation>> {
    existing_pool(session).await?;
    let latest = session.google.latest_operation(&session.id).await?;
    let Some(upgrade) = latest.filter(is_running_upgrade) else {
        return Ok(None);
    };
    let mut backoff = session.backoff();
    let mut tries = 0;
    loop {
        tries += 1;
        session.pending = Pending::request();
        let Err(error) = session
            .google
            .signal(&session.id, upgrade.name(), signal)
            .await
        else {
            return Ok(Some(upgrade));
        };
        session.pending.unanswered = error.outcome_is_unknown();
        if error.outcome_is_unknown() {
            session.reply_lost(&error, &mut backoff).await?;
        }
        // A refusal needs the look too: the upgrade may just have got there without us.
        let now = session.operation(upgrade.name()).await?;
        if is_needless(session, signal, &now).await? {
            return Ok(Some(now));
        }
        if !error.outcome_is_unknown() || tries == MAX_UNANSWERED {
            return Err(error);
        }
    }
}

async fn is_needless(session: &Session, signal: Signal, upgrade: &Operation) -> Result<bool> {
    Ok(match signal {
        _ if upgrade.is_done() => true,
        Signal::Cancel => upgrade.is_aborting(),
        Signal::Complete => {
            session.google.blue_green_phase(&session.id).await?
                == Some(BlueGreenPhase::DeletingBluePool)
        }
    })
}

fn is_running_upgrade(operation: &Operation) -> bool {
    operation.is_upgrade() && !operation.is_done()
}

async fn existing_pool(session: &mut Session) -> Result<ObservedPool> {
    match session.observe().await? {
        Some(pool) => Ok(pool),
        // For GKE's own words on what is missing.
        None => observe::get(&session.google, &session.id).await,
    }
}
