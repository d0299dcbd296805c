//! Adding images and looking into them from a test, without a request.

use gcp_types::{Error, ErrorKind, InvalidValue, Result};
use serde_json::Value;

use super::rules::check_ready;
use super::scope::Scope;
use crate::Emulator;

impl Emulator {
    /// Adds a blank image, which is ready at once, to any project that exists, public ones too.
    ///
    /// `image` is an `images.insert` body without a source, such as
    /// `{"name": "base-1", "family": "base"}`, and may also hold `deprecated` and
    /// `creationTimestamp`. As at Google, other output-only fields have no effect. Fails if
    /// `images.insert` would.
    pub fn add_image(&self, project: &str, image: Value) -> Result<()> {
        if !image.is_object()
            || image
                .get("sourceDisk")
                .or(image.get("sourceImage"))
                .or(image.get("rawDisk"))
                .is_some()
        {
            let message = "an image to add must be a JSON object without a source";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let state = &mut self.shared.world().compute;
        Ok(state.add_blank_image(&Scope::global(state, project)?, &image)?)
    }

    /// A file as a VM made from the image would find it, or `None` if there is no such file.
    ///
    /// `image` is a name or, where several have that name, a [path](crate::Resource::path). Under
    /// the [recorder](crate::Guest::Recorder) an image holds only uploads. Fails if the image is
    /// missing or not ready, or `path` is relative or no regular file.
    pub async fn image_file(&self, image: &str, path: &str) -> Result<Option<Vec<u8>>> {
        if !path.starts_with('/') {
            return Err(InvalidValue::new("path", path, "it must start with /").into());
        }
        let contents = {
            let state = &self.shared.world().compute;
            let (image_path, found) = state.images.only_one("image", image, |_| true)?;
            check_ready(image_path, &found.json)?;
            found.contents.clone()
        };
        let contents = contents.unwrap_or_else(|| self.shared.hypervisor.blank_disk());
        let read = contents.read_file(path).await;
        read.map_err(|cause| Error::from(cause).context(format!("reading {path} of image {image}")))
    }
}
