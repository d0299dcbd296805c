//! The parts of a legacy template, checked for their shape but not evaluated.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gcp_types::{DiagnosticCode, Diagnostics};

use crate::template::go_template::PACKER_VERSION;
use crate::template::json::{Kind, Node};
use crate::template::place::{MOST_CANDIDATES, Place, SourceFile, suggestion};

const SECTIONS: &[&str] = &[
    "builders",
    "description",
    "error-cleanup-provisioner",
    "min_packer_version",
    "post-processors",
    "provisioners",
    "push",
    "sensitive-variables",
    "variables",
];

/// A value with the place of its key.
pub(super) type Field = (Place, Node);
pub(super) type Fields = BTreeMap<String, Field>;

#[derive(Default)]
pub(super) struct Outline {
    pub(super) variables: Fields,
    pub(super) sensitive: BTreeMap<String, Place>,
    pub(super) builders: Vec<Builder>,
    pub(super) provisioners: Vec<Step>,
    pub(super) error_cleanup: Option<Step>,
    pub(super) post_processors: Vec<Vec<PostProcessor>>,
}

/// An object with a `type`.
pub(super) struct Plugin {
    pub(super) kind: String,
    pub(super) place: Place,
    pub(super) settings: Fields,
}

pub(super) struct Builder {
    /// It may hold actions. `only`, `except` and `override` use it as it is written.
    pub(super) name: Name,
    pub(super) plugin: Plugin,
}

pub(super) struct Name {
    pub(super) text: String,
    pub(super) place: Place,
}

/// A plugin that runs in some of the builds.
pub(super) struct Step {
    pub(super) plugin: Plugin,
    only: BTreeSet<String>,
    except: BTreeSet<String>,
    /// By the builder's name.
    pub(super) overrides: BTreeMap<String, Fields>,
}

pub(super) struct PostProcessor {
    pub(super) name: String,
    pub(super) step: Step,
}

impl Step {
    pub(super) fn applies_to(&self, builder: &Builder) -> bool {
        let name = &builder.name.text;
        (self.only.is_empty() || self.only.contains(name)) && !self.except.contains(name)
    }
}

impl Outline {
    pub(super) fn read(
        file: &Arc<SourceFile>,
        root: &Node,
        problems: &mut Diagnostics,
    ) -> Option<Self> {
        let mut reader = Reader {
            file,
            problems,
            builders: BTreeSet::new(),
        };
        reader.check_repeats(root);
        reader.outline(root)
    }

    /// Its builder, and each step whether it applies or not.
    pub(super) fn blocks_of_a_build(&self) -> usize {
        let post_processors: usize = self.post_processors.iter().map(Vec::len).sum();
        1 + self.provisioners.len() + self.error_cleanup.iter().count() + post_processors
    }
}

struct Reader<'a> {
    file: &'a Arc<SourceFile>,
    problems: &'a mut Diagnostics,
    builders: BTreeSet<String>,
}

