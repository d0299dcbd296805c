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
    ImageOptions::builder()
        .maybe_project(options.text("image_project_id"))
        .maybe_encryption_key(options.encryption_key("image_encryption_key"))
        .licenses(options.list("image_licenses"))
        .guest_os_features(options.list("image_guest_os_features"))
        .maybe_storage_location(storage_location(options))
        .maybe_architecture(architecture(options))
        .secure_boot_keys(secure_boot_keys(options))
        .maybe_deprecate_at(options.text("deprecate_at"))
        .maybe_obsolete_at(options.text("obsolete_at"))
        .maybe_delete_at(options.text("delete_at"))
        .build()
}

pub(crate) fn storage_location(options: &mut Options<'_, '_>) -> Option<String> {
    const NAME: &str = "image_storage_locations";
    let mut locations = options.list(NAME);
    if locations.len() > 1 {
        options.settings.invalid(NAME, "an image has one at most");
    }
    locations.pop()
}

pub(crate) fn architecture(options: &mut Options<'_, '_>) -> Option<String> {
    let word = options.text("image_architecture");
    word.filter(|word| !word.eq_ignore_ascii_case("ARCHITECTURE_UNSPECIFIED"))
}

pub(crate) fn secure_boot_keys(options: &mut Options<'_, '_>) -> SecureBootKeys {
    SecureBootKeys::builder()
        .maybe_platform_key(options.file("image_platform_key"))
        .key_exchange_keys(options.files("image_key_exchange_key"))
        .signatures(options.files("image_signatures_db"))
        .forbidden_signatures(options.files("image_forbidden_signatures_db"))
        .build()
}
