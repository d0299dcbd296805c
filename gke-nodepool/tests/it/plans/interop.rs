//! Plans against recordings of Config Connector on real GKE.

use std::path::{Path, PathBuf};

use gke_nodepool::manifest::Manifests;
use gke_nodepool::{NodePoolSpec, ObservedPool, Plan, plan};
use serde_json::{Value, json};

const LOGGED: [&str; 7] = [
    "kubeletconfig",
    "containerdconfig",
    "swap",
    "swap-gib",
    "swap-dedicated-ssd",
    "swap-ephemeral-ssd",
    "swap-ephemeral-ssd-gib",
];

/// The suffix of the names in the cassette, which stands for that of the logs too.
const UNIQUE_ID: &str = "3eufqu3ymc4dr";
const PROJECT: &str = "example-project";

struct Exchange {
    verb: String,
    url: String,
    /// A write's request, or a read's answer.
    body: Value,
}

struct Recording {
    folder: PathBuf,
    exchanges: Vec<Exchange>,
}

fn read(file: &Path) -> String {
    let text = std::fs::read_to_string(file).unwrap();
    text.replace("${uniqueId}", UNIQUE_ID)
        .replace("${projectId}", PROJECT)
}

/// The first JSON object after `marker`, or null.
fn object_after(entry: &str, marker: &str) -> Value {
    let Some(start) = entry.find(marker) else {
        return Value::Null;
    };
    let json = &entry[start + marker.len() - 1..];
    let mut values = serde_json::Deserializer::from_str(json).into_iter();
    values.next().unwrap().unwrap()
}

fn from_log(entry: &str) -> Option<Exchange> {
    let (verb, url) = entry.trim().lines().next()?.split_once(' ')?;
    entry.contains("\n200 OK").then(|| Exchange {
        verb: verb.to_owned(),
        url: url.to_owned(),
        body: object_after(entry, "\n{"),
    })
}

fn from_cassette(entry: &str) -> Option<Exchange> {
    let value = |key| entry.lines().find_map(|line| line.trim().strip_prefix(key));
    let verb = value("method: ")?;
    let marker = if verb == "GET" { "body: '{" } else { "  {" };
    (value("code: ")? == "200").then_some(Exchange {
        verb: verb.to_owned(),
        url: value("url: ")?.to_owned(),
        body: object_after(entry, marker),
    })
}

fn recordings() -> Vec<Recording> {
    let shared = PathBuf::from(std::env::var_os("INTEROP_SHARED").unwrap());
    let load = |case: &str, file: &str, separator: &str, parse: fn(&str) -> Option<Exchange>| {
        let folder = shared.join("data/recorded/nodepool").join(case);
        let text = read(&folder.join(file));
        let exchanges = text.split(separator).filter_map(parse).collect();
        Recording { folder, exchanges }
    };
    let logs = LOGGED.map(|case| {
        load(
            &format!("containernodepool-{case}"),
            "_http.log",
            "\n---\n",
            from_log,
        )
    });
    let cassette = load(
        "containernodepool",
        "_vcr_cassettes/tf.yaml",
        "- id: ",
        from_cassette,
    );
    logs.into_iter().chain([cassette]).collect()
}

impl Recording {
    fn spec(&self, file: &str) -> NodePoolSpec {
        let loader = Manifests::builder().project(PROJECT);
        let manifests = loader.text(file, read(&self.folder.join(file))).load();
        manifests.unwrap().specs().remove(0)
    }

    /// GKE's answers for the pool before its first update, and after its last.
    fn answers(&self) -> [Vec<&Value>; 2] {
        let phases: Vec<_> = self.exchanges.split(|call| call.verb == "PUT").collect();
        [phases[0], phases[phases.len() - 1]].map(|calls| {
            let reads = calls
                .iter()
                .filter(|call| call.verb == "GET" && call.url.contains("/nodePools/"));
            reads.map(|call| &call.body).collect()
        })
    }

    fn requests(&self, verb: &str) -> impl Iterator<Item = &Exchange> {
        self.exchanges.iter().filter(move |call| call.verb == verb)
    }
}

