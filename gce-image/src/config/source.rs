use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, Input, ProjectId, ResourceName};

use crate::Image;

/// The image that a build starts from. An [`Image`] converts into one.
///
/// Unless [`in_project`](Self::in_project) says where it is, it is looked for in the build's
/// project and then in the projects of Google's public images.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) selector: Selector,
    pub(crate) name: Input<ResourceName>,
    pub(crate) projects: Vec<Input<ProjectId>>,
}

/// What a source's name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Selector {
    Image,
    Family,
    /// Another build of a set, which puts that build's image in its place.
    Build,
}

impl Source {
    /// The image of this name.
    pub fn image(name: impl Into<Input<ResourceName>>) -> Self {
        Self::new(Selector::Image, name.into())
    }

    /// The newest image of this family that is not deprecated.
    pub fn family(name: impl Into<Input<ResourceName>>) -> Self {
        Self::new(Selector::Family, name.into())
    }

    /// The image that the build of this name makes, in the same [`BuildSet`](crate::BuildSet).
    pub fn build(name: impl Into<Input<ResourceName>>) -> Self {
        Self::new(Selector::Build, name.into())
    }

    /// Looks only in `project`. Call it again to add projects; the first that has a match wins.
    #[must_use]
    pub fn in_project(mut self, project: impl Into<Input<ProjectId>>) -> Self {
        self.projects.push(project.into());
        self
    }

    fn new(selector: Selector, name: Input<ResourceName>) -> Self {
        Self {
            selector,
            name,
            projects: Vec::new(),
        }
    }
}

impl From<&Image> for Source {
    fn from(image: &Image) -> Self {
        Self::image(image.name()).in_project(image.project())
    }
}

impl Validate for Source {
    fn validate(&self, problems: &mut Diagnostics) {
        let field = match self.selector {
            Selector::Image => "image",
            Selector::Family => "family",
            Selector::Build => "build",
        };
        if self.selector == Selector::Build && !self.projects.is_empty() {
            problems.invalid("projects", "a build's image is wherever that build puts it");
        }
        problems.check(field, &self.name);
        problems.check("projects", &self.projects);
    }
}
