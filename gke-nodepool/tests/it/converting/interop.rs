//! Config Connector's own CRD and other people's manifests, from `$INTEROP_SHARED`.

use std::collections::BTreeSet;
use std::error::Error;
use std::io::Write;
use std::process::{Command, Stdio};

use gke_nodepool::manifest::{Manifests, Reference, Resolver, json_schema};
use gke_nodepool::{Allow, NodePoolSpec};
use serde_json::{Value, json};

use super::{leaves, object, round_trip, samples, spec_of, written};
use crate::support::Gke;

const PRELUDE: &str = "
import json, os, pathlib, sys, jsonschema, yaml
data = pathlib.Path(os.environ['INTEROP_SHARED'], 'data')
crd = yaml.safe_load(next(data.glob('recorded/crd/*.yaml')).read_text())
crd = crd['spec']['versions'][0]['schema']['openAPIV3Schema']
given = json.load(sys.stdin)
";

/// Runs Python with `crd`, `data` and `given`, and gives the `answer` that it sets.
fn python(script: &str, given: &Value) -> Value {
    let mut child = Command::new("python3")
        .args([
            "-c",
            &format!("{PRELUDE}{script}\njson.dump(answer, sys.stdout)"),
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(given.to_string().as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The pointer and type of each leaf of a schema, with `*` for any item or key.
fn fields(schema: &Value) -> BTreeSet<(String, String)> {
    let named = schema["properties"].as_object().into_iter().flatten();
    let any = [&schema["items"], &schema["additionalProperties"]]
        .into_iter()
        .filter(|inner| inner.is_object());
    let children = named
        .map(|(key, inner)| (key.as_str(), inner))
        .chain(any.map(|inner| ("*", inner)));
    let below: BTreeSet<_> = children
        .flat_map(|(key, inner)| {
            fields(inner)
                .into_iter()
                .map(move |(rest, kind)| (format!("/{key}{rest}"), kind))
        })
        .collect();
    if below.is_empty() {
        [(String::new(), schema["type"].to_string())].into()
    } else {
        below
    }
}

fn crd_fields() -> BTreeSet<(String, String)> {
    fields(&python("answer = crd['properties']['spec']", &Value::Null))
}

/// How a pointer into a manifest becomes one into the API's `NodePool`, in order.
const RENAMES: &[(&str, &str)] = &[
    ("/external", ""),
    ("/resourceID", "/name"),
    ("/nodeCount", "/initialNodeCount"),
    ("/nodeLocations", "/locations"),
    ("/nodeConfig", "/config"),
    ("/0/maxPodsPerNode", "/0/maxPodsPerNode/maxPodsPerNode"),
    ("Config/disabled", "Config/disable"),
    ("/encryptionConfig/disable", "/encryptionConfig/disabled"),
    (
        "/guestAccelerator/0/type",
        "/accelerators/0/acceleratorType",
    ),
    (
        "/guestAccelerator/0/count",
        "/accelerators/0/acceleratorCount",
    ),
    ("/guestAccelerator", "/accelerators"),
    ("/taint", "/taints"),
    ("/nodeAffinity", "/nodeAffinities"),
    ("/sandboxType", "/type"),
    ("/nodeMetadata", "/mode"),
    ("/loggingVariant", "/loggingConfig/variantConfig/variant"),
    ("/resourceManagerTags", "/resourceManagerTags/tags"),
    ("/ephemeralStorageConfig", "/ephemeralStorageLocalSsdConfig"),
    ("/bootDiskKMSCryptoKeyRef", "/bootDiskKmsKey"),
    ("CertificateConfig/secretRef", "CertificateConfig/secretUri"),
    ("/secretRef", "/gcpSecretManagerSecretUri"),
    ("Ref", ""),
];

/// The path of the request that creates the pool, and the pool in it.
async fn create_request(spec: &NodePoolSpec) -> (String, Value) {
    let gke = Gke::start().await;
    let plan = gke.pools.plan(spec).await.unwrap();
    gke.pools.apply(plan, Allow::KeepNodes).await.unwrap();
    let requests = gke.emulator.requests();
    let create = requests
        .iter()
        .find(|request| request.verb() == "POST")
        .unwrap();
    (create.path().to_owned(), create.body()["nodePool"].clone())
}

fn arrives(pointer: &str, value: &Value, path: &str, pool: &Value) -> bool {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let expected = text(value)
        .replace("gvisor", "GVISOR")
        .replace("METADATA_SERVER", "METADATA");
    let target = match pointer {
        "/location" | "/clusterRef/external" => return path.contains(&format!("/{expected}/")),
        "/namePrefix" => return text(&pool["name"]).starts_with(&expected),
        "/maxPodsPerNode" => "/maxPodsConstraint/maxPodsPerNode".to_owned(),
        _ => RENAMES
            .iter()
            .fold(pointer.to_owned(), |pointer, (from, to)| {
                pointer.replace(from, to)
            }),
    };
    pool.pointer(&target).map(text) == Some(expected)
}

/// Knows the object `N` in the namespace `infra` as the value of the `N`th leaf.
struct Numbered(Vec<(String, Value)>);

impl Resolver for Numbered {
    fn resolve(
        &self,
        reference: &Reference,
    ) -> Result<Option<String>, Box<dyn Error + Send + Sync>> {
        assert_eq!(reference.namespace(), Some("infra"));
        let (_, value) = &self.0[reference.name().parse::<usize>().unwrap()];
        Ok(value.as_str().map(str::to_owned))
    }
}

#[tokio::test]
#[ignore = "needs Python and the CRD: run scripts/interop"]
async fn each_field_of_the_crd_reaches_the_create_request() {
    let mut reached = Vec::new();
    for sample in samples::all() {
        let mut manifest = object(sample);
        let spec = spec_of(&manifest);
        let (path, pool) = create_request(&spec).await;
        let given = leaves(&manifest["spec"]);
        for (index, (pointer, value)) in given.iter().enumerate() {
            assert!(
                arrives(pointer, value, &path, &pool),
                "{pointer} is not in {pool}"
            );
            if let Some(reference) = pointer.strip_suffix("/external") {
                *manifest["spec"].pointer_mut(reference).unwrap() =
                    json!({"name": index.to_string(), "namespace": "infra"});
            }
        }
        let by_name = Manifests::builder()
            .resolver(Numbered(given.clone()))
            .text("pool.json", manifest.to_string());
        assert_eq!(by_name.load().unwrap().specs(), [spec]);
        reached.extend(
            given
                .into_iter()
                .chain(leaves(&manifest["spec"]))
                .map(|(pointer, _)| pointer),
        );
    }
    for (field, _) in crd_fields() {
        let is_it = |pointer: &String| {
            let mut keys = field.split('/').zip(pointer.split('/'));
            field.matches('/').count() == pointer.matches('/').count()
                && keys.all(|(a, b)| a == "*" || a == b)
        };
        assert!(reached.iter().any(is_it), "no sample has {field}");
    }
}

#[test]
#[ignore = "needs Python and the CRD: run scripts/interop"]
fn our_schema_has_the_fields_and_types_of_the_crd() {
    assert_eq!(fields(&json_schema()["properties"]["spec"]), crd_fields());
}

#[test]
#[ignore = "needs Python and real manifests: run scripts/interop"]
fn our_schema_accepts_real_manifests_and_refuses_a_patch() {
    let script = "
jsonschema.Draft7Validator.check_schema(given)
answer = {'accepted': 0, 'refused': []}
for folder in ['users/nodepool', 'recorded/nodepool', 'recorded/samples']:
    for path in sorted(data.glob(folder + '/*/*.yaml')):
        for pool in yaml.safe_load_all(path.read_text()):
            if pool and pool.get('kind') == 'ContainerNodePool':
                if jsonschema.Draft7Validator(given).is_valid(pool):
                    answer['accepted'] += 1
                else:
                    answer['refused'].append(path.name)
";
    let answer = python(script, &json_schema());
    assert_eq!(answer["refused"], json!(["nodepool-patch.yaml"]));
    assert!(answer["accepted"].as_u64().unwrap() > 40, "{answer}");
}

#[test]
#[ignore = "needs Python and the CRD: run scripts/interop"]
fn what_we_write_is_valid_for_the_crd_and_for_our_schema() {
    let script = "
validators = [jsonschema.Draft7Validator(schema) for schema in [crd, given['schema']]]
answer = [e.message for v in validators for pool in given['pools'] for e in v.iter_errors(pool)]
";
    let pools: Vec<Value> = round_trip::specs().iter().map(written).collect();
    assert_eq!(
        python(script, &json!({"schema": json_schema(), "pools": pools})),
        json!([])
    );
}
