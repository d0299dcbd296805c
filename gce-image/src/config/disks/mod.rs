//! The VM's disks. Each kind has a type of its own, with only the settings that it can have.

mod boot;
mod existing;
mod new;
mod scratch;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use gcp_types::internal::{Validate, check_rfc1035, open_enum};
use gcp_types::{Diagnostics, EncryptionKey, Input, InvalidValue, ResourceName};

pub use boot::{BootDisk, BootDiskBuilder};
pub use existing::{ExistingDisk, ExistingDiskBuilder};
pub use new::{NewDisk, NewDiskBuilder};
pub use scratch::{ScratchDisk, ScratchDiskBuilder};

use super::Machine;
use super::reference::Zones;
use super::words::check_among;
use crate::Inputs;

const SIZES_GB: RangeInclusive<u64> = 4..=65_536;

open_enum! {
    /// The storage behind a disk.
    pub enum DiskType {
        /// Hard disks.
        PdStandard = "pd-standard",
        /// SSDs, at a moderate price.
        PdBalanced = "pd-balanced",
        /// Faster SSDs.
        PdSsd = "pd-ssd",
        /// SSDs with the IOPS that you ask for.
        PdExtreme = "pd-extreme",
        /// The boot disk of the newer machine series.
        HyperdiskBalanced = "hyperdisk-balanced",
        /// The same in two zones.
        HyperdiskBalancedHighAvailability = "hyperdisk-balanced-high-availability",
        /// For the most IOPS.
        HyperdiskExtreme = "hyperdisk-extreme",
        /// For data that many VMs read at once.
        HyperdiskMl = "hyperdisk-ml",
        /// For cheap sequential reads and writes.
        HyperdiskThroughput = "hyperdisk-throughput",
    }
}

open_enum! {
    /// How the guest sees a disk.
    pub enum DiskInterface {
        /// As a SCSI device.
        Scsi = "SCSI",
        /// As an NVMe device.
        Nvme = "NVME",
    }
}

open_enum! {
    /// Whether the guest may write to a disk.
    pub enum DiskMode {
        /// It may.
        ReadWrite = "READ_WRITE",
        /// It may not, so other VMs can read the disk at the same time.
        ReadOnly = "READ_ONLY",
    }
}

/// A disk beside the boot disk. A [`NewDisk`], an [`ExistingDisk`] and a [`ScratchDisk`] each
/// convert into one.
#[derive(Clone, Debug)]
pub struct ExtraDisk(DiskKind);

#[derive(Clone, Debug)]
pub(crate) enum DiskKind {
    New(Box<NewDisk>),
    Existing(Box<ExistingDisk>),
    Scratch(ScratchDisk),
}

impl ExtraDisk {
    pub(crate) fn kind(&self) -> &DiskKind {
        &self.0
    }

    pub(crate) fn is_imaged(&self) -> bool {
        self.port().is_some_and(|port| port.is_imaged)
    }

    pub(super) fn key(&self) -> Option<&EncryptionKey> {
        self.port()?.key
    }

    fn port(&self) -> Option<Port<'_>> {
        match &self.0 {
            DiskKind::New(disk) => Some(disk.port()),
            DiskKind::Existing(disk) => Some(disk.port()),
            DiskKind::Scratch(_) => None,
        }
    }

    /// Its part of a cache key.
    pub(super) fn inputs(&self) -> Inputs {
        match &self.0 {
            DiskKind::New(disk) => disk.inputs(),
            DiskKind::Existing(_) => Inputs::new("existing"),
            DiskKind::Scratch(ScratchDisk { size_gb, interface }) => Inputs::new("scratch")
                .each("size_gb", [size_gb])
                .each("interface", interface),
        }
    }

    pub(super) fn obstacle_to_caching(&self) -> Option<&'static str> {
        match &self.0 {
            DiskKind::Existing(_) => Some("what an existing disk holds is not known"),
            DiskKind::New(disk) if disk.source_image.is_some() => {
                Some("what an extra disk's source image holds is not known")
            }
            DiskKind::New(disk) if disk.keep => Some("a disk that is kept has to be made"),
            DiskKind::New(_) | DiskKind::Scratch(_) => None,
        }
    }
}

impl From<NewDisk> for ExtraDisk {
    fn from(disk: NewDisk) -> Self {
        Self(DiskKind::New(Box::new(disk)))
    }
}

impl From<ExistingDisk> for ExtraDisk {
    fn from(disk: ExistingDisk) -> Self {
        Self(DiskKind::Existing(Box::new(disk)))
    }
}

