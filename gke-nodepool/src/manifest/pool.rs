//! From one `ContainerNodePool` object to its manifest.

use gcp_types::{Diagnostic, DiagnosticCode, Diagnostics, Location, Severity};

use super::annotations::{self, Annotations};
use super::convert::{self, PROJECT_ID, Place};
use super::object::Object;
use super::references::Surroundings;
use super::{Manifest, Reference, copied, kinds, placeholders, spelling};

/// Lets the rest of a manifest be checked once its project has been refused.
const STAND_IN_PROJECT: &str = "unknown-project";

pub(super) fn read<'a>(
    object: &'a Object,
    around: &Surroundings<'a>,
    default_location: Option<&Location>,
    problems: &mut Diagnostics,
) -> Option<Manifest> {
    if kinds::is_patch(&object.value, problems) {
        return None;
    }
    placeholders::check(object, problems);

    let mut found = Diagnostics::new();
    let mut value = object.value.clone();
    kinds::check_envelope(&value, &mut found);
    let annotations = Annotations::read(&value, &mut found);
    copied::remove(&mut value, &mut found);
    spelling::normalise(&mut value);

    let project = project(object, around, &mut found).unwrap_or(STAND_IN_PROJECT);
    let place = Place {
        project: Some(project.to_owned()),
        location: location(object, around, &mut found)
            .or(default_location.map(Location::as_str))
            .map(str::to_owned),
    };
    let mut assumptions = Diagnostics::new();
    let mut resolve = |asked: &convert::Reference| {
        let namespace = asked.namespace.as_deref().or(object.namespace());
        let reference = Reference {
            kind: asked.kind.to_owned(),
            name: asked.name.clone(),
            namespace: namespace.map(str::to_owned),
        };
        let project = asked.project.as_deref().unwrap_or(project);
        around.resolve(&reference, &asked.path, project, &mut assumptions)
    };
    let spec = convert::to_spec(&value, &place, &mut resolve, &mut found);

    for problem in found.into_iter().chain(assumptions) {
        if !problems.iter().any(|cause| explains(cause, &problem)) {
            problems.push(placeholders::blame_setter(object, problem));
        }
    }
    Some(Manifest {
        spec: spec.filter(|_| !problems.has_errors())?,
        annotations,
        place: Some((object.origin.file.clone(), object.line_of(""))),
    })
}

/// Whether `later` only repeats an error on the same field, or on the reference around it.
fn explains(cause: &Diagnostic, later: &Diagnostic) -> bool {
    let below = cause.path().strip_prefix(later.path());
    let is_same_field =
        below.is_some_and(|below| below.is_empty() || later.path().ends_with("Ref"));
    cause.severity() == Severity::Error && is_same_field
}

fn project<'a>(
    object: &'a Object,
    around: &Surroundings<'a>,
    problems: &mut Diagnostics,
) -> Option<&'a str> {
    let cluster = object.text_at("spec.clusterRef.external");
    if let Some((_, rest)) = cluster.and_then(|cluster| cluster.split_once("projects/")) {
        return rest.split('/').next();
    }
    let annotation = annotations::path(PROJECT_ID);
    let advice = format!("set the annotation {PROJECT_ID}, or give a default project");
    let (path, project) = match (around.stated_project(object), object.namespace()) {
        (Some(project), _) => (annotation.as_str(), project),
        (None, Some(namespace)) => ("metadata.namespace", namespace),
        (None, None) => {
            let message = format!("the pool has no project; {advice}");
            problems.error(&annotation, DiagnosticCode::MissingValue, message);
            return None;
        }
    };
    let is_namespace = path != annotation;
    match project.parse::<gcp_types::ProjectId>() {
        Ok(_) if is_namespace => {
            let message = format!("the project is taken to be {project}; if it is not, {advice}");
            problems.warning(path, DiagnosticCode::MissingValue, message);
        }
        Ok(_) => {}
        Err(invalid) => {
            problems.invalid(path, format!("{invalid}; {advice}"));
            return None;
        }
    }
    Some(project)
}

/// The location of the pool's cluster, if that is among the files.
fn location<'a>(
    object: &Object,
    around: &Surroundings<'a>,
    problems: &mut Diagnostics,
) -> Option<&'a str> {
    let cluster = around.follow(object, "spec.clusterRef", "ContainerCluster")?;
    let theirs = cluster.text_at("spec.location")?;
    if object
        .text_at("spec.location")
        .is_some_and(|ours| ours != theirs)
    {
        let message = format!(
            "the ContainerCluster {:?} is in {theirs}, and a pool's location is its cluster's; \
             nodeLocations chooses the nodes' zones",
            cluster.name()
        );
        problems.warning("spec.location", DiagnosticCode::InvalidValue, message);
    }
    Some(theirs)
}
