//! A `ContainerNodePool` as an API server holds it, for the controller.

use std::collections::HashMap;

use gcp_types::{Diagnostics, Severity};
use serde_json::{Value, json};

use super::annotations::{self, Annotations, STATE_INTO_SPEC};
pub(crate) use super::annotations::{CLAIM, MEMORY};
use super::convert::{self, PROJECT_ID, Place};
pub(crate) use super::copied::LAST_APPLIED;
use super::{Manifest, Reference, copied};
use crate::{DeletionPolicy, json};

/// The fields of `spec` that say which pool is meant.
pub(crate) const NAMING_FIELDS: &[&str] = &["clusterRef", "location", "namePrefix", "resourceID"];

/// What other objects say about a pool.
#[derive(Debug, Default)]
pub(crate) struct Answers {
    pub(crate) project: Option<String>,
    pub(crate) cluster_location: Option<String>,
    pub(crate) references: HashMap<Reference, String>,
}

/// An object whose references are yet to be answered.
#[derive(Debug)]
pub(crate) struct Draft {
    object: Value,
    problems: Diagnostics,
}

impl Draft {
    pub(crate) fn whole(object: &Value) -> Self {
        let mut object = object.clone();
        // Without this, a field that `kubectl patch` added would pass for a copied one.
        let managers = json::items(&object["metadata"]["managedFields"]);
        let was_theirs = managers.iter().any(|m| m["manager"] == copied::CONTROLLER);
        if !was_theirs && annotations::get(&object, STATE_INTO_SPEC).is_none() {
            object["metadata"]["annotations"][STATE_INTO_SPEC] = "absent".into();
        }
        let mut problems = Diagnostics::new();
        copied::remove(&mut object, &mut problems);
        Self { object, problems }
    }

    /// Only what names the pool, which can be read even if the rest is invalid.
    pub(crate) fn naming(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let mut object = json!({
            "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]},
            "spec": json::without(&object["spec"], |key| !NAMING_FIELDS.contains(&key)),
        });
        if let Some(project) = metadata["annotations"].get(PROJECT_ID) {
            object["metadata"]["annotations"][PROJECT_ID] = project.clone();
        }
        let problems = Diagnostics::new();
        Self { object, problems }
    }

    pub(crate) fn namespace(&self) -> &str {
        json::text(&self.object["metadata"]["namespace"])
    }

    /// The project, unless it is left to the namespace.
    pub(crate) fn project(&self) -> Option<&str> {
        let cluster = json::text(&self.object["spec"]["clusterRef"]["external"]);
        let in_path = cluster.split_once("projects/");
        let in_path = in_path.and_then(|(_, rest)| rest.split('/').next());
        in_path.or_else(|| annotated_project(&self.object))
    }

    /// The references by name, each once.
    pub(crate) fn references(&self) -> Vec<Reference> {
        let mut all = Vec::new();
        let mut note = |asked: &convert::Reference| {
            let reference = self.reference(asked);
            if !all.contains(&reference) {
                all.push(reference);
            }
            Err(String::new())
        };
        let (nowhere, mut unheard) = (Place::default(), Diagnostics::new());
        convert::to_spec(&self.object, &nowhere, &mut note, &mut unheard);
        all
    }

    /// The manifest and its warnings.
    pub(crate) fn finish(&self, answers: Answers) -> Result<(Manifest, Diagnostics), Diagnostics> {
        let mut problems = self.problems.clone();
        let annotations = Annotations::read(&self.object, &mut problems);
        let place = Place {
            project: answers.project,
            location: answers.cluster_location,
        };
        let mut resolve = |asked: &convert::Reference| {
            let answer = answers.references.get(&self.reference(asked)).cloned();
            answer.ok_or_else(|| format!("the {} {:?} is unknown", asked.kind, asked.name))
        };
        let spec = convert::to_spec(&self.object, &place, &mut resolve, &mut problems);
        let warnings = problems.clone();
        problems.finish(|| {
            let manifest = Manifest {
                spec: spec?,
                annotations,
                place: None,
            };
            Some((manifest, warnings))
        })
    }

    fn reference(&self, asked: &convert::Reference) -> Reference {
        let namespace = asked.namespace.as_deref().filter(|name| !name.is_empty());
        Reference {
            kind: asked.kind.to_owned(),
            name: asked.name.clone(),
            namespace: Some(namespace.unwrap_or(self.namespace()).to_owned()),
        }
    }
}

