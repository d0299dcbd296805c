//! Secret Manager and Parameter Manager, as far as they give out what was seeded.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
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
    /// Adds a version to the secret `projects/P/secrets/S`, and gives its number.
    pub fn add_secret_version(&self, secret: &str, payload: impl Into<Vec<u8>>) -> usize {
        let secrets = &mut self.shared.world().secrets.secrets;
        let versions = secrets.entry(secret.to_owned()).or_default();
        versions.push(payload.into());
        versions.len()
    }

    /// Sets what `projects/P/locations/L/parameters/N/versions/V` renders as.
    pub fn add_parameter_version(&self, version: &str, payload: &str) {
        let parameters = &mut self.shared.world().secrets.parameters;
        parameters.insert(version.to_owned(), payload.to_owned());
    }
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
