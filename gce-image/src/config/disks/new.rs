use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use gcp_types::{DiagnosticCode, Diagnostics, EncryptionKey, Input, Labels, ResourceName, Zone};
use serde_json::Value;

use super::{DiskInterface, DiskMode, DiskType, Port, check_key, check_size, check_type};
use crate::Inputs;
use crate::config::reference::{Reference, Zones};
use crate::config::words::upper_case;
use crate::config::{Machine, Overlay, labels};
use crate::google::Shape;

const PD_EXTREME_IOPS: RangeInclusive<u32> = 10_000..=120_000;

const LEAST_REGIONAL_STANDARD_GB: u64 = 200;

const RESERVED_FIELDS: [&str; 5] = [
    "diskEncryptionKey",
    "labels",
    "name",
    "replicaZones",
    "sizeGb",
];

/// A persistent disk that the build makes and, unless it is kept, deletes.
#[derive(Clone, Debug, bon::Builder)]
pub struct NewDisk {
    /// The disk's name, which must be free. The default is `gce-image-`, the build's id and the
    /// disk's position.
    #[builder(into)]
    pub(crate) name: Option<Input<ResourceName>>,
    /// The size. A blank disk needs one; otherwise the default is its source image's.
    pub(crate) size_gb: Option<u64>,
    /// The type, such as `pd-ssd`. The default is the first of `pd-standard`, `pd-balanced` and
    /// `hyperdisk-balanced` that suits the machine series and the disk.
    #[builder(into)]
    disk_type: Option<DiskType>,
    /// An image to fill it from: a name in the build's project, or the link of an image or of a
    /// family.
    #[builder(with = |text: impl Into<String>| Reference::new("images", text))]
    pub(crate) source_image: Option<Reference>,
    /// Operations per second, for `pd-extreme` and the hyperdisks that take them.
    pub(crate) iops: Option<u32>,
    /// MiB per second, for the hyperdisks that take them.
    pub(crate) throughput: Option<u32>,
    /// Makes it regional. It is in two zones, of which the VM's is one and may be left out here.
    #[builder(default, with = |zones: impl IntoIterator<Item = impl Into<Input<Zone>>>| {
        zones.into_iter().map(Into::into).collect()
    })]
    replica_zones: Vec<Input<Zone>>,
    /// The key that encrypts it. The default is one that Google manages.
    encryption_key: Option<EncryptionKey>,
    /// Labels to add to the machine's.
    #[builder(into, default)]
    pub(crate) labels: Labels,
    /// Leaves the disk in place after the build.
    #[builder(default)]
    pub(crate) keep: bool,
    /// Makes the image of this disk, and not of the boot disk.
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
    /// Further fields of the API's `Disk`, as a JSON merge patch. It may replace a default, but not
    /// what a setter was given.
    #[builder(default, with = |patch: Value| Overlay::new(patch))]
    pub(crate) overlay: Overlay,
}

impl NewDisk {
    pub(crate) fn is_regional(&self) -> bool {
        !self.replica_zones.is_empty()
    }

