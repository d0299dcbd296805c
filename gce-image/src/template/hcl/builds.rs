//! `source` and `build` blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gcp_types::DiagnosticCode;

use super::component::{Step, Target};
use super::pass::{Instance, Pass};
use super::schema::is_first;
use super::scope::Scope;
use super::tree::{Body, Node};
use crate::template::description::{BUILDER, Block, BuildDescription, Component, Selection};
use crate::template::place::{MOST_CANDIDATES, Place, suggestion};
use crate::template::value::Value;

struct Builds<'a, 'p> {
    selection: &'a Selection,
    pass: &'a mut Pass<'p>,
    /// By `TYPE.NAME`.
    sources: BTreeMap<String, Instance>,
    /// Whether a `dynamic` block may yet add to them.
    awaits_sources: bool,
}

/// A build's mention of a source.
struct Use {
    target: Target,
    declaration: Instance,
    /// The build's own `source` block.
    additions: Option<Instance>,
}

/// A build's blocks, with `dynamic` expanded.
#[derive(Default)]
struct Steps {
    provisioners: Vec<Instance>,
    error_cleanup: Vec<Instance>,
    post_processors: Vec<Vec<Instance>>,
}

/// Describes the selected builds.
pub(super) fn describe(
    template: &Body,
    scope: &Scope,
    selection: &Selection,
    pass: &mut Pass<'_>,
) -> Vec<BuildDescription> {
    let mut builds = Builds {
        selection,
        pass,
        sources: BTreeMap::new(),
        awaits_sources: false,
    };
    builds.declare_sources(template, scope);
    let mut described = Vec::new();
    for node in template.blocks_of("build") {
        for build in builds.expand(node, scope) {
            described.extend(builds.build(&build));
        }
    }
    described
}

/// Warns of each `hcp_packer_registry` block of `body`.
pub(super) fn skip_registry(body: &Body, pass: &mut Pass<'_>) {
    let message = "hcp_packer_registry is skipped: nothing is published to HCP Packer";
    let blocks = body.blocks_of("hcp_packer_registry");
    (pass.problems).extend(blocks.map(|it| it.place.warning(DiagnosticCode::Unsupported, message)));
}

impl Builds<'_, '_> {
    /// What is not yet known is left for the evaluation after the data sources are read.
    fn expand(&mut self, node: &Node, scope: &Scope) -> Vec<Instance> {
        self.pass.expand(node, scope).unwrap_or_default()
    }

    fn declare_sources(&mut self, template: &Body, scope: &Scope) {
        let mut seen = BTreeMap::new();
        for node in template.blocks_of("source") {
            let sources = self.pass.expand(node, scope);
            self.awaits_sources |= sources.is_none();
            for source in sources.into_iter().flatten() {
                let address = source.labels.join(".");
                let name = format!("source.{address}");
                if is_first(&mut seen, &name, &source.place, self.pass.problems) {
                    self.sources.insert(address, source);
                }
            }
        }
    }

    fn build(&mut self, build: &Instance) -> Vec<BuildDescription> {
        let used_before = std::mem::take(&mut self.pass.used);
        let (mut uses, is_complete) = self.uses(build);
        uses.retain(|each| self.selection.includes(&[&each.target.full_name()]));
        let is_ours = uses.iter().any(|each| each.target.kind == BUILDER);
        let used: BTreeSet<_> = std::mem::replace(&mut self.pass.used, used_before);
        if is_ours || !is_complete {
            self.pass.used.extend(used);
        }
        let steps = match uses.first().filter(|_| is_ours) {
            Some(first) => self.steps(build, &first.target.build_name),
            None => Steps::default(),
        };
        let uses = uses.into_iter();
        uses.map(|each| self.describe(each, &steps)).collect()
    }

    /// Those that are known, and whether that is all of them.
    fn uses(&mut self, build: &Instance) -> (Vec<Use>, bool) {
        let Some(build_name) = self.pass.text(build, "name") else {
            return (Vec::new(), false);
        };
        let (listed, mut uses) = (build.body.get("sources"), Vec::new());
        let scope = named(&build.scope, &build_name);
        let references = self.pass.texts(listed, &scope, "sources");
        let mut is_complete = references.is_some();
        let place = listed.map_or(&build.place, |listed| &listed.place);
        for reference in references.iter().flatten() {
            uses.push(self.find(reference, place, &build_name));
        }
        for node in build.body.blocks_of("source") {
            let blocks = self.pass.expand(node, &scope);
            is_complete &= blocks.is_some();
            for block in blocks.into_iter().flatten() {
                uses.push(self.use_block(block, &build_name));
            }
        }
        if listed.is_none() && build.body.blocks_of("source").next().is_none() {
            let message = "a build block needs sources or a source block";
            let problem = build.place.error(DiagnosticCode::MissingValue, message);
            self.pass.problems.push(problem);
        }
        is_complete &= uses.iter().all(Option::is_some);
        (uses.into_iter().flatten().collect(), is_complete)
    }

