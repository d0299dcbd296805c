//! An image's IAM policy. It is kept and checked, but decides nothing.

use serde_json::{Value, json};

use super::errors::{invalid, required};
use super::messages::SET_POLICY;
use super::public_images;
use super::rules::{check_fingerprint, items, query_number, text};
use super::scope::Scope;
use super::stamps::{fingerprint, overlay, stable_id};
use crate::server::{ApiError, Call, Reply, Routes};

const VERSION_PARAMETER: &str = "optionsRequestedPolicyVersion";
const MOST_PRINCIPALS: usize = 1500;
const MOST_GROUPS: usize = 250;

#[derive(Debug, Default)]
pub(super) struct AccessPolicy {
    bindings: Vec<Value>,
    edits: u64,
}

impl AccessPolicy {
    fn etag(&self) -> Value {
        match self.edits {
            0 => "ACAB".into(),
            edits => fingerprint(&json!([edits, self.bindings])).into(),
        }
    }

    /// A client that does not ask for version 3 sees a conditional role under a made-up name.
    fn show(&self, knows_conditions: bool) -> Value {
        let mut bindings = self.bindings.clone();
        for binding in bindings.iter_mut().filter(|_| !knows_conditions) {
            if let Some(condition) = binding.get("condition") {
                let id = stable_id(&condition.to_string());
                let role = format!("{}_withcond_{id}", text(&binding["role"]));
                overlay(binding, json!({"role": role, "condition": null}));
            }
        }
        let mut policy = json!({"etag": self.etag()});
        if !bindings.is_empty() {
            policy["version"] = if has_conditions(&bindings) { 3 } else { 1 }.into();
            policy["bindings"] = bindings.into();
        }
        policy
    }
}

pub(super) fn register(routes: &mut Routes) {
    routes.add(
        "compute.images.getIamPolicy",
        global!("GET", "images/{name}/getIamPolicy"),
        get,
    );
    routes.add(
        "compute.images.setIamPolicy",
        global!("POST", "images/{name}/setIamPolicy"),
        set,
    );
}

async fn get(call: Call) -> Reply {
    call.accept_query(&[VERSION_PARAMETER])?;
    let version = query_number(&call, VERSION_PARAMETER, 0..=3)?;
    let knows_conditions = is_version_3(VERSION_PARAMETER, version)?;
    let state = &call.shared.world().compute;
    let path = Scope::of(&call, state)?.path("images", call.path("name"));
    Ok(state.images.get(&path)?.policy.show(knows_conditions))
}

async fn set(call: Call) -> Reply {
    call.accept_query(&[])?;
    let request = SET_POLICY.read(&call.body)?;
    let wanted = request
        .get("policy")
        .ok_or_else(|| required("resource.policy"))?;
    let knows_conditions = is_version_3("resource.policy.version", wanted["version"].as_i64())?;
    let bindings = items(&wanted["bindings"]);
    check_bindings(bindings)?;

    let state = &mut call.shared.world().compute;
    let scope = Scope::of(&call, state)?;
    public_images::check_writable(&scope.project)?;
    let path = scope.path("images", call.path("name"));
    let policy = &mut state.images.get_mut(&path)?.policy;
    // Without an etag a write replaces whatever is there, conditions too.
    let etag = wanted.get("etag");
    if etag.is_some_and(|etag| check_fingerprint("policy", &policy.etag(), etag).is_err()) {
        let message = "There were concurrent policy changes. \
                       Please retry the whole read-modify-write with exponential backoff.";
        return Err(ApiError::new(409, "aborted", message).status("ABORTED"));
    }
    let touches_conditions =
        has_conditions(bindings) || (etag.is_some() && has_conditions(&policy.bindings));
    if touches_conditions && !knows_conditions {
        let rule = "A policy with conditions needs version 3.";
        return Err(invalid("resource.policy.version", &wanted["version"], rule));
    }
    policy.bindings = bindings.to_vec();
    policy.edits += 1;
    Ok(policy.show(true))
}

fn is_version_3(field: &str, version: Option<i64>) -> Result<bool, ApiError> {
    match version.unwrap_or_default() {
        0 | 1 => Ok(false),
        3 => Ok(true),
        other => Err(invalid(field, other, "Must be 0, 1 or 3.")),
    }
}

fn has_conditions(bindings: &[Value]) -> bool {
    bindings
        .iter()
        .any(|binding| binding.get("condition").is_some())
}

fn check_bindings(bindings: &[Value]) -> Result<(), ApiError> {
    let mut all = Vec::new();
    for (index, binding) in bindings.iter().enumerate() {
        let field = |name| format!("resource.policy.bindings[{index}].{name}");
        let role = text(&binding["role"]);
        if !is_role(role) {
            return Err(invalid(&field("role"), role, "There is no such role."));
        }
        if binding
            .get("condition")
            .is_some_and(|it| it.get("expression").is_none())
        {
            return Err(required(&field("condition.expression")));
        }
        let members = binding
            .get("members")
            .ok_or_else(|| required(&field("members")))?;
        for member in items(members).iter().map(text) {
            if !is_principal(member) {
                return Err(invalid(
                    &field("members"),
                    member,
                    "The member is of an unknown type.",
                ));
            }
            all.push(member);
        }
    }
    let groups = all.iter().filter(|member| member.starts_with("group:"));
    if all.len() > MOST_PRINCIPALS || groups.count() > MOST_GROUPS {
        let rule =
            format!("At most {MOST_PRINCIPALS} principals and {MOST_GROUPS} groups are allowed.");
        return Err(invalid("resource.policy.bindings", "", rule));
    }
    Ok(())
}

fn is_role(role: &str) -> bool {
    match role.split('/').collect::<Vec<_>>()[..] {
        ["roles", name] | ["projects" | "organizations", _, "roles", name] => {
            !name.is_empty() && !name.contains("_withcond_")
        }
        _ => false,
    }
}

fn is_principal(member: &str) -> bool {
    match member.trim_start_matches("deleted:").split_once(':') {
        None => matches!(member, "allUsers" | "allAuthenticatedUsers"),
        Some(("user" | "group", address)) => address.contains('@'),
        Some(("serviceAccount", account)) => {
            account.contains('@') || account.contains(".svc.id.goog[")
        }
        Some(("domain", domain)) => domain.contains('.'),
        Some(("principal" | "principalSet", rest)) => rest.starts_with("//"),
        Some(_) => false,
    }
}
