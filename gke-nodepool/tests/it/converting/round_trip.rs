//! A spec comes back from its manifest as it was.

use gke_nodepool::NodePoolSpec;
use gke_nodepool::manifest::Manifest;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::{EXTRA_FIELDS, leaves, object, samples, spec_of, written};
use crate::support::{merged, spec};

/// The samples, and a seeded lot of valid specs made by mixing and thinning them.
pub(super) fn specs() -> Vec<NodePoolSpec> {
    let manifests = samples::all()
        .into_iter()
        .map(|fields| spec_of(object(fields)));
    let mut specs: Vec<_> = manifests
        .chain(samples::beyond_the_crd().into_iter().map(spec))
        .collect();
    let stored: Vec<Value> = specs.iter().map(|spec| json!(spec)).collect();
    let parts = prop::collection::vec(prop::sample::select(stored), 1..4);
    let cuts = prop::collection::vec(
        any::<(prop::sample::Index, prop::sample::Index, bool)>(),
        0..6,
    );
    let mut runner = TestRunner::deterministic();
    for _ in 0..400 {
        let (parts, cuts) = (&parts, &cuts).new_tree(&mut runner).unwrap().current();
        let mut stored = parts.into_iter().reduce(merged).unwrap();
        for (leaf, depth, is_emptied) in cuts {
            let (pointer, _) = leaf.get(&leaves(&stored)).clone();
            let keys: Vec<&str> = pointer.split('/').collect();
            let mut thinner = stored.clone();
            cut(
                &mut thinner,
                &keys[..2 + depth.index(keys.len() - 1)].join("/"),
                is_emptied,
            );
            if serde_json::from_value::<NodePoolSpec>(thinner.clone()).is_ok() {
                stored = thinner;
            }
        }
        specs.extend(serde_json::from_value(stored));
    }
    specs
}

/// Unsets a value, or makes it false, 0 or empty.
fn cut(stored: &mut Value, pointer: &str, is_emptied: bool) {
    let value = stored.pointer_mut(pointer).unwrap();
    *value = match value {
        _ if !is_emptied => Value::Null,
        Value::Bool(_) => json!(false),
        Value::Number(_) => json!(0),
        Value::Array(_) => json!([]),
        Value::Object(_) => json!({}),
        _ => json!(""),
    };
}

#[test]
fn any_spec_comes_back_from_its_yaml() {
    let specs = specs();
    assert!(specs.len() > 250, "only {} specs are valid", specs.len());
    for spec in specs {
        let yaml = Manifest::from(spec.clone()).to_yaml();
        assert_eq!(spec_of(&yaml), spec, "{yaml}");
    }
}

#[test]
fn what_a_manifest_says_needs_no_annotation() {
    for fields in samples::all() {
        let manifest = written(&spec_of(object(fields)));
        assert_eq!(manifest["metadata"]["annotations"].get(EXTRA_FIELDS), None);
    }
}

#[test]
fn unset_false_and_empty_stay_apart() {
    let fields = json!({"nodeCount": 0, "management": {}, "nodeConfig": {"spot": false, "labels": {}, "taint": []}});
    assert_eq!(written(&spec_of(object(fields.clone()))), object(fields));
}
