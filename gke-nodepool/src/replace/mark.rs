//! The proof that a pool is a successor of ours. It is in the metadata, which no update changes.

use gcp_types::internal::FormatVersion;
use gcp_types::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::spec::name_from;
use crate::{NodePoolSpec, ObservedPool, PoolId, PoolName, json, stable_hash};

pub(super) const MARK_PATH: &str = "config.metadata.gke-nodepool-replacement";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Mark {
    format_version: FormatVersion,
    /// The successor's own name, so that a copy of it proves nothing.
    name: String,
    /// The name in the spec that it was made for.
    made_for: String,
    /// A digest of that spec.
    spec: String,
    replaces: String,
    /// A pool has no id, but one that is made again under its name gets other instance groups.
    replaces_groups: Vec<String>,
}

impl Mark {
    pub(super) fn new(spec: &NodePoolSpec, successor: &PoolId, old: &ObservedPool) -> Self {
        Self {
            format_version: FormatVersion,
            name: successor.name().to_string(),
            made_for: spec.id().name().to_string(),
            spec: digest(spec),
            replaces: old.id().name().to_string(),
            replaces_groups: old.group_names().map(str::to_owned).collect(),
        }
    }

    pub(super) fn on(pool: &ObservedPool) -> Option<Self> {
        let text = json::at(pool.as_json(), MARK_PATH).as_str()?;
        let mark: Self = serde_json::from_str(text).ok()?;
        (mark.name == pool.id().name().as_str()).then_some(mark)
    }

    pub(super) fn is_from(&self, spec: &NodePoolSpec) -> bool {
        self.spec == digest(spec)
    }

    pub(super) fn is_for(&self, name: &PoolName) -> bool {
        self.made_for == name.as_str()
    }

    /// Whether `old` is the very pool that this one was made to replace. It may have changed zones.
    pub(super) fn replaces(&self, old: &ObservedPool) -> bool {
        let known = &self.replaces_groups;
        self.replaces == old.id().name().as_str()
            && match known.is_empty() {
                true => old.group_names().next().is_none(),
                false => old
                    .group_names()
                    .any(|group| known.iter().any(|known| known == group)),
            }
    }
}

/// Refuses a pool whose mark has another format: that release may be half-way through a
/// replacement which this one cannot see.
pub(crate) fn require_known_format(pool: &ObservedPool) -> Result<()> {
    let text = json::text(json::at(pool.as_json(), MARK_PATH));
    let mark: Value = serde_json::from_str(text).unwrap_or_default();
    let Err(cause) = Option::<FormatVersion>::deserialize(&mark["formatVersion"]) else {
        return Ok(());
    };
    let message = format!(
        "{} has the replacement mark of another release: {cause}",
        pool.id()
    );
    Err(Error::new(ErrorKind::Conflict, message).with_advice(
        "the pool is left alone; manage it with the release that made it, or a later one",
    ))
}

/// Whether `pool` is the interim pool that frees the name which `spec` fixes.
pub(crate) fn stands_in_for(pool: &ObservedPool, spec: &NodePoolSpec) -> bool {
    spec.name_prefix().is_none()
        && pool.id() != spec.id()
        && pool.id().cluster_id() == spec.id().cluster_id()
        && Mark::on(pool).is_some_and(|mark| mark.is_for(spec.id().name()))
}

/// Every process derives the same name, so that racing creations collide.
pub(super) fn successor_id(spec: &NodePoolSpec, old: &ObservedPool) -> Result<PoolId> {
    let name = match spec.name_prefix() {
        Some(prefix) => {
            let identity = format!(
                "{} {}",
                old.name(),
                Vec::from_iter(old.group_names()).join(" ")
            );
            name_from(prefix, suffix(&identity))?
        }
        None if old.id() == spec.id() => interim_name(spec.id().name())?,
        None => spec.id().name().clone(),
    };
    Ok(spec.id().cluster_id().pool(name))
}

/// The name of the pool that stands in for one with a fixed name. It has up to 40 characters.
pub(crate) fn interim_name(name: &PoolName) -> Result<PoolName> {
    let name = name.as_str();
    Ok(name_from(&format!("{name:.27}-tmp-"), suffix(name))?)
}

fn digest(spec: &NodePoolSpec) -> String {
    let wish = json!([spec.as_json(), spec.replacement()]);
    format!("{:016x}", stable_hash::of_json(wish))
}

fn suffix(text: &str) -> u32 {
    (stable_hash::of_text(text) >> 32) as u32
}
