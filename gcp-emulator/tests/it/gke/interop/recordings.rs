//! Replays Config Connector's recordings of the real GKE, and compares every answer.

use serde_json::{Value, json};

use crate::gke::Gke;

/// The recordings that were made against Google Cloud rather than a mock.
const REAL_CASES: [&str; 7] = [
    "containerdconfig",
    "kubeletconfig",
    "swap",
    "swap-dedicated-ssd",
    "swap-ephemeral-ssd",
    "swap-ephemeral-ssd-gib",
    "swap-gib",
];

/// Fields that the emulator does not have.
const LEFT_OUT: [(&str, &str); 2] = [("", "kubeletCertInfo"), ("/config", "nodeImageConfig")];

/// Fields whose values differ from run to run. Both sides must have them or lack them.
const VARYING: [&str; 6] = [
    "/etag",
    "/startTime",
    "/endTime",
    "/instanceGroupUrls/0",
    "/networkConfig/podRange",
    "/networkConfig/podIpv4CidrBlock",
];

struct Exchange {
    verb: String,
    path: String,
    request: Option<Value>,
    answer: Value,
}

/// The exchanges with GKE, moved to v1 and to the emulator's project.
fn read(case: &str) -> Vec<Exchange> {
    let shared = std::env::var("INTEROP_SHARED").unwrap();
    let log = std::fs::read_to_string(format!(
        "{shared}/data/recorded/nodepool/containernodepool-{case}/_http.log"
    ))
    .unwrap()
    .replace("/v1beta1/", "/v1/")
    .replace("${projectId}", "demo-project")
    .replace("${projectNumber}", "123456789012")
    .replace("${uniqueId}", "abc");
    let parse = |entry: &str| {
        let (verb, url) = entry.trim_start().lines().next()?.split_once(' ')?;
        let (path, _) = url
            .strip_prefix("https://container.googleapis.com/v1/")?
            .split_once('?')?;
        let mut bodies = entry
            .split("\n\n")
            .filter_map(|part| serde_json::from_str(part).ok());
        let first = bodies.next()?;
        let (request, answer) = match bodies.next() {
            Some(answer) => (Some(first), answer),
            None => (None, first),
        };
        Some(Exchange {
            verb: verb.to_owned(),
            path: path.to_owned(),
            request,
            answer,
        })
    };
    log.split("\n---\n").filter_map(parse).collect()
}

fn comparable(answer: &Value) -> Value {
    let mut text = answer.to_string();
    if answer.get("operationType").is_some() {
        // GKE's first answer has either status.
        text = text
            .replace(answer["name"].as_str().unwrap(), "ID")
            .replace("PENDING", "RUNNING");
    }
    let mut answer: Value = serde_json::from_str(&text).unwrap();
    for (parent, key) in LEFT_OUT {
        if let Some(Value::Object(fields)) = answer.pointer_mut(parent) {
            fields.remove(key);
        }
    }
    for pointer in VARYING {
        if let Some(value) = answer.pointer_mut(pointer) {
            *value = "varies".into();
        }
    }
    answer
}

#[tokio::test]
#[ignore = "needs the shared recordings: run scripts/interop"]
async fn answers_match_the_real_recordings() {
    for case in REAL_CASES {
        let gke = Gke::start().await;
        let exchanges = read(case);
        let cluster = exchanges
            .iter()
            .find(|exchange| exchange.answer["currentMasterVersion"].is_string())
            .unwrap();
        let settings = json!({"currentMasterVersion": cluster.answer["currentMasterVersion"]});
        gke.emulator.put_cluster(&cluster.path, settings).unwrap();

        let mut ended = Value::Null;
        let mut writes = Vec::new();
        for Exchange {
            verb,
            path,
            request,
            answer: recorded,
        } in exchanges
        {
            let ours = if path.contains("/nodePools") {
                gke.api
                    .try_send(verb.parse().unwrap(), &path, request)
                    .await
                    .unwrap()
                    .json
            } else if recorded["targetLink"]
                .as_str()
                .is_some_and(|link| link.contains("/nodePools/"))
            {
                ended.clone()
            } else {
                continue;
            };
            assert_eq!(
                comparable(&ours),
                comparable(&recorded),
                "{case}: {verb} {path}"
            );
            if verb != "GET" {
                ended = gke.wait(&ours).await;
                writes.push(verb);
            }
        }
        assert_eq!(writes, ["POST", "PUT", "DELETE"], "{case}");
    }
}
