use gcp_types::{
    DiagnosticCode, Diagnostics, Input, InvalidValue, ProjectId, ResourceLink, ResourceName, Zone,
};
use serde_json::Value;

use super::Overlay;
use crate::google::Shape;

const MAX_TAGS: usize = 64;

/// The network that the VM is on. Its firewall must admit SSH from where the build runs.
#[derive(Clone, Debug, bon::Builder)]
pub struct Network {
    /// The network's name or link. The default is the subnetwork's network, or else `default`.
    #[builder(into)]
    network: Option<String>,
    /// The subnetwork's name or link. It must be in the zone's region.
    #[builder(into)]
    subnetwork: Option<String>,
    /// The project that holds them, for a Shared VPC. The default is the build's.
    #[builder(into)]
    project: Option<Input<ProjectId>>,
    /// Whether the VM gets an external address. The default is that it does.
    #[builder(default = true)]
    pub(crate) external_ip: bool,
    /// Network tags, by which firewall rules pick the VM.
    #[builder(default, with = |tags: impl IntoIterator<Item = impl Into<Input<ResourceName>>>| {
        tags.into_iter().map(Into::into).collect()
    })]
    pub(crate) tags: Vec<Input<ResourceName>>,
    /// Fields of the API's `NetworkInterface` that have no setter, as a JSON merge patch.
    #[builder(default, with = |patch: Value| Overlay::new(patch))]
    pub(crate) overlay: Overlay,
}

impl Network {
    pub(crate) fn network_path(&self, build_project: &ProjectId) -> Option<String> {
        let network = match (&self.network, &self.subnetwork) {
            (Some(network), _) => network,
            (None, Some(_)) => return None,
            (None, None) => "default",
        };
        Some(self.path(network, build_project, "global/networks"))
    }

    pub(crate) fn subnetwork_path(&self, build_project: &ProjectId, zone: &Zone) -> Option<String> {
        let collection = format!("regions/{}/subnetworks", zone.region());
        Some(self.path(self.subnetwork.as_ref()?, build_project, &collection))
    }

    fn path(&self, name_or_link: &str, build_project: &ProjectId, collection: &str) -> String {
        let project = self
            .project
            .as_ref()
            .and_then(Input::get)
            .unwrap_or(build_project);
        match name_or_link.parse::<ResourceLink>() {
            Ok(link) => link.or_in_project(project).to_string(),
            Err(_) => format!("projects/{project}/{collection}/{name_or_link}"),
        }
    }

    pub(super) fn check(&self, zone: Option<&Zone>, problems: &mut Diagnostics) {
        if let Some(Err(invalid)) = self.network.as_ref().map(|text| link_in("networks", text)) {
            problems.invalid("network", invalid);
        }
        match self
            .subnetwork
            .as_ref()
            .map(|text| link_in("subnetworks", text))
        {
            Some(Err(invalid)) => problems.invalid("subnetwork", invalid),
            Some(Ok(Some(link))) => {
                if let Some((place, zone)) = link.location().zip(zone)
                    && place.region() != zone.region()
                {
                    let message = format!("it is in {place}, but the VM is in {zone}");
                    problems.invalid("subnetwork", message);
                }
            }
            Some(Ok(None)) | None => {}
        }
        problems.check("project", &self.project);
        problems.check("tags", &self.tags);
        if self.tags.len() > MAX_TAGS {
            let message = format!(
                "there are {} tags; the limit is {MAX_TAGS}",
                self.tags.len()
            );
            problems.error("tags", DiagnosticCode::Limit, message);
        }
        problems.within("overlay", |problems| {
            self.overlay.check(Shape::NetworkInterface, &[], problems);
        });
    }
}

impl Default for Network {
    fn default() -> Self {
        Self::builder().build()
    }
}

/// Parses a link into `collection`. A plain name is `None`.
fn link_in(collection: &str, text: &str) -> Result<Option<ResourceLink>, InvalidValue> {
    if !text.contains('/') {
        return text.parse::<ResourceName>().map(|_| None);
    }
    let link: ResourceLink = text.parse()?;
    if link.collection() != collection {
        let rule = format!("it must name one of a project's {collection}");
        return Err(InvalidValue::new("link", text, rule));
    }
    Ok(Some(link))
}
