//! Plans for every field, on their own and against the emulator.

mod convergence;
mod drift;
#[cfg(feature = "manifest")]
mod interop;
mod matrix;
mod peaks;
mod reports;

use serde_json::{Value, json};

/// An object with `value` at each dotted path.
fn nested<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let mut object = json!({});
    for (path, value) in fields {
        *path.split('.').fold(&mut object, |at, key| &mut at[key]) = value;
    }
    object
}

fn at(path: &str, value: Value) -> Value {
    nested([(path, value)])
}

fn cards(kind: &str, count: u32) -> Value {
    json!([{"acceleratorType": kind, "acceleratorCount": count.to_string()}])
}

fn taint(key: &str, effect: &str) -> Value {
    json!({"key": key, "value": "present", "effect": effect})
}

fn blue_green(policy: Value) -> Value {
    json!({"strategy": "BLUE_GREEN", "blueGreenSettings": {"standardRolloutPolicy": policy}})
}

fn registry(timeout: &str, token: &str) -> Value {
    json!([{"server": "r.example.com", "hosts": [{
        "host": "https://r.example.com",
        "capabilities": ["HOST_CAPABILITY_RESOLVE", "HOST_CAPABILITY_PULL"],
        "dialTimeout": timeout,
        "overridePath": false,
        "header": [{"key": "Authorization", "value": [token]}],
    }]}])
}
