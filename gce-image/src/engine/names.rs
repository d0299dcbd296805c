//! Names are chosen before anything is made, so that clean-up knows them whatever fails.

use gcp_types::{ResourceName, Result};

use super::Job;
use crate::ownership::BuildId;
use crate::{ImageConfig, Resource, ResourceKind};

/// They are the same in whichever zone the build runs.
#[derive(Clone, Debug)]
pub(super) struct Names {
    vm: ResourceName,
    boot_disk: ResourceName,
    pub(super) image: Resource,
}

impl Names {
    pub(super) fn new(config: &ImageConfig, id: &BuildId) -> Result<Self> {
        let ImageConfig { project, image, .. } = config;
        let temporary: ResourceName = format!("gce-image-{id}").parse()?;
        let image_name = match &image.name {
            Some(name) => name.clone().into_result()?,
            None => {
                let family = image.family.as_ref().and_then(|family| family.get());
                let stem = family.map_or("image", ResourceName::as_str);
                let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
                // The stem is cut so that the whole has at most 63 characters.
                format!("{stem:.40}-{time}-{id:.6}").parse()?
            }
        };
        Ok(Self {
            vm: temporary.clone(),
            boot_disk: temporary,
            image: Resource::image(project, &image_name),
        })
    }
}

impl Job {
    pub(super) fn vm(&self) -> Resource {
        let project = &self.config.project;
        Resource::zonal(ResourceKind::Vm, project, &self.zone, &self.names.vm)
    }

    pub(super) fn boot_disk(&self) -> Resource {
        let (project, name) = (&self.config.project, &self.names.boot_disk);
        Resource::zonal(ResourceKind::Disk, project, &self.zone, name)
    }
}
