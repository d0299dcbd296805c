//! Comparing and merging values of which the spec declares only a part.

use serde_json::Value;

use crate::json;

/// Keys whose absence means true, unlike the rest of the API.
const TRUE_WHEN_ABSENT: &[&str] = &["cpuCfsQuota"];

/// Keys of which an object may have only one, so that declaring one drops the others.
const ALTERNATIVES: &[&[&str]] = &[
    &["batchNodeCount", "batchPercentage"],
    &["standardRolloutPolicy", "autoscaledRolloutPolicy"],
    &[
        "bootDiskProfile",
        "ephemeralLocalSsdProfile",
        "dedicatedLocalSsdProfile",
    ],
    &["swapSizeGib", "swapSizePercent"],
];

/// Whether `live` has all that `want` declares.
pub(super) fn satisfies(live: &Value, want: &Value) -> bool {
    match (want, live) {
        (Value::Object(_), _) => json::entries(want).all(|(key, want)| match &live[key] {
            Value::Null if TRUE_WHEN_ABSENT.contains(&key) => want == true,
            live => satisfies(live, want),
        }),
        (Value::Array(wanted), _) => {
            let live = json::items(live);
            live.len() == wanted.len()
                && live
                    .iter()
                    .zip(wanted)
                    .all(|(live, want)| satisfies(live, want))
        }
        (_, Value::Null) => is_zero(want),
        (Value::Number(number), Value::String(text))
        | (Value::String(text), Value::Number(number)) => number.to_string() == *text,
        // The API's fractions have 32 bits.
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64().map(|a| a as f32) == b.as_f64().map(|b| b as f32)
        }
        _ => want == live,
    }
}

/// Whether GKE would leave this value out of an answer.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::String(text) => text.is_empty() || text.ends_with("_UNSPECIFIED"),
        _ => value.is_null() || value == false || value.as_f64() == Some(0.0),
    }
}

/// `live` with `want` on top. GKE takes an object whole, so what is not declared must be sent back.
pub(super) fn overlay(live: &Value, want: &Value) -> Value {
    let Value::Object(wanted) = want else {
        return want.clone();
    };
    let is_displaced = |key: &str| {
        let mut rivals = ALTERNATIVES
            .iter()
            .filter(|keys| keys.contains(&key))
            .copied()
            .flatten();
        wanted.contains_key(key) || rivals.any(|rival| wanted.contains_key(*rival))
    };
    let kept = json::entries(live).filter(|(key, _)| !is_displaced(key));
    let declared = json::entries(want).map(|(key, want)| (key, overlay(&live[key], want)));
    kept.map(|(key, value)| (key, value.clone()))
        .chain(declared)
        .collect()
}

/// The part of `live` that `want` speaks of.
pub(super) fn declared_part(live: &Value, want: &Value) -> Value {
    match (want, live) {
        (Value::Object(_), Value::Object(members)) => json::entries(want)
            .filter_map(|(key, want)| Some((key, declared_part(members.get(key)?, want))))
            .collect(),
        (Value::Bool(_), Value::Null) => false.into(),
        _ => live.clone(),
    }
}