    /// Its two zones while the VM is in `current`. `first` is the build's first zone, which takes
    /// the replica when the build has fallen back to the replica's own.
    pub(crate) fn replica_zones<'a>(
        &'a self,
        first: &'a Zone,
        current: &'a Zone,
    ) -> Option<[&'a Zone; 2]> {
        let other = self.zones_beside(first).pop_first()?;
        Some([current, if other == current { first } else { other }])
    }

    pub(crate) fn disk_type(&self, machine: &Machine) -> DiskType {
        match (&self.disk_type, machine.series().default_disk_type()) {
            (Some(chosen), _) => chosen.clone(),
            (None, DiskType::HyperdiskBalanced) if self.is_regional() => {
                DiskType::HyperdiskBalancedHighAvailability
            }
            (None, DiskType::PdStandard)
                if self.is_regional() && self.size_gb < Some(LEAST_REGIONAL_STANDARD_GB) =>
            {
                DiskType::PdBalanced
            }
            (None, default) => default,
        }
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

    pub(super) fn check(&self, machine: &Machine, zones: Zones<'_>, problems: &mut Diagnostics) {
        problems.check("name", &self.name);
        check_size(self.size_gb, problems);
        if self.size_gb.is_none() && self.source_image.is_none() {
            let message = "a disk needs a size or a source_image";
            problems.error("size_gb", DiagnosticCode::MissingValue, message);
        }
        if self.is_regional()
            && self.disk_type == Some(DiskType::PdStandard)
            && (self.size_gb).is_some_and(|size| size < LEAST_REGIONAL_STANDARD_GB)
        {
            let least = LEAST_REGIONAL_STANDARD_GB;
            let message = format!("a regional pd-standard disk has at least {least} GB");
            problems.invalid("size_gb", message);
        }
        check_type(self.disk_type.as_ref(), machine, problems);
        problems.check("source_image", &self.source_image);
        self.check_performance(&self.disk_type(machine), problems);
        self.check_replicas(zones, problems);
        check_key(self.encryption_key.as_ref(), zones, problems);
        problems.within("labels", |problems| {
            labels::check_disk(&machine.labels, &self.labels, problems);
        });
        let typed = [
            ("type", self.disk_type.is_some()),
            ("sourceImage", self.source_image.is_some()),
            ("provisionedIops", self.iops.is_some()),
            ("provisionedThroughput", self.throughput.is_some()),
        ];
        problems.within("overlay", |problems| {
            self.overlay
                .check(Shape::Disk, &RESERVED_FIELDS, &typed, problems);
        });
    }

    fn check_performance(&self, disk_type: &DiskType, problems: &mut Diagnostics) {
        let (takes_iops, takes_throughput) = match disk_type {
            DiskType::PdStandard | DiskType::PdBalanced | DiskType::PdSsd => (false, false),
            DiskType::PdExtreme | DiskType::HyperdiskExtreme => (true, false),
            DiskType::HyperdiskMl | DiskType::HyperdiskThroughput => (false, true),
            _ => (true, true),
        };
        for (path, amount, is_taken) in [
            ("iops", self.iops, takes_iops),
            ("throughput", self.throughput, takes_throughput),
        ] {
            if amount.is_some() && !is_taken {
                problems.invalid(path, format!("it cannot be set for {disk_type}"));
            } else if amount == Some(0) {
                problems.invalid(path, "it must be more than zero");
            }
        }
        if let Some(iops @ 1..) = self.iops
            && *disk_type == DiskType::PdExtreme
            && !PD_EXTREME_IOPS.contains(&iops)
        {
            let (least, most) = PD_EXTREME_IOPS.into_inner();
            let message = format!("pd-extreme has between {least} and {most}, not {iops}");
            problems.invalid("iops", message);
        }
    }

    fn check_replicas(&self, zones: Zones<'_>, problems: &mut Diagnostics) {
        const PATH: &str = "replica_zones";
        problems.check(PATH, &self.replica_zones);
        let are_valid = self.replica_zones.iter().all(|zone| zone.get().is_some());
        let Some(first) = zones.first.filter(|_| self.is_regional() && are_valid) else {
            return;
        };
        match Vec::from_iter(self.zones_beside(first)).as_slice() {
            [other] => zones.check_region(PATH, other.region(), problems),
            _ => problems.invalid(PATH, format!("name exactly one zone beside {first}")),
        }
    }

    fn zones_beside(&self, zone: &Zone) -> BTreeSet<&Zone> {
        let zones = self.replica_zones.iter().filter_map(Input::get);
        zones.filter(|other| *other != zone).collect()
    }

    /// Its part of a cache key.
    pub(super) fn inputs(&self) -> Inputs {
        let Self {
            size_gb,
            encryption_key,
            create_image,
            mode,
            interface,
            device_name,
            overlay,
            // These two rule out the cache.
            source_image: _,
            keep: _,
            name: _,
            disk_type: _,
            iops: _,
            throughput: _,
            replica_zones: _,
            labels: _,
        } = self;
        Inputs::new("new")
            .each("size_gb", size_gb)
            .encryption_key(encryption_key.as_ref())
            .flag("create_image", *create_image)
            .each("mode", mode)
            .each("interface", interface)
            .each("device_name", device_name.as_ref().and_then(Input::get))
            .secrets("overlay", &overlay.as_secret())
    }
}
