//! The calls around one decision.

use futures_util::future::try_join_all;
use gcp_types::{Error, ErrorKind, Result};

use super::decide::{self, Next, Up};
use super::lineage::Lineage;
use super::write::Write;
use crate::google::{Google, Group, Operation};
use crate::observe::{Roster, with_counts};
use crate::{ApiCall, NodePoolSpec, ObservedPool};

/// How often in a row one write may succeed without effect.
pub(crate) const MAX_FUTILE: u32 = 3;

/// Where a replacement stands after one call of [`advance`]. Each text says what is going on.
#[derive(Debug)]
pub(crate) enum Progress {
    /// GKE has taken on a write.
    Sent(Operation, String),
    /// An operation was already at work on one of the pools.
    Running(Operation, String),
    Waiting(String),
    /// The next write was not sent, because it has had no effect before.
    Futile(Error),
    /// Nothing is under way, and the spec needs no new pool. It may still need updates.
    Done,
}

/// Reads where the replacement stands, and tries its next write once. The caller checks consent.
///
/// `is_futile` is asked about the text of that write.
pub(crate) async fn advance(
    google: &Google,
    spec: &NodePoolSpec,
    is_futile: impl Fn(&str) -> bool,
) -> Result<Progress> {
    // In this order, the pools show the effect of every operation that is listed as done.
    let operations = google.operations_near(spec.id()).await?;
    let roster = Roster::read(google, spec.id().cluster_id()).await?;
    let lineage = Lineage::of(spec, &roster)?;
    let members = lineage.members();
    for running in operations.into_iter().filter(|it| !it.is_done()) {
        if let Some(pool) = members.iter().find(|pool| running.is_aimed_at(pool.id())) {
            let doing = format!("waiting for {} on {}", running.name(), pool.name());
            return Ok(Progress::Running(running, doing));
        }
    }
    let write = match next(google, spec, lineage).await? {
        Next::Send(write) => write,
        Next::Wait(why) => return Ok(Progress::Waiting(why)),
        Next::Done => return Ok(Progress::Done),
    };
    if is_futile(&write.doing) {
        let message = "GKE keeps reporting success, and the pool does not show it";
        let error = Error::new(ErrorKind::Conflict, message);
        return Ok(Progress::Futile(error.context(write.doing)));
    }
    let Write { pool, call, .. } = &write;
    if *call == ApiCall::Create && roster.named(pool.name()).is_some() {
        let message = format!("the successor's name is taken by {pool}, which has no mark of ours");
        return Err(Error::new(ErrorKind::Conflict, message)
            .with_advice("that pool is left alone; delete it if it is not needed"));
    }
    if *call == ApiCall::Delete && !are_unchanged(google, spec, &members).await? {
        return Ok(Progress::Waiting("the pools are changing".to_owned()));
    }
    // Another try would come long after the look that it rests on.
    let once = google.without_retries();
    match once.write(pool, *call, &write.body).await {
        Ok(operation) => Ok(Progress::Sent(operation, write.doing)),
        Err(error) => Err(error.context(write.doing)),
    }
}

async fn next(google: &Google, spec: &NodePoolSpec, lineage: Lineage<'_>) -> Result<Next> {
    match lineage {
        Lineage::Absent => Ok(Next::Done),
        Lineage::Alone(pool) => decide::alone(spec, &with_counts(google, pool.clone()).await?),
        Lineage::Pair { old, new } => {
            let old = &with_counts(google, old.clone()).await?;
            let new = &with_counts(google, new.clone()).await?;
            let up = running_instances(google, new).await?;
            match decide::is_unwanted(spec, old, new)? {
                true => decide::discard((old, &running_instances(google, old).await?), (new, &up)),
                false => decide::hand_over(spec, old, new, &up),
            }
        }
        Lineage::Estranged { named, interim } => {
            let (named, interim) = (named.name(), interim.name());
            let message = format!("{named} is not the pool that {interim} was made to replace");
            Err(Error::new(ErrorKind::Conflict, message)
                .with_advice("neither is touched; delete the one that is not needed"))
        }
    }
}

async fn running_instances(google: &Google, pool: &ObservedPool) -> Result<Up> {
    let urls = pool.instance_group_urls().into_iter();
    let groups = urls.map(Group::from_url).collect::<Result<Vec<_>>>()?;
    let reads: Vec<_> = groups.iter().map(|it| google.running_in(it)).collect();
    let counts = try_join_all(reads).await?;
    Ok(groups
        .into_iter()
        .map(|it| it.place.zone)
        .zip(counts)
        .collect())
}

/// A deletion takes no etag. So one last call looks at the pool that goes and the one that stays.
async fn are_unchanged(
    google: &Google,
    spec: &NodePoolSpec,
    members: &[&ObservedPool],
) -> Result<bool> {
    let roster = Roster::read(google, spec.id().cluster_id()).await?;
    Ok(members.iter().all(|then| {
        roster.named(then.id().name()).is_some_and(|now| {
            (now.etag(), now.status(), now.instance_group_urls())
                == (then.etag(), then.status(), then.instance_group_urls())
        })
    }))
}
