//! Changes to an image that exists.

use serde_json::{Map, Value, json};

use super::errors::invalid;
use super::labels;
use super::messages::{DEPRECATION, IMAGE};
use super::operations::{self, Change};
use super::rules::{check_name, check_ready};
use super::scope::path_of;
use super::stamps::overlay;
use crate::server::{ApiError, Call, Reply, Routes};

const PATCHABLE: [&str; 3] = ["architecture", "description", "family"];

pub(super) fn register(routes: &mut Routes) {
    routes.add_operation(
        "compute.images.patch",
        global!("PATCH", "images/{name}"),
        patch,
    );
    routes.add_operation(
        "compute.images.deprecate",
        global!("POST", "images/{name}/deprecate"),
        deprecate,
    );
    routes.add_operation(
        "compute.images.setLabels",
        global!("POST", "images/{name}/setLabels"),
        set_labels,
    );
}

async fn patch(call: Call) -> Reply {
    call.accept_query(&["requestId"])?;
    let request = IMAGE.read(&call.body)?;
    if let Some(family) = request.get("family") {
        check_name("resource.family", family)?;
    }
    // A field that is sent empty is cleared, and one that is left out stays.
    let sent = PATCHABLE
        .into_iter()
        .filter(|field| call.body.get(field).is_some());
    let fields: Map<_, _> = sent
        .map(|field| (field.to_owned(), request[field].clone()))
        .collect();
    operations::start(&call, |state, scope| {
        let path = scope.path("images", call.path("name"));
        let image = &state.images.get(&path)?.json;
        check_ready(&path, image)?;
        check_rest_is_unchanged(&request, image)?;
        Ok(Change::of_state(&call, "patch", image, move |state| {
            overlay(&mut state.images.get_mut(&path)?.json, fields.into());
            Ok(())
        }))
    })
}

/// Google does not say whether it refuses or ignores a change to another field.
fn check_rest_is_unchanged(request: &Value, image: &Value) -> Result<(), ApiError> {
    for (field, given) in request.as_object().into_iter().flatten() {
        let is_same = match (given.as_str(), image[field].as_str()) {
            (Some(given), Some(present)) => path_of(given) == path_of(present),
            _ => *given == image[field],
        };
        if !is_same && !PATCHABLE.contains(&field.as_str()) {
            let what = format!("a patch of an image's field '{field}'");
            return Err(ApiError::unimplemented(what));
        }
    }
    Ok(())
}

async fn deprecate(call: Call) -> Reply {
    call.accept_query(&["requestId"])?;
    let deprecation = read_deprecation(&call.body)?;
    operations::start(&call, |state, scope| {
        if let Some(replacement) = deprecation["deprecated"]["replacement"].as_str() {
            state
                .images
                .get(&scope.resolve("resource.replacement", replacement, "images")?)?;
        }
        let path = scope.path("images", call.path("name"));
        let image = &state.images.get(&path)?.json;
        check_ready(&path, image)?;
        Ok(Change::of_state(&call, "deprecate", image, move |state| {
            overlay(&mut state.images.get_mut(&path)?.json, deprecation);
            Ok(())
        }))
    })
}

async fn set_labels(call: Call) -> Reply {
    call.accept_query(&[])?;
    labels::set(&call, "images", |state, path| {
        let image = &mut state.images.get_mut(path)?.json;
        check_ready(path, image)?;
        Ok(image)
    })
}

/// The image's field `deprecated`. An empty request clears it.
pub(super) fn read_deprecation(body: &Value) -> Result<Value, ApiError> {
    let status = DEPRECATION.read(body)?;
    for field in ["deprecated", "obsolete", "deleted"] {
        if let Some(time) = status[field]
            .as_str()
            .filter(|time| time.parse::<jiff::Timestamp>().is_err())
        {
            return Err(invalid(
                &format!("resource.{field}"),
                time,
                "Must be an RFC 3339 timestamp.",
            ));
        }
    }
    Ok(json!({"deprecated": (status != json!({})).then_some(status)}))
}
