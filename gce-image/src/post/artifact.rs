use std::fmt;
use std::path::PathBuf;

use gcp_types::internal::home;
use gcp_types::{Result, async_trait};
use serde::{Deserialize, Serialize};

use super::{PostContext, PostProcessor};
use crate::Image;

/// What a build or a post-processor made: an image, local files or Cloud Storage objects.
///
/// As a post-processor it hands itself on in place of its input, like Packer's `artifice`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    image: Option<Image>,
    files: Vec<PathBuf>,
    objects: Vec<String>,
}

impl Artifact {
    /// An image.
    pub fn from_image(image: Image) -> Self {
        Self {
            image: Some(image),
            ..Self::default()
        }
    }

    /// Local files.
    pub fn from_files(files: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self {
            files: files.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// Cloud Storage objects, each as `gs://BUCKET/NAME`.
    pub fn from_objects(objects: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            objects: objects.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// The image, if it is one.
    pub fn image(&self) -> Option<&Image> {
        self.image.as_ref()
    }

    /// Its local files.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Its Cloud Storage objects.
    pub fn objects(&self) -> &[String] {
        &self.objects
    }
}

impl fmt::Display for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = (self.image.iter().map(Image::path))
            .chain(self.files.iter().map(|file| file.display().to_string()))
            .chain(self.objects.iter().cloned())
            .collect();
        f.write_str(&parts.join(", "))
    }
}

#[async_trait]
impl PostProcessor for Artifact {
    fn name(&self) -> String {
        format!("take {self}")
    }

    async fn process(&self, _: &Artifact, _: &mut PostContext) -> Result<Artifact> {
        let mut artifact = self.clone();
        for file in &mut artifact.files {
            *file = home::expand(file)?;
            let found = tokio::fs::metadata(&file).await;
            found.map_err(|cause| crate::local_file::unreadable(file, &cause))?;
        }
        Ok(artifact)
    }
}
