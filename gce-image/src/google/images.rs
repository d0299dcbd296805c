//! Images as Compute Engine describes them, and lists of them.

use gcp_comm::GuestOs;
use gcp_types::internal::{ComputeRequest, Wait};
use gcp_types::{Error, ErrorKind, Labels, ProjectId, ResourceName, Result};
use google_cloud_compute_v1::model;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Compute;
use super::lookups::word;
use crate::resource::ImageDetails;
use crate::{Image, Resource};

/// An image, and whether it can be used.
#[derive(Clone, Debug)]
pub(crate) struct FoundImage {
    pub(crate) image: Image,
    /// `PENDING`, `READY`, `FAILED` and so on.
    pub(crate) status: String,
    /// `DEPRECATED`, `OBSOLETE` and so on, or empty.
    pub(crate) deprecation: String,
    /// The link to the image that is to be used in its place.
    pub(crate) replacement: Option<String>,
    /// Its deprecation dates, each with its field's name. `images.deprecate` drops those left out.
    pub(crate) dates: Vec<(&'static str, String)>,
    /// Its guest OS features, such as `UEFI_COMPATIBLE`.
    pub(crate) features: Vec<String>,
    /// The URLs of its licences.
    pub(crate) licenses: Vec<String>,
    /// `X86_64`, `ARM64`, or empty.
    pub(crate) architecture: String,
    pub(crate) labels: Labels,
    pub(crate) created: Option<Timestamp>,
    pub(crate) description: String,
    pub(crate) storage_locations: Vec<String>,
    /// The version of the KMS key that encrypts it.
    pub(crate) kms_key: Option<String>,
    /// Whether it can be read only with a key that the customer holds.
    pub(crate) has_supplied_key: bool,
    secure_boot_keys: Option<Value>,
}

impl FoundImage {
    pub(super) fn new(project: &ProjectId, found: model::Image) -> Result<Self> {
        let name = found.name.unwrap_or_default().parse().map_err(|invalid| {
            let message = format!("project {project} answered with a malformed image: {invalid}");
            Error::new(ErrorKind::Other, message)
        })?;
        let size = found.disk_size_gb.and_then(|size| u64::try_from(size).ok());
        let deprecation = found.deprecated.unwrap_or_default();
        let dates = [
            ("deprecated", deprecation.deprecated),
            ("obsolete", deprecation.obsolete),
            ("deleted", deprecation.deleted),
        ];
        let key = found.image_encryption_key.map(|key| key.kms_key_name);
        let labels = Labels::from_iter(found.labels);
        let created = found.creation_timestamp.and_then(|time| time.parse().ok());
        Ok(Self {
            image: Image {
                project: project.clone(),
                name,
                family: found.family.and_then(|family| family.parse().ok()),
                id: word(found.id),
                details: Box::new(ImageDetails {
                    disk_size_gb: size.unwrap_or_default(),
                    labels: labels.clone(),
                    created,
                }),
            },
            status: word(found.status),
            deprecation: word(deprecation.state),
            replacement: deprecation.replacement.filter(|link| !link.is_empty()),
            dates: (dates.into_iter())
                .filter_map(|(field, date)| Some((field, date?)))
                .collect(),
            features: (found.guest_os_features.into_iter())
                .map(|feature| word(feature.r#type))
                .collect(),
            licenses: found.licenses,
            architecture: word(found.architecture),
            labels,
            created,
            description: word(found.description),
            storage_locations: found.storage_locations,
            has_supplied_key: key == Some(None),
            kms_key: key.flatten(),
            secure_boot_keys: found
                .shielded_instance_initial_state
                .map(|keys| json!(keys)),
        })
    }

    pub(crate) fn resource(&self) -> Resource {
        Resource::image(&self.image.project, &self.image.name)
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.status == "READY"
    }

    /// Whether its family may resolve to it.
    pub(crate) fn is_current(&self) -> bool {
        self.is_ready() && matches!(self.deprecation.as_str(), "" | "ACTIVE")
    }

    /// The fields of `images.insert` that make a copy which boots as this image does.
    pub(crate) fn copy_source(&self) -> Value {
        let mut fields = json!({"sourceImage": self.image.path()});
        if !self.licenses.is_empty() {
            fields["licenses"] = json!(self.licenses);
        }
        if !self.features.is_empty() {
            let features = self.features.iter().map(|name| json!({"type": name}));
            fields["guestOsFeatures"] = features.collect();
        }
        if !self.architecture.is_empty() {
            fields["architecture"] = json!(self.architecture);
        }
        if let Some(keys) = &self.secure_boot_keys {
            fields["shieldedInstanceInitialState"] = keys.clone();
        }
        fields
    }

    /// An imported image may have the feature and no licence. A project's name says nothing.
    pub(crate) fn is_windows(&self) -> bool {
        let mut names = self
            .licenses
            .iter()
            .filter_map(|url| url.rsplit('/').next());
        names.any(|name| name.contains("windows"))
            || self.features.iter().any(|feature| feature == "WINDOWS")
    }

    pub(crate) fn guest_os(&self) -> GuestOs {
        match self.is_windows() {
            true => GuestOs::Windows,
            false => GuestOs::Posix,
        }
    }
}

impl Compute {
    /// For an image whose insert has succeeded.
    pub(crate) async fn until_ready(
        &self,
        image: &Resource,
        wait: &mut Wait,
    ) -> Result<FoundImage> {
        let state = loop {
            match wait.run(self.image(image)).await?? {
                Some(found) if found.is_ready() => return Ok(found),
                Some(found) if found.status == "PENDING" => wait.pause().await?,
                Some(found) => break found.status,
                None => break "gone".to_owned(),
            }
        };
        let message = format!("{image} was created, but is {state}");
        Err(Error::new(ErrorKind::Other, message))
    }

    /// The images in any state that have all of `labels`, newest first. `None` matches any value.
    pub(crate) async fn list_images(
        &self,
        project: &ProjectId,
        labels: &[(&str, Option<&str>)],
    ) -> Result<Vec<FoundImage>> {
        let terms = labels.iter().map(|(key, value)| match value {
            Some(value) => format!("(labels.{key} = {})", json!(value)),
            None => format!("(labels.{key}:*)"),
        });
        let filter = terms.collect::<Vec<_>>().join(" AND ");
        newest_first(project, self.images_matching(project, &filter).await?)
    }

    /// The family's images in any state, newest first.
    pub(crate) async fn family_images(
        &self,
        project: &ProjectId,
        family: &ResourceName,
    ) -> Result<Vec<FoundImage>> {
        let filter = format!("family = \"{family}\"");
        let mut found = self.images_matching(project, &filter).await?;
        // What is listed here may be deleted, so the filter alone is not trusted.
        found.retain(|image| image.family.as_deref() == Some(family.as_str()));
        newest_first(project, found)
    }

    pub(super) async fn images_matching(
        &self,
        project: &ProjectId,
        filter: &str,
    ) -> Result<Vec<model::Image>> {
        let path = format!("projects/{project}/global/images");
        let action = format!("listing the images of project {project}");
        let request = ComputeRequest::get(path).query("filter", filter);
        request.list(&self.cloud, &action).await
    }
}

/// Sorted here, since Google does not take `orderBy` together with a filter.
fn newest_first(project: &ProjectId, found: Vec<model::Image>) -> Result<Vec<FoundImage>> {
    let found = found.into_iter().map(|it| FoundImage::new(project, it));
    let mut all = found.collect::<Result<Vec<_>>>()?;
    all.sort_by(|a, b| (b.created, &b.image.name).cmp(&(a.created, &a.image.name)));
    Ok(all)
}
