//! Names are chosen before anything is made, so that clean-up knows them whatever fails.

use gcp_types::{Input, ResourceName, Result};

use super::Job;
use crate::config::{DiskKind, NewDisk};
use crate::ownership::BuildId;
use crate::{ImageConfig, Resource, ResourceKind};

/// They are the same in whichever zone the build runs.
#[derive(Clone, Debug)]
pub(super) struct Names {
    /// The stem of the names that the caller did not choose.
    temporary: ResourceName,
    vm: ResourceName,
    boot_disk: ResourceName,
    pub(super) image: Resource,
}

impl Names {
    pub(super) fn new(config: &ImageConfig, id: &BuildId) -> Result<Self> {
        let temporary: ResourceName = format!("{}-{id}", config.name_stem).parse()?;
        let image_name = match &config.image.name {
            Some(name) => name.clone().into_result()?,
            None => {
                let stem = config.image_family().map_or("image", ResourceName::as_str);
                let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
                // The stem is cut so that the whole has at most 63 characters.
                format!("{stem:.40}-{time}-{id:.6}").parse()?
            }
        };
        let vm = chosen(&config.machine.name).unwrap_or(&temporary).clone();
        Ok(Self {
            boot_disk: chosen(&config.boot_disk.name).unwrap_or(&vm).clone(),
            vm,
            temporary,
            image: Resource::image(config.image_project(), &image_name),
        })
    }
}

fn chosen(name: &Option<Input<ResourceName>>) -> Option<&ResourceName> {
    name.as_ref().and_then(Input::get)
}

impl Job {
    pub(super) fn vm(&self) -> Resource {
        let project = &self.config.project;
        Resource::zonal(ResourceKind::Vm, project, &self.zone, &self.names.vm)
    }

    /// Where the new image is verified while an old one has its name.
    pub(super) fn candidate_image(&self) -> Result<Resource> {
        let name = format!("{}-candidate", self.names.temporary).parse()?;
        Ok(Resource::image(self.names.image.project(), &name))
    }

    pub(super) fn boot_disk(&self) -> Resource {
        self.disk(&self.names.boot_disk, false)
    }

    /// Whether someone else may hold the boot disk's name.
    pub(super) fn boot_disk_name_is_chosen(&self) -> bool {
        self.names.boot_disk != self.names.temporary
    }

    /// `position` counts the VM's disks, with the boot disk as 0.
    pub(super) fn new_disk(&self, disk: &NewDisk, position: usize) -> Result<Resource> {
        let name = match chosen(&disk.name) {
            Some(name) => name.clone(),
            None => format!("{}-{position}", self.names.temporary).parse()?,
        };
        Ok(self.disk(&name, disk.is_regional()))
    }

    /// The VM and the disks to be made whose names the caller chose, and which may be taken.
    pub(super) fn chosen_names(&self) -> Vec<Resource> {
        let vm = self.config.machine.name.is_some().then(|| self.vm());
        let boot_disk = self.boot_disk_name_is_chosen().then(|| self.boot_disk());
        let others = self.config.extra_disks.iter();
        let others = others.filter_map(|disk| match disk.kind() {
            DiskKind::New(disk) => Some(self.disk(chosen(&disk.name)?, disk.is_regional())),
            _ => None,
        });
        vm.into_iter().chain(boot_disk).chain(others).collect()
    }

    /// The caller's disks, which the build attaches and never deletes.
    pub(super) fn existing_disks(&self) -> Vec<Resource> {
        let disks = self.config.extra_disks.iter();
        let disks = disks.filter_map(|disk| match disk.kind() {
            DiskKind::Existing(disk) => disk.resource(&self.config.project, &self.zone).ok(),
            _ => None,
        });
        disks.collect()
    }

    fn disk(&self, name: &ResourceName, is_regional: bool) -> Resource {
        let project = &self.config.project;
        match is_regional {
            true => Resource::regional_disk(project, &self.zone.region(), name),
            false => Resource::zonal(ResourceKind::Disk, project, &self.zone, name),
        }
    }
}
