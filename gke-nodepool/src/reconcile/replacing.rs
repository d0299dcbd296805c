//! A pass's part in a replacement. Its progress is read from the cloud, and not remembered.

use gcp_types::{Error, ErrorKind, Result};
use serde_json::Value;

use super::digest::Digest;
use super::memory::{Memory, groups_of};
use super::pass::{Ending, Pass};
use crate::google::Google;
use crate::observe::Roster;
use crate::replace::{self, Progress};
use crate::{ApiCall, Impact, NodePoolSpec};

const DOING: &str = "replacing the pool";

/// Sends the first write, for a spec that has the consent.
pub(super) async fn begin(google: &Google, pass: &mut Pass<'_>) -> Result<Ending> {
    pass.memory.making = Some(Digest::of_spec(&pass.desired.spec));
    advance(google, pass).await
}

/// Goes on with a replacement, whoever began it. Adoption does not hold it, since it had consent.
pub(super) async fn carry_on(google: &Google, pass: &mut Pass<'_>) -> Result<Ending> {
    let allow = pass.desired.allow;
    if !allow.permits(Impact::ReplacePool) {
        let message = format!("a replacement is half done, and {allow} does not allow going on");
        let error = Error::new(ErrorKind::ConsentRequired, message);
        let advice = format!("to finish or undo it, allow {}", Impact::ReplacePool);
        return Ok(Ending::Held(error.with_advice(advice)));
    }
    advance(google, pass).await
}

async fn advance(google: &Google, pass: &mut Pass<'_>) -> Result<Ending> {
    Ok(match replace::advance(google, &pass.desired.spec).await? {
        Progress::Sent(operation, doing) => {
            pass.memory.replacing = Some(operation.name().clone());
            Ending::Running(operation, doing)
        }
        Progress::Running(operation, doing) => Ending::Running(operation, doing),
        Progress::Waiting(why) => Ending::Waiting(why),
        Progress::Done => Ending::changing(),
    })
}

/// Gives the failure of the last write once, so that it is not sent again without a pause.
///
/// It ends the pass while that write runs, lest it fail unseen just before the next decision.
pub(super) async fn follow_write(google: &Google, pass: &mut Pass<'_>) -> Result<Option<Ending>> {
    let Some(name) = &pass.memory.replacing else {
        return Ok(None);
    };
    let operation = match google.get_operation(pass.desired.spec.id(), name).await {
        Ok(operation) => Some(operation),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    if let Some(running) = operation.as_ref().filter(|it| !it.is_done()) {
        return Ok(Some(Ending::Running(running.clone(), DOING.to_owned())));
    }
    pass.memory.replacing = None;
    match operation.filter(|it| it.has_failed()) {
        Some(failed) => Err(failed.failure(&Value::Null).context(DOING)),
        None => Ok(None),
    }
}

impl Memory {
    /// Tells whether a replacement is under way, and then expects a new pool that is ours.
    pub(super) fn notice_replacement(&mut self, spec: &NodePoolSpec, roster: &Roster) -> bool {
        if !replace::is_under_way(spec, roster) {
            return false;
        }
        let groups = match replace::beside_a_stranger(spec, roster) {
            Some(ours) => groups_of(ours),
            None if self.making.is_some() => return true,
            None => Vec::new(),
        };
        let deletion = self.sent.take_if(|sent| sent.call == ApiCall::Delete);
        *self = Self::default();
        self.sent = deletion;
        self.claim(spec, spec.id());
        self.groups = Some(groups);
        true
    }
}
