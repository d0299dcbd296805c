//! From an object to its manifest, by way of its namespace and the objects that it refers to.

use gcp_types::Diagnostics;
use serde_json::Value;

use super::claim::Target;
use super::names::is_object_name;
use super::object::{self, Object};
use super::refusal::Stop;
use super::server::{Lookup, Reader};
use crate::manifest::live::{self, Answers, Draft};
use crate::manifest::{Manifest, Reference};
use crate::{Reason, json};

const CLUSTER: &str = "ContainerCluster";

/// Each kind's service and plural, and the field of its status that has the value. A kind without
/// one gives only its name, so it need not be ready.
#[rustfmt::skip]
const KINDS: &[(&str, &str, &str, Option<&str>)] = &[
    (CLUSTER, "container", "containerclusters", None),
    ("ComputeNodeGroup", "compute", "computenodegroups", None),
    ("ComputeNetwork", "compute", "computenetworks", Some("selfLink")),
    ("ComputeSubnetwork", "compute", "computesubnetworks", Some("selfLink")),
    ("ComputeResourcePolicy", "compute", "computeresourcepolicies", Some("selfLink")),
    ("IAMServiceAccount", "iam", "iamserviceaccounts", Some("email")),
    ("KMSCryptoKey", "kms", "kmscryptokeys", Some("selfLink")),
    ("SecretManagerSecretVersion", "secretmanager", "secretmanagersecretversions", Some("name")),
];

pub(super) struct Resolved {
    pub(super) manifest: Manifest,
    pub(super) warnings: Diagnostics,
    /// The cluster's name, if it is that of a reference which the server cannot answer.
    pub(super) assumed_cluster: Option<String>,
}

impl Resolved {
    pub(super) fn target(&self) -> Target {
        Target::of(self.manifest.spec())
    }
}

pub(super) async fn whole(reader: &Reader, object: &Object) -> Result<Resolved, Stop> {
    resolve(reader, Draft::whole(&object.0)).await
}

/// Only which pool the object names.
pub(super) async fn naming(reader: &Reader, object: &Object) -> Result<Resolved, Stop> {
    resolve(reader, Draft::naming(&object.0)).await
}

async fn resolve(reader: &Reader, draft: Draft) -> Result<Resolved, Stop> {
    let project = match draft.project() {
        Some(project) => project.to_owned(),
        None => {
            let namespace = reader.namespace(draft.namespace()).await?;
            let annotated = live::annotated_project(&namespace);
            annotated.unwrap_or(draft.namespace()).to_owned()
        }
    };
    let mut answers = Answers {
        project: Some(project),
        ..Answers::default()
    };
    let mut assumed_cluster = None;
    for reference in draft.references() {
        let (lookup, field) = fetch(reader, &reference).await?;
        if reference.kind() == CLUSTER {
            match &lookup {
                Lookup::Found(cluster) => {
                    answers.cluster_location =
                        cluster["spec"]["location"].as_str().map(str::to_owned);
                }
                _ => assumed_cluster = Some(reference.name().to_owned()),
            }
        }
        let value = answer(reference.name(), &lookup, field)
            .map_err(|(reason, problem)| refuse(reason, &reference, &problem))?;
        answers.references.insert(reference, value);
    }
    let (manifest, warnings) = draft.finish(answers)?;
    Ok(Resolved {
        manifest,
        warnings,
        assumed_cluster,
    })
}

/// The object, and the field of its status to read.
async fn fetch(
    reader: &Reader,
    reference: &Reference,
) -> Result<(Lookup, Option<&'static str>), Stop> {
    let invalid = |problem: &str| refuse(Reason::DependencyInvalid, reference, problem);
    let (namespace, name) = (reference.namespace().unwrap_or_default(), reference.name());
    // Both become part of a URL.
    if !is_object_name(namespace) || !is_object_name(name) {
        return Err(invalid(
            "is not a valid name; a name in Google Cloud belongs in `external`",
        ));
    }
    let row = KINDS.iter().find(|(kind, ..)| *kind == reference.kind());
    let &(kind, service, plural, field) = row.ok_or_else(|| invalid("is of an unknown kind"))?;
    let kind = object::resource(service, kind, plural);
    Ok((reader.get(&kind, namespace, name).await?, field))
}

/// What a reference stands for, or why that is not known.
fn answer(name: &str, lookup: &Lookup, field: Option<&str>) -> Result<String, (Reason, String)> {
    let not_found = |problem: &str| Err((Reason::DependencyNotFound, problem.to_owned()));
    match lookup {
        Lookup::Found(object) => value_of(object, field).ok_or_else(|| {
            let problem = format!("has no status.{} yet", field.unwrap_or_default());
            (Reason::DependencyNotReady, problem)
        }),
        // It may yet come, with a `resourceID` that is not its name.
        Lookup::Absent => not_found("does not exist; create it, or use `external`"),
        // Without the rest of Config Connector, a name can only be the one in Google Cloud.
        Lookup::UnknownKind if field.is_none() => Ok(name.to_owned()),
        Lookup::UnknownKind => not_found("is of a kind that is not installed; use `external`"),
    }
}

fn value_of(object: &Value, status_field: Option<&str>) -> Option<String> {
    let candidates = match status_field {
        Some(field) => vec![&object["status"][field]],
        None => vec![&object["spec"]["resourceID"], &object["metadata"]["name"]],
    };
    let mut texts = candidates.into_iter().map(json::text);
    texts.find(|text| !text.is_empty()).map(str::to_owned)
}

fn refuse(reason: Reason, reference: &Reference, problem: &str) -> Stop {
    let (kind, name) = (reference.kind(), reference.name());
    let namespace = reference.namespace().unwrap_or_default();
    Stop::Refused(reason, format!("the {kind} {namespace}/{name} {problem}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_stands_for_itself_only_where_its_kind_is_not_installed() {
        let ask = |lookup, field| answer("main", &lookup, field).map_err(|(reason, _)| reason);
        assert_eq!(ask(Lookup::UnknownKind, None), Ok("main".into()));
        assert_eq!(ask(Lookup::Absent, None), Err(Reason::DependencyNotFound));
        assert_eq!(
            ask(Lookup::UnknownKind, Some("email")),
            Err(Reason::DependencyNotFound)
        );
        assert_eq!(
            ask(Lookup::Found(json!({})), Some("email")),
            Err(Reason::DependencyNotReady)
        );
    }

    #[test]
    fn a_name_needs_no_status_but_a_link_does() {
        let mut object = json!({"metadata": {"name": "main"}, "spec": {}});
        assert_eq!(value_of(&object, None).unwrap(), "main");
        assert_eq!(value_of(&object, Some("selfLink")), None);

        object["spec"]["resourceID"] = "real".into();
        object["status"]["selfLink"] = "link".into();
        assert_eq!(value_of(&object, None).unwrap(), "real");
        assert_eq!(value_of(&object, Some("selfLink")).unwrap(), "link");
    }
}
