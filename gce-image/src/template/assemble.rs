//! Turns a template's description into configs, through the registry and the policy.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use gcp_types::{Diagnostic, DiagnosticCode, Diagnostics, Severity};

use super::description::{BUILDER, Block, BuildDescription, Component, Description};
use super::host::Host;
use super::late::LateBlock;
use super::place::{Place, suggestion};
use super::policy::{self, Use};
use super::post::{self, Skipped};
use super::registry::Plugin;
use super::report::Reporter;
use super::source::{self, CloudSettings, Parts};
use super::steps::{BuildNames, StepSettings};
use super::{DataSource, Policy, Registry, Settings, TemplateBuild};
use crate::{ImageConfig, PostProcessor, Provisioner, Step};

pub(super) struct Assembler {
    pub(super) host: Arc<Host>,
    /// The template's.
    pub(super) path: PathBuf,
    pub(super) registry: Registry,
    pub(super) reporter: Reporter,
    pub(super) policy: Option<Arc<dyn Policy>>,
    pub(super) skipped: BTreeSet<String>,
    pub(super) allows_local: bool,
    pub(super) cache: Option<crate::Cache>,
    pub(super) force: bool,
    pub(super) keep_on_error: bool,
    pub(super) owner: Option<String>,
}

pub(super) struct Assembled {
    pub(super) summary: TemplateBuild,
    /// `None` if some of it is wrong or not yet known.
    pub(super) whole: Option<(ImageConfig, CloudSettings)>,
}

/// A data source whose settings are known, and that the policy allows.
pub(super) struct ReadyData {
    /// Its type and name.
    pub(super) key: (String, String),
    pub(super) source: Arc<dyn DataSource>,
}

impl Assembler {
    pub(super) fn data_sources(
        &self,
        all: &Description,
        problems: &mut Diagnostics,
    ) -> Vec<ReadyData> {
        let known = &self.registry.data_sources;
        let ready = |(name, block): &(String, Block)| {
            let Some(make) = known.get(&block.kind) else {
                problems.push(unsupported("data source", block, known, ""));
                return None;
            };
            let read = |settings: &mut Settings<'_>| make(settings).filter(|_| settings.is_known());
            let source = Settings::read(block, &self.host, problems, read)?;
            let key = (block.kind.clone(), name.clone());
            let user = format!("data.{}.{name}", block.kind);
            self.allows(&user, &source.uses(), &block.place, problems)
                .then_some(ReadyData { key, source })
        };
        all.data_sources.iter().filter_map(ready).collect()
    }

    pub(super) fn builds(
        self: &Arc<Self>,
        all: &Description,
        problems: &mut Diagnostics,
    ) -> Vec<Assembled> {
        let mut builds = Vec::new();
        for build in &all.builds {
            let Block { kind, place, .. } = &build.source;
            if kind == BUILDER {
                builds.push(BuildAssembly::new(self, build, problems).finish());
            } else {
                let hint = suggestion(kind, [BUILDER]);
                let message = format!(
                    "{} is skipped, since its builder is {kind}{hint}",
                    build.name
                );
                problems.push(place.warning(DiagnosticCode::Unsupported, message));
            }
        }
        if builds.is_empty() && !problems.has_errors() {
            let message = format!("there is no {BUILDER} build, or none is selected");
            let problem =
                Diagnostic::new(Severity::Error, DiagnosticCode::MissingValue, "", message);
            problems.push(problem.in_file(&self.path, None));
        }
        builds
    }

    pub(super) fn allows(
        &self,
        user: &str,
        uses: &[Use],
        place: &Place,
        problems: &mut Diagnostics,
    ) -> bool {
        let Some(policy) = &self.policy else {
            return true;
        };
        let before = problems.len();
        for used in uses {
            if let Err(reason) = policy.check(user, used) {
                let message = format!("{user} may not use {used}: {reason}");
                problems.push(place.error(DiagnosticCode::InvalidValue, message));
            }
        }
        problems.len() == before
    }
}

impl fmt::Debug for Assembler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut assembler = f.debug_struct("Assembler");
        assembler.field("path", &self.path).finish_non_exhaustive()
    }
}

/// The work on one build.
struct BuildAssembly<'a> {
    assembler: &'a Arc<Assembler>,
    build: &'a BuildDescription,
    problems: &'a mut Diagnostics,
    names: BuildNames,
    skipped: Vec<String>,
    is_whole: bool,
}

impl<'a> BuildAssembly<'a> {
    fn new(
        assembler: &'a Arc<Assembler>,
        build: &'a BuildDescription,
        problems: &'a mut Diagnostics,
    ) -> Self {
        Self {
            assembler,
            build,
            problems,
            names: BuildNames {
                name: build.source_name.clone(),
                builder_type: BUILDER.into(),
            },
            skipped: Vec::new(),
            is_whole: true,
        }
    }

