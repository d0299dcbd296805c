//! The data sources of Packer's `googlecompute` plugin.

mod image;
mod payload;
#[cfg(test)]
mod tests;

use std::fmt::Debug;
use std::sync::Arc;

use gcp_types::{Cloud, Result, async_trait};

use super::{Settings, Use};

const IMAGE: &str = "googlecompute-image";
const SECRET: &str = "googlecompute-secretsmanager";
const PARAMETER: &str = "googlecompute-parametermanager";
pub(crate) const KINDS: &[&str] = &[IMAGE, SECRET, PARAMETER];

/// What a template's `data` block stands for.
#[async_trait]
pub trait DataSource: Debug + Send + Sync {
    /// Gives an object, whose keys the template reads as `data.TYPE.NAME.KEY`.
    async fn read(&self, cloud: &Cloud) -> Result<serde_json::Value>;

    /// What it would read, for the [`Policy`](super::Policy) to judge first.
    fn uses(&self) -> Vec<Use> {
        Vec::new()
    }

    /// Whether the texts that it gives are to be masked.
    fn is_sensitive(&self) -> bool {
        false
    }
}

pub(crate) fn decode(kind: &str, settings: &mut Settings<'_>) -> Option<Arc<dyn DataSource>> {
    for name in ["universe_domain", "custom_endpoints"] {
        settings.refuse_if_restricted(name, "choose endpoints");
        if settings.has(name) {
            settings.warn(
                name,
                "a data source is read through the caller's cloud, whose endpoints hold",
            );
        }
    }
    let project = settings.required_text("project_id");
    let project = project.and_then(|text| settings.parsed("project_id", &text));
    match kind {
        IMAGE => Some(Arc::new(image::ImageSearch::decode(settings, project)?)),
        SECRET => Some(Arc::new(payload::Payload::decode_secret(
            settings, project,
        )?)),
        PARAMETER => Some(Arc::new(payload::Payload::decode_parameter(
            settings, project,
        )?)),
        _ => None,
    }
}
