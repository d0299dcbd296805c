//! A pass's part in a replacement. Its progress is read from the cloud, and not remembered.

use gcp_types::{Error, ErrorKind, Result};
use serde_json::Value;

use super::digest::Digest;
use super::memory::{Memory, Streak, groups_of};
use super::pass::{Ending, Pass};
use crate::google::Google;
use crate::observe::Roster;
use crate::replace::{self, MAX_FUTILE, Progress};
use crate::{ApiCall, Impact, NodePoolSpec, Plan};

const DOING: &str = "replacing the pool";

/// Sends the first write, for a spec that has the consent.
pub(super) async fn begin(google: &Google, pass: &mut Pass<'_>) -> Result<Ending> {
    pass.memory.making = Some(Digest::of_spec(&pass.desired.spec));
    pass.memory.expects_successor = true;
    let ended = advance(google, pass).await;
    // With no successor on its way, a new pool of that name is someone else's.
    if pass.memory.replacing.is_none() && !ended.as_ref().is_err_and(Error::outcome_is_unknown) {
        (pass.memory.making, pass.memory.expects_successor) = (None, false);
    }
    ended
}

/// Goes on with a replacement, whoever began it. Adoption does not hold it, since it had consent.
pub(super) async fn carry_on(google: &Google, pass: &mut Pass<'_>, plan: &Plan) -> Result<Ending> {
    let allow = pass.desired.allow;
    pass.memory.take_up_approval(pass.desired, plan);
    if !allow.permits(Impact::ReplacePool) && !pass.memory.is_replacement_approved(pass.desired) {
        let message = format!("a replacement is half done, and {allow} does not allow going on");
        let error = Error::new(ErrorKind::ConsentRequired, message);
        let advice = format!("to finish or undo it, allow {}", Impact::ReplacePool);
        return Ok(Ending::Held(error.with_advice(advice)));
    }
    advance(google, pass).await
}

async fn advance(google: &Google, pass: &mut Pass<'_>) -> Result<Ending> {
    let spec = &pass.desired.spec;
    let streak = pass.memory.streak.clone();
    let streak = streak.filter(|streak| streak.spec == Digest::of_spec(spec));
    let times_sent = |doing: &str| match &streak {
        Some(streak) if streak.write == Digest::of_text(doing) => streak.times,
        _ => 0,
    };
    let is_futile = |doing: &str| times_sent(doing) >= MAX_FUTILE;
    Ok(match replace::advance(google, spec, is_futile).await? {
        Progress::Futile(error) => {
            Ending::Held(error.with_advice("it is not sent again until the spec changes"))
        }
        Progress::Sent(operation, doing) => {
            pass.memory.streak = Some(Streak {
                spec: Digest::of_spec(spec),
                write: Digest::of_text(&doing),
                times: times_sent(&doing) + 1,
            });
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
        Some(failed) => {
            pass.memory.streak = None;
            Err(failed.failure(&Value::Null).context(DOING))
        }
        None => Ok(None),
    }
}

impl Memory {
    /// Tells whether a replacement is under way, and then expects a successor.
    pub(super) fn notice_replacement(&mut self, spec: &NodePoolSpec, roster: &Roster) -> bool {
        if !replace::is_under_way(spec, roster) {
            return false;
        }
        let interim = replace::beside_a_stranger(spec, roster);
        if interim.is_none() && self.expects_successor {
            return true;
        }
        let ours = match interim {
            Some(interim) => vec![interim],
            None => replace::members(spec, roster).unwrap_or_default(),
        };
        let deletion = self.sent.take_if(|sent| sent.call == ApiCall::Delete);
        *self = Self::default();
        self.sent = deletion;
        self.claim(spec, spec.id());
        self.groups = Some(ours.into_iter().flat_map(groups_of).collect());
        self.expects_successor = interim.is_none();
        true
    }
}
