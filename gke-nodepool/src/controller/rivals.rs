//! Which of the objects that name one pool may manage it.

use kube::ResourceExt;
use kube::api::DynamicObject;

use super::claim::{Claim, Target};
use super::object::{ALL_FINALIZERS, Object};
use super::refusal::Stop;
use super::resolve;
use super::term::Term;
use crate::manifest::live::{self, CLAIM};

impl Term {
    /// The object that has a better right to `target`: a claim beats none, and then age decides.
    pub(super) async fn rival(
        &self,
        object: &Object,
        target: &Target,
    ) -> Result<Option<Object>, Stop> {
        let holds = Claim::of(object).is_some_and(|claim| claim.target == *target);
        let cluster = target.pool.cluster_id().to_string();
        let candidates = self
            .store
            .state_filter(|other| may_name(other, target, &cluster));
        let mut others: Vec<Object> = (candidates.iter())
            .map(|other| Object::from(&**other))
            .filter(|other| {
                (other.namespace(), other.name()) != (object.namespace(), object.name())
            })
            // Such a one is done with its pool, and waits only for another's finalizer.
            .filter(|other| !other.is_deleted() || other.has_finalizer(ALL_FINALIZERS))
            .collect();
        others.sort_by(|a, b| a.seniority().cmp(&b.seniority()));
        for other in others {
            // Otherwise one tenant could block another's pool just by naming it.
            let tenant = self.tenants.of(other.namespace());
            if tenant.is_none_or(|tenant| tenant.pools_for(&target.pool).is_err()) {
                continue;
            }
            let is_older = other.seniority() < object.seniority();
            let prevails = match Claim::of(&other) {
                Some(claim) => claim.target.overlaps(target) && (is_older || !holds),
                None if holds || !is_older || live::is_observer(&other.0) => false,
                None => match resolve::naming(&self.writer.reader, &other).await {
                    Ok(named) => named.target().overlaps(target),
                    Err(Stop::Refused(..)) => false,
                    Err(interrupted) => return Err(interrupted),
                },
            };
            if prevails {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }
}

/// A cheap test that passes over nearly all objects.
fn may_name(other: &DynamicObject, target: &Target, cluster: &str) -> bool {
    let spec = &other.data["spec"];
    let name = spec["resourceID"].as_str().or(spec["namePrefix"].as_str());
    let name = name.or(other.metadata.name.as_deref());
    let external = spec["clusterRef"]["external"].as_str();
    let is_near = external.is_none_or(|text| text.contains(target.pool.cluster().as_str()));
    let claim = other.annotations().get(CLAIM);
    (is_near && name.is_some_and(|name| target.resembles(name)))
        || claim.is_some_and(|text| text.contains(cluster))
}

pub(super) fn conflict(rival: &Object, target: &Target) -> String {
    let (pool, namespace, name) = (&target.pool, rival.namespace(), rival.name());
    format!("{pool} belongs to the ContainerNodePool {namespace}/{name}")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::NodePoolSpec;
    use crate::controller::object::pools;

    #[test]
    fn an_object_is_looked_at_for_its_name_its_resource_id_its_prefix_or_its_claim() {
        let spec = NodePoolSpec::builder()
            .project("acme-prod")
            .location("us-central1")
            .cluster("main");
        let target = Target::of(&spec.name("web-0123abcd").build().unwrap());
        let cluster = target.pool.cluster_id().to_string();
        let object = |name: &str, spec: Value| {
            DynamicObject::new(name, &pools()).data(json!({"spec": spec}))
        };
        let mut renamed = object("batch", json!({}));
        renamed
            .annotations_mut()
            .insert(CLAIM.into(), json!(target).to_string());

        for (other, expected) in [
            (object("web-0123abcd", json!({})), true),
            (object("batch", json!({"resourceID": "web-0123abcd"})), true),
            (object("batch", json!({"namePrefix": "web-"})), true),
            (renamed, true),
            (object("batch", json!({})), false),
            (
                object("web-0123abcd", json!({"clusterRef": {"external": "other"}})),
                false,
            ),
            (
                object("web-0123abcd", json!({"resourceID": "batch"})),
                false,
            ),
        ] {
            assert_eq!(may_name(&other, &target, &cluster), expected, "{other:?}");
        }
    }
}
