use std::path::Path;
use std::time::Duration;

use gcp_types::internal::Wait;
use gcp_types::{
    Diagnostics, EncryptionKey, Error, ErrorKind, Input, InvalidValue, Labels, ResourceName,
    Result, Secret, async_trait,
};

use super::{Artifact, PostContext, PostProcessor};
use crate::ImageOptions;
use crate::config::ImageSettings;
use crate::google::{Object, Upload};

const EXTENSION: &str = ".tar.gz";

/// Makes an image of a local `.tar.gz` that holds `disk.raw`, by way of Cloud Storage.
///
/// It takes the first such file of its input, so put it after an [`Artifact`] that names one.
#[derive(Clone, Debug, bon::Builder)]
pub struct Import {
    /// The bucket that takes the archive.
    #[builder(into)]
    bucket: String,
    /// The archive's name there, which must end in `.tar.gz`. An object of that name is replaced.
    /// The default is `gce-image-import-`, a random id and `.tar.gz`.
    #[builder(into)]
    object_name: Option<String>,
    /// Leaves the archive in the bucket after a success.
    #[builder(default)]
    keep_object: bool,
    /// The new image's name, which must be free.
    #[builder(into)]
    image_name: Input<ResourceName>,
    /// The family whose newest image the new one becomes.
    #[builder(into)]
    image_family: Option<Input<ResourceName>>,
    /// The new image's description.
    #[builder(into)]
    image_description: Option<String>,
    /// The new image's labels.
    #[builder(into, default)]
    image_labels: Labels,
    /// The new image's project, key, licences, features and dates.
    #[builder(default)]
    image_options: ImageOptions,
}

impl Import {
    fn object(&self) -> Result<Object, InvalidValue> {
        let random = || {
            format!(
                "gce-image-import-{}{EXTENSION}",
                uuid::Uuid::new_v4().simple()
            )
        };
        let name = self.object_name.clone().unwrap_or_else(random);
        if !name.ends_with(EXTENSION) {
            return Err(InvalidValue::new(
                "object name",
                &name,
                "it must end in .tar.gz",
            ));
        }
        Object::new(&self.bucket, &name)
    }

    fn image(&self) -> ImageSettings {
        ImageSettings {
            name: Some(self.image_name.clone()),
            family: self.image_family.clone(),
            description: self.image_description.clone(),
            labels: self.image_labels.clone(),
            options: self.image_options.clone(),
        }
    }
}

#[async_trait]
impl PostProcessor for Import {
    fn name(&self) -> String {
        let name = self.image_name.get().map_or("", ResourceName::as_str);
        format!("import the image {name}")
    }

    async fn process(&self, input: &Artifact, context: &mut PostContext) -> Result<Artifact> {
        let (archive, object) = (archive_of(input)?, self.object()?);
        let cloud = context.cloud().clone();
        let link = object.link(&cloud);
        let import = context.workshop.plan_import(self.image(), &link).await?;
        let mut upload = Upload::new(&cloud, &object);

        let cancel = context.take_over_cancelling();
        let wait = Wait::new("the import", Duration::MAX).cancelled_by(&cancel);
        let mut tenths = 0;
        let sending = upload.send(archive, |sent, size| {
            if std::mem::replace(&mut tenths, sent * 10 / size) < tenths {
                context.say(&format!("Uploaded {sent} of {size} bytes"));
            }
        });
        let image = match wait.run(sending).await.flatten() {
            Ok(()) => import.carry_out(&wait, &mut context.leftovers).await,
            Err(error) => Err(error),
        };
        if image.is_ok() && self.keep_object {
            return image.map(Artifact::from_image);
        }
        let note = upload.undo().await.err();
        let note = note.map(|error| format!("{object} may be left behind: {}", error.message()));
        note.iter().for_each(|note| context.log.warn(note));
        let image = image.map_err(|error| note.iter().fold(error, Error::with_detail));
        image.map(Artifact::from_image)
    }

    fn validate(&self, problems: &mut Diagnostics) {
        if let Err(invalid) = Object::new(&self.bucket, EXTENSION) {
            problems.invalid("bucket", invalid);
        } else if let Err(invalid) = self.object() {
            problems.invalid("object_name", invalid);
        }
        problems.check("", &self.image());
    }

    fn secrets(&self) -> Vec<Secret> {
        let key = self.image_options.encryption_key.iter();
        key.filter_map(EncryptionKey::raw_key).cloned().collect()
    }

    #[cfg(feature = "template")]
    fn uses(&self, build: &crate::ImageConfig) -> Vec<crate::template::Use> {
        let name = self.object_name.as_deref().unwrap_or_default();
        let path = format!("gs://{}/{name}", self.bucket);
        let mut uses = vec![crate::template::Use::StoragePath(path)];
        let mut config = build.clone();
        config.image = self.image();
        crate::template::policy::add_image(&config, &mut uses);
        uses
    }
}

fn archive_of(input: &Artifact) -> Result<&Path> {
    let mut files = input.files().iter();
    let archive = files.find(|file| file.to_string_lossy().ends_with(EXTENSION));
    archive.map(AsRef::as_ref).ok_or_else(|| {
        Error::new(ErrorKind::InvalidInput, "its input has no .tar.gz file")
            .with_advice("put it in a sequence, after an artifact or an artifice that names one")
    })
}
