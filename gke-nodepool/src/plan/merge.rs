//! A live pool with a spec laid over it, by the same rules that plan an update.

use gcp_types::Result;
use serde_json::Value;

use super::compare::{Field, Verdict};
use super::matching::{key_of, overlay, specified};
use super::rules::{RULES, Rule, fields_without_rule};
use crate::{NodePoolSpec, ObservedPool, json};

/// The API's `NodePool` as it would be if GKE could change every field in place.
pub(crate) fn merged(spec: &NodePoolSpec, pool: &ObservedPool) -> Result<Value> {
    let desired = json::without(&specified("", spec.as_json()), |key| key == "name");
    let others = fields_without_rule(&desired);
    let others = others.iter().map(|path| Rule::fixed(path));
    let mut merged = pool.as_json().clone();
    for rule in RULES.iter().copied().chain(others) {
        let field = Field::at(rule.path, &desired, pool);
        let Field { want, live, .. } = field;
        if want.is_null() {
            continue;
        }
        let value = match (rule.path, (rule.compare)(&field)) {
            // Keys that the spec leaves out are other people's.
            ("config.metadata", _) => {
                let entries = json::entries(live).chain(json::entries(want));
                entries.map(|(key, value)| (key, value.clone())).collect()
            }
            // Only an update takes it as a string.
            ("config.diskSizeGb", _) => want.clone(),
            (_, Verdict::Differs { send, .. }) => send,
            (_, Verdict::Unknown(error)) => return Err(error),
            // What counts only at creation is never a difference, and yet must be asked for.
            _ if rule.call.is_none() => overlay(key_of(rule.path), live, want),
            _ => continue,
        };
        json::put(&mut merged, rule.path, value);
    }
    Ok(merged)
}