impl Reader<'_> {
    fn outline(&mut self, root: &Node) -> Option<Outline> {
        let mut sections = self.settings("a template", root)?;
        let mut outline = Outline::default();

        let builders = take(&mut sections, "builders").map(|(_, node)| node);
        if builders.iter().all(is_empty_list) {
            let message = "the template needs at least one of \"builders\"";
            let place = self.place(root);
            self.report(&place, DiagnosticCode::MissingValue, message);
        }
        outline.builders = self.each("builders", builders.as_ref(), Self::builder);

        for (key, (place, node)) in sections {
            match key.as_str() {
                _ if matches!(node.kind, Kind::Null) && SECTIONS.contains(&key.as_str()) => {}
                "description" => drop(self.name(&key, &node)),
                "min_packer_version" => self.check_version(&node),
                "variables" => outline.variables = self.fields(&key, &node).unwrap_or_default(),
                "sensitive-variables" => {
                    let names = self.names(&key, &node).into_iter();
                    outline.sensitive = names.map(|name| (name.text, name.place)).collect();
                }
                "provisioners" => {
                    outline.provisioners = self.each(&key, Some(&node), Self::provisioner);
                }
                "error-cleanup-provisioner" => outline.error_cleanup = self.provisioner(&node),
                "post-processors" => {
                    outline.post_processors = self.each(&key, Some(&node), Self::sequence);
                }
                "push" => {
                    let message = "push has no effect: it served Atlas, which has closed";
                    self.problems
                        .push(place.warning(DiagnosticCode::Unsupported, message));
                }
                _ => {
                    let hint = suggestion(&key, SECTIONS.iter().copied());
                    let message = format!("a template has no section {key:?}{hint}");
                    self.report(&place, DiagnosticCode::UnknownField, message);
                }
            }
        }
        Some(outline)
    }

    fn builder(&mut self, node: &Node) -> Option<Builder> {
        let mut plugin = self.plugin("a builder", node)?;
        let name = self.name_of(&mut plugin);
        self.builders.insert(name.text.clone());
        Some(Builder { name, plugin })
    }

    fn provisioner(&mut self, node: &Node) -> Option<Step> {
        let mut plugin = self.plugin("a provisioner", node)?;
        let overrides = take(&mut plugin.settings, "override");
        let overrides = overrides.and_then(|(_, node)| self.fields("override", &node));
        let mut step = self.step(plugin);
        for (text, (place, node)) in overrides.unwrap_or_default() {
            let builder = self.builder_named("override", Name { text, place });
            let settings = self.settings("an override", &node);
            step.overrides.insert(builder, settings.unwrap_or_default());
        }
        Some(step)
    }

    fn sequence(&mut self, node: &Node) -> Option<Vec<PostProcessor>> {
        match node.kind {
            Kind::Array(_) => Some(self.each("a sequence", Some(node), Self::post_processor)),
            _ => Some(vec![self.post_processor(node)?]),
        }
    }

    fn post_processor(&mut self, node: &Node) -> Option<PostProcessor> {
        let mut plugin = match &node.kind {
            Kind::String(kind) => Plugin {
                kind: kind.clone(),
                place: self.place(node),
                settings: Fields::new(),
            },
            _ => self.plugin("a post-processor", node)?,
        };
        let name = self.name_of(&mut plugin).text;
        let step = self.step(plugin);
        Some(PostProcessor { name, step })
    }

    fn plugin(&mut self, what: &str, node: &Node) -> Option<Plugin> {
        let mut settings = self.settings(what, node)?;
        let Some((place, kind)) = take(&mut settings, "type") else {
            let (place, message) = (self.place(node), format!("{what} needs a \"type\""));
            self.report(&place, DiagnosticCode::MissingValue, message);
            return None;
        };
        Some(Plugin {
            kind: self.name("type", &kind)?.text,
            place,
            settings,
        })
    }

    /// Takes `name` out of the settings. It defaults to the type.
    fn name_of(&mut self, plugin: &mut Plugin) -> Name {
        take(&mut plugin.settings, "name")
            .and_then(|(_, node)| self.name("name", &node))
            .filter(|name| !name.text.is_empty())
            .unwrap_or_else(|| Name {
                text: plugin.kind.clone(),
                place: plugin.place.clone(),
            })
    }

    fn step(&mut self, mut plugin: Plugin) -> Step {
        let [only, except] = ["only", "except"].map(|key| {
            let names = take(&mut plugin.settings, key).map(|(_, node)| self.names(key, &node));
            let names = names.into_iter().flatten();
            let names = names.map(|name| self.builder_named(key, name));
            names.collect::<BTreeSet<_>>()
        });
        if !only.is_empty() && !except.is_empty() {
            let message = "give either only or except, not both";
            self.report(&plugin.place, DiagnosticCode::InvalidValue, message);
        }
        Step {
            plugin,
            only,
            except,
            overrides: BTreeMap::new(),
        }
    }

    fn builder_named(&mut self, key: &str, Name { text, place }: Name) -> String {
        if !self.builders.contains(&text) {
            let known = self.builders.iter().map(String::as_str);
            let hint = suggestion(&text, known.take(MOST_CANDIDATES));
            let message = format!("{key}: there is no builder {text:?}{hint}");
            self.report(&place, DiagnosticCode::InvalidValue, message);
        }
        text
    }

    fn check_version(&mut self, node: &Node) {
        let name = self.name("min_packer_version", node);
        let Some(Name { text, place }) = name.filter(|name| !name.text.is_empty()) else {
            return;
        };
        let (code, cause) = match release(&text) {
            None => (DiagnosticCode::InvalidValue, "is not a version".to_owned()),
            wanted if wanted > release(PACKER_VERSION) => (
                DiagnosticCode::Unsupported,
                format!("is newer than {PACKER_VERSION}, whose templates this library reads"),
            ),
            Some(_) => return,
        };
        let message = format!("min_packer_version: {text:?} {cause}");
        self.report(&place, code, message);
    }

    fn check_repeats(&mut self, node: &Node) {
        match &node.kind {
            Kind::Array(items) => items.iter().for_each(|item| self.check_repeats(item)),
            Kind::Object(fields) => {
                let mut seen = BTreeSet::new();
                for (key, span, value) in fields {
                    if !seen.insert(key) && !key.starts_with('_') {
                        let (place, code) = (self.file.at(span.clone()), DiagnosticCode::Syntax);
                        self.report(&place, code, format!("the key {key:?} is given twice"));
                    }
                    self.check_repeats(value);
                }
            }
            _ => {}
        }
    }

    /// The fields without comments, and in lower case since Packer ignores it.
    fn settings(&mut self, what: &str, node: &Node) -> Option<Fields> {
        let fields = self.fields(what, node)?.into_iter();
        let settings = fields.filter(|(key, _)| !key.starts_with('_'));
        let settings = settings.map(|(key, field)| (key.to_ascii_lowercase(), field));
        Some(settings.collect())
    }

    fn fields(&mut self, what: &str, node: &Node) -> Option<Fields> {
        let fields = fields_of(self.file, node);
        fields.or_else(|| self.wrong(what, "an object", node))
    }

    fn each<T>(
        &mut self,
        what: &str,
        node: Option<&Node>,
        mut read: impl FnMut(&mut Self, &Node) -> Option<T>,
    ) -> Vec<T> {
        let items = node.and_then(|node| match &node.kind {
            Kind::Array(items) => Some(items),
            _ => self.wrong(what, "a list", node),
        });
        let items = items.into_iter().flatten();
        items.filter_map(|item| read(self, item)).collect()
    }

    fn names(&mut self, key: &str, node: &Node) -> Vec<Name> {
        let what = format!("each of {key}");
        self.each(key, Some(node), |reader, item| reader.name(&what, item))
    }

    fn name(&mut self, what: &str, node: &Node) -> Option<Name> {
        match &node.kind {
            Kind::String(text) => Some(Name {
                text: text.clone(),
                place: self.place(node),
            }),
            _ => self.wrong(what, "a string", node),
        }
    }

    fn wrong<T>(&mut self, what: &str, expected: &str, node: &Node) -> Option<T> {
        let message = format!("{what} must be {expected}, not {}", node.noun());
        self.report(&self.place(node), DiagnosticCode::InvalidValue, message);
        None
    }

    fn place(&self, node: &Node) -> Place {
        self.file.at(node.span.clone())
    }

    fn report(&mut self, place: &Place, code: DiagnosticCode, message: impl Into<String>) {
        self.problems.push(place.error(code, message));
    }
}

/// `None` unless the node is an object.
pub(super) fn fields_of(file: &Arc<SourceFile>, node: &Node) -> Option<Fields> {
    let Kind::Object(fields) = &node.kind else {
        return None;
    };
    let fields = fields.iter().cloned();
    let fields = fields.map(|(key, span, value)| (key, (file.at(span), value)));
    Some(fields.collect())
}

/// A null counts as missing.
fn take(fields: &mut Fields, key: &str) -> Option<Field> {
    let field = fields.remove(key);
    field.filter(|(_, node)| !matches!(node.kind, Kind::Null))
}

fn is_empty_list(node: &Node) -> bool {
    matches!(&node.kind, Kind::Array(items) if items.is_empty())
}

/// The numbers of a version such as `v1.4` or `1.7.0-dev`.
fn release(version: &str) -> Option<Vec<u64>> {
    let numbers = version.trim_start_matches('v').split(['-', '+']).next()?;
    numbers.split('.').map(|part| part.parse().ok()).collect()
}
