//! The ways to compare a field. Each knows what GKE adds or rewrites, so that it is not drift.

use std::collections::BTreeSet;

use gcp_types::Error;
use serde_json::Value;

use super::machine;
use super::matching::{declared_part, key_of, overlay, satisfies};
use crate::spec::{MARK_PREFIX, SANDBOX_KEY, SCOPE_PREFIX, is_version_alias, version_numbers};
use crate::{ObservedPool, json};

/// The scopes that GKE adds for the cluster's logging and monitoring.
const GKE_SCOPES: &[&str] = &["logging.write", "monitoring", "monitoring.write"];

/// A field that the spec declares, and its surroundings.
pub(super) struct Field<'a> {
    /// The last key of its path.
    pub(super) key: &'a str,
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

impl<'a> Field<'a> {
    pub(super) fn at(path: &'a str, desired: &'a Value, pool: &'a ObservedPool) -> Self {
        Self {
            key: key_of(path),
            want: json::at(desired, path),
            live: json::at(pool.as_json(), path),
            desired,
            pool,
        }
    }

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
    if satisfies(field.key, field.live, field.want) {
        return Verdict::Same;
    }
    field.differs(
        declared_part(field.key, field.live, field.want),
        overlay(field.key, field.live, field.want),
    )
}

/// A field that only matters when the pool is created, or that GKE moves by itself.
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

/// `diskType` and `diskSizeGb` have twins in here that must agree, so old ones are not repeated.
pub(super) fn boot_disk(field: &Field<'_>) -> Verdict {
    let is_stale = |key: &str| ["diskType", "sizeGb"].contains(&key) && field.want[key].is_null();
    match declared(field) {
        Verdict::Differs { old, send, .. } => field.differs(old, json::without(&send, is_stale)),
        verdict => verdict,
    }
}

/// The same disks can be asked for through the beta API's `ephemeralStorageConfig`, and Google
/// does not say how v1 shows such a pool. So an answer with neither proves nothing.
pub(super) fn ephemeral_storage(field: &Field<'_>) -> Verdict {
    let config = &field.pool.as_json()["config"];
    if !field.live.is_null() {
        return declared(field);
    }
    let live = &config["ephemeralStorageConfig"];
    let is_conclusive = !live.is_null()
        || machine::takes_no_local_ssd(config)
        || json::count(&field.want["dataCacheCount"]).is_some_and(|disks| disks > 0)
        || json::text(&field.pool.as_json()["selfLink"]).contains("/v1beta1/");
    match declared(&Field { live, ..*field }) {
        Verdict::Differs { .. } if !is_conclusive => Verdict::Held(
            "the pool shows no such disks; unless it was created with the beta API's \
             ephemeralStorageConfig, it has none, and only a new pool can have them"
                .to_owned(),
        ),
        verdict => verdict,
    }
}

/// GKE ignores the block unless it creates the range, so a new pool would differ just the same.
pub(super) fn pod_block(field: &Field<'_>) -> Verdict {
    let creates_range = json::at(field.desired, "networkConfig.createPodRange") == true;
    match declared(field) {
        Verdict::Differs { .. } if !creates_range => Verdict::Held(format!(
            "the pool has {}, and the spec's block counts only with createPodRange",
            field.live
        )),
        verdict => verdict,
    }
}

pub(super) fn words(list: &Value) -> BTreeSet<&str> {
    json::items(list).iter().map(json::text).collect()
}

pub(super) fn scopes(field: &Field<'_>) -> Verdict {
    let (want, live) = (words(field.want), words(field.live));
    let is_gkes = |scope: &&str| {
        let name = scope.strip_prefix(SCOPE_PREFIX);
        name.is_some_and(|name| GKE_SCOPES.contains(&name))
    };
    field.same_if(want.is_subset(&live) && live.difference(&want).all(is_gkes))
}

/// Only a new pool could drop a key, which is too much for one that the spec merely leaves out.
pub(super) fn metadata(field: &Field<'_>) -> Verdict {
    let is_foreign = |key: &str| key.starts_with(MARK_PREFIX) || key == "disable-legacy-endpoints";
    match map_except(field, is_foreign, field.want.clone()) {
        Verdict::Differs { old, .. }
            if json::entries(field.want).all(|(key, value)| old[key] == *value) =>
        {
            let others = json::entries(&old).filter(|(key, _)| field.want.get(key).is_none());
            let keys: Vec<&str> = others.map(|(key, _)| key).collect();
            Verdict::Held(format!(
                "the pool also has {keys:?}, which only a new pool would lack"
            ))
        }
        verdict => verdict,
    }
}

pub(super) fn labels(field: &Field<'_>) -> Verdict {
    map_except(field, |key| key == SANDBOX_KEY, field.want.clone())
}

/// Google's own labels feed billing reports, so an update keeps them.
pub(super) fn resource_labels(field: &Field<'_>) -> Verdict {
    let is_googles = |key: &str| key.starts_with("goog-");
    let googles = json::entries(field.live).filter(|(key, _)| is_googles(key));
    let send = googles.chain(json::entries(field.want));
    let send = send.map(|(key, value)| (key, value.clone())).collect();
    map_except(field, is_googles, send)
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

/// A set by type, in whose items only the declared keys count.
pub(super) fn accelerators(field: &Field<'_>) -> Verdict {
    let (want, live) = (json::items(field.want), json::items(field.live));
    let twin = |card: &Value| {
        let key = "acceleratorType";
        live.iter()
            .find(|other| satisfies(key, &other[key], &card[key]))
    };
    let is_met = |card: &Value| twin(card).is_some_and(|twin| satisfies(field.key, twin, card));
    if want.len() == live.len() && want.iter().all(is_met) {
        return Verdict::Same;
    }
    let send = want
        .iter()
        .map(|card| overlay(field.key, twin(card).unwrap_or(&Value::Null), card));
    field.differs(field.live.clone(), send.collect())
}

/// GKE refuses one strategy's settings beside another strategy, and surges if none is named.
pub(super) fn upgrade_settings(field: &Field<'_>) -> Verdict {
    let mut live = field.live.clone();
    if live["strategy"].is_null() {
        json::put(&mut live, "strategy", "SURGE".into());
    }
    if satisfies(field.key, &live, field.want) {
        return Verdict::Same;
    }
    let merged = overlay(field.key, &live, field.want);
    let mut send = json::without(&merged, |key| {
        let strategy = match key {
            "maxSurge" | "maxUnavailable" => "SURGE",
            "blueGreenSettings" => "BLUE_GREEN",
            _ => return false,
        };
        merged["strategy"] != strategy && field.want.get(key).is_none()
    });
    complete_surge(&mut send);
    field.differs(declared_part(field.key, &live, field.want), send)
}

/// GKE reads a missing number as 0, and a surge must move at least one node. Its default is 1.
pub(super) fn complete_surge(settings: &mut Value) {
    let is_stuck = settings["maxSurge"].is_null()
        && json::count(&settings["maxUnavailable"]).unwrap_or(0) == 0;
    if ["", "SURGE"].contains(&json::text(&settings["strategy"])) && is_stuck {
        json::put(settings, "maxSurge", 1.into());
    }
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
