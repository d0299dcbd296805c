use gcp_types::{
    Diagnostics, EncryptionKey, Input, Location, ProjectId, ResourceName, Result, Zone,
};

use super::{DiskInterface, DiskMode, Port};
use crate::config::reference::{Reference, Zones};
use crate::config::words::upper_case;
use crate::{Resource, ResourceKind};

/// A disk of yours, which the build attaches and never deletes.
#[derive(Clone, Debug, bon::Builder)]
pub struct ExistingDisk {
    /// The name of a disk in the build's project and zone, or the link of a zonal or regional
    /// disk.
    #[builder(with = |text: impl Into<String>| Reference::new("disks", text))]
    source: Reference,
    /// The key that the disk was made with. Only a raw key has to be given.
    encryption_key: Option<EncryptionKey>,
    /// Makes the image of this disk, and not of the boot disk. It rules out `preemption_retries`.
    #[builder(default)]
    create_image: bool,
    /// The default is to read and write.
    #[builder(with = |word: impl Into<DiskMode>| upper_case(word))]
    mode: Option<DiskMode>,
    /// The default is SCSI where the VM has it, and otherwise NVMe.
    #[builder(with = |word: impl Into<DiskInterface>| upper_case(word))]
    interface: Option<DiskInterface>,
    /// What follows `/dev/disk/by-id/google-` in the guest. The default is `persistent-disk-N`.
    #[builder(into)]
    device_name: Option<Input<ResourceName>>,
}

impl ExistingDisk {
    /// `project` and `zone` are the build's.
    pub(crate) fn resource(&self, project: &ProjectId, zone: &Zone) -> Result<Resource> {
        let link = self.source.link();
        let named = link.as_ref().and_then(|link| link.project());
        let (project, name) = (named.unwrap_or(project), self.source.name().parse()?);
        Ok(match self.source.location() {
            Some(Location::Region(region)) => Resource::regional_disk(project, &region, &name),
            _ => Resource::zonal(ResourceKind::Disk, project, zone, &name),
        })
    }

    pub(crate) fn port(&self) -> Port<'_> {
        Port {
            interface: self.interface.as_ref(),
            mode: self.mode.as_ref(),
            device_name: self.device_name.as_ref(),
            key: self.encryption_key.as_ref(),
            is_imaged: self.create_image,
        }
    }

    /// Its place and name, however they were written.
    pub(super) fn identity(&self, zones: Zones<'_>) -> (Option<String>, &str) {
        let place = self.place(zones).map(|place| place.to_string());
        (place, self.source.name())
    }

    pub(super) fn check(&self, zones: Zones<'_>, problems: &mut Diagnostics) {
        problems.check("source", &self.source);
        if let Some(place) = self.place(zones) {
            zones.check_reach("source", &place, problems);
        }
        problems.check("encryption_key", &self.encryption_key);
    }

    fn place(&self, zones: Zones<'_>) -> Option<Location> {
        let of_build = || zones.first.cloned().map(Location::from);
        self.source.location().or_else(of_build)
    }
}
