//! Which pool an object holds.
//!
//! It is written down before the first write to the cloud, so that deleting the object needs
//! neither a valid spec nor the objects that it refers to. Its author can edit it, so a claim
//! counts only within the tenant's projects.

use gcp_types::Result;
use gcp_types::internal::FormatVersion;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::object::Object;
use crate::manifest::live::CLAIM;
use crate::spec::stem;
use crate::{NodePoolSpec, PoolId, replace};

/// A pool, as a spec names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Target {
    pub(super) pool: PoolId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name_prefix: Option<String>,
}

impl Target {
    pub(super) fn of(spec: &NodePoolSpec) -> Self {
        Self {
            pool: spec.id().clone(),
            name_prefix: spec.name_prefix().map(str::to_owned),
        }
    }

    /// A spec that names the pool and asks nothing of it.
    pub(super) fn spec(&self) -> Result<NodePoolSpec> {
        let in_cluster = NodePoolSpec::builder()
            .project(self.pool.project().as_str())
            .location(self.pool.location().as_str())
            .cluster(self.pool.cluster().as_str());
        Ok(match &self.name_prefix {
            Some(prefix) => in_cluster.name_prefix(prefix).build()?,
            None => in_cluster.name(self.pool.name().as_str()).build()?,
        })
    }

    /// Whether the two could ever mean one pool.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.covers(&other.pool) || other.covers(&self.pool)
    }

    pub(super) fn covers(&self, pool: &PoolId) -> bool {
        self.pool.cluster_id() == pool.cluster_id() && self.may_be_named(pool.name().as_str())
    }

    /// Whether an object with this name or name prefix is worth a closer look.
    pub(super) fn resembles(&self, name: &str) -> bool {
        self.may_be_named(name) || self.pool.name().as_str().starts_with(name)
    }

    /// It may have its own name, one made from its prefix, or that of the pool that stands in for it.
    fn may_be_named(&self, name: &str) -> bool {
        let own = self.pool.name();
        name == own.as_str()
            || match &self.name_prefix {
                Some(prefix) => stem(name) == Some(prefix),
                None => replace::interim_name(own).is_ok_and(|interim| interim.as_str() == name),
            }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Claim {
    format_version: FormatVersion,
    /// A copy of an object has its annotations, and must not inherit its pool.
    uid: String,
    #[serde(flatten)]
    pub(super) target: Target,
    /// The label selector of the controller that holds the finalizer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) shard: Option<String>,
}

impl Claim {
    pub(super) fn new(object: &Object, target: Target, shard: Option<String>) -> Self {
        Self {
            format_version: FormatVersion,
            uid: object.uid().to_owned(),
            target,
            shard,
        }
    }

    /// The object's own claim. The error is a message.
    pub(super) fn read(object: &Object) -> Result<Option<Self>, String> {
        let Some(text) = object.annotation(CLAIM) else {
            return Ok(None);
        };
        let claim: Self = serde_json::from_str(text).map_err(|cause| {
            format!(
                "cannot read the annotation {CLAIM}: {cause}; remove it to claim the pool afresh"
            )
        })?;
        Ok(Some(claim).filter(|claim| claim.uid == object.uid()))
    }

    pub(super) fn of(object: &Object) -> Option<Self> {
        Self::read(object).ok().flatten()
    }

    pub(super) fn to_annotation(&self) -> String {
        json!(self).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLUSTER: &str = "projects/acme-prod/locations/us-central1/clusters/main";

    fn target(name: &str, prefix: Option<&str>) -> Target {
        Target {
            pool: format!("{CLUSTER}/nodePools/{name}").parse().unwrap(),
            name_prefix: prefix.map(str::to_owned),
        }
    }

    fn object(uid: &str, claim: &str) -> Object {
        Object(json!({"metadata": {"uid": uid, "annotations": {CLAIM: claim}}}))
    }

    #[test]
    fn the_first_format_is_read_and_only_by_its_own_object() {
        let stored = format!(
            r#"{{"formatVersion":1,"uid":"u1","pool":"{CLUSTER}/nodePools/web","shard":"a=b"}}"#
        );
        let own = object("u1", &stored);
        let claim = Claim::new(&own, target("web", None), Some("a=b".into()));

        assert_eq!(Claim::of(&own).as_ref(), Some(&claim));
        assert_eq!(
            Claim::of(&object("u1", &claim.to_annotation())),
            Some(claim)
        );
        assert_eq!(Claim::read(&object("copy", &stored)), Ok(None));
        assert!(Claim::read(&object("u1", &stored.replace(":1,", ":99,"))).is_err());
    }

    #[test]
    fn a_prefix_covers_the_names_that_it_can_generate() {
        let prefixed = Target::of(&target("any", Some("web-")).spec().unwrap());
        assert_eq!(Target::of(&prefixed.spec().unwrap()), prefixed);
        assert!(prefixed.resembles("web-"));

        for (name, overlaps) in [
            ("web-0123abcd", true),
            ("web-frontend", false),
            ("web", false),
        ] {
            assert_eq!(prefixed.overlaps(&target(name, None)), overlaps, "{name}");
            assert_eq!(target(name, None).overlaps(&prefixed), overlaps, "{name}");
        }
    }

    #[test]
    fn a_fixed_name_covers_the_pool_that_stands_in_for_it() {
        let web = target("web", None);
        let interim = replace::interim_name(web.pool.name()).unwrap();
        assert!(target(interim.as_str(), None).overlaps(&web));
        assert!(!target("web-tmp-00000000", None).overlaps(&web));
    }

    #[test]
    fn one_name_in_two_clusters_is_two_pools() {
        let mut elsewhere = target("web", None);
        assert!(elsewhere.overlaps(&target("web", None)));
        elsewhere.pool = format!("{CLUSTER}2/nodePools/web").parse().unwrap();
        assert!(!elsewhere.overlaps(&target("web", None)));
    }
}
