//! From files to manifests, in one pass that finds every problem.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gcp_types::{Diagnostic, DiagnosticCode, Diagnostics, Input, Location, ProjectId, Severity};

use super::object::{self, Object};
use super::references::Surroundings;
use super::source::{self, Source};
use super::{Manifest, Resolver, kinds, pool};
use crate::{NodePoolSpec, PoolId};

/// The node pools in a set of files. There is at least one, and no two are the same pool.
#[derive(Clone, Debug)]
pub struct Manifests {
    pools: Vec<Manifest>,
    warnings: Diagnostics,
}

#[bon::bon]
impl Manifests {
    #[builder(
        builder_type(name = ManifestsBuilder, vis = "pub", doc {
            /// The files to load and the defaults for them. [`Manifests::builder`] makes one.
        }),
        start_fn(name = builder, vis = "pub", doc {
            /// Starts with no files. Add them with [`ManifestsBuilder::path`] and [`ManifestsBuilder::text`].
        }),
        finish_fn(name = load, vis = "pub", doc {
            /// Reads every `ContainerNodePool`. Objects of other kinds only answer references.
            ///
            /// It uses no network. It reads paths with blocking calls, so a service gives it text
            /// or runs it in `spawn_blocking`.
            ///
            /// # Errors
            ///
            /// If there is any error: every error and warning, each with its file, line and path.
            /// A file may have up to 16 MiB, nest 64 deep, and gain 16 MiB through its aliases.
        }),
    )]
    fn read(
        #[builder(field)] sources: Vec<Source>,
        #[builder(field)] resolver: Option<Box<dyn Resolver>>,
        /// The project of a manifest that has no `project-id` annotation, nor a `Namespace` with
        /// one among the files. Without it, the namespace's name is the project.
        #[builder(into)]
        project: Option<Input<ProjectId>>,
        /// The location of a pool that has none, nor a `ContainerCluster` among the files.
        #[builder(into)]
        location: Option<Input<Location>>,
    ) -> Result<Self, Diagnostics> {
        let mut problems = Diagnostics::new();
        let project = project.and_then(|project| problems.take("project", project));
        let location = location.and_then(|location| problems.take("location", location));
        // Without them, each manifest would only add that its own is missing.
        let mut problems = problems.finish(|| Some(Diagnostics::new()))?;

        let only_source = match sources.as_slice() {
            [Source::Path(name) | Source::Text { name, .. }] => Some(name.clone()),
            _ => None,
        };
        let mut objects = Vec::new();
        for file in source::read(sources, &mut problems) {
            objects.extend(object::read(file, &mut problems));
        }
        let project = project.as_ref().map(ProjectId::as_str);
        let around = Surroundings::new(&objects, resolver.as_deref(), project);

        let mut pools = Vec::new();
        let mut owners = BTreeMap::new();
        for object in &objects {
            let mut found = Diagnostics::new();
            if kinds::is_pool(object, &mut found)
                && let Some(manifest) = pool::read(object, &around, location.as_ref(), &mut found)
            {
                claim(manifest.spec().id(), object, &mut owners, &mut found);
                pools.push(manifest);
            }
            problems.extend(object.place(found));
        }
        if pools.is_empty() && !problems.has_errors() {
            let problem = no_pools(&objects);
            problems.push(match only_source {
                Some(name) => problem.in_file(name, None),
                None => problem,
            });
        }
        let warnings = problems.clone();
        problems.finish(|| Some(Self { pools, warnings }))
    }

    /// The pools, in the order of the files.
    pub fn pools(&self) -> &[Manifest] {
        &self.pools
    }

    /// Each pool's spec, in the same order, as [`NodePools::plan_all`](crate::NodePools::plan_all)
    /// takes them.
    pub fn specs(&self) -> Vec<NodePoolSpec> {
        self.pools.iter().map(|pool| pool.spec().clone()).collect()
    }

    /// What was assumed or passed over. Show these to the files' author.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }
}

impl<S: manifests_builder::State> ManifestsBuilder<S> {
    /// Adds a file, or a folder's `.yaml`, `.yml` and `.json` files at any depth. Hidden files and
    /// folders are passed over.
    pub fn path(self, path: impl Into<PathBuf>) -> Self {
        self.paths([path])
    }

    /// Adds several files or folders.
    pub fn paths(mut self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let paths = paths.into_iter().map(|path| Source::Path(path.into()));
        self.sources.extend(paths);
        self
    }

    /// Adds YAML or JSON from memory, as text or as a file's bytes. Diagnostics call it `name`.
    pub fn text(mut self, name: impl Into<PathBuf>, text: impl AsRef<[u8]>) -> Self {
        self.sources.push(Source::Text {
            name: name.into(),
            bytes: text.as_ref().to_vec(),
        });
        self
    }

    /// Sets what answers the references that the files do not.
    pub fn resolver(mut self, resolver: impl Resolver + 'static) -> Self {
        self.resolver = Some(Box::new(resolver));
        self
    }
}

/// Two manifests for one pool would undo each other on every apply.
fn claim<'a>(
    pool: &PoolId,
    object: &'a Object,
    owners: &mut BTreeMap<PoolId, &'a Object>,
    problems: &mut Diagnostics,
) {
    let first = *owners.entry(pool.clone()).or_insert(object);
    if !std::ptr::eq(first, object) {
        let (file, line) = (first.origin.file.display(), first.line_of("metadata.name"));
        let message = format!("{pool} already has a manifest at {file}:{line}; keep one of them");
        problems.invalid("metadata.name", message);
    }
}

fn no_pools(objects: &[Object]) -> Diagnostic {
    let mut kinds: Vec<&str> = objects.iter().map(Object::kind).collect();
    kinds.retain(|kind| !kind.is_empty());
    kinds.sort_unstable();
    kinds.dedup();
    let message = match kinds.as_slice() {
        [] => "found no ContainerNodePool, nor any other object".to_owned(),
        _ => format!("found no ContainerNodePool, only {}", kinds.join(", ")),
    };
    Diagnostic::new(Severity::Error, DiagnosticCode::MissingValue, "", message)
}