    fn use_block(&mut self, block: Instance, build_name: &str) -> Option<Use> {
        let mut found = self.find(block.label(0), &block.place, build_name)?;
        let name = self.pass.text(&block, "name")?;
        if !name.is_empty() {
            found.target.name = name;
        }
        found.additions = Some(block);
        Some(found)
    }

    fn find(&mut self, reference: &str, place: &Place, build_name: &str) -> Option<Use> {
        self.pass.admit(place)?;
        let address = match reference.split_once('.') {
            Some(("source" | "sources", rest)) if rest.contains('.') => rest,
            _ => reference,
        };
        let Some(declaration) = self.sources.get(address) else {
            if !self.awaits_sources {
                let known = self.sources.keys().take(MOST_CANDIDATES);
                let hint = suggestion(address, known.map(String::as_str));
                let message = format!("no source {address:?} is declared{hint}");
                let problem = place.error(DiagnosticCode::UnknownField, message);
                self.pass.problems.push(problem);
            }
            return None;
        };
        let target = Target {
            build_name: build_name.to_owned(),
            kind: declaration.label(0).to_owned(),
            name: declaration.label(1).to_owned(),
            declared_name: declaration.label(1).to_owned(),
        };
        self.pass.spend(target.weight(), place)?;
        Some(Use {
            target,
            declaration: declaration.clone(),
            additions: None,
        })
    }

    fn steps(&mut self, build: &Instance, build_name: &str) -> Steps {
        skip_registry(&build.body, self.pass);
        let (scope, mut steps) = (named(&build.scope, build_name), Steps::default());
        for node in &build.body.blocks {
            match node.kind.as_str() {
                "provisioner" => steps.provisioners.extend(self.expand(node, &scope)),
                "error-cleanup-provisioner" => {
                    steps.error_cleanup.extend(self.expand(node, &scope))
                }
                "post-processor" => {
                    let alone = self.expand(node, &scope).into_iter();
                    steps.post_processors.extend(alone.map(|each| vec![each]));
                }
                "post-processors" => {
                    for sequence in self.expand(node, &scope) {
                        let members = sequence.body.blocks.iter();
                        let members = members.flat_map(|node| self.expand(node, &sequence.scope));
                        steps.post_processors.push(members.collect());
                    }
                }
                _ => {}
            }
        }
        if let Some(second) = steps.error_cleanup.get(1) {
            let message = "a build can have only one error-cleanup-provisioner";
            self.pass.invalid(&second.place, message);
        }
        steps
    }

    fn describe(&mut self, used: Use, steps: &Steps) -> BuildDescription {
        let target = &used.target;
        let mut build = BuildDescription {
            name: target.full_name(),
            source_name: target.declared_name.clone(),
            source: Block {
                kind: target.kind.clone(),
                place: used.declaration.place.clone(),
                settings: BTreeMap::new(),
            },
            provisioners: Vec::new(),
            error_cleanup: None,
            post_processors: Vec::new(),
        };
        if target.kind == BUILDER && self.pass.admit(&build.source.place).is_some() {
            build.source = self.source(&used);
            build.provisioners = self.provisioners(&steps.provisioners, target);
            build.error_cleanup = self.provisioners(&steps.error_cleanup, target).pop();
            let sequences = steps.post_processors.iter();
            build.post_processors = sequences
                .map(|sequence| self.sequence(sequence, target))
                .filter(|sequence| !sequence.is_empty())
                .collect();
        }
        build
    }

    fn source(&mut self, used: &Use) -> Block {
        let target = &used.target;
        let mut source = self.pass.block(&target.enter(&used.declaration), &[]);
        if let Some(additions) = &used.additions {
            let added = self.pass.block(&target.enter(additions), &["name"]);
            for (name, setting) in added.settings {
                // Nested blocks add up, while an attribute can be set only once.
                let both_are_blocks = [&used.declaration, additions]
                    .iter()
                    .all(|each| each.body.blocks_of(&name).next().is_some());
                match source.settings.get_mut(&name).filter(|_| both_are_blocks) {
                    Some(first) => match (&mut first.value, setting.value) {
                        (Value::List(all), Value::List(more)) => {
                            Arc::make_mut(all).extend(more.iter().cloned());
                        }
                        (all, _) => *all = Value::Unknown,
                    },
                    None => self.pass.add(&mut source.settings, name, setting),
                }
            }
        }
        (self.pass).fill_in(&mut source, &target.declared_name, &target.kind);
        source
    }

    fn provisioners(&mut self, all: &[Instance], target: &Target) -> Vec<Component> {
        let describe = |each| Some(Step::new(each, target, true, self.pass)?.describe(self.pass));
        all.iter().filter_map(describe).collect()
    }

    /// One that `-except` names ends its sequence, since the rest would lack their input.
    fn sequence(&mut self, all: &[Instance], target: &Target) -> Vec<Component> {
        let mut sequence = Vec::new();
        for each in all {
            if let Some(step) = Step::new(each, target, false, self.pass) {
                if self.selection.excludes(&step.name(self.pass)) {
                    break;
                }
                sequence.push(step.describe(self.pass));
            }
        }
        sequence
    }
}

fn named(scope: &Scope, build_name: &str) -> Scope {
    scope.with("build", [("name", build_name.into())])
}
