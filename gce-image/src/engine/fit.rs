//! Whether the source image can boot on the VM that the config asks for.

use std::collections::BTreeMap;

use gcp_types::{Error, ErrorKind, Result};

use crate::google::{FoundImage, FoundMachineType};
use crate::{ConfidentialVm, ImageConfig, NicType};

/// One result for each rule.
pub(super) fn check(
    config: &ImageConfig,
    source: &FoundImage,
    machine_type: Option<&FoundMachineType>,
) -> Vec<Result<()>> {
    let mut results = vec![check_size(config, source)];
    results.extend(machine_type.map(|found| check_architecture(found, source)));
    let needs = needed_features(config).into_iter();
    results.extend(needs.map(|(feature, user)| check_feature(config, source, feature, user)));
    results
}

fn check_size(config: &ImageConfig, FoundImage { image, .. }: &FoundImage) -> Result<()> {
    let needed = image.disk_size_gb();
    match config.boot_disk.size_gb {
        Some(size) if size < needed => refuse(
            format!("the boot disk has {size} GB, but {image} needs {needed} GB"),
            "raise boot_disk.size_gb, or leave it unset",
        ),
        _ => Ok(()),
    }
}

fn check_architecture(machine: &FoundMachineType, source: &FoundImage) -> Result<()> {
    let (has, needs) = (&machine.architecture, &source.architecture);
    let is_stated = |word: &str| !matches!(word, "" | "ARCHITECTURE_UNSPECIFIED");
    if has == needs || !is_stated(has) || !is_stated(needs) {
        return Ok(());
    }
    let (name, image) = (&machine.name, &source.image);
    refuse(
        format!("machine type {name} is {has}, but {image} is for {needs}"),
        "choose a machine type and a source of one architecture",
    )
}

/// The guest OS features that the VM needs, each with what needs it.
fn needed_features(config: &ImageConfig) -> BTreeMap<&'static str, &'static str> {
    let mut needs = BTreeMap::new();
    if config.machine.wants_secure_boot() {
        needs.insert("UEFI_COMPATIBLE", "Secure Boot");
    }
    if (config.networks()).any(|network| network.nic_type == Some(NicType::Gvnic)) {
        needs.insert("GVNIC", "gVNIC");
    }
    let confidential = match config.machine.confidential {
        Some(ConfidentialVm::Sev) => Some("SEV_CAPABLE"),
        Some(ConfidentialVm::SevSnp) => Some("SEV_SNP_CAPABLE"),
        Some(ConfidentialVm::Tdx) => Some("TDX_CAPABLE"),
        _ => None,
    };
    needs.extend(confidential.map(|feature| (feature, "this Confidential VM")));
    needs
}

fn check_feature(
    config: &ImageConfig,
    source: &FoundImage,
    feature: &str,
    user: &str,
) -> Result<()> {
    // A boot disk can declare a feature that its image supports but does not list.
    let declared = config.boot_disk.overlay.guest_os_features();
    let mut features = source.features.iter().chain(&declared);
    if features.any(|present| present == feature) {
        return Ok(());
    }
    let image = &source.image;
    refuse(
        format!("{user} needs the guest OS feature {feature}, which {image} lacks"),
        "choose a source that has it, or turn the option off",
    )
}

fn refuse(message: String, advice: &str) -> Result<()> {
    Err(Error::new(ErrorKind::InvalidInput, message).with_advice(advice))
}
