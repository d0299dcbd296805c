//! Copies an image to another project or name.

mod request;
mod run;

use std::time::Duration;

use gcp_types::{
    CancelHandle, Diagnostics, EncryptionKey, GoDuration, Input, Labels, ProjectId, ResourceName,
    Result,
};

use crate::Resource;
use crate::config::checks::{check_storage_location, check_timeout};
use crate::config::labels;

/// Copies an image, with its licences, guest OS features, architecture and Secure Boot keys.
///
/// The copy also has the source's description, and the labels that its owner gave it. It is no
/// entry of the build cache, and its IAM policy is empty.
#[derive(Clone, Debug)]
pub struct ImageCopy {
    source: Resource,
    target: Resource,
    family: Option<ResourceName>,
    labels: Labels,
    storage_location: Option<String>,
    source_key: Option<EncryptionKey>,
    encryption_key: Option<EncryptionKey>,
    timeout: Duration,
    cancel: CancelHandle,
}

#[bon::bon]
impl ImageCopy {
    /// Describes a copy. The project, the image and `to_project` are required.
    #[builder(finish_fn(doc {
        /// Checks the settings, and reports every problem at once. It makes no network call.
    }))]
    pub fn new(
        /// The project that holds the image.
        #[builder(into)]
        project: Input<ProjectId>,
        /// The image's name.
        #[builder(into)]
        image: Input<ResourceName>,
        /// The project that gets the copy.
        #[builder(into)]
        to_project: Input<ProjectId>,
        /// The copy's name, which must be free. The default is the source's.
        #[builder(into)]
        to_name: Option<Input<ResourceName>>,
        /// The family whose newest image the copy becomes. The default is none.
        #[builder(into)]
        to_family: Option<Input<ResourceName>>,
        /// Labels to put over the source's.
        #[builder(into, default)]
        labels: Labels,
        /// A region or a multi-region, such as `eu`. The default is the source's.
        #[builder(into)]
        storage_location: Option<String>,
        /// The raw key that the source is encrypted with, if it has one.
        source_key: Option<EncryptionKey>,
        /// The copy's key. The default is the source's.
        encryption_key: Option<EncryptionKey>,
        /// How long the copying may take, and again the removal of a copy that has failed. The
        /// default is 2 hours.
        #[builder(into, default = "2h")]
        timeout: Input<GoDuration>,
        /// Ends the copying, and removes what it has made.
        #[builder(default, with = |cancel: &CancelHandle| cancel.clone())]
        cancelled_by: CancelHandle,
    ) -> Result<Self, Diagnostics> {
        let mut problems = Diagnostics::new();
        let project = problems.take("project", project);
        let image = problems.take("image", image);
        let to_project = problems.take("to_project", to_project);
        let name = to_name.map_or(image.clone(), |name| problems.take("to_name", name));
        let family = to_family.and_then(|family| problems.take("to_family", family));
        let resource = |(project, name)| Resource::image(&project, &name);
        let (source, target) = (
            project.zip(image).map(resource),
            to_project.zip(name).map(resource),
        );
        if source.is_some() && source == target {
            problems.invalid("to_name", "a copy in the same project needs another name");
        }
        problems.within("labels", |problems| labels::check(&labels, problems));
        check_storage_location(storage_location.as_deref(), &mut problems);
        problems.check("source_key", &source_key);
        if source_key
            .as_ref()
            .is_some_and(|key| key.raw_key().is_none())
        {
            problems.invalid(
                "source_key",
                "only a raw key is needed: Google knows an image's KMS key",
            );
        }
        problems.check("encryption_key", &encryption_key);
        let timeout = check_timeout("timeout", &timeout, &mut problems);
        problems.finish(|| {
            Some(Self {
                source: source?,
                target: target?,
                family,
                labels,
                storage_location,
                source_key,
                encryption_key,
                timeout: timeout?,
                cancel: cancelled_by,
            })
        })
    }
}
