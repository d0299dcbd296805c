use gcp_types::{Cloud, Error, ErrorKind, ProjectId, Result, async_trait};
use granit_parser::{Event, Parser};
use serde_json::{Map, Value, json};

use super::{DataSource, PARAMETER, SECRET, Settings, Use};
use crate::google::data;

/// A version of a secret or of a parameter.
#[derive(Debug)]
pub(super) struct Payload {
    project: ProjectId,
    /// Only a parameter has one.
    location: Option<String>,
    name: String,
    version: String,
    /// The top-level field that gives `value`.
    key: Option<String>,
}

impl Payload {
    pub(super) fn decode_secret(
        settings: &mut Settings<'_>,
        project: Option<ProjectId>,
    ) -> Option<Self> {
        settings.require("name");
        let (name, version) = (
            id(settings, "name", None),
            id(settings, "version", Some("latest")),
        );
        Some(Self {
            key: settings.text("key"),
            project: project?,
            location: None,
            name: name?,
            version: version?,
        })
    }

    pub(super) fn decode_parameter(
        settings: &mut Settings<'_>,
        project: Option<ProjectId>,
    ) -> Option<Self> {
        settings.require("version");
        let location = id(settings, "location", Some("global"));
        let mut parameter = Self::decode_secret(settings, project)?;
        parameter.location = Some(location?);
        Some(parameter)
    }

    fn path(&self) -> String {
        let Self {
            project,
            name,
            version,
            ..
        } = self;
        match &self.location {
            None => format!("projects/{project}/secrets/{name}/versions/{version}"),
            Some(place) => {
                format!("projects/{project}/locations/{place}/parameters/{name}/versions/{version}")
            }
        }
    }

    /// The errors quote nothing of `payload`.
    fn value(&self, payload: &str) -> Result<String, String> {
        let Some(key) = &self.key else {
            return Ok(String::new());
        };
        let payload = payload.trim_start_matches('\u{feff}');
        let value = match serde_json::from_str::<Map<String, Value>>(payload) {
            Ok(mut fields) => fields.remove(key).map(|value| match value {
                Value::String(text) => text,
                other => other.to_string(),
            }),
            Err(_) if self.location.is_some() => yaml_field(payload, key)?,
            Err(_) => return Err("it is not a JSON object".into()),
        };
        value.ok_or_else(|| format!("it has no key {key:?}"))
    }
}

#[async_trait]
impl DataSource for Payload {
    async fn read(&self, cloud: &Cloud) -> Result<Value> {
        let path = self.path();
        let bytes = match &self.location {
            None => data::secret(cloud, &path).await?,
            Some(location) => data::parameter(cloud, location, &path).await?,
        };
        let unusable = |flaw: String| Error::new(ErrorKind::InvalidInput, flaw).context(&path);
        let payload =
            str::from_utf8(&bytes).map_err(|_| unusable("it is not UTF-8 text".into()))?;
        let mut outputs =
            json!({"payload": payload, "value": self.value(payload).map_err(unusable)?});
        if self.location.is_none() {
            outputs["checksum"] = crc32c::crc32c(&bytes).into();
        }
        Ok(outputs)
    }

    fn uses(&self) -> Vec<Use> {
        let kind = self.location.as_ref().map_or(SECRET, |_| PARAMETER);
        let (project, location) = (self.project.clone(), self.location.clone());
        vec![Use::data_source(kind, project, location, &self.name)]
    }

    /// A parameter too, since rendering fills in the secrets that it refers to.
    fn is_sensitive(&self) -> bool {
        true
    }
}

/// One part of a path or a host name, which must not reach into the next.
fn id(settings: &mut Settings<'_>, name: &str, default: Option<&str>) -> Option<String> {
    let text = settings.text(name).or(default.map(Into::into))?;
    if text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    {
        return Some(text);
    }
    settings.invalid(
        name,
        format!("{text:?} may have only letters, digits, hyphens and underscores"),
    );
    None
}

/// The scalar under `key` in the top-level map. It reads events, so nesting costs no stack.
fn yaml_field(text: &str, key: &str) -> Result<Option<String>, String> {
    let malformed = || "it is neither a JSON object nor a YAML map".to_owned();
    let (mut depth, mut is_value, mut is_wanted) = (0_usize, false, false);
    for event in Parser::new_from_str(text) {
        let (event, _) = event.map_err(|_| malformed())?;
        let (scalar, opens) = match event {
            Event::Scalar { value, .. } => (Some(value), false),
            Event::Alias { .. } => (None, false),
            Event::MappingStart { .. } if depth == 0 => {
                depth = 1;
                continue;
            }
            Event::MappingStart { .. } | Event::SequenceStart { .. } => (None, true),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                depth = depth.saturating_sub(1);
                continue;
            }
            _ => continue,
        };
        match depth {
            0 => return Err(malformed()),
            1 if is_wanted => {
                let nested = || format!("its key {key:?} holds a list, a map or an alias");
                return scalar.map(|text| Some(text.to_string())).ok_or_else(nested);
            }
            1 => (is_wanted, is_value) = (!is_value && scalar.as_deref() == Some(key), !is_value),
            _ => {}
        }
        depth += usize::from(opens);
    }
    Ok(None)
}
