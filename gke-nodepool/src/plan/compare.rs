//! The ways to compare a field. Each knows what GKE adds or rewrites, so that it is not drift.

use std::collections::BTreeSet;

use gcp_types::Error;
use serde_json::Value;

use super::matching::{declared_part, overlay, satisfies};
use crate::spec::{SANDBOX_KEY, SCOPE_PREFIX, is_version_alias, version_numbers};
use crate::{ObservedPool, json};

/// The keys of the `NO_SCHEDULE` taints that GKE gives to special nodes.
const GKE_TAINT_KEYS: &[&str] = &[
    "nvidia.com/gpu",
    "google.com/tpu",
    "kubernetes.io/arch",
    SANDBOX_KEY,
];

/// The scopes that GKE adds for the cluster's logging and monitoring.
const GKE_SCOPES: &[&str] = &["logging.write", "monitoring", "monitoring.write"];

/// A field that the spec declares, and its surroundings.
pub(super) struct Field<'a> {
    pub(super) want: &'a Value,
    /// Null if the pool lacks it.
    pub(super) live: &'a Value,
    pub(super) desired: &'a Value,
    pub(super) pool: &'a ObservedPool,
}

pub(super) enum Verdict {
    Same,
    /// `old` and `new` are shown; `send` also repeats what others manage.
    Differs {
        old: Value,
        new: Value,
        send: Value,
    },
    /// It differs, and is left so for this reason.
    Held(String),
    /// There is no telling.
    Unknown(Error),
}

impl Field<'_> {
    /// Another field's value once the plan has run.
    pub(super) fn eventual(&self, path: &str) -> &Value {
        match json::at(self.desired, path) {
            Value::Null => json::at(self.pool.as_json(), path),
            declared => declared,
        }
    }

    pub(super) fn differs(&self, old: Value, send: Value) -> Verdict {
        Verdict::Differs {
            old,
            new: self.want.clone(),
            send,
        }
    }

    /// For a value that is shown and sent whole.
    fn same_if(&self, is_same: bool) -> Verdict {
        if is_same {
            return Verdict::Same;
        }
        self.differs(self.live.clone(), self.want.clone())
    }
}

/// A plain value, or an object in which only the declared keys count.
pub(super) fn declared(field: &Field<'_>) -> Verdict {
    if satisfies(field.live, field.want) {
        return Verdict::Same;
    }
    field.differs(
        declared_part(field.live, field.want),
        overlay(field.live, field.want),
    )
}

/// A field that only matters when the pool is created.
pub(super) fn never(_: &Field<'_>) -> Verdict {
    Verdict::Same
}

/// A number that the update takes as a 64-bit integer, which is a string.
pub(super) fn int64(field: &Field<'_>) -> Verdict {
    match (declared(field), field.want) {
        (Verdict::Differs { old, .. }, Value::Number(number)) => {
            field.differs(old, number.to_string().into())
        }
        (verdict, _) => verdict,
    }
}

pub(super) fn any_case(field: &Field<'_>) -> Verdict {
    field.same_if(json::text(field.want).eq_ignore_ascii_case(json::text(field.live)))
}

pub(super) fn set(field: &Field<'_>) -> Verdict {
    field.same_if(words(field.want) == words(field.live))
}

pub(super) fn words(list: &Value) -> BTreeSet<&str> {
    json::items(list).iter().map(json::text).collect()
}

pub(super) fn scopes(field: &Field<'_>) -> Verdict {
    let (want, live) = (words(field.want), words(field.live));
    let is_gkes = |scope: &&str| {
        scope
            .strip_prefix(SCOPE_PREFIX)
            .is_some_and(|name| GKE_SCOPES.contains(&name))
    };
    field.same_if(want.is_subset(&live) && live.difference(&want).all(is_gkes))
}

/// A map that the spec owns whole.
pub(super) fn map(field: &Field<'_>) -> Verdict {
    map_except(field, |_| false, field.want.clone())
}

pub(super) fn labels(field: &Field<'_>) -> Verdict {
    map_except(field, |key| key == SANDBOX_KEY, field.want.clone())
}

/// Google's own labels feed billing reports, so an update keeps them.
pub(super) fn resource_labels(field: &Field<'_>) -> Verdict {
    let is_googles = |key: &str| key.starts_with("goog-");
    let googles = json::without(field.live, |key| !is_googles(key));
    map_except(field, is_googles, overlay(&googles, field.want))
}

