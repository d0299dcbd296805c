//! Deletes what is due.

use futures_util::future::join_all;
use gcp_types::{Error, ErrorKind, Result};
use tokio::sync::Semaphore;

use super::claim::Claim;
use super::search::Due;
use super::{Pass, SweepStatus, SweptResource};
use crate::google::os_login::{our_keys, remove_key};
use crate::google::{Item, Removal, Sighting, linked_resource};
use crate::{Resource, ResourceKind};

/// How many deletes run at once. It leaves most of the project's rate limit to live builds.
pub(crate) const SIDE_BY_SIDE: usize = 16;

impl Pass<'_> {
    pub(super) async fn delete_all(&self, mut due: Vec<Due>) -> Vec<SweptResource> {
        // A disk is busy for as long as its VM exists, so disks wait for all that comes before.
        let is_disk = |due: &Due| due.resource.kind() == ResourceKind::Disk;
        let disks = due.split_off(due.iter().position(is_disk).unwrap_or(due.len()));
        let mut swept = self.delete_together(due, &[]).await;
        let disks = self.delete_together(disks, &swept).await;
        swept.extend(disks);
        swept
    }

    async fn delete_together(&self, due: Vec<Due>, done: &[SweptResource]) -> Vec<SweptResource> {
        let turns = Semaphore::new(SIDE_BY_SIDE);
        let mut deletes = Vec::new();
        for due in due {
            deletes.push(self.delete_in_turn(due, done, &turns));
        }
        join_all(deletes).await
    }

    async fn delete_in_turn(
        &self,
        due: Due,
        done: &[SweptResource],
        turns: &Semaphore,
    ) -> SweptResource {
        let _turn = turns.acquire().await;
        let wait = self.wait("the delete");
        let removal = wait.run(Box::pin(self.delete(&due, done))).await;
        let (status, reason) = SweepStatus::after(removal.flatten());
        let swept = due.report(status, reason);
        tracing::info!("{swept}");
        swept
    }

    async fn delete(&self, due: &Due, done: &[SweptResource]) -> Result<Removal> {
        if due.resource.kind() == ResourceKind::LoginKey {
            return self.delete_key(&due.resource).await;
        }
        let is_gone = |vm: &Resource| {
            let mut done = done.iter();
            done.any(|swept| swept.resource() == vm && swept.status() == SweepStatus::Deleted)
        };
        let mut users = due.users.iter().filter_map(|link| linked_resource(link));
        let is_held = users.any(|vm| !is_gone(&vm));
        let (look, limit) = (|| self.look_again(due), self.sweep.timeout);
        let compute = &self.compute;
        compute
            .remove(&due.resource, look, || (), is_held, limit)
            .await
    }

    async fn delete_key(&self, resource: &Resource) -> Result<Removal> {
        let cloud = self.compute.cloud();
        let keys = our_keys(cloud, &self.sweep.project).await?;
        let Some(key) = keys.iter().find(|key| key.resource == *resource) else {
            return Ok(Removal::Absent);
        };
        if !Claim::on_key(key).is_some_and(|claim| self.is_due(&claim)) {
            return Ok(Removal::Unlabelled);
        }
        remove_key(cloud, key).await.map(|()| Removal::Deleted)
    }

    /// Reads the labels once more, and makes a VM safe to delete.
    async fn look_again(&self, due: &Due) -> Result<Sighting> {
        let Some(item) = self.compute.item(&due.resource).await? else {
            return Ok(Sighting::Absent);
        };
        if !(claim_of(&due.claim.build_id, &item)).is_some_and(|claim| self.is_due(&claim)) {
            return Ok(Sighting::NotOurs);
        }
        for link in &item.auto_deleted {
            let spared = self.spare_unless_temporary(due, link).await;
            spared
                .map_err(|error| error.context("deleting it could delete a disk that must stay"))?;
        }
        Ok(Sighting::Ours)
    }

    async fn spare_unless_temporary(&self, vm: &Due, link: &str) -> Result<()> {
        let disk = linked_resource(link).ok_or_else(|| {
            Error::new(ErrorKind::Other, format!("{link:?} does not name a disk"))
        })?;
        let may_go = match self.compute.item(&disk).await {
            Ok(Some(item)) => claim_of(&vm.claim.build_id, &item).is_some(),
            // The VM's insert has yet to make it.
            Ok(None) => true,
            Err(error) if error.kind() == ErrorKind::Permission => false,
            Err(error) => return Err(error),
        };
        if may_go {
            return Ok(());
        }
        let limit = self.sweep.timeout;
        self.compute.spare_disk(&vm.resource, &disk, limit).await
    }
}

fn claim_of(build: &str, item: &Item) -> Option<Claim> {
    Claim::on(item).filter(|claim| claim.build_id == build)
}
