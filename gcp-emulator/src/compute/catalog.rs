//! What is the same in every project: zones, and the types of machines and accelerators.

/// Regions, each with the letters of its zones.
const REGIONS: &[(&str, &str)] = &[
    ("africa-south1", "abc"),
    ("asia-east1", "abc"),
    ("asia-east2", "abc"),
    ("asia-northeast1", "abc"),
    ("asia-northeast2", "abc"),
    ("asia-northeast3", "abc"),
    ("asia-south1", "abc"),
    ("asia-south2", "abc"),
    ("asia-southeast1", "abc"),
    ("asia-southeast2", "abc"),
    ("australia-southeast1", "abc"),
    ("europe-central2", "abc"),
    ("europe-north1", "abc"),
    ("europe-southwest1", "abc"),
    ("europe-west1", "bcd"),
    ("europe-west2", "abc"),
    ("europe-west3", "abc"),
    ("europe-west4", "abc"),
    ("europe-west6", "abc"),
    ("europe-west8", "abc"),
    ("europe-west9", "abc"),
    ("me-west1", "abc"),
    ("northamerica-northeast1", "abc"),
    ("northamerica-northeast2", "abc"),
    ("southamerica-east1", "abc"),
    ("us-central1", "abcf"),
    ("us-east1", "bcd"),
    ("us-east4", "abc"),
    ("us-east5", "abc"),
    ("us-south1", "abc"),
    ("us-west1", "abc"),
    ("us-west2", "abc"),
    ("us-west3", "abc"),
    ("us-west4", "abc"),
];

/// Lines of machine types: the name's prefix, megabytes for each CPU, and the CPU counts.
const MACHINE_LINES: &[(&str, u64, &[u64])] = &[
    ("c2-standard", 4096, &[4, 8, 16, 30, 60]),
    ("c2d-standard", 4096, &[2, 4, 8, 16, 32, 56, 112]),
    ("c3-highcpu", 2048, &[4, 8, 22, 44, 88, 176]),
    ("c3-highmem", 8192, &[4, 8, 22, 44, 88, 176]),
    ("c3-standard", 4096, &[4, 8, 22, 44, 88, 176]),
    ("c3d-standard", 4096, &[4, 8, 16, 30, 60, 90, 180]),
    ("c4-standard", 3840, &[2, 4, 8, 16, 32, 48, 96]),
    ("c4a-standard", 4096, &[1, 2, 4, 8, 16, 32, 48]),
    ("e2-highcpu", 1024, &[2, 4, 8, 16, 32]),
    ("e2-highmem", 8192, &[2, 4, 8, 16]),
    ("e2-standard", 4096, &[2, 4, 8, 16, 32]),
    ("g2-standard", 4096, &[4, 8, 12, 16, 24, 32, 48, 96]),
    ("n1-highcpu", 922, &[2, 4, 8, 16, 32, 64, 96]),
    ("n1-highmem", 6656, &[2, 4, 8, 16, 32, 64, 96]),
    ("n1-standard", 3840, &[1, 2, 4, 8, 16, 32, 64, 96]),
    ("n2-highcpu", 1024, &[2, 4, 8, 16, 32, 48, 64, 80, 96]),
    ("n2-highmem", 8192, &[2, 4, 8, 16, 32, 48, 64, 80, 96]),
    ("n2-standard", 4096, &[2, 4, 8, 16, 32, 48, 64, 80, 96]),
    ("n2d-highcpu", 1024, &[2, 4, 8, 16, 32, 48, 64, 80, 96]),
    ("n2d-highmem", 8192, &[2, 4, 8, 16, 32, 48, 64, 80, 96]),
    ("n2d-standard", 4096, &[2, 4, 8, 16, 32, 48, 64, 80, 96]),
    ("n4-highcpu", 2048, &[2, 4, 8, 16, 32, 48, 64, 80]),
    ("n4-highmem", 8192, &[2, 4, 8, 16, 32, 48, 64, 80]),
    ("n4-standard", 4096, &[2, 4, 8, 16, 32, 48, 64, 80]),
    ("t2a-standard", 4096, &[1, 2, 4, 8, 16, 32, 48]),
    ("t2d-standard", 4096, &[1, 2, 4, 8, 16, 32, 48, 60]),
];

/// Machine types whose names do not give their size: name, CPUs, megabytes.
const NAMED_MACHINES: &[(&str, u64, u64)] = &[
    ("a2-highgpu-1g", 12, 87_040),
    ("a2-highgpu-2g", 24, 174_080),
    ("a2-highgpu-4g", 48, 348_160),
    ("a2-highgpu-8g", 96, 696_320),
    ("a2-ultragpu-1g", 12, 174_080),
    ("a3-highgpu-8g", 208, 1_916_928),
    ("e2-medium", 2, 4096),
    ("e2-micro", 2, 1024),
    ("e2-small", 2, 2048),
    ("f1-micro", 1, 614),
    ("g1-small", 1, 1740),
];

pub(super) const ACCELERATOR_TYPES: [&str; 9] = [
    "nvidia-a100-80gb",
    "nvidia-h100-80gb",
    "nvidia-l4",
    "nvidia-tesla-a100",
    "nvidia-tesla-k80",
    "nvidia-tesla-p100",
    "nvidia-tesla-p4",
    "nvidia-tesla-t4",
    "nvidia-tesla-v100",
];

/// The machine and accelerator types that not every zone has, by the start of their names.
const SCARCE_TYPES: [(&str, &[&str]); 3] = [
    ("a3-", &H100_ZONES),
    ("nvidia-h100-", &H100_ZONES),
    (
        "t2a-",
        &[
            "europe-west4-a",
            "us-central1-a",
            "us-central1-b",
            "us-central1-f",
        ],
    ),
];
const H100_ZONES: [&str; 3] = ["europe-west4-b", "us-central1-a", "us-east4-a"];