/// The `project-id` annotation of a pool or a namespace.
pub(crate) fn annotated_project(object: &Value) -> Option<&str> {
    annotations::get(object, PROJECT_ID)
}

pub(crate) fn is_observer(object: &Value) -> bool {
    Annotations::read(object, &mut Diagnostics::new()).observe_only
}

/// What becomes of a deleted object's pool. It fails if a wish to keep the pool may be misspelt.
pub(crate) fn deletion_policy(object: &Value) -> Result<DeletionPolicy, Diagnostics> {
    let mut problems = Diagnostics::new();
    let policy = Annotations::read(object, &mut problems).fate();
    let doubts = problems.into_iter().filter(|problem| {
        policy == DeletionPolicy::Delete
            && problem.severity() == Severity::Error
            && annotations::bears_on_deletion(problem.path())
    });
    doubts.collect::<Diagnostics>().finish(|| Some(policy))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(annotations: Value) -> Value {
        json!({
            "metadata": {"name": "web", "namespace": "team", "uid": "1", "annotations": annotations},
            "spec": {"location": "us-central1-a", "clusterRef": {"external": "demo"}, "nodeCount": 2},
        })
    }

    fn finish(draft: &Draft) -> Result<Manifest, Diagnostics> {
        let answers = Answers {
            project: Some("acme-prod".into()),
            ..Answers::default()
        };
        Ok(draft.finish(answers)?.0)
    }

    #[test]
    fn a_patched_in_field_counts_unless_config_connector_may_have_copied_it() {
        let mut pool = object(json!({LAST_APPLIED: r#"{"spec": {}}"#}));
        let count = |pool: &Value| finish(&Draft::whole(pool)).unwrap().spec().node_count();
        assert_eq!(count(&pool), Some(2));

        pool["metadata"]["managedFields"] = json!([{"manager": copied::CONTROLLER}]);
        assert_eq!(count(&pool), None);
    }

    #[test]
    fn an_invalid_object_still_names_its_pool() {
        let mut pool = object(json!({"gke-nodepool/allow": "anything"}));
        pool["spec"]["nodeCount"] = (-1).into();

        assert_eq!(finish(&Draft::whole(&pool)).unwrap_err().len(), 2);
        assert_eq!(
            finish(&Draft::naming(&pool))
                .unwrap()
                .spec()
                .id()
                .to_string(),
            "projects/acme-prod/locations/us-central1-a/clusters/demo/nodePools/web"
        );
    }

    #[test]
    fn references_are_listed_with_their_namespaces() {
        let mut pool = object(Value::Null);
        pool["spec"]["clusterRef"] = json!({"name": "main", "namespace": "infra"});
        pool["spec"]["nodeConfig"] = json!({"serviceAccountRef": {"name": "nodes"}});

        let all = Draft::whole(&pool).references();
        let all: Vec<_> = all
            .iter()
            .map(|r| (r.kind(), r.namespace(), r.name()))
            .collect();
        assert_eq!(
            all,
            [
                ("ContainerCluster", Some("infra"), "main"),
                ("IAMServiceAccount", Some("team"), "nodes")
            ]
        );
    }

    #[test]
    fn only_a_doubt_about_keeping_the_pool_holds_a_deletion() {
        use DeletionPolicy::{Abandon, Delete};
        const POLICY: &str = "cnrm.cloud.google.com/deletion-policy";
        for (annotations, expected) in [
            (json!({}), Some(Delete)),
            (json!({"gke-nodepool/allow": "all"}), Some(Delete)),
            (
                json!({POLICY: "abandon", "gke-nodepool/x": ""}),
                Some(Abandon),
            ),
            (json!({"gke-nodepool/observe-only": "true"}), Some(Abandon)),
            (json!({POLICY: "Abandon"}), None),
            (
                json!({"cnrm.cloud.google.com/deletion-polcy": "abandon"}),
                None,
            ),
            (json!({"gke-nodepool/observe-only": "yes"}), None),
            (json!({"gke-nodepool/observe": "true"}), None),
        ] {
            let policy = deletion_policy(&object(annotations.clone()));
            assert_eq!(policy.ok(), expected, "{annotations}");
        }
    }
}