fn plan_against(spec: &NodePoolSpec, answer: &Value) -> Plan {
    let pool = ObservedPool::from_json(spec.id().clone(), answer.clone());
    plan(spec, Some(&pool)).unwrap()
}

/// Gives every message in `value` a further field.
fn invent(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.values_mut().for_each(invent);
            members.insert("inventedField".to_owned(), json!({"level": "NEW"}));
        }
        Value::Array(items) => items.iter_mut().for_each(invent),
        _ => {}
    }
}

fn remove(value: &mut Value, parent: &str, key: &str) -> Option<Value> {
    value.pointer_mut(parent)?.as_object_mut()?.remove(key)
}

/// Config Connector spells out the limits that a manifest leaves unset, as 0.
fn drop_zero_limits(autoscaling: Option<&mut Value>) {
    if let Some(Value::Object(limits)) = autoscaling {
        limits.retain(|_, limit| *limit != 0);
    }
}

#[test]
#[ignore = "needs the recordings: run scripts/interop"]
fn each_recorded_pool_matches_its_own_manifest() {
    for recording in recordings() {
        for (file, answers) in ["create.yaml", "update.yaml"]
            .into_iter()
            .zip(recording.answers())
        {
            let (spec, place) = (recording.spec(file), recording.folder.join(file));
            assert!(answers.len() > 1, "{place:?}");
            for answer in answers {
                let mut newer = answer.clone();
                invent(&mut newer);
                for plan in [answer, &newer].map(|answer| plan_against(&spec, answer)) {
                    assert!(
                        plan.is_empty() && plan.notices().is_empty(),
                        "{place:?}: {plan}"
                    );
                }
            }
        }
    }
}

#[test]
#[ignore = "needs the recordings: run scripts/interop"]
fn a_create_sends_what_was_recorded() {
    for recording in recordings() {
        let create = recording
            .requests("POST")
            .find(|call| call.url.contains("/nodePools"));
        let mut theirs = create.unwrap().body["nodePool"].clone();
        // Config Connector invents these, and no manifest here declares them.
        assert_eq!(remove(&mut theirs, "", "networkConfig"), Some(json!({})));
        let logging = remove(&mut theirs, "/config", "loggingConfig");
        assert_eq!(
            logging,
            Some(json!({"variantConfig": {"variant": "DEFAULT"}}))
        );
        drop_zero_limits(theirs.get_mut("autoscaling"));

        let plan = plan(&recording.spec("create.yaml"), None).unwrap();
        assert_eq!(
            plan.steps()[0].request()["nodePool"],
            theirs,
            "{:?}",
            recording.folder
        );
    }
}

#[test]
#[ignore = "needs the recordings: run scripts/interop"]
fn an_update_sends_what_was_recorded() {
    for recording in recordings() {
        let theirs = recording.requests("PUT").map(|call| {
            // They set autoscaling through the cluster, and name the pool in the body too.
            let mut body = match call.body.pointer("/update/desiredNodePoolAutoscaling") {
                Some(autoscaling) => json!({"autoscaling": autoscaling}),
                None => call.body.clone(),
            };
            remove(&mut body, "", "name");
            remove(&mut body, "", "nodePoolId");
            drop_zero_limits(body.get_mut("autoscaling"));
            body
        });
        let before = recording.answers()[0].pop().unwrap();
        let plan = plan_against(&recording.spec("update.yaml"), before);
        let ours = plan.steps().iter().map(|step| {
            // We repeat what the pool has and the manifest does not speak of.
            let mut body = step.request().clone();
            for key in [
                "insecureKubeletReadonlyPortEnabled",
                "maxParallelImagePulls",
            ] {
                if let Some(repeated) = remove(&mut body, "/kubeletConfig", key) {
                    assert_eq!(repeated, before["config"]["kubeletConfig"][key]);
                }
            }
            body
        });
        assert!(!plan.is_empty(), "{:?}", recording.folder);
        assert_eq!(
            ours.collect::<Vec<_>>(),
            theirs.collect::<Vec<_>>(),
            "{:?}",
            recording.folder
        );
    }
}
