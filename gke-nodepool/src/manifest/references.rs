//! What a reference by `name` stands for.

use std::collections::BTreeMap;
use std::error::Error;

use gcp_types::{DiagnosticCode, Diagnostics};

use super::annotations;
use super::convert::PROJECT_ID;
use super::object::Object;

/// A reference by `name` to another Config Connector object, such as a `serviceAccountRef`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) namespace: Option<String>,
}

impl Reference {
    /// The other object's kind, such as `IAMServiceAccount`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The other object's `metadata.name`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The reference's namespace, or else the pool's.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }
}

/// Answers the references that the loaded files do not.
///
/// It is called while loading, so an implementation looks in what it has already fetched.
pub trait Resolver: Send + Sync {
    /// What would stand in the reference's `external` field, or `None` if the object is unknown.
    ///
    /// # Errors
    ///
    /// An error becomes a diagnostic at the reference's line.
    fn resolve(
        &self,
        reference: &Reference,
    ) -> Result<Option<String>, Box<dyn Error + Send + Sync>>;
}

/// The objects of one kind and name, by namespace.
type Namesakes<'a> = BTreeMap<Option<&'a str>, Vec<&'a Object>>;

/// Everything that a pool's manifest may lean on.
pub(super) struct Surroundings<'a> {
    objects: BTreeMap<(&'a str, &'a str), Namesakes<'a>>,
    resolver: Option<&'a dyn Resolver>,
    default_project: Option<&'a str>,
}

impl<'a> Surroundings<'a> {
    pub(super) fn new(
        all: &'a [Object],
        resolver: Option<&'a dyn Resolver>,
        default_project: Option<&'a str>,
    ) -> Self {
        let mut objects = BTreeMap::<_, Namesakes<'a>>::new();
        for object in all {
            let key = (object.kind(), object.name());
            let named = objects.entry(key).or_default();
            named.entry(object.namespace()).or_default().push(object);
        }
        Self {
            objects,
            resolver,
            default_project,
        }
    }

    /// The project that an annotation or the caller gives. The caller's stands in for the
    /// annotation of a namespace that is not among the files.
    pub(super) fn stated_project(&self, object: &'a Object) -> Option<&'a str> {
        let of_namespace = || {
            let namespace = self.find("Namespace", object.namespace()?, None)?;
            annotations::get(&namespace.value, PROJECT_ID)
        };
        annotations::get(&object.value, PROJECT_ID)
            .or_else(of_namespace)
            .or(self.default_project)
    }

    /// The object that the reference at `path` names, if it is among the files.
    pub(super) fn follow(&self, from: &Object, path: &str, kind: &str) -> Option<&'a Object> {
        let name = from.text_at(&format!("{path}.name"))?;
        let namespace = from.text_at(&format!("{path}.namespace"));
        self.find(kind, name, namespace.or(from.namespace()))
    }

    /// The value of the reference at `path`, in a pool of `project`. The error is a message.
    pub(super) fn resolve(
        &self,
        reference: &Reference,
        path: &str,
        project: &str,
        warnings: &mut Diagnostics,
    ) -> Result<String, String> {
        let Reference { kind, name, .. } = reference;
        let object = self.find(kind, name, reference.namespace());
        if let Some(value) = object.and_then(|object| self.value_of(object, project)) {
            return Ok(value);
        }
        if let Some(resolver) = self.resolver {
            let answer = resolver.resolve(reference);
            let failed = |cause| format!("cannot resolve the {kind} {name:?}: {cause}");
            if let Some(value) = answer.map_err(failed)? {
                return Ok(value);
            }
        }
        let absent = format!("no {kind} named {name:?} is among the manifests");
        let value = match kind.as_str() {
            "ContainerCluster" | "ComputeNodeGroup" => name.clone(),
            "IAMServiceAccount" if name.contains('@') => name.clone(),
            "IAMServiceAccount" => email(name, project),
            _ if object.is_some() => {
                return Err(format!(
                    "the manifest of the {kind} {name:?} does not tell its full name; give that \
                     as `external`"
                ));
            }
            _ => {
                return Err(format!(
                    "{absent}; add it, or give its full name as `external`"
                ));
            }
        };
        let message = format!("{absent}, so it is taken to be {value}");
        warnings.warning(path, DiagnosticCode::MissingValue, message);
        Ok(value)
    }

    /// An object without a namespace is in whichever one the files are applied to.
    fn find(&self, kind: &str, name: &str, namespace: Option<&str>) -> Option<&'a Object> {
        let named = self.objects.get(&(kind, name))?;
        if let Some(found) = named.get(&namespace).or(named.get(&None)) {
            return found.first().copied();
        }
        let mut all = named.values().flatten();
        let only = all.next().filter(|_| all.next().is_none());
        only.filter(|_| namespace.is_none()).copied()
    }

    /// What the object's status says, or else what it will say once the object exists.
    fn value_of(&self, object: &'a Object, pool_project: &str) -> Option<String> {
        let reported = match object.kind() {
            "ContainerCluster" | "ComputeNodeGroup" => None,
            "IAMServiceAccount" => object.text_at("status.email"),
            "SecretManagerSecretVersion" => object.text_at("status.name"),
            _ => object.text_at("status.selfLink"),
        };
        if let Some(reported) = reported {
            return Some(reported.to_owned());
        }
        let id = object.text_at("spec.resourceID").unwrap_or(object.name());
        let project = self.stated_project(object).or(object.namespace());
        let project = project.unwrap_or(pool_project);
        let parent = |path: &str, kind: &str| match object.text_at(&format!("{path}.external")) {
            Some(external) => Some(external.to_owned()),
            None => self.value_of(self.follow(object, path, kind)?, pool_project),
        };
        let regional = |collection: &str| {
            let region = object.text_at("spec.region")?;
            Some(format!(
                "projects/{project}/regions/{region}/{collection}/{id}"
            ))
        };
        Some(match object.kind() {
            "ContainerCluster" | "ComputeNodeGroup" => id.to_owned(),
            "IAMServiceAccount" => email(id, project),
            "ComputeNetwork" => format!("projects/{project}/global/networks/{id}"),
            "ComputeSubnetwork" => regional("subnetworks")?,
            "ComputeResourcePolicy" => regional("resourcePolicies")?,
            "KMSKeyRing" => {
                let location = object.text_at("spec.location")?;
                format!("projects/{project}/locations/{location}/keyRings/{id}")
            }
            "KMSCryptoKey" => format!(
                "{}/cryptoKeys/{id}",
                parent("spec.keyRingRef", "KMSKeyRing")?
            ),
            "SecretManagerSecret" => format!("projects/{project}/secrets/{id}"),
            // Google numbers a secret's versions, so the object's name says nothing.
            "SecretManagerSecretVersion" => {
                let secret = parent("spec.secretRef", "SecretManagerSecret")?;
                format!("{secret}/versions/{}", object.text_at("spec.resourceID")?)
            }
            _ => return None,
        })
    }
}

fn email(account: &str, project: &str) -> String {
    match project.split_once(':') {
        Some((domain, project)) => format!("{account}@{project}.{domain}.iam.gserviceaccount.com"),
        None => format!("{account}@{project}.iam.gserviceaccount.com"),
    }
}
