//! Carries out a plan for as long as the family is as the plan saw it.

use std::time::Duration;

use futures_util::future::join_all;
use gcp_types::{Cloud, Error, ErrorKind, ResourceName, Result};
use serde_json::json;

use super::member::{ACTIVE, DEPRECATED, Member, OBSOLETE, Snapshot};
use super::{FamilyAction, FamilyChange, FamilyPlan};
use crate::google::{Compute, FoundImage, Mutation};

const TIME_FOR_A_CHANGE: Duration = Duration::from_secs(10 * 60);
const CHANGES_AT_ONCE: usize = 8;

impl FamilyPlan {
    /// Makes the changes, and waits for them.
    ///
    /// After a failure, or if the future is dropped, the changes that have begun stand and no
    /// other begins. Plan again for the rest.
    ///
    /// # Errors
    ///
    /// [`Conflict`](ErrorKind::Conflict) if an image has joined or left the family, or changed its
    /// status or deprecation, since the plan was made. Applying a plan twice is such a case.
    #[tracing::instrument(skip_all, fields(family = self.family().as_str()))]
    pub async fn apply(&self, cloud: &Cloud) -> Result<()> {
        let compute = Compute::new(cloud);
        let now = Snapshot::take(&compute, self.project(), self.family()).await?;
        let differences = self.seen.differences(&now);
        if !differences.is_empty() {
            return Err(self.stale(&differences.join(", ")));
        }

        // Only where the family moves does the order decide what its users get meanwhile.
        let at_once = if self.moves_the_family() {
            1
        } else {
            CHANGES_AT_ONCE
        };
        let mut made = 0;
        for batch in self.changes.chunks(at_once) {
            let results = join_all(batch.iter().map(|change| self.make(&compute, change))).await;
            made += results.iter().filter(|result| result.is_ok()).count();
            if let Some(error) = results.into_iter().find_map(Result::err) {
                let all = self.changes.len();
                return Err(error.with_detail(format!("{made} of {all} changes were made")));
            }
        }
        Ok(())
    }

    /// Google has no precondition for these calls, so a last look keeps the gap short.
    async fn make(&self, compute: &Compute, change: &FamilyChange) -> Result<()> {
        let (name, action) = (change.image(), change.action());
        if action != FamilyAction::Reinstate {
            let mut newest = self.planned(&self.newest)?.clone();
            if !newest.is_current() {
                // An earlier change has reinstated it.
                (newest.state, newest.replacement) = (ACTIVE.to_owned(), None);
            }
            self.find_unchanged(compute, &newest).await?;
        }
        let found = self.find_unchanged(compute, self.planned(name)?).await?;

        let state = match action {
            FamilyAction::Delete => {
                let delete = Mutation::delete(&found.resource());
                return compute.change(delete, TIME_FOR_A_CHANGE).await;
            }
            FamilyAction::Reinstate => ACTIVE,
            FamilyAction::Deprecate => DEPRECATED,
            FamilyAction::MakeObsolete => OBSOLETE,
            FamilyAction::SetReplacement => &found.deprecation,
        };
        let mut status = json!({"state": state});
        if action != FamilyAction::Reinstate {
            status["replacement"] = self.seen.resource(&self.newest).path().into();
        }
        for (field, date) in &found.dates {
            status[*field] = json!(date);
        }
        let deprecate = Mutation::deprecate(&found.resource(), status);
        compute.change(deprecate, TIME_FOR_A_CHANGE).await
    }

    fn planned(&self, name: &ResourceName) -> Result<&Member> {
        let missing = format!("had no image {name} when the plan was made");
        (self.seen.member(name)).ok_or_else(|| self.seen.error(ErrorKind::InvalidInput, &missing))
    }

    async fn find_unchanged(&self, compute: &Compute, expected: &Member) -> Result<FoundImage> {
        let found = compute.image(&self.seen.resource(&expected.name)).await?;
        let found = found.filter(|found| found.image.family() == Some(self.family()));
        let difference = expected.difference(found.as_ref().map(Member::of).as_ref());
        match (found, difference) {
            (Some(found), None) => Ok(found),
            (_, difference) => Err(self.stale(&difference.unwrap_or_default())),
        }
    }

    fn stale(&self, differences: &str) -> Error {
        let predicate = format!("has changed since the plan was made: {differences}");
        self.seen
            .error(ErrorKind::Conflict, &predicate)
            .with_advice("plan again")
    }
}