const CUSTOM_PREFIXES: [&str; 5] = [
    "custom-",
    "e2-custom-",
    "n2-custom-",
    "n2d-custom-",
    "n4-custom-",
];

/// The zones of a region; none if there is no such region.
pub(crate) fn zones_of(region: &str) -> Vec<String> {
    let letters = REGIONS
        .iter()
        .filter(|(name, _)| *name == region)
        .flat_map(|(_, letters)| letters.chars());
    letters.map(|letter| format!("{region}-{letter}")).collect()
}

pub(super) fn all_regions() -> impl Iterator<Item = &'static str> {
    REGIONS.iter().map(|(region, _)| *region)
}

pub(super) fn all_zones() -> impl Iterator<Item = String> {
    all_regions().flat_map(zones_of)
}

pub(super) fn region_of(zone: &str) -> &str {
    zone.rsplit_once('-').map_or("", |(region, _)| region)
}

pub(crate) fn is_zone(zone: &str) -> bool {
    zones_of(region_of(zone)).iter().any(|known| known == zone)
}

pub(crate) fn has_machine_type(zone: &str, name: &str) -> bool {
    MachineType::in_zone(zone, name).is_some()
}

pub(crate) fn has_accelerator_type(zone: &str, name: &str) -> bool {
    ACCELERATOR_TYPES.contains(&name) && is_offered(zone, name)
}

pub(super) fn is_offered(zone: &str, type_name: &str) -> bool {
    SCARCE_TYPES
        .iter()
        .all(|(start, zones)| !type_name.starts_with(start) || zones.contains(&zone))
}

#[derive(Debug)]
pub(super) struct MachineType {
    pub(super) name: String,
    pub(super) cpus: u64,
    pub(super) memory_mb: u64,
}

impl MachineType {
    pub(super) fn predefined() -> impl Iterator<Item = Self> {
        let sized = MACHINE_LINES.iter().flat_map(|&(line, mb_per_cpu, sizes)| {
            sizes
                .iter()
                .map(move |&cpus| (format!("{line}-{cpus}"), cpus, cpus * mb_per_cpu))
        });
        let named = NAMED_MACHINES
            .iter()
            .map(|&(name, cpus, memory_mb)| (name.to_owned(), cpus, memory_mb));
        sized.chain(named).map(|(name, cpus, memory_mb)| Self {
            name,
            cpus,
            memory_mb,
        })
    }

    pub(super) fn in_zone(zone: &str, name: &str) -> Option<Self> {
        let known =
            Self::custom(name).or_else(|| Self::predefined().find(|known| known.name == name));
        known.filter(|_| is_offered(zone, name))
    }

    fn custom(name: &str) -> Option<Self> {
        let size = CUSTOM_PREFIXES
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix))?;
        let (cpus, memory_mb) = size.trim_end_matches("-ext").split_once('-')?;
        let (cpus, memory_mb): (u64, u64) = (cpus.parse().ok()?, memory_mb.parse().ok()?);
        let is_valid =
            cpus > 0 && (cpus == 1 || cpus % 2 == 0) && memory_mb > 0 && memory_mb % 256 == 0;
        is_valid.then(|| Self {
            name: name.to_owned(),
            cpus,
            memory_mb,
        })
    }

    pub(super) fn series(&self) -> &str {
        match self.name.split('-').next().unwrap_or_default() {
            "custom" => "n1",
            series => series,
        }
    }

    pub(super) fn is_shared_core(&self) -> bool {
        ["-micro", "-small", "-medium"]
            .iter()
            .any(|size| self.name.ends_with(size))
    }

    pub(super) fn has_gpu(&self) -> bool {
        matches!(self.series(), "a2" | "a3" | "g2")
    }

    pub(super) fn architecture(&self) -> &'static str {
        match self.series() {
            "t2a" | "c4a" => "ARM64",
            _ => "X86_64",
        }
    }

    /// The type of a disk that is made with such a VM and names no type.
    pub(super) fn default_disk_type(&self) -> &'static str {
        match self.series() {
            "c4" | "c4a" | "n4" => "hyperdisk-balanced",
            "a3" | "c3" | "c3d" | "g2" => "pd-balanced",
            _ => "pd-standard",
        }
    }

    pub(super) fn takes_disk_type(&self, disk_type: &str) -> bool {
        match self.default_disk_type() {
            "hyperdisk-balanced" => disk_type.starts_with("hyperdisk-"),
            "pd-balanced" => disk_type != "pd-standard",
            _ if matches!(self.series(), "e2" | "f1" | "g1" | "n1" | "t2a") => {
                disk_type.starts_with("pd-")
            }
            _ => !disk_type.starts_with("hyperdisk-balanced"),
        }
    }

    pub(super) fn takes_regional_pd(&self) -> bool {
        matches!(self.series(), "e2" | "n1" | "n2" | "n2d")
    }

    pub(super) fn takes_local_ssd(&self) -> bool {
        matches!(
            self.series(),
            "a2" | "a3" | "c2" | "c2d" | "g2" | "n1" | "n2" | "n2d"
        )
    }

    pub(super) fn needs_gvnic(&self) -> bool {
        matches!(
            self.series(),
            "a3" | "c3" | "c3d" | "c4" | "c4a" | "n4" | "t2a"
        )
    }

    pub(super) fn most_interfaces(&self) -> u64 {
        self.cpus.clamp(2, 10)
    }
}