fn map_except(field: &Field<'_>, is_foreign: impl Fn(&str) -> bool, send: Value) -> Verdict {
    let ours = json::without(field.live, |key| {
        is_foreign(key) && field.want.get(key).is_none()
    });
    if ours == *field.want {
        return Verdict::Same;
    }
    field.differs(ours, send)
}

/// A set, in which GKE's own taints count only if the spec declares them.
pub(super) fn taints(field: &Field<'_>) -> Verdict {
    let want = json::items(field.want);
    let (gkes, ours): (Vec<&Value>, Vec<&Value>) =
        json::items(field.live).iter().partition(|taint| {
            let is_declared = want.iter().any(|ours| is_same_taint(ours, taint));
            let has_gkes_key = GKE_TAINT_KEYS.contains(&json::text(&taint["key"]));
            has_gkes_key && taint["effect"] == "NO_SCHEDULE" && !is_declared
        });
    if ours.len() == want.len() && want.iter().all(|taint| has_taint(field.live, taint)) {
        return Verdict::Same;
    }
    // An update replaces the list, and GKE does not promise to put its own taints back.
    let kept = gkes.into_iter().filter(|taint| taint["key"] != SANDBOX_KEY);
    field.differs(
        ours.into_iter().cloned().collect(),
        want.iter().chain(kept).cloned().collect(),
    )
}

fn is_same_taint(a: &Value, b: &Value) -> bool {
    a["key"] == b["key"] && a["effect"] == b["effect"]
}

pub(super) fn has_taint(list: &Value, taint: &Value) -> bool {
    json::items(list).iter().any(|other| {
        is_same_taint(other, taint) && json::text(&other["value"]) == json::text(&taint["value"])
    })
}

/// A set by type, in whose items only the declared keys count.
pub(super) fn accelerators(field: &Field<'_>) -> Verdict {
    let (want, live) = (json::items(field.want), json::items(field.live));
    let type_name = |card: &Value| {
        json::text(&card["acceleratorType"])
            .rsplit('/')
            .next()
            .map(str::to_owned)
    };
    let twin = |card: &Value| {
        live.iter()
            .find(|other| type_name(other) == type_name(card))
    };
    let is_met = |card: &Value| {
        let settings = json::without(card, |key| key == "acceleratorType");
        twin(card).is_some_and(|twin| satisfies(twin, &settings))
    };
    if want.len() == live.len() && want.iter().all(is_met) {
        return Verdict::Same;
    }
    let send = want
        .iter()
        .map(|card| overlay(twin(card).unwrap_or(&Value::Null), card));
    field.differs(field.live.clone(), send.collect())
}

/// GKE refuses one strategy's settings beside another strategy, and surges if none is named.
pub(super) fn upgrade_settings(field: &Field<'_>) -> Verdict {
    let mut live = field.live.clone();
    if live["strategy"].is_null() {
        json::put(&mut live, "strategy", "SURGE".into());
    }
    if satisfies(&live, field.want) {
        return Verdict::Same;
    }
    let merged = overlay(&live, field.want);
    let send = json::without(&merged, |key| {
        let strategy = match key {
            "maxSurge" | "maxUnavailable" => "SURGE",
            "blueGreenSettings" => "BLUE_GREEN",
            _ => return false,
        };
        merged["strategy"] != strategy && field.want.get(key).is_none()
    });
    field.differs(declared_part(&live, field.want), send)
}

/// A prefix by whole numbers. Under auto-upgrade, a newer version is GKE's doing and stays.
pub(super) fn version(field: &Field<'_>) -> Verdict {
    let (want, live) = (json::text(field.want), json::text(field.live));
    let Some(wanted) = version_numbers(want) else {
        return field.same_if(is_version_alias(want) || want == live);
    };
    match version_numbers(live) {
        Some(running) if running.starts_with(&wanted) => Verdict::Same,
        Some(running) if running < wanted => field.same_if(false),
        _ if field.eventual("management.autoUpgrade") == true => Verdict::Held(format!(
            "the pool runs {live} and auto-upgrade is on, so it is not taken back to {want}"
        )),
        _ => field.same_if(false),
    }
}
