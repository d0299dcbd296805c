//! Finds and deletes what a run has made. It keeps no list, so it serves a killed run too.

use reqwest::{Method, Url};
use serde_json::Value;

use crate::failure::{Checked, Failure, need};
use crate::lab::Lab;
use crate::rest::{Rest, items, relative, text};

/// In the order in which they can be deleted. Those from `clusters` on last for the whole run.
const KINDS: [&str; 9] = [
    "keys",
    "aggregated/instances",
    "global/images",
    "aggregated/disks",
    "clusters",
    "aggregated/resourcePolicies",
    "global/firewalls",
    "aggregated/subnetworks",
    "global/networks",
];
const ROUNDS: u32 = 6;

/// Frees the quota that a check has used. What this misses is left to [`everything`].
pub(crate) async fn after_check(lab: &Lab) {
    let kinds = KINDS.into_iter().take_while(|kind| *kind != "clusters");
    remove(lab, &lab.rest.uncancelled(), kinds).await;
}

/// Gives what may be left, each with the reason.
pub(crate) async fn everything(lab: &Lab) -> Vec<String> {
    let rest = lab.rest.uncancelled();
    for _ in 1..ROUNDS {
        if remove(lab, &rest, KINDS).await.is_empty() {
            return Vec::new();
        }
        let _ = rest.pause(6).await;
    }
    remove(lab, &rest, KINDS).await
}

async fn remove(lab: &Lab, rest: &Rest, kinds: impl IntoIterator<Item = &str>) -> Vec<String> {
    rest.settle().await;
    let mut left = Vec::new();
    for kind in kinds {
        let mut paths = Vec::new();
        if let Err(failure) = search(lab, rest, kind, &mut paths).await {
            left.push(format!("any {kind}, which could not be listed: {failure}"));
        }
        for path in paths {
            (lab.say)(&format!("  Deleting {path}"));
            match delete(rest, kind, &path).await {
                Err(Failure::Refused(refusal)) if refusal.status == 404 => {}
                Err(failure) => left.push(format!("{path}: {failure}")),
                Ok(_) => {}
            }
        }
    }
    left
}

async fn search(lab: &Lab, rest: &Rest, kind: &str, paths: &mut Vec<String>) -> Checked {
    match kind {
        "keys" => paths.extend(login_keys(lab, rest).await?),
        "clusters" => {
            let answer = rest.get(&lab.path("locations/-/clusters")).await?;
            let clusters = items(&answer["clusters"]).iter();
            paths.extend(clusters.filter(|found| is_ours(lab, found)).map(|found| {
                let (place, name) = (text(&found["location"]), text(&found["name"]));
                lab.path(&format!("locations/{place}/clusters/{name}"))
            }));
            let missing = &answer["missingZones"];
            need(
                items(missing).is_empty(),
                format!("no answer from {missing}"),
            )?;
        }
        _ => search_compute(lab, rest, kind, paths).await?,
    }
    Ok(())
}

async fn search_compute(lab: &Lab, rest: &Rest, kind: &str, paths: &mut Vec<String>) -> Checked {
    let collection = kind.rsplit('/').next().unwrap_or_default();
    let (mut query, mut silent) = (String::new(), Vec::new());
    loop {
        let page = rest.get(&lab.path(&format!("{kind}{query}"))).await?;
        let scopes = page["items"].as_object().into_iter().flatten();
        let scoped = scopes
            .clone()
            .flat_map(|(_, scope)| items(&scope[collection]));
        let ours = (items(&page["items"]).iter().chain(scoped)).filter(|found| is_ours(lab, found));
        paths.extend(ours.map(|found| relative(text(&found["selfLink"])).to_owned()));

        let warned = scopes.filter(|(_, scope)| scope["warning"]["code"] == "UNREACHABLE");
        silent.extend(warned.map(|(place, _)| place.clone()));
        silent.extend(
            items(&page["unreachables"])
                .iter()
                .map(|place| text(place).to_owned()),
        );
        let Some(token) = page["nextPageToken"].as_str() else {
            return need(silent.is_empty(), format!("no answer from {silent:?}"));
        };
        let escaped = Url::parse_with_params("page:", [("pageToken", token)])?;
        query = format!("?{}", escaped.query().unwrap_or_default());
    }
}

/// By the run's name, by a build's label, or as a firewall rule that GKE put in the run's network.
fn is_ours(lab: &Lab, resource: &Value) -> bool {
    let network = lab.path(&format!("global/networks/{}", lab.name("")));
    text(&resource["name"]).starts_with(&lab.name(""))
        || resource["labels"]["gce-image-owner"] == lab.run
        || (resource["kind"] == "compute#firewall" && text(&resource["network"]).contains(&network))
}

/// The keys whose comment names the run as their owner, as that of a build's key does.
pub(crate) async fn login_keys(lab: &Lab, rest: &Rest) -> Checked<Vec<String>> {
    let (user, mark) = (lab.user(rest).await?, format!("owner={}", lab.run));
    let profile = rest.get(&format!("{user}/loginProfile")).await?;
    let keys = profile["sshPublicKeys"].as_object().into_iter().flatten();
    let ours = keys.filter(|(_, key)| {
        text(&key["key"])
            .split_whitespace()
            .any(|word| word == mark)
    });
    Ok(ours
        .map(|(id, _)| format!("{user}/sshPublicKeys/{id}"))
        .collect())
}

async fn delete(rest: &Rest, kind: &str, path: &str) -> Checked<Value> {
    if kind == "keys" {
        return rest.send(Method::DELETE, path, &Value::Null).await;
    }
    // A cluster refuses while an operation runs, such as that of a cancelled rollout.
    if let Some((location, name)) = path.split_once("/clusters/") {
        let listed = rest.get(&format!("{location}/operations")).await;
        for operation in items(&listed.unwrap_or_default()["operations"]) {
            if text(&operation["targetLink"]).contains(name) {
                let _ = rest.finish(operation).await;
            }
        }
    }
    rest.delete(path).await
}
