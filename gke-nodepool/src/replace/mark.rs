//! The proof that a pool is a successor of ours. It is in the metadata, which no update changes.

use gcp_types::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::format::FormatVersion;
use crate::{NodePoolSpec, ObservedPool, PoolId, PoolName, json};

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
            replaces_groups: groups(old).map(str::to_owned).collect(),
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
                true => groups(old).next().is_none(),
                false => groups(old).any(|group| known.iter().any(|known| known == group)),
            }
    }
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
            let identity = format!("{} {}", old.name(), Vec::from_iter(groups(old)).join(" "));
            format!("{prefix}{:08x}", hash(&identity) >> 32).parse()?
        }
        None if old.id() == spec.id() => interim_name(spec)?,
        None => spec.id().name().clone(),
    };
    Ok(spec.id().cluster_id().pool(name))
}

/// The name of the pool that stands in for one with a fixed name. It has up to 40 characters.
pub(crate) fn interim_name(spec: &NodePoolSpec) -> Result<PoolName> {
    let name = spec.id().name().as_str();
    Ok(format!("{name:.27}-tmp-{:08x}", hash(name) >> 32).parse()?)
}

fn groups(pool: &ObservedPool) -> impl Iterator<Item = &str> {
    let urls = pool.instance_group_urls().into_iter();
    urls.filter_map(|url| url.rsplit('/').next())
}

fn digest(spec: &NodePoolSpec) -> String {
    let mut wish = json!([spec.as_json(), spec.replacement()]);
    wish.sort_all_objects();
    format!("{:016x}", hash(&wish.to_string()))
}

/// FNV-1a, where the standard hasher is free to change between releases.
fn hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
