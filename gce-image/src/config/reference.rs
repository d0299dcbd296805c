//! Existing resources, which a caller gives by name or by link.

use gcp_types::internal::{ResourceLink, Validate};
use gcp_types::{Diagnostics, InvalidValue, Location, ProjectId, Region, ResourceName, Zone};

#[derive(Clone, Debug)]
pub(crate) struct Reference {
    collection: &'static str,
    text: String,
}

impl Reference {
    pub(super) fn new(collection: &'static str, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { collection, text }
    }

    /// `None` for a plain name.
    pub(super) fn link(&self) -> Option<ResourceLink> {
        self.text.parse().ok()
    }

    pub(super) fn name(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn location(&self) -> Option<Location> {
        self.link()?.location().cloned()
    }

    /// Its path. `project` and `scope`, such as `global`, supply what the caller left out.
    pub(crate) fn path(&self, project: &ProjectId, scope: &str) -> String {
        let Self { collection, text } = self;
        match self.link() {
            Some(link) => link.or_in_project(project).to_string(),
            None => format!("projects/{project}/{scope}/{collection}/{text}"),
        }
    }

    fn check(&self) -> Result<(), InvalidValue> {
        let Self { collection, text } = self;
        if !text.contains('/') {
            return text.parse::<ResourceName>().map(drop);
        }
        let link: ResourceLink = text.parse()?;
        let is_placed = match (*collection, link.location()) {
            ("disks", place) => place.is_some(),
            ("subnetworks", place) => matches!(place, Some(Location::Region(_))),
            (_, place) => place.is_none(),
        };
        if !is_placed || link.collection().trim_end_matches("/family") != *collection {
            let rule = format!("it must name one of a project's {collection}");
            return Err(InvalidValue::new("link", text, rule));
        }
        // A licence also goes by its number.
        if *collection != "licenses" {
            link.name().parse::<ResourceName>()?;
        }
        Ok(())
    }

    /// The name or the link, spelt in one way.
    pub(super) fn spelling(&self) -> String {
        let link = self.link();
        link.map_or_else(|| self.text.clone(), |link| link.to_string())
    }
}

impl Validate for Reference {
    fn validate(&self, problems: &mut Diagnostics) {
        if let Err(invalid) = self.check() {
            problems.invalid("", invalid);
        }
    }
}

/// The zones in which the VM may run, as far as they are valid.
#[derive(Clone, Copy)]
pub(super) struct Zones<'a> {
    pub(super) first: Option<&'a Zone>,
    pub(super) fallbacks: &'a [Zone],
}

impl Zones<'_> {
    /// Reports a zone from which something at `place` is out of reach.
    pub(super) fn check_reach(self, path: &str, place: &Location, problems: &mut Diagnostics) {
        let is_outside = |zone: &&Zone| match place {
            Location::Zone(own) => own != *zone,
            _ => place.region() != zone.region(),
        };
        if let Some(zone) = self.first.filter(is_outside) {
            problems.invalid(path, format!("it is in {place}, but the VM is in {zone}"));
        } else if let Some(zone) = self.fallbacks.iter().find(is_outside) {
            let message = format!("it is in {place}, so the build cannot fall back to {zone}");
            problems.invalid(path, message);
        }
    }

    /// The same for something that is in the first zone's region.
    pub(super) fn check_one_region(self, path: &str, problems: &mut Diagnostics) {
        if let Some(region) = self.first.map(Zone::region) {
            self.check_region(path, region, problems);
        }
    }

    pub(super) fn check_region(self, path: &str, region: Region, problems: &mut Diagnostics) {
        self.check_reach(path, &region.into(), problems);
    }
}
