//! What all list methods share: filter, order and paging.

use std::borrow::Borrow;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::catalog;
use super::errors::invalid;
use super::filter::Filter;
use super::rules::{query_flag, query_number, text};
use super::scope::link;
use super::stamps::overlay;
use crate::server::{ApiError, Call, Reply};

pub(super) const PARAMETERS: [&str; 5] = [
    "filter",
    "maxResults",
    "orderBy",
    "pageToken",
    "returnPartialSuccess",
];
const LARGEST_PAGE: usize = 500;
const COMMON_FIELDS: [&str; 6] = [
    "creationTimestamp",
    "description",
    "id",
    "kind",
    "name",
    "selfLink",
];

struct Page {
    items: Vec<Value>,
    next_token: Option<String>,
}

/// The answer of a list method. A filter may name `fields`, besides those that every resource has.
pub(super) fn list(
    call: &Call,
    kind: &str,
    collection: &str,
    fields: &[&str],
    items: impl Iterator<Item = impl Borrow<Value>>,
) -> Reply {
    call.accept_query(&PARAMETERS)?;
    let Page { items, next_token } = page(call, fields, items)?;
    Ok(envelope(
        kind,
        collection,
        (!items.is_empty()).then(|| items.into()),
        next_token,
    ))
}

/// The answer of an `aggregatedList` method, for a project's resources of a `kind` such as `disk`.
pub(super) fn aggregated(
    call: &Call,
    kind: &str,
    fields: &[&str],
    items: impl Iterator<Item = impl Borrow<Value>>,
) -> Reply {
    call.accept_query(&[&PARAMETERS[..], &["includeAllScopes"]].concat())?;
    if query_flag(call, "includeAllScopes")? == Some(true) {
        return Err(ApiError::unimplemented("the parameter 'includeAllScopes'"));
    }
    let Page { items, next_token } = page(call, fields, items)?;
    let (project, collection) = (call.path("project"), format!("{kind}s"));
    let zones = catalog::all_zones().map(|zone| format!("zones/{zone}"));
    let regions = catalog::all_regions()
        .filter(|_| kind != "instance")
        .map(|region| format!("regions/{region}"));
    let by_scope = zones.chain(regions).map(|scope| {
        let parent = link(&format!("projects/{project}/{scope}/"));
        let here: Vec<&Value> = items
            .iter()
            .filter(|item| text(&item["selfLink"]).starts_with(&parent))
            .collect();
        let list = if here.is_empty() {
            no_results(&scope)
        } else {
            json!({collection.as_str(): here})
        };
        (scope, list)
    });
    Ok(envelope(
        &format!("{kind}AggregatedList"),
        &format!("projects/{project}/aggregated/{collection}"),
        Some(by_scope.collect()),
        next_token,
    ))
}

fn no_results(scope: &str) -> Value {
    json!({"warning": {
        "code": "NO_RESULTS_ON_PAGE",
        "message": format!("There are no results for scope '{scope}' on this page."),
        "data": [{"key": "scope", "value": scope}],
    }})
}

fn envelope(
    kind: &str,
    collection: &str,
    items: Option<Value>,
    next_token: Option<String>,
) -> Value {
    let mut answer =
        json!({"kind": format!("compute#{kind}"), "id": collection, "selfLink": link(collection)});
    overlay(
        &mut answer,
        json!({"items": items, "nextPageToken": next_token}),
    );
    answer
}

pub(super) fn page_size(call: &Call) -> Result<usize, ApiError> {
    Ok(match query_number(call, "maxResults", 0..=LARGEST_PAGE)? {
        None | Some(0) => LARGEST_PAGE,
        Some(size) => size,
    })
}

fn page(
    call: &Call,
    fields: &[&str],
    items: impl Iterator<Item = impl Borrow<Value>>,
) -> Result<Page, ApiError> {
    let size = page_size(call)?;
    let expression = call.query("filter").unwrap_or_default();
    let filter = Filter::parse(expression, &[fields, &COMMON_FIELDS].concat())
        .ok_or_else(|| invalid("filter", expression, "Invalid list filter expression."))?;
    let newest_first = match call.query("orderBy").unwrap_or_default() {
        "" | "name" => false,
        "creationTimestamp desc" => true,
        other => {
            return Err(invalid(
                "orderBy",
                other,
                "Sort by name or by creationTimestamp desc.",
            ));
        }
    };

    // A token holds the last key of its page, so deletions between pages skip nothing.
    let key = |item: &Value| {
        let first = if newest_first {
            "creationTimestamp"
        } else {
            "name"
        };
        format!("{} {}", text(&item[first]), text(&item["selfLink"]))
    };
    let matching = items.filter(|item| filter.matches(item.borrow()));
    let mut items: Vec<Value> = matching.map(|item| item.borrow().clone()).collect();
    items.sort_by_cached_key(key);
    if newest_first {
        items.reverse();
    }
    if let Some(last) = last_key(call)? {
        items.retain(|item| {
            if newest_first {
                key(item) < last
            } else {
                key(item) > last
            }
        });
    }
    let has_more = items.len() > size;
    items.truncate(size);
    let next_token = items
        .last()
        .filter(|_| has_more)
        .map(|last| URL_SAFE_NO_PAD.encode(key(last)));
    Ok(Page { items, next_token })
}

fn last_key(call: &Call) -> Result<Option<String>, ApiError> {
    let Some(token) = call.query("pageToken").filter(|token| !token.is_empty()) else {
        return Ok(None);
    };
    let key = URL_SAFE_NO_PAD
        .decode(token)
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok());
    let key = key.filter(|key| key.contains(&link("")));
    key.map(Some)
        .ok_or_else(|| invalid("pageToken", token, "Supply a valid page token."))
}