impl From<ScratchDisk> for ExtraDisk {
    fn from(disk: ScratchDisk) -> Self {
        Self(DiskKind::Scratch(disk))
    }
}

/// How a persistent disk, new or not, is attached and used.
pub(crate) struct Port<'a> {
    pub(crate) interface: Option<&'a DiskInterface>,
    pub(crate) mode: Option<&'a DiskMode>,
    pub(crate) device_name: Option<&'a Input<ResourceName>>,
    pub(crate) key: Option<&'a EncryptionKey>,
    pub(crate) is_imaged: bool,
}

impl Validate for Port<'_> {
    fn validate(&self, problems: &mut Diagnostics) {
        check_among("interface", self.interface, DiskInterface::KNOWN, problems);
        check_among("mode", self.mode, DiskMode::KNOWN, problems);
        if let Some(name) = self.device_name {
            problems.check("device_name", name);
        }
    }
}

pub(super) fn check_all(
    boot: &BootDisk,
    extras: &[ExtraDisk],
    machine: &Machine,
    zones: Zones<'_>,
    problems: &mut Diagnostics,
) {
    problems.within("boot_disk", |problems| boot.check(machine, zones, problems));

    let boot_name = boot.name.as_ref().or(machine.name.as_ref());
    let mut names = BTreeSet::from_iter(boot_name.and_then(Input::get));
    let mut sources = BTreeSet::new();
    let mut devices = BTreeSet::from(["persistent-disk-0"]);
    let mut is_one_imaged = false;
    for (index, extra) in extras.iter().enumerate() {
        problems.within(&format!("attach[{index}]"), |problems| {
            match &extra.0 {
                DiskKind::New(disk) => {
                    disk.check(machine, zones, problems);
                    let name = disk.name.as_ref().and_then(Input::get);
                    if name.is_some_and(|name| !names.insert(name)) {
                        problems.invalid("name", "another disk of the build has this name");
                    }
                }
                DiskKind::Existing(disk) => {
                    disk.check(zones, problems);
                    if !sources.insert(disk.identity(zones)) {
                        problems.invalid("source", "this disk is attached already");
                    }
                    if disk.port().is_imaged && machine.preemption_retries() > 0 {
                        let message = "a retry would image this disk as a preemption left it; \
                                       set preemption_retries to 0, or image a NewDisk";
                        problems.invalid("create_image", message);
                    }
                }
                DiskKind::Scratch(disk) => {
                    disk.validate(problems);
                    if machine.series().is_e2() {
                        let message =
                            "an E2 VM cannot have a local SSD; choose another machine_type";
                        problems.invalid("", message);
                    }
                }
            }
            let Some(port) = extra.port() else { return };
            port.validate(problems);
            let device = port.device_name.and_then(Input::get);
            if device.is_some_and(|name| !devices.insert(name.as_str())) {
                problems.invalid("device_name", "another disk has this device name");
            }
            if port.is_imaged && std::mem::replace(&mut is_one_imaged, true) {
                problems.invalid("create_image", "a build makes its image of one disk only");
            }
        });
    }
}

fn check_size(size_gb: Option<u64>, problems: &mut Diagnostics) {
    if let Some(size) = size_gb.filter(|size| !SIZES_GB.contains(size)) {
        let (least, most) = SIZES_GB.into_inner();
        let message = format!("a disk has between {least} and {most} GB, not {size}");
        problems.invalid("size_gb", message);
    }
}

fn check_type(disk_type: Option<&DiskType>, machine: &Machine, problems: &mut Diagnostics) {
    let Some(disk_type) = disk_type else { return };
    let name = disk_type.as_str();
    if let Err(rule) = check_rfc1035(name, 63) {
        problems.invalid("disk_type", InvalidValue::new("disk type", name, rule));
    } else if matches!(name, "scratch" | "local-ssd") {
        problems.invalid("disk_type", "a local SSD is attached as a ScratchDisk");
    } else if let Some(refusal) = machine.series().refusal_of(disk_type) {
        problems.invalid("disk_type", refusal);
    }
}

fn check_key(key: Option<&EncryptionKey>, zones: Zones<'_>, problems: &mut Diagnostics) {
    let Some(key) = key else { return };
    problems.check("encryption_key", key);
    // A global or multi-regional key's location does not parse, and serves many regions.
    let name = key.kms_name().map(ToString::to_string).unwrap_or_default();
    if let Some(Ok(region)) = name.split('/').nth(3).map(str::parse) {
        zones.check_region("encryption_key", region, problems);
    }
}
