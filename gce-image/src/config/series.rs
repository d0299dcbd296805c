//! What a machine type's series demands of the other settings.

use super::DiskType;

/// Series that take every type of Persistent Disk. `custom` is N1's.
const TAKE_PD_STANDARD: [&str; 14] = [
    "a2", "c2", "c2d", "custom", "e2", "f1", "g1", "m1", "m2", "n1", "n2", "n2d", "t2a", "t2d",
];
/// Series that take Persistent Disk only on SSDs.
const TAKE_PD_BALANCED: [&str; 7] = ["a3", "c3", "c3d", "g2", "h3", "m3", "z3"];
const TAKE_ONLY_HYPERDISK: [&str; 12] = [
    "a4", "a4x", "c4", "c4a", "c4d", "g4", "h4d", "m4", "n4", "n4a", "n4d", "x4",
];
const NEVER_MIGRATE: [&str; 8] = ["a2", "a3", "a4", "a4x", "g2", "g4", "h3", "h4d"];

/// A series that is in none of the lists is refused nothing, and gets the newest ones' defaults.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Series<'a> {
    machine_type: &'a str,
    name: &'a str,
}

impl<'a> Series<'a> {
    pub(super) fn of(machine_type: &'a str) -> Self {
        let name = machine_type.split('-').next().unwrap_or_default();
        Self { machine_type, name }
    }

    pub(crate) fn default_disk_type(self) -> DiskType {
        if self.is_among(&TAKE_PD_STANDARD) {
            DiskType::PdStandard
        } else if self.is_among(&TAKE_PD_BALANCED) && !self.takes_only_hyperdisk() {
            DiskType::PdBalanced
        } else {
            DiskType::HyperdiskBalanced
        }
    }

    /// Why a disk of this type cannot be attached, if that is known.
    pub(super) fn refusal_of(self, disk_type: &DiskType) -> Option<String> {
        let is_refused = match self.takes_only_hyperdisk() {
            true => disk_type.as_str().starts_with("pd-"),
            false => self.is_among(&TAKE_PD_BALANCED) && *disk_type == DiskType::PdStandard,
        };
        let (machine, default) = (self.machine_type, self.default_disk_type());
        is_refused.then(|| format!("{machine} takes no {disk_type} disk; unset, it is {default}"))
    }

    pub(super) fn has_scsi(self) -> bool {
        self.is_among(&TAKE_PD_STANDARD) && self.name != "t2a"
    }

    pub(super) fn never_migrates(self) -> bool {
        self.is_among(&NEVER_MIGRATE) || self.is_bare_metal()
    }

    pub(super) fn is_e2(self) -> bool {
        self.name == "e2"
    }

    fn takes_only_hyperdisk(self) -> bool {
        self.is_among(&TAKE_ONLY_HYPERDISK)
            || self.is_bare_metal()
            || self.machine_type.starts_with("a3-ultragpu-")
    }

    fn is_bare_metal(self) -> bool {
        self.machine_type.ends_with("-metal")
    }

    fn is_among(self, names: &[&str]) -> bool {
        names.contains(&self.name)
    }
}
