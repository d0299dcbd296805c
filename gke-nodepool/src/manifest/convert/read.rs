//! From a manifest to a spec, with every problem in one pass.

use std::collections::BTreeSet;

use gcp_types::internal::FormatVersion;
use gcp_types::{DiagnosticCode, Diagnostics};
use serde_json::{Map, Value};

use super::field::{Field, Kind, LinkForm, Need};
use super::origins::{Origins, Spot, annotation_path, join};
use super::scalar::{self, mismatch};
use super::{EXTRA_FIELDS, PROJECT_ID, Place, REPLACEMENT, Reference, advice, link, sizing, table};
use crate::redacted::is_in_headers;
use crate::{NodePoolSpec, Replacement, json};

type Resolve<'a> = dyn FnMut(&Reference) -> Result<String, String> + 'a;

/// Reads a `ContainerNodePool`. It adds its errors and warnings, and gives no spec after an error.
pub(crate) fn to_spec(
    object: &Value,
    place: &Place,
    resolve: &mut Resolve<'_>,
    problems: &mut Diagnostics,
) -> Option<NodePoolSpec> {
    let mut reader = Reader {
        resolve,
        project: place.project.clone(),
        cluster_location: None,
        origins: Origins::default(),
        faulty: BTreeSet::new(),
        problems: Diagnostics::new(),
    };
    let spec = reader
        .stored_form(object, place)
        .and_then(|stored| reader.validate(stored));
    let spec = spec.filter(|_| !reader.problems.has_errors());
    problems.extend(reader.problems);
    spec
}

/// Leaves out what it cannot read, so that the spec's own rules can still judge the rest.
struct Reader<'a, 'r> {
    resolve: &'a mut Resolve<'r>,
    project: Option<String>,
    cluster_location: Option<String>,
    origins: Origins,
    /// The manifest's paths that have their error, and need none about being absent.
    faulty: BTreeSet<String>,
    problems: Diagnostics,
}

impl Reader<'_, '_> {
    fn stored_form(&mut self, object: &Value, place: &Place) -> Option<Value> {
        let spec = &object["spec"];
        if spec.is_null() {
            self.fail(
                "spec",
                DiagnosticCode::MissingValue,
                "a node pool needs a spec",
            );
            return None;
        }
        let members = self.mapping("spec", spec)?;
        let mut stored = Value::Object(self.members(table::SPEC, members, &Spot::root()));
        self.locate(&mut stored, place);
        self.name(&mut stored, &object["metadata"]["name"]);
        json::put(
            &mut stored,
            "formatVersion",
            serde_json::json!(FormatVersion),
        );
        self.add_replacement(&mut stored, &object["metadata"]["annotations"][REPLACEMENT]);
        self.add_extra_fields(
            &mut stored,
            &object["metadata"]["annotations"][EXTRA_FIELDS],
        );
        Some(stored)
    }

    fn validate(&mut self, stored: Value) -> Option<NodePoolSpec> {
        let result = NodePoolSpec::from_stored(stored);
        let found = result
            .as_ref()
            .map_or_else(|all| all, NodePoolSpec::warnings);
        let traced = found.iter().map(|problem| self.origins.trace(problem));
        self.problems
            .extend(traced.filter(|problem| !self.faulty.contains(problem.path())));
        result.ok()
    }

    fn fail(&mut self, path: &str, code: DiagnosticCode, message: impl std::fmt::Display) {
        if self.faulty.insert(path.to_owned()) {
            self.problems.error(path, code, message);
        }
    }

    fn accept<T>(&mut self, path: &str, result: Result<T, String>) -> Option<T> {
        result
            .map_err(|message| self.fail(path, DiagnosticCode::InvalidValue, message))
            .ok()
    }

