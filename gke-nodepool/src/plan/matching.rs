//! Comparing and merging values of which the spec declares only a part.
//!
//! Each function takes the key that the values are under, since that says how to read them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::spelling::{self, Kind};
use crate::json;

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
    &["mode", "nodeMetadata"],
];

/// Unlike other such words, this is a choice: the only way to turn Tier 1 bandwidth off.
const DEFAULT_TIER: &str = "TIER_UNSPECIFIED";

/// The last key of a dotted path.
pub(super) fn key_of(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

/// Whether `live` has all that `want` declares.
pub(super) fn satisfies(key: &str, live: &Value, want: &Value) -> bool {
    match (want, live) {
        (Value::Object(_), _) if is_map(key) => {
            json::entries(live).count() == json::entries(want).count()
                && json::entries(want).all(|(key, want)| live[key] == *want)
        }
        (Value::Object(_), _) => json::entries(want).all(|(key, want)| {
            satisfies(key, &live[key], want) && !(live[key].is_null() && has_rival(live, key))
        }),
        (Value::Array(wanted), _) => has_items(key, json::items(live), wanted),
        (_, Value::Null) => match spelling::when_absent(key) {
            Value::Null => is_zero(want),
            default => satisfies(key, &default, want),
        },
        // GKE reads a zero as "the default", except in a switch.
        _ if is_zero(want) && !want.is_boolean() && *live == spelling::when_absent(key) => true,
        (Value::String(want), Value::String(live)) => spelling::is_same_text(key, live, want),
        (Value::Number(number), Value::String(text))
        | (Value::String(text), Value::Number(number)) => number.to_string() == *text,
        // The API's fractions have 32 bits.
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64().map(|a| a as f32) == b.as_f64().map(|b| b as f32)
        }
        _ => want == live,
    }
}

fn has_items(key: &str, live: &[Value], wanted: &[Value]) -> bool {
    let fits = |live, want| satisfies(key, live, want);
    if spelling::is_set(key) {
        return not_verbatim_in(live, wanted).all(|w| live.iter().any(|l| fits(l, w)))
            && not_verbatim_in(wanted, live).all(|l| wanted.iter().any(|w| fits(l, w)));
    }
    live.len() == wanted.len() && live.iter().zip(wanted).all(|(l, w)| fits(l, w))
}

/// The `items` that need a search, since `others` does not have the very same text.
fn not_verbatim_in<'a>(others: &'a [Value], items: &'a [Value]) -> impl Iterator<Item = &'a Value> {
    let texts: BTreeSet<&str> = others.iter().filter_map(Value::as_str).collect();
    let items = items.iter();
    items.filter(move |item| item.as_str().is_none_or(|text| !texts.contains(text)))
}

fn is_map(key: &str) -> bool {
    spelling::kind(key) == Kind::Map
}

/// Whether `object` has a key that excludes `key`.
fn has_rival(object: &Value, key: &str) -> bool {
    let group = ALTERNATIVES.iter().filter(|keys| keys.contains(&key));
    let mut rivals = group.copied().flatten().filter(|rival| **rival != key);
    rivals.any(|rival| object.get(rival).is_some())
}

/// Whether GKE would leave this value out of an answer.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::String(text) => ["", "0", DEFAULT_TIER].contains(&text.as_str()),
        _ => value.is_null() || value == false || value.as_f64() == Some(0.0),
    }
}

/// `want` without the enums that say "unspecified", which is the same as not declaring them.
pub(super) fn specified(key: &str, want: &Value) -> Value {
    let is_unspecified = |value: &Value| {
        let word = json::text(value);
        word.ends_with("_UNSPECIFIED") && word != DEFAULT_TIER
    };
    match want {
        Value::Object(_) if !is_map(key) => json::entries(want)
            .filter(|(key, value)| ["key", "value"].contains(key) || !is_unspecified(value))
            .map(|(key, value)| (key, specified(key, value)))
            .collect(),
        Value::Array(items) => items.iter().map(|item| specified(key, item)).collect(),
        _ => want.clone(),
    }
}

/// `live` with `want` on top. GKE takes an object whole, so what is not declared must be sent back.
pub(super) fn overlay(key: &str, live: &Value, want: &Value) -> Value {
    // A feature that is switched off takes its settings with it.
    if !want.is_object() || is_map(key) || want["enabled"] == false {
        return want.clone();
    }
    let is_displaced =
        |key: &str| want.get(key).is_some() || has_rival(want, key) || spelling::is_output(key);
    let kept = json::entries(live).filter(|(key, _)| !is_displaced(key));
    let declared = json::entries(want).map(|(key, want)| (key, overlay(key, &live[key], want)));
    kept.map(|(key, value)| (key, value.clone()))
        .chain(declared)
        .collect()
}

/// The part of `live` that `want` speaks of or displaces.
pub(super) fn declared_part(key: &str, live: &Value, want: &Value) -> Value {
    match (want, live) {
        (Value::Object(_), Value::Object(_)) if !is_map(key) => json::entries(live)
            .filter(|(key, _)| want.get(key).is_some() || has_rival(want, key))
            .map(|(key, live)| (key, declared_part(key, live, &want[key])))
            .collect(),
        (Value::Bool(_), Value::Null) => false.into(),
        _ => live.clone(),
    }
}

/// Two objects without the entries, at any depth, in which they agree.
pub(super) fn differences(key: &str, old: &Value, new: &Value) -> (Value, Value) {
    if !old.is_object() || !new.is_object() {
        return (old.clone(), new.clone());
    }
    let agree = |name: &str| match is_map(key) {
        true => old[name] == new[name],
        false => {
            new.get(name).is_some()
                && !has_rival(old, name)
                && satisfies(name, &old[name], &new[name])
        }
    };
    let inner = |name| differences(name, &old[name], &new[name]);
    let differing = |side| json::entries(side).filter(|(name, _)| !agree(name));
    (
        differing(old)
            .map(|(name, _)| (name, inner(name).0))
            .collect(),
        differing(new)
            .map(|(name, _)| (name, inner(name).1))
            .collect(),
    )
}
