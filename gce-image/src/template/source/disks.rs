//! The boot disk and `disk_attachment`.

use super::options::Options;
use crate::{BootDisk, ExistingDisk, ExtraDisk, NewDisk, ScratchDisk};

pub(super) fn boot(options: &mut Options<'_, '_>) -> BootDisk {
    BootDisk::builder()
        .maybe_name(options.text("disk_name"))
        .maybe_size_gb(options.number("disk_size"))
        .maybe_disk_type(disk_type(options, "disk_type"))
        .maybe_encryption_key(options.encryption_key("disk_encryption_key"))
        .build()
}

pub(super) fn attachment(options: &mut Options<'_, '_>) -> Option<ExtraDisk> {
    let source = options.text("source_volume");
    let disk_type = disk_type(options, "volume_type");
    let size_gb = options.number("volume_size");
    let name = options.text("disk_name");
    let source_image = options.text("source_image");
    let iops = options.number("iops");
    let replica_zones = options.list("replica_zones");
    let keep = options.flag("keep_device");
    let create_image = options.flag("create_image");
    let key = options.encryption_key("disk_encryption_key");
    let mode = options.text("attachment_mode");
    let interface = options.text("interface_type");
    let device_name = options.text("device_name");
    // Packer's manual lists the disk's zone under this name, and Packer overwrites it.
    options.settings.text("_");

    let of_new_disks = [
        ("disk_name", name.is_some()),
        ("source_image", source_image.is_some()),
        ("iops", iops.is_some()),
        ("replica_zones", !replica_zones.is_empty()),
        ("keep_device", keep),
    ];
    if let Some(source) = source {
        let others = [
            ("volume_type", disk_type.is_some()),
            ("volume_size", size_gb.is_some()),
        ];
        refuse(
            options,
            "source_volume",
            of_new_disks.into_iter().chain(others),
        );
        let disk = ExistingDisk::builder()
            .source(source)
            .maybe_encryption_key(key)
            .create_image(create_image)
            .maybe_mode(mode)
            .maybe_interface(interface)
            .maybe_device_name(device_name);
        return Some(disk.build().into());
    }
    if disk_type.as_deref() == Some("scratch") {
        let is_other_mode = mode.is_some_and(|mode| !mode.eq_ignore_ascii_case("READ_WRITE"));
        let others = [
            ("create_image", create_image),
            ("disk_encryption_key", key.is_some()),
            ("attachment_mode", is_other_mode),
            ("device_name", device_name.is_some()),
        ];
        refuse(
            options,
            "a scratch disk",
            of_new_disks.into_iter().chain(others),
        );
        let disk = ScratchDisk::builder()
            .maybe_size_gb(size_gb)
            .maybe_interface(interface);
        return Some(disk.build().into());
    }
    options.settings.require("volume_type");
    let disk = NewDisk::builder()
        .maybe_name(name)
        .maybe_size_gb(size_gb)
        .maybe_disk_type(disk_type)
        .maybe_source_image(source_image)
        .maybe_iops(iops)
        .replica_zones(replica_zones)
        .maybe_encryption_key(key)
        .keep(keep)
        .create_image(create_image)
        .maybe_mode(mode)
        .maybe_interface(interface)
        .maybe_device_name(device_name);
    Some(disk.build().into())
}

/// Packer's manual writes `pd_ssd`, and its code `pd-ssd`.
pub(crate) fn disk_type(options: &mut Options<'_, '_>, name: &str) -> Option<String> {
    let written = options.settings.text(name)?;
    Some(options.show(name, written.replace('_', "-")))
}

fn refuse<'n>(
    options: &mut Options<'_, '_>,
    kind: &str,
    settings: impl Iterator<Item = (&'n str, bool)>,
) {
    for (name, _) in settings.filter(|(_, is_set)| *is_set) {
        let message = format!("it does not go with {kind}");
        options.settings.invalid(name, message);
    }
}
