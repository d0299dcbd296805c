//! The image that a build starts from, and the one that it makes.

use super::options::Options;
use crate::{ImageOptions, SecureBootKeys, Source};

pub(super) fn source(options: &mut Options<'_, '_>) -> Source {
    let family = options.text("source_image_family");
    let image = options.text("source_image");
    let source = if options.settings.has("source_image") {
        Source::image(image.unwrap_or_default())
    } else {
        if !options.settings.has("source_image_family") {
            options.missing("source_image", "give it or source_image_family");
        }
        Source::family(family.unwrap_or_default())
    };
    let projects = options.list("source_image_project_id");
    projects.into_iter().fold(source, Source::in_project)
}

pub(super) fn read(options: &mut Options<'_, '_>) -> ImageOptions {
    const LOCATIONS: &str = "image_storage_locations";
    let mut locations = options.list(LOCATIONS);
    if locations.len() > 1 {
        options
            .settings
            .invalid(LOCATIONS, "an image has one at most");
    }
    let keys = SecureBootKeys::builder()
        .maybe_platform_key(options.file("image_platform_key"))
        .key_exchange_keys(options.files("image_key_exchange_key"))
        .signatures(options.files("image_signatures_db"))
        .forbidden_signatures(options.files("image_forbidden_signatures_db"));
    let architecture = options.text("image_architecture");
    let is_chosen = |word: &String| !word.eq_ignore_ascii_case("ARCHITECTURE_UNSPECIFIED");
    ImageOptions::builder()
        .maybe_project(options.text("image_project_id"))
        .maybe_encryption_key(options.encryption_key("image_encryption_key"))
        .licenses(options.list("image_licenses"))
        .guest_os_features(options.list("image_guest_os_features"))
        .maybe_storage_location(locations.pop())
        .maybe_architecture(architecture.filter(is_chosen))
        .secure_boot_keys(keys.build())
        .maybe_deprecate_at(options.text("deprecate_at"))
        .maybe_obsolete_at(options.text("obsolete_at"))
        .maybe_delete_at(options.text("delete_at"))
        .build()
}
