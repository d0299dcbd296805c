//! Keeps the manual's map of manifest fields to setters complete and true.

mod cases;
mod extra_fields;

use std::collections::BTreeSet;

use gke_nodepool::DesiredPool;
use gke_nodepool::manifest::json_schema;
use serde_json::{Value, json};

use self::cases::Case;
use super::{leaves, load, object};
use crate::support::merged;

const PAGE: &str = include_str!("../../../../../docs/manifest-fields.md");

/// The place of the table that stands for the members of every reference.
const ANY_REFERENCE: &str = "…Ref";

/// A line of one of the map's tables.
#[derive(Debug)]
struct Row {
    fields: BTreeSet<String>,
    /// The code in the table's heading.
    builder: Vec<&'static str>,
    /// Empty if the row says why there is no setter.
    setters: Vec<&'static str>,
}

fn code_in(cell: &str) -> Vec<&str> {
    cell.split('`').skip(1).step_by(2).collect()
}

fn rows() -> Vec<Row> {
    let (mut heading, mut rows) = (None, Vec::new());
    for line in PAGE.lines().filter(|line| !line.starts_with("|-")) {
        let cells: Vec<&str> = line.split('|').map(str::trim).collect();
        match (&cells[..], &heading) {
            (["", place, builder, ""], None) if place.starts_with("Under ") => {
                heading = Some((code_in(place)[0], code_in(builder)));
            }
            (["", fields, setters, ""], Some((place, builder))) => {
                let in_place = |field| format!("{place}.{field}");
                let row = Row {
                    fields: code_in(fields).into_iter().map(in_place).collect(),
                    builder: builder.clone(),
                    setters: code_in(setters),
                };
                assert!(!row.fields.is_empty(), "{line}");
                assert_eq!(
                    row.setters.is_empty(),
                    setters.starts_with("None: "),
                    "{line}"
                );
                rows.push(row);
            }
            _ => heading = None,
        }
    }
    rows
}

fn add_fields(schema: &Value, path: &str, fields: &mut BTreeSet<String>) {
    if schema["items"]["properties"].is_object() {
        return add_fields(&schema["items"], &format!("{path}[]"), fields);
    }
    let is_reference = schema["oneOf"].is_array();
    let members = schema["properties"].as_object();
    if is_reference || members.is_none() {
        fields.insert(path.to_owned());
    }
    let path = if is_reference { ANY_REFERENCE } else { path };
    for (key, member) in members.into_iter().flatten() {
        add_fields(member, &format!("{path}.{key}"), fields);
    }
}

/// The schema comes from the reader's own table, and an unknown annotation's error lists the known.
fn accepted_fields() -> BTreeSet<String> {
    let (schema, mut fields) = (json_schema(), BTreeSet::new());
    for part in ["metadata", "spec"] {
        add_fields(&schema["properties"][part], part, &mut fields);
    }
    let mut manifest = object(json!({}));
    manifest["metadata"]["annotations"]["gke-nodepool/no-such-thing"] = "".into();
    let problems = load(manifest).unwrap_err();
    let message = problems.iter().next().unwrap().message();
    let (_, known) = message.split_once("expected one of ").unwrap();
    fields.extend(
        known
            .split(", ")
            .map(|key| format!("metadata.annotations.{key}")),
    );
    fields
}

fn names_in(code: &str) -> impl Iterator<Item = &str> {
    let parts = code.split(|c: char| !c.is_alphanumeric() && c != '_');
    parts.filter(|part| !part.is_empty())
}

/// Whether `source` has all the names of `shown`, in their order.
fn abbreviates(shown: &str, source: &str) -> bool {
    let mut source = names_in(source);
    names_in(shown).all(|name| source.any(|other| other == name))
}

impl Case {
    fn manifest(&self) -> Value {
        let mut manifest = merged(object(json!({})), self.surroundings.clone());
        let place =
            self.place
                .split('.')
                .fold(&mut manifest, |parent, key| match key.strip_suffix("[]") {
                    Some(list) => &mut parent[list][0],
                    None => &mut parent[key],
                });
        *place = merged(
            merged(place.take(), self.beside.clone()),
            self.given.clone(),
        );
        manifest
    }

    /// The `accepted` fields that it gives a value.
    fn fields(&self, accepted: &BTreeSet<String>) -> BTreeSet<String> {
        let field_at = |(pointer, _): (String, Value)| {
            let below = pointer
                .replace("/0", "[]")
                .replace('/', ".")
                .replace("~1", "/");
            let path = format!("{}{below}", self.place);
            let holds_it = |field: &&String| {
                let rest = path.strip_prefix(field.as_str());
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
            };
            accepted.iter().find(holds_it).expect(&path).clone()
        };
        leaves(&self.given).into_iter().map(field_at).collect()
    }

    fn is_shown_by(&self, builder: &[&str], setter: &str) -> bool {
        abbreviates(&builder.join(" "), self.builder)
            && abbreviates(setter, self.calls)
            && names_in(setter).next() == names_in(self.calls).next()
    }
}

#[test]
fn the_map_has_each_field_that_is_read_once_and_no_other() {
    let mut unmapped = accepted_fields();
    for field in rows().iter().flat_map(|row| &row.fields) {
        assert!(
            unmapped.remove(field),
            "{field} is no field, or has two rows"
        );
    }
    assert!(unmapped.is_empty(), "without a row: {unmapped:#?}");
}

#[test]
fn each_setter_in_the_map_is_that_of_a_case_for_its_rows_fields() {
    let (accepted, cases) = (accepted_fields(), cases::all());
    let cases = Vec::from_iter(cases.iter().map(|case| (case.fields(&accepted), case)));
    for row in rows() {
        for setter in &row.setters {
            let proves_it = |(fields, case): &(BTreeSet<String>, &Case)| {
                *fields == row.fields && case.is_shown_by(&row.builder, setter)
            };
            assert!(
                cases.iter().any(proves_it),
                "no case has {setter} for {row:?}"
            );
        }
    }
}

#[test]
fn in_each_case_the_manifest_and_the_setter_ask_for_the_same() {
    for case in cases::all() {
        let loaded = load(case.manifest()).unwrap();
        let read = DesiredPool::from(loaded.pools()[0].clone());
        assert_eq!(read, (case.build)(), "{}", case.calls);
    }
}
