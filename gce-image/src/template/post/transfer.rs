//! `googlecompute-export` and `googlecompute-import`.

use std::path::PathBuf;

use super::{Settings, checked};
use crate::template::source::{CloudSettings, IMAGE_OPTIONS};
use crate::{BootDisk, Export, ImageOptions, Import, Machine, Network, SecureBootKeys, Source};

const EXPORT_NAMES: &[(&str, &str)] = &[
    ("boot_disk.size_gb", "disk_size"),
    ("boot_disk.disk_type", "disk_type"),
    ("machine.machine_type", "machine_type"),
    ("machine.service_account", "service_account_email"),
    ("machine.scopes", "scopes"),
    ("network.subnetwork", "subnetwork"),
    ("source", "source_image_family"),
];

const IMPORT_NAMES: &[(&str, &str)] = &[
    ("object_name", "gcs_object_name"),
    ("image_options.project", "project_id"),
];

pub(super) fn export(settings: &mut Settings<'_>) -> Option<Export> {
    read_cloud(settings);
    settings.require("paths");
    if settings.host.is_restricted() {
        // The worker needs an account, and a tenant does not get the project's own unasked.
        settings.require("service_account_email");
    }
    let scopes = settings.texts("scopes").filter(|scopes| !scopes.is_empty());
    let machine = Machine::builder()
        .machine_type(text_or(settings, "machine_type", "n1-highcpu-4"))
        .maybe_service_account(settings.text("service_account_email"))
        .scopes(scopes.unwrap_or_else(|| vec!["cloud-platform".into()]));
    let disk = BootDisk::builder()
        .size_gb(
            settings
                .integer("disk_size")
                .filter(|size| *size != 0)
                .unwrap_or(200),
        )
        .disk_type(text_or(settings, "disk_type", "pd-ssd").replace('_', "-"));
    let network = Network::builder()
        .maybe_network(settings.text("network"))
        .maybe_subnetwork(settings.text("subnetwork"))
        .external_ip(!settings.flag("omit_external_ip").unwrap_or_default());
    let family = settings.text("source_image_family");
    let export = Export::builder()
        .maybe_zone(settings.text("zone"))
        .maybe_source(family.map(|name| Source::family(name).in_project("compute-image-tools")))
        .machine(machine.build())
        .boot_disk(disk.build())
        .network(network.build())
        .paths(settings.texts("paths")?);
    checked(settings, export.build(), EXPORT_NAMES)
}

pub(super) fn import(settings: &mut Settings<'_>) -> Option<Import> {
    read_cloud(settings);
    if settings.has("scopes") {
        settings.warn(
            "scopes",
            "the build's credentials are used, with their own scopes",
        );
    }
    let [project, bucket, name] =
        ["project_id", "bucket", "image_name"].map(|name| settings.required_text(name));
    let mut locations = settings
        .texts("image_storage_locations")
        .unwrap_or_default();
    if locations.len() > 1 {
        settings.invalid("image_storage_locations", "an image has one at most");
    }
    let platform_key = settings.text("image_platform_key");
    let platform_key =
        platform_key.and_then(|file| settings.readable_path("image_platform_key", &file));
    let keys = SecureBootKeys::builder()
        .maybe_platform_key(platform_key)
        .key_exchange_keys(key_files(settings, "image_key_exchange_key"))
        .signatures(key_files(settings, "image_signatures_db"))
        .forbidden_signatures(key_files(settings, "image_forbidden_signatures_db"));
    let is_chosen = |word: &String| !word.eq_ignore_ascii_case("ARCHITECTURE_UNSPECIFIED");
    let options = ImageOptions::builder()
        .maybe_architecture(settings.text("image_architecture").filter(is_chosen))
        .maybe_guest_os_features(settings.texts("image_guest_os_features"))
        .maybe_storage_location(locations.pop())
        .secure_boot_keys(keys.build());
    let usual_name = format!("packer-import-{}.tar.gz", settings.host.started.as_second());
    let labels = settings.text_map("image_labels").unwrap_or_default();
    let import = Import::builder()
        .object_name(text_or(settings, "gcs_object_name", &usual_name))
        .maybe_keep_object(settings.flag("skip_clean"))
        .maybe_image_family(settings.text("image_family"))
        .maybe_image_description(settings.text("image_description"))
        .image_labels(crate::Labels::from_iter(labels))
        .image_options(options.project(project?).build())
        .bucket(bucket?)
        .image_name(name?);
    checked(
        settings,
        import.build(),
        &[IMPORT_NAMES, IMAGE_OPTIONS].concat(),
    )
}

fn key_files(settings: &mut Settings<'_>, name: &str) -> Vec<PathBuf> {
    let files = settings.texts(name).unwrap_or_default();
    let readable = |file: &String| settings.readable_path(name, file);
    files.iter().filter_map(readable).collect()
}

fn read_cloud(settings: &mut Settings<'_>) {
    if !CloudSettings::read(settings).is_empty() {
        let note = "a post-processor uses the build's credentials and endpoints, not its own";
        settings.warn("authentication", note);
    }
}

fn text_or(settings: &mut Settings<'_>, name: &str, default: &str) -> String {
    settings.text(name).unwrap_or_else(|| default.to_owned())
}
