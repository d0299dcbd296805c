//! The fields of a manifest's `spec`, to a spec and back.

mod export;
mod fields;
mod interop;
mod messages;
mod round_trip;
mod samples;
mod setter_map;

use gke_nodepool::manifest::{Manifest, Manifests};
use gke_nodepool::{Diagnostics, NodePoolSpec};
use serde_json::{Value, json};

use crate::support::merged;

const EXTRA_FIELDS: &str = "gke-nodepool/extra-fields";

/// The manifest of the pool `web`, with these fields on top.
fn object(fields: Value) -> Value {
    let required = json!({"location": "us-central1-a", "clusterRef": {"external": "demo"}});
    json!({
        "apiVersion": "container.cnrm.cloud.google.com/v1beta1",
        "kind": "ContainerNodePool",
        "metadata": {"name": "web", "annotations": {"cnrm.cloud.google.com/project-id": "demo-project"}},
        "spec": merged(required, fields),
    })
}

fn load(text: impl ToString) -> Result<Manifests, Diagnostics> {
    Manifests::builder()
        .text("pool.yaml", text.to_string())
        .load()
}

fn spec_of(text: impl ToString) -> NodePoolSpec {
    let [spec] = load(text).unwrap().specs().try_into().unwrap();
    spec
}

fn written(spec: &NodePoolSpec) -> Value {
    Manifest::from(spec.clone()).to_json()
}

/// Each value that is neither a mapping nor a list, by its JSON pointer.
fn leaves(value: &Value) -> Vec<(String, Value)> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(members) => members
            .iter()
            .map(|(key, value)| (key.replace('/', "~1"), value))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| (index.to_string(), item))
            .collect(),
        leaf => return vec![(String::new(), leaf.clone())],
    };
    let below = |(key, child): (String, &Value)| {
        leaves(child)
            .into_iter()
            .map(move |(rest, leaf)| (format!("/{key}{rest}"), leaf))
    };
    children.into_iter().flat_map(below).collect()
}
