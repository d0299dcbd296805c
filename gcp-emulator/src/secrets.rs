//! Secret Manager and Parameter Manager, as far as they give out what was seeded.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use gcp_types::{InvalidValue, ProjectId, Result};
use serde_json::json;

use crate::Emulator;
use crate::server::{ApiError, Call, Reply, Routes};

pub(crate) const ACCESS: &str = "secretmanager.versions.access";

#[derive(Debug, Default)]
pub(crate) struct State {
    /// Each secret's versions, oldest first, by its path.
    secrets: BTreeMap<String, Vec<Vec<u8>>>,
    /// By the version's path.
    parameters: BTreeMap<String, String>,
}

impl Emulator {
    /// Adds a version to the secret `projects/P/secrets/S`, and gives its number. Fails if the
    /// name has another form.
    pub fn add_secret_version(&self, secret: &str, payload: impl Into<Vec<u8>>) -> Result<usize> {
        check_name("secret name", secret, "projects/P/secrets/S")?;
        let secrets = &mut self.shared.world().secrets.secrets;
        let versions = secrets.entry(secret.to_owned()).or_default();
        versions.push(payload.into());
        Ok(versions.len())
    }

    /// Sets what `projects/P/locations/L/parameters/N/versions/V` renders as. Fails if the name has
    /// another form.
    pub fn add_parameter_version(&self, version: &str, payload: &str) -> Result<()> {
        let form = "projects/P/locations/L/parameters/N/versions/V";
        check_name("parameter version", version, form)?;
        let parameters = &mut self.shared.world().secrets.parameters;
        parameters.insert(version.to_owned(), payload.to_owned());
        Ok(())
    }
}

/// In `form`, `P` stands for a project and any other capital for an id.
fn check_name(what: &str, name: &str, form: &str) -> Result<(), InvalidValue> {
    let is_id = |part: &str| {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        !part.is_empty() && part.chars().all(allowed)
    };
    let fits = |(part, expected): (&str, &str)| match expected {
        "P" => part.parse::<ProjectId>().is_ok(),
        _ if expected.len() == 1 => is_id(part),
        _ => part == expected,
    };
    let (parts, expected) = (name.split('/'), form.split('/'));
    if parts.clone().count() == expected.clone().count() && parts.zip(expected).all(fits) {
        return Ok(());
    }
    Err(InvalidValue::new(what, name, format!("expected {form}")))
}

pub(crate) fn register(routes: &mut Routes) {
    let line = "GET /v1/projects/{project}/secrets/{secret}/versions/{version}:access";
    routes.add(ACCESS, line, access);
    let line = "GET /v1/projects/{project}/locations/{location}/parameters/{name}/versions/{version}:render";
    routes.add("parametermanager.versions.render", line, render);
}

async fn access(call: Call) -> Reply {
    call.accept_query(&[])?;
    let [project, secret, version] = ["project", "secret", "version"].map(|part| call.path(part));
    let secret = format!("projects/{project}/secrets/{secret}");
    let world = call.shared.world();
    let found = world.secrets.secrets.get(&secret).and_then(|versions| {
        let number = match version {
            "latest" => versions.len(),
            number => number.parse().ok()?,
        };
        Some((number, versions.get(number.checked_sub(1)?)?))
    });
    let (number, data) = found.ok_or_else(|| {
        let message = format!("Secret Version [{secret}/versions/{version}] not found.");
        ApiError::new(404, "notFound", message)
    })?;
    Ok(json!({
        "name": format!("{secret}/versions/{number}"),
        "payload": {
            "data": BASE64_STANDARD.encode(data),
            "dataCrc32c": crc32c::crc32c(data).to_string(),
        },
    }))
}

async fn render(call: Call) -> Reply {
    call.accept_query(&[])?;
    let [project, location, name, version] =
        ["project", "location", "name", "version"].map(|part| call.path(part));
    let path =
        format!("projects/{project}/locations/{location}/parameters/{name}/versions/{version}");
    let world = call.shared.world();
    let missing = || ApiError::new(404, "notFound", format!("Resource '{path}' was not found"));
    let data = BASE64_STANDARD.encode(world.secrets.parameters.get(&path).ok_or_else(missing)?);
    Ok(json!({"parameterVersion": path, "payload": {"data": data}, "renderedPayload": data}))
}
