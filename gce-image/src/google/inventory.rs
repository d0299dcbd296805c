//! What a project holds, across all its zones and regions.

use std::collections::{BTreeMap, BTreeSet};

use gcp_types::internal::{ComputeRequest, ResourceLink};
use gcp_types::{Error, ErrorKind, Labels, Location, ProjectId, Result};
use google_cloud_compute_v1::model;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Compute, if_found};
use crate::{Resource, ResourceKind};

/// A VM, a disk or an image, with what decides whether it may be deleted.
#[derive(Debug)]
pub(crate) struct Item {
    pub(crate) resource: Resource,
    pub(crate) labels: Labels,
    pub(crate) created: Option<Timestamp>,
    /// Whether it is an image in a family.
    pub(crate) is_published: bool,
    /// Links to the disks that would be deleted with a VM.
    pub(crate) auto_deleted: Vec<String>,
    /// Links to the VMs that a disk is attached to.
    pub(crate) users: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Inventory {
    pub(crate) items: Vec<Item>,
    /// The zones and regions that did not answer.
    pub(crate) unreachable: BTreeSet<String>,
}

/// One zone's or region's part of an aggregated list.
#[derive(Deserialize)]
struct Scoped<T> {
    #[serde(default = "Vec::new", rename = "instances", alias = "disks")]
    found: Vec<T>,
    #[serde(default)]
    warning: Value,
}

impl Compute {
    pub(crate) async fn vms_with(&self, project: &ProjectId, label: &str) -> Result<Inventory> {
        self.aggregate(project, ("instances", "VMs"), label, Item::vm)
            .await
    }

    /// Zonal and regional ones.
    pub(crate) async fn disks_with(&self, project: &ProjectId, label: &str) -> Result<Inventory> {
        self.aggregate(project, ("disks", "disks"), label, Item::disk)
            .await
    }

    pub(crate) async fn images_with(&self, project: &ProjectId, label: &str) -> Result<Inventory> {
        let found = self.images_matching(project, &having(label)).await?;
        let items = found
            .into_iter()
            .filter_map(|found| Item::image(project, found));
        Ok(Inventory {
            items: items.collect(),
            ..Inventory::default()
        })
    }

    /// The resource as it is now, or `None` if it does not exist.
    pub(crate) async fn item(&self, resource: &Resource) -> Result<Option<Item>> {
        let project = resource.project();
        let answer = match resource.kind() {
            ResourceKind::Vm => (self.get_instance(resource).await).map(|vm| Item::vm(project, vm)),
            ResourceKind::Disk => {
                (self.get_disk(resource).await).map(|disk| Item::disk(project, disk))
            }
            _ => (self.get_image(resource).await).map(|image| Item::image(project, image)),
        };
        let malformed = || {
            let message = format!("looking up {resource}: the answer does not name it");
            Error::new(ErrorKind::Other, message)
        };
        if_found(answer)?
            .map(|item| item.ok_or_else(malformed))
            .transpose()
    }

    async fn aggregate<T: DeserializeOwned>(
        &self,
        project: &ProjectId,
        (collection, noun): (&str, &str),
        label: &str,
        item: fn(&ProjectId, T) -> Option<Item>,
    ) -> Result<Inventory> {
        let path = format!("projects/{project}/aggregated/{collection}");
        let request = ComputeRequest::get(path).query("filter", having(label));
        let action = format!("listing the {noun} of project {project}");
        let pages = request.pages::<BTreeMap<String, Scoped<T>>>(&self.cloud, &action);
        let mut all = Inventory::default();
        for page in pages.await? {
            all.unreachable.extend(page.unreachables);
            for (scope, Scoped { found, warning }) in page.items {
                if warning["code"] == "UNREACHABLE" {
                    all.unreachable.insert(scope);
                }
                let items = found.into_iter().filter_map(|found| item(project, found));
                all.items.extend(items);
            }
        }
        Ok(all)
    }
}

fn having(label: &str) -> String {
    format!("labels.{label}:*")
}

/// The VM, disk or image behind a link in one of Compute Engine's answers.
pub(crate) fn linked_resource(link: &str) -> Option<Resource> {
    let link: ResourceLink = link.parse().ok()?;
    in_project(link.project()?, &link)
}

fn in_project(project: &ProjectId, link: &ResourceLink) -> Option<Resource> {
    let name = link.name().parse().ok()?;
    let zonal = |kind, zone| Some(Resource::zonal(kind, project, zone, &name));
    match (link.collection(), link.location()) {
        ("instances", Some(Location::Zone(zone))) => zonal(ResourceKind::Vm, zone),
        ("disks", Some(Location::Zone(zone))) => zonal(ResourceKind::Disk, zone),
        ("disks", Some(Location::Region(region))) => {
            Some(Resource::regional_disk(project, region, &name))
        }
        ("images", None) => Some(Resource::image(project, &name)),
        _ => None,
    }
}

impl Item {
    fn new(
        project: &ProjectId,
        link: Option<String>,
        labels: impl IntoIterator<Item = (String, String)>,
        created: Option<String>,
    ) -> Option<Self> {
        Some(Self {
            resource: in_project(project, &link?.parse().ok()?)?,
            labels: Labels::from_iter(labels),
            created: created.and_then(|time| time.parse().ok()),
            is_published: false,
            auto_deleted: Vec::new(),
            users: Vec::new(),
        })
    }

    fn vm(project: &ProjectId, vm: model::Instance) -> Option<Self> {
        let is_scratch =
            |disk: &model::AttachedDisk| disk.r#type == Some(model::attached_disk::Type::Scratch);
        let disks = vm.disks.into_iter();
        let doomed = disks.filter(|disk| disk.auto_delete == Some(true) && !is_scratch(disk));
        Some(Self {
            auto_deleted: doomed.filter_map(|disk| disk.source).collect(),
            ..Self::new(project, vm.self_link, vm.labels, vm.creation_timestamp)?
        })
    }

    fn disk(project: &ProjectId, disk: model::Disk) -> Option<Self> {
        Some(Self {
            users: disk.users,
            ..Self::new(
                project,
                disk.self_link,
                disk.labels,
                disk.creation_timestamp,
            )?
        })
    }

    fn image(project: &ProjectId, image: model::Image) -> Option<Self> {
        let created = image.creation_timestamp;
        Some(Self {
            is_published: image.family.is_some_and(|family| !family.is_empty()),
            ..Self::new(project, image.self_link, image.labels, created)?
        })
    }
}
