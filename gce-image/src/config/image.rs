use gcp_types::{DiagnosticCode, Diagnostics, Input, Labels, ResourceName, Validate};

use super::{Overlay, labels};
use crate::google::Shape;

const MAX_DESCRIPTION_CHARACTERS: usize = 2048;

/// The settings of the image to make.
#[derive(Clone, Debug)]
pub(crate) struct ImageSettings {
    pub(crate) name: Option<Input<ResourceName>>,
    pub(crate) family: Option<Input<ResourceName>>,
    pub(crate) description: Option<String>,
    pub(crate) labels: Labels,
    pub(crate) overlay: Overlay,
}

impl Validate for ImageSettings {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("image_name", &self.name);
        problems.check("image_family", &self.family);
        let length = self
            .description
            .iter()
            .flat_map(|text| text.chars())
            .count();
        if length > MAX_DESCRIPTION_CHARACTERS {
            let message =
                format!("it has {length} characters; the limit is {MAX_DESCRIPTION_CHARACTERS}");
            problems.error("image_description", DiagnosticCode::Limit, message);
        }
        problems.within("image_labels", |problems| {
            labels::check(&self.labels, problems)
        });
        problems.within("image_overlay", |problems| {
            self.overlay
                .check(Shape::Image, &["labels", "name", "sourceDisk"], problems);
        });
    }
}