    fn mapping<'v>(&mut self, path: &str, value: &'v Value) -> Option<&'v Map<String, Value>> {
        self.accept(
            path,
            value
                .as_object()
                .ok_or_else(|| misshapen(path, "a mapping", value)),
        )
    }

    /// Settles project, location and cluster. One that is absent is blank, and so invalid.
    fn locate(&mut self, stored: &mut Value, place: &Place) {
        let written = stored["location"].as_str().map(str::to_owned);
        if let (Some(written), Some(real)) = (&written, &self.cluster_location)
            && written != real
        {
            let message =
                format!("clusterRef puts the cluster in {real}, which overrides {written}");
            self.problems
                .warning("spec.location", DiagnosticCode::InvalidValue, message);
        }
        let location = self
            .cluster_location
            .clone()
            .or(written)
            .or(place.location.clone());
        if location.is_none() {
            let message =
                "the cluster's zone or region is required; set it, or pass a default location";
            self.fail("spec.location", DiagnosticCode::MissingValue, message);
        }
        if self.cluster_location.is_none() {
            let path = annotation_path(PROJECT_ID);
            self.origins.record("project", &path);
            if self.project.is_none() {
                let message =
                    "the project is required; set this annotation, or pass a default project";
                self.fail(&path, DiagnosticCode::MissingValue, message);
            }
        }
        let cluster = json::text(&stored["cluster"]).to_owned();
        json::put(stored, "cluster", cluster.into());
        json::put(stored, "location", location.unwrap_or_default().into());
        json::put(
            stored,
            "project",
            self.project.clone().unwrap_or_default().into(),
        );
    }

    fn name(&mut self, stored: &mut Value, name: &Value) {
        const PATH: &str = "metadata.name";
        if !stored["name"].is_null() || !stored["namePrefix"].is_null() {
            return;
        }
        self.origins.record("name", PATH);
        if name.is_null() {
            self.fail(PATH, DiagnosticCode::MissingValue, "the pool needs a name");
        }
        let name = self.accept(PATH, scalar::text(name));
        json::put(stored, "name", name.unwrap_or_default().into());
    }

    fn add_replacement(&mut self, stored: &mut Value, annotation: &Value) {
        if annotation.is_null() {
            return;
        }
        let path = annotation_path(REPLACEMENT);
        let order = json::text(annotation).parse::<Replacement>();
        let expected = |_| format!("expected create-first or delete-first, not {annotation}");
        if let Some(order) = self.accept(&path, order.map_err(expected)) {
            self.origins.record("replacement", &path);
            json::put(stored, "replacement", order.to_string().into());
        }
    }

    fn add_extra_fields(&mut self, stored: &mut Value, annotation: &Value) {
        let parsed = match annotation {
            Value::Null => return,
            Value::String(text) => serde_json::from_str::<Map<_, _>>(text)
                .map_err(|error| format!("expected a JSON object: {error}")),
            other => Err(mismatch("a JSON object in a string", other)),
        };
        if let Some(extra) = self.accept(&annotation_path(EXTRA_FIELDS), parsed)
            && let Value::Object(stored) = stored
        {
            self.merge(stored, extra, "");
        }
    }

    /// The annotation only adds, so that it can never undo an edit of the `spec`.
    fn merge(&mut self, stored: &mut Map<String, Value>, extra: Map<String, Value>, parent: &str) {
        let annotation = annotation_path(EXTRA_FIELDS);
        for (key, value) in extra {
            let path = join(parent, &key);
            match (stored.get_mut(&key), value) {
                (Some(Value::Object(stored)), Value::Object(extra)) => {
                    self.merge(stored, extra, &path)
                }
                (Some(_), _) => {
                    let origin = self.origins.of(&path).unwrap_or("the manifest");
                    let message = format!("{path} is also set by {origin}; set it in one place");
                    self.problems.invalid(&annotation, message);
                }
                (None, value) => {
                    self.origins.record(&path, &annotation);
                    stored.insert(key, value);
                }
            }
        }
    }

    fn members(
        &mut self,
        fields: &[Field],
        given: &Map<String, Value>,
        at: &Spot,
    ) -> Map<String, Value> {
        self.report_unknown(fields, given, &at.manifest);
        let mut stored = Value::Object(Map::new());
        for field in fields {
            let spot = at.member(field.name, field.stored);
            let rival = self.origins.of(&spot.stored).map(str::to_owned);
            if !field.is_superseded {
                self.origins.record(&spot.stored, &spot.manifest);
            }
            let Some(value) = self.member(field, given.get(field.name), &spot) else {
                continue;
            };
            let earlier = json::at(&stored, field.stored);
            if earlier.is_null() {
                self.origins.record(&spot.stored, &spot.manifest);
                json::put(&mut stored, field.stored, value);
            } else if *earlier != value || value.is_object() {
                let message = format!(
                    "{} sets the same thing; keep only that",
                    rival.unwrap_or_default()
                );
                self.fail(&spot.manifest, DiagnosticCode::InvalidValue, message);
            }
        }
        match stored {
            Value::Object(members) => members,
            _ => Map::new(),
        }
    }

    fn report_unknown(&mut self, fields: &[Field], given: &Map<String, Value>, parent: &str) {
        for key in given
            .keys()
            .filter(|key| fields.iter().all(|field| field.name != *key))
        {
            let advice = advice::on_unknown(key, parent, fields);
            self.fail(
                &join(parent, key),
                DiagnosticCode::UnknownField,
                advice.message,
            );
            let absent = advice.meant.filter(|name| !given.contains_key(*name));
            self.faulty.extend(absent.map(|name| join(parent, name)));
        }
    }

    fn member(&mut self, field: &Field, given: Option<&Value>, at: &Spot) -> Option<Value> {
        match given {
            None | Some(Value::Null) if field.need == Need::Always => {
                self.fail(
                    &at.manifest,
                    DiagnosticCode::MissingValue,
                    "this field is required",
                );
                None
            }
            None => None,
            Some(Value::Null) => {
                let message = match field.kind {
                    Kind::List(_) | Kind::TextList => {
                        "it has no value, so it is left alone; [] empties it"
                    }
                    Kind::TextMap => "it has no value, so it is left alone; {} empties it",
                    _ => "it has no value, so it counts as not set",
                };
                self.problems
                    .warning(&at.manifest, DiagnosticCode::MissingValue, message);
                None
            }
            Some(value) => self.value(field, value, at),
        }
    }

    fn value(&mut self, field: &Field, value: &Value, at: &Spot) -> Option<Value> {
        match field.kind {
            Kind::Object(fields) => self.object(fields, value, at),
            Kind::Autoscaling(fields) => self
                .object(fields, value, at)
                .map(|block| sizing::read_autoscaling(&block)),
            Kind::List(fields) => self.list(value, at, |reader, item, at| {
                reader
                    .object(fields, item, at)
                    .filter(|item| !sizing::is_no_accelerator(item))
            }),
            Kind::TextList => self.list(value, at, |reader, item, at| {
                reader
                    .accept(&at.manifest, scalar::text(item))
                    .map(Value::from)
            }),
            Kind::TextMap => {
                let entries =
                    self.mapping(&at.manifest, value)?
                        .iter()
                        .filter_map(|(key, text)| {
                            Some((
                                key.as_str(),
                                self.accept(&join(&at.manifest, key), scalar::text(text))?,
                            ))
                        });
                Some(entries.collect())
            }
            Kind::Link(kind, form) => self.link(kind, form, value, at).map(Value::from),
            _ => self.accept(&at.manifest, scalar::read(field, value))?,
        }
    }

    fn object(&mut self, fields: &[Field], value: &Value, at: &Spot) -> Option<Value> {
        let given = self.mapping(&at.manifest, value)?;
        let stored = self.members(fields, given, at);
        let says_nothing = stored.is_empty() && !given.is_empty();
        let mut required = fields.iter().filter(|field| field.need == Need::Always);
        let is_whole = required.all(|field| stored.contains_key(field.stored));
        (is_whole && !says_nothing).then_some(Value::Object(stored))
    }

    fn list(
        &mut self,
        value: &Value,
        at: &Spot,
        read: impl Fn(&mut Self, &Value, &Spot) -> Option<Value>,
    ) -> Option<Value> {
        let items = self.accept(
            &at.manifest,
            value
                .as_array()
                .ok_or_else(|| misshapen(&at.manifest, "a list", value)),
        )?;
        let faults = self.faulty.len();
        let mut stored = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let spot = at.item(index, stored.len());
            self.origins.record(&spot.stored, &spot.manifest);
            stored.extend(read(self, item, &spot));
        }
        if self.faulty.len() > faults {
            // The list is not as short as it now looks.
            self.faulty.insert(at.manifest.clone());
        }
        Some(stored.into())
    }

    fn link(
        &mut self,
        kind: &'static str,
        form: LinkForm,
        value: &Value,
        at: &Spot,
    ) -> Option<String> {
        let link = self.follow(kind, value, &at.manifest);
        let Some(link) = link else {
            self.faulty.insert(at.manifest.clone());
            return None;
        };
        let link = link::shorten(&link, form, self.project.as_deref());
        if at.stored != "cluster" || !link.contains('/') {
            return Some(link.to_owned());
        }
        let parts = link::cluster_parts(link).ok_or_else(|| {
            format!("{link:?} is neither a cluster's name nor projects/P/locations/L/clusters/C")
        });
        let [project, location, name] = self.accept(&at.manifest, parts)?;
        self.project = Some(project.to_owned());
        self.cluster_location = Some(location.to_owned());
        self.origins.record("project", &at.manifest);
        Some(name.to_owned())
    }

    /// What a reference points at, as it is written or as the resolver has it.
    fn follow(&mut self, kind: &'static str, value: &Value, path: &str) -> Option<String> {
        let given = value
            .as_object()
            .ok_or_else(|| mismatch("a mapping with name or external", value));
        let given = self.accept(path, given)?;
        let faults = self.faulty.len();
        self.report_unknown(table::REFERENCE, given, path);
        let [external, name, namespace] = ["external", "name", "namespace"].map(|key| {
            let text = given.get(key).filter(|text| !text.is_null())?;
            self.accept(&join(path, key), scalar::text(text))
        });
        if self.faulty.len() > faults {
            return None;
        }
        let link = match (external, name, namespace) {
            (Some(external), None, None) => Ok(external),
            (None, Some(name), namespace) => (self.resolve)(&Reference {
                kind,
                name,
                namespace,
                path: path.to_owned(),
                project: self.project.clone(),
            }),
            (None, None, _) => Err("a reference needs name or external".into()),
            (Some(_), ..) => Err("external goes alone, without name or namespace".into()),
        };
        self.accept(path, link)
    }
}

fn misshapen(path: &str, expected: &str, value: &Value) -> String {
    match value.is_string() && is_in_headers(path) {
        true => format!("expected {expected}, found a string"),
        false => mismatch(expected, value),
    }
}
