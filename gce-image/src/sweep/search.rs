//! Lists what is due.

use gcp_types::internal::FormatVersion;
use gcp_types::{ErrorKind, Result};

use super::claim::Claim;
use super::{Pass, SweepReport, SweepStatus, SweptResource};
use crate::Resource;
use crate::google::Inventory;
use crate::google::os_login::{OurKey, our_keys};
use crate::ownership::EXPIRES_LABEL;

#[derive(Default)]
pub(super) struct Findings {
    /// In the order in which it can be deleted.
    pub(super) due: Vec<Due>,
    gaps: Vec<String>,
    warnings: Vec<String>,
}

pub(super) struct Due {
    pub(super) resource: Resource,
    pub(super) claim: Claim,
    /// Links to the VMs that a disk is attached to.
    pub(super) users: Vec<String>,
}

impl Pass<'_> {
    pub(super) async fn search(&self) -> Result<Findings> {
        let project = &self.sweep.project;
        let (vms, images, disks, keys) = tokio::join!(
            self.compute.vms_with(project, EXPIRES_LABEL),
            self.compute.images_with(project, EXPIRES_LABEL),
            self.compute.disks_with(project, EXPIRES_LABEL),
            self.due_keys(),
        );
        if let (Err(error), Err(_), Err(_)) = (&vms, &images, &disks) {
            return Err(error.clone());
        }
        let mut findings = Findings::default();
        for (noun, listed) in [("VMs", vms), ("images", images), ("disks", disks)] {
            match listed {
                Ok(inventory) => self.sift(noun, inventory, &mut findings),
                Err(error) => findings.gaps.push(error.message().to_owned()),
            }
        }
        match keys {
            Ok(keys) => findings
                .due
                .extend(keys.into_iter().map(|(key, claim)| Due {
                    resource: key.resource,
                    claim,
                    users: Vec::new(),
                })),
            Err(error) if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::RateLimit) => {
                findings.gaps.push(error.message().to_owned());
            }
            // Most callers do not use OS Login, and many may not.
            Err(error) => {
                let warning = format!("skipped the OS Login keys: {}", error.message());
                findings.warnings.push(warning);
            }
        }
        Ok(findings)
    }

    async fn due_keys(&self) -> Result<Vec<(OurKey, Claim)>> {
        let keys = our_keys(self.compute.cloud(), &self.sweep.project).await?;
        let due = keys.into_iter().filter_map(|key| {
            let claim = Claim::on_key(&key).filter(|claim| self.is_due(claim))?;
            Some((key, claim))
        });
        Ok(due.collect())
    }

    fn sift(&self, noun: &str, mut inventory: Inventory, findings: &mut Findings) {
        let places = inventory.unreachable.iter();
        let gaps = places.map(|place| format!("the {noun} of {place}, which is unreachable"));
        findings.gaps.extend(gaps);

        let items = &mut inventory.items;
        items.sort_by_cached_key(|item| item.resource.path());
        items.dedup_by(|one, other| one.resource == other.resource);
        for item in inventory.items {
            if let Some(claim) = Claim::on(&item).filter(|claim| self.is_due(claim)) {
                findings.due.push(Due {
                    resource: item.resource,
                    claim,
                    users: item.users,
                });
            }
        }
    }

    pub(super) fn is_due(&self, claim: &Claim) -> bool {
        claim.is_due(self.sweep, self.now)
    }
}

impl Findings {
    pub(super) fn report(self, resources: Vec<SweptResource>) -> SweepReport {
        SweepReport {
            format_version: FormatVersion,
            resources,
            gaps: self.gaps,
            warnings: self.warnings,
        }
    }
}

impl Due {
    pub(super) fn report(self, status: SweepStatus, reason: Option<String>) -> SweptResource {
        SweptResource::new(self.resource, self.claim, status, reason)
    }
}