    fn finish(mut self) -> Assembled {
        let (assembler, build) = (self.assembler, self.build);
        let parts = Parts {
            steps: self.steps(),
            on_error: build
                .error_cleanup
                .as_ref()
                .and_then(|step| self.step(step)),
            cache: assembler.cache.clone(),
            force: assembler.force,
            keep_on_error: assembler.keep_on_error,
            owner: assembler.owner.clone(),
        };
        let sequences: Vec<Vec<_>> = (build.post_processors.iter())
            .map(|sequence| {
                sequence
                    .iter()
                    .filter_map(|one| self.post_processor(one))
                    .collect()
            })
            .collect();

        let decode = |settings: &mut Settings<'_>| {
            source::decode(settings, parts).filter(|_| settings.is_known())
        };
        let decoded = Settings::read(&build.source, &assembler.host, self.problems, decode);
        let mut options = build.source.as_json();
        let whole = decoded.and_then(|mut decoded| {
            options = decoded.options;
            let uses = policy::uses_of(&decoded.config);
            let mut is_allowed =
                assembler.allows(&build.name, &uses, &build.source.place, self.problems);
            for sequence in sequences
                .into_iter()
                .filter(|sequence| !sequence.is_empty())
            {
                for (processor, place) in &sequence {
                    let uses = processor.uses(&decoded.config);
                    is_allowed &= assembler.allows(&build.name, &uses, place, self.problems);
                }
                let processors = sequence.into_iter().map(|(processor, _)| processor);
                decoded.config.add_post_processors(processors.collect());
            }
            (self.is_whole && is_allowed).then_some((decoded.config, decoded.cloud))
        });
        let summary = TemplateBuild {
            name: build.name.clone(),
            options: options.into(),
            skipped: self.skipped,
        };
        Assembled { summary, whole }
    }

    fn steps(&mut self) -> Vec<Step> {
        let (mut steps, mut powers_off) = (Vec::new(), None::<&Place>);
        for component in &self.build.provisioners {
            let Some(step) = self.step(component) else {
                continue;
            };
            if let Some(place) = powers_off {
                let rule = "a step that powers the guest off must be the last";
                self.problems
                    .push(place.error(DiagnosticCode::InvalidValue, rule));
            }
            powers_off = step.power_off_timeout().and(Some(&component.block.place));
            steps.push(step);
        }
        steps
    }

    fn step(&mut self, component: &Component) -> Option<Step> {
        let (assembler, block) = (self.assembler, &component.block);
        if self.skips("provisioner", block) {
            return None;
        }
        let plugin = self.plugin("provisioner", block, &assembler.registry.provisioners)?;
        let (common, made) = Settings::read(block, &assembler.host, self.problems, |settings| {
            (
                StepSettings::read(settings),
                (plugin.make)(settings, &self.names),
            )
        });
        let provisioner: Option<Arc<dyn Provisioner>> = match self.late(component, plugin) {
            Some(late) => Some(Arc::new(late)),
            None => made.filter(|_| block.is_known()),
        };
        self.is_whole &= provisioner.is_some();
        Some(common.apply(Step::new(provisioner?)))
    }

    fn post_processor(&mut self, component: &Component) -> Option<(Arc<dyn PostProcessor>, Place)> {
        let (assembler, block) = (self.assembler, &component.block);
        if self.skips("post-processor", block) {
            return Some((Arc::new(Skipped(block.kind.clone())), block.place.clone()));
        }
        let plugin = self.plugin("post-processor", block, &assembler.registry.post_processors)?;
        let made = Settings::read(block, &assembler.host, self.problems, |settings| {
            post::read_common(settings);
            (plugin.make)(settings, &self.names)
        });
        let made: Option<Arc<dyn PostProcessor>> = match self.late(component, plugin) {
            Some(late) => Some(Arc::new(late)),
            None => made.filter(|_| block.is_known()),
        };
        self.is_whole &= made.is_some();
        made.map(|made| (made, block.place.clone()))
    }

    /// Whether the caller skips the block's type, which is reported.
    fn skips(&mut self, noun: &str, block: &Block) -> bool {
        let Block { kind, place, .. } = block;
        let is_skipped = self.assembler.skipped.contains(kind);
        if is_skipped {
            let message = format!("the {noun} {kind} is skipped, as asked");
            self.problems
                .push(place.warning(DiagnosticCode::Other, message));
            self.skipped.push(kind.clone());
        }
        is_skipped
    }

    /// `None` if the block cannot be run, which is reported.
    fn plugin<T: ?Sized>(
        &mut self,
        noun: &str,
        block: &Block,
        known: &'a BTreeMap<String, Plugin<T>>,
    ) -> Option<&'a Plugin<T>> {
        let Block { kind, place, .. } = block;
        let problem = match known.get(kind) {
            Some(plugin) if self.assembler.allows_local || !plugin.is_local => return Some(plugin),
            Some(_) => place.error(
                DiagnosticCode::Unsupported,
                format!("the {noun} {kind} runs commands on this machine, which is not allowed"),
            ),
            None => unsupported(noun, block, known, ", or skip it by name"),
        };
        self.problems.push(problem);
        self.is_whole = false;
        None
    }

    fn late<T: ?Sized>(&self, component: &Component, plugin: &Plugin<T>) -> Option<LateBlock<T>> {
        let text = |name: &str| self.build.source.settings.get(name)?.value.to_text();
        Some(LateBlock {
            late: Arc::clone(component.late.as_ref()?),
            kind: component.block.kind.clone(),
            plugin: plugin.clone(),
            assembler: Arc::clone(self.assembler),
            build: self.build.name.clone(),
            names: self.names.clone(),
            is_winrm: text("communicator").is_some_and(|name| name == "winrm"),
            is_tunnelled: text("use_iap").is_some_and(|flag| flag.starts_with(['t', 'T', '1'])),
        })
    }
}

fn unsupported<T>(
    noun: &str,
    block: &Block,
    known: &BTreeMap<String, T>,
    other_way: &str,
) -> Diagnostic {
    let mut remedy = suggestion(&block.kind, known.keys().map(String::as_str));
    if remedy.is_empty() {
        remedy = format!("; add your own to the registry{other_way}");
    }
    let message = format!("the {noun} {} is not built in{remedy}", block.kind);
    block.place.error(DiagnosticCode::Unsupported, message)
}
