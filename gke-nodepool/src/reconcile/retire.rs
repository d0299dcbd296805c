//! The calls of a pass for a pool that is no longer wanted.

use gcp_types::{Error, ErrorKind, Result};
use serde_json::Value;

use super::DeletionPolicy;
use super::memory::{Sent, groups_of};
use super::pass::{Ending, Pass};
use crate::google::Google;
use crate::observe::Roster;
use crate::{ApiCall, ObservedPool, replace};

pub(super) async fn run(google: &Google, pass: &mut Pass<'_>) -> Result<Ending> {
    let (desired, spec) = (pass.desired, &pass.desired.spec);
    if desired.observe_only || desired.deletion_policy == DeletionPolicy::Abandon {
        return Ok(Ending::Retired("the pool is abandoned"));
    }
    let known = pass.memory.clone();
    if pass.check_rename(google).await? {
        // Forgotten, it would let one more pass delete the pool that the spec now names.
        pass.memory = known;
        return Ok(gone(pass));
    }
    let roster = match Roster::read(google, spec.id().cluster_id()).await {
        Err(error) if error.kind() == ErrorKind::MissingDependency => return Ok(gone(pass)),
        roster => roster?,
    };
    let members = replace::members(spec, &roster)?;
    let Some(&pool) = members.first() else {
        return Ok(gone(pass));
    };
    pass.show(members.last().copied());
    // A successor has the marks to prove whose it is.
    let is_proven = pass.memory.notice_replacement(spec, &roster);

    let history = google.operations_on(pool.id()).await?;
    if let Some(running) = history.last().filter(|last| !last.is_done()) {
        return Ok(pass.wait_for(running));
    }
    pass.memory.follow_groups(pool, &history);
    let has_known_one = !is_proven && pass.memory.groups.is_some();
    if has_known_one && !pass.memory.knows(pool) {
        let message = format!("{} has been made anew since it was last seen", pool.id());
        let error = Error::new(ErrorKind::Conflict, message);
        let advice = "it is not deleted; abandon it, or delete it yourself";
        return Ok(Ending::Held(error.with_advice(advice)));
    }
    if has_known_one {
        pass.memory.groups = Some(groups_of(pool));
    }
    if let Some(sent) = pass.memory.sent.take()
        && sent.call == ApiCall::Delete
        && let Some(own) = sent.find_in(&history, &[]).filter(|own| own.has_failed())
    {
        return Err(sent.failure(own, pool.as_json()));
    }
    match delete(google, pass, pool).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Ending::changing()),
        ended => ended,
    }
}

/// A deletion takes no etag, so the pool is looked at once more.
async fn delete(google: &Google, pass: &mut Pass<'_>, pool: &ObservedPool) -> Result<Ending> {
    let now = ObservedPool::from_json(pool.id().clone(), google.get_pool(pool.id()).await?);
    if groups_of(&now) != groups_of(pool) {
        return Ok(Ending::changing());
    }
    let sent = Sent::new(&pass.desired.spec, ApiCall::Delete, None);
    pass.send(google, pool.id(), sent, &Value::Null).await
}

fn gone(pass: &mut Pass<'_>) -> Ending {
    pass.show(None);
    pass.memory.sent = None;
    Ending::Retired("finished, the pool is gone")
}
