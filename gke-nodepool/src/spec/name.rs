//! Which pool a spec means: the one with its name, or the one with the mark of its name prefix.

use gcp_types::internal::{check_rfc1035, checked_string};
use gcp_types::{DiagnosticCode, Diagnostics, Input, InvalidValue};
use serde_json::Value;

use super::node_pool_spec_builder::{IsUnset, SetName, SetNamePrefix, State};
use super::{Fields, NodePoolSpec, NodePoolSpecBuilder};
use crate::{ObservedPool, PoolName, json};

/// How the keys of our marks in `config.metadata` start.
///
/// Metadata is fixed at creation, so no update can drop a mark, and none is needed to add one.
pub(crate) const MARK_PREFIX: &str = "gke-nodepool-";

/// A name that is made from a prefix has this many hexadecimal digits after it.
const SUFFIX_LENGTH: usize = 8;
/// A pool's name has up to 40 characters.
const MAX_PREFIX_LENGTH: usize = 40 - SUFFIX_LENGTH;

checked_string! {
    pub(super) struct NamePrefix("node pool name prefix", check_prefix);
}

fn check_prefix(text: &str) -> Result<(), String> {
    if text.len() > MAX_PREFIX_LENGTH {
        return Err(format!(
            "it may have {MAX_PREFIX_LENGTH} characters, which leaves {SUFFIX_LENGTH} for the rest of the name"
        ));
    }
    // Unlike a name, it may end with a hyphen.
    match text.trim_end_matches('-') {
        "" => check_rfc1035(text, MAX_PREFIX_LENGTH),
        start => check_rfc1035(start, MAX_PREFIX_LENGTH),
    }
}

pub(crate) fn name_from(prefix: &str, suffix: u32) -> Result<PoolName, InvalidValue> {
    format!("{prefix}{suffix:0SUFFIX_LENGTH$x}").parse()
}

/// The name prefix that `name` could have been made from.
pub(crate) fn stem(name: &str) -> Option<&str> {
    let (stem, suffix) = name.split_at_checked(name.len().checked_sub(SUFFIX_LENGTH)?)?;
    suffix
        .bytes()
        .all(|it| it.is_ascii_hexdigit())
        .then_some(stem)
}

impl NamePrefix {
    /// Every process and release must derive the same name, so that racing creations collide.
    /// Hence FNV-1a, where the standard hasher is free to change.
    fn first_name(&self) -> Option<PoolName> {
        let hash = self.0.bytes().fold(0x811c_9dc5_u32, |hash, byte| {
            (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
        });
        name_from(self.as_str(), hash).ok()
    }
}

impl<S: State> NodePoolSpecBuilder<S> {
    /// The pool's name. Set this or [`name_prefix`](Self::name_prefix).
    pub fn name(self, name: impl Into<Input<PoolName>>) -> NodePoolSpecBuilder<SetName<S>>
    where
        S::Name: IsUnset,
    {
        self.exact_name(Some(name.into()))
    }

    /// The start of the pool's name, of up to 32 characters. Set this or [`name`](Self::name).
    ///
    /// A new pool gets 8 more characters, which follow from the prefix, and a mark in its nodes'
    /// metadata. The spec means the pool with that mark, whatever its name, so applying it twice
    /// makes one pool.
    pub fn name_prefix(
        self,
        prefix: impl AsRef<str>,
    ) -> NodePoolSpecBuilder<SetNamePrefix<SetName<S>>>
    where
        S::Name: IsUnset,
        S::NamePrefix: IsUnset,
    {
        self.exact_name(None).prefix(prefix.as_ref().into())
    }
}

impl Fields {
    pub(super) fn check_name(&self, problems: &mut Diagnostics) {
        problems.check("name", &self.name);
        problems.check("namePrefix", &self.name_prefix);
        match (&self.name, &self.name_prefix) {
            (Some(_), Some(_)) => {
                problems.invalid("namePrefix", "the pool also has a name; set only one")
            }
            (None, None) => problems.error(
                "name",
                DiagnosticCode::MissingValue,
                "a pool needs a name or a namePrefix",
            ),
            _ => {}
        }
    }

    /// The name that a new pool gets.
    pub(super) fn pool_name(&self) -> Option<PoolName> {
        match &self.name {
            Some(name) => name.get().cloned(),
            None => self.name_prefix.as_ref()?.get()?.first_name(),
        }
    }
}

impl NodePoolSpec {
    /// The name prefix, if the spec has one in place of a name.
    ///
    /// [`id`](Self::id) then has the name that a new pool gets.
    pub fn name_prefix(&self) -> Option<&str> {
        Some(self.0.fields.name_prefix.as_ref()?.get()?.as_str())
    }

    /// The API's `NodePool` to create, with its mark.
    pub(crate) fn as_new_pool(&self) -> Value {
        let mut pool = self.as_json().clone();
        self.add_prefix_mark(&mut pool);
        pool
    }

    pub(crate) fn add_prefix_mark(&self, pool: &mut Value) {
        if let Some(prefix) = self.name_prefix() {
            json::put(pool, &prefix_mark_path(), prefix.into());
        }
    }

    /// Whether `pool` has the spec's name, is in its cluster and has its mark, or stands in for it.
    pub(crate) fn describes(&self, pool: &ObservedPool) -> bool {
        let has_mark = self.name_prefix().is_some() && self.name_prefix() == pool.name_prefix();
        pool.id() == self.id()
            || (has_mark && pool.id().cluster_id() == self.id().cluster_id())
            || crate::replace::stands_in_for(pool, self)
    }

    /// Whether it has a field that v1 of GKE's API lacks.
    pub(crate) fn needs_beta(&self) -> bool {
        !json::at(self.as_json(), "config.hostMaintenancePolicy").is_null()
    }
}

impl ObservedPool {
    /// The [name prefix](NodePoolSpecBuilder::name_prefix) that the pool was made from, if any.
    pub fn name_prefix(&self) -> Option<&str> {
        json::at(self.as_json(), &prefix_mark_path()).as_str()
    }
}

fn prefix_mark_path() -> String {
    format!("config.metadata.{MARK_PREFIX}name-prefix")
}
