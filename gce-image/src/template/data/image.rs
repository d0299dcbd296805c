use gcp_types::{Cloud, Error, ErrorKind, ProjectId, Result, async_trait};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{DataSource, IMAGE, Settings, Use};
use crate::google::data::current_images;

/// The one image, or the newest, that matches a filter.
#[derive(Debug)]
pub(super) struct ImageSearch {
    project: ProjectId,
    filter: String,
    takes_newest: bool,
}

impl ImageSearch {
    pub(super) fn decode(settings: &mut Settings<'_>, project: Option<ProjectId>) -> Option<Self> {
        let filter = settings.required_text("filters");
        Some(Self {
            takes_newest: settings.flag("most_recent").unwrap_or_default(),
            project: project?,
            filter: filter?,
        })
    }
}

#[async_trait]
impl DataSource for ImageSearch {
    async fn read(&self, cloud: &Cloud) -> Result<Value> {
        let Self {
            project, filter, ..
        } = self;
        let images = current_images(cloud, project, filter).await?;
        if images.len() > 1 && !self.takes_newest {
            let message = format!(
                "{} images of project {project} match {filter:?}",
                images.len()
            );
            let advice = "narrow the filter, or set most_recent";
            return Err(Error::new(ErrorKind::InvalidInput, message).with_advice(advice));
        }
        // Not by their text, since Compute Engine writes times with the offset of their season.
        let newest = images
            .into_iter()
            .max_by_key(|image| image.created.parse::<Timestamp>().ok());
        let image = newest.ok_or_else(|| {
            let message = format!(
                "no image of project {project} that is ready and not deprecated matches {filter:?}"
            );
            Error::new(ErrorKind::NotFound, message)
        })?;
        Ok(json!({
            "id": image.id,
            "name": image.name,
            "creation_date": image.created,
            "labels": image.labels,
        }))
    }

    fn uses(&self) -> Vec<Use> {
        let project = self.project.clone();
        vec![Use::data_source(IMAGE, project, None, &self.filter)]
    }
}
