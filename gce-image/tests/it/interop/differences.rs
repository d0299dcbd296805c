//! How two request bodies differ, and the table in `docs/packer-requests.md` that must say so.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

const PAGE: &str = include_str!("../../../../docs/packer-requests.md");
const ABSENT: &str = "absent";

/// A field with Packer's value and ours. In the table, `*` in a value stands for any text.
#[derive(Debug, PartialEq)]
pub(super) struct Difference {
    field: String,
    packer: String,
    ours: String,
}

impl Difference {
    fn covers(&self, found: &Self) -> bool {
        self.field == found.field
            && fits(&self.packer, &found.packer)
            && fits(&self.ours, &found.ours)
    }
}

fn fits(pattern: &str, value: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => value != ABSENT && value.starts_with(start) && value.ends_with(end),
        None => pattern == value,
    }
}

pub(super) fn between(packer: &Value, ours: &Value) -> Vec<Difference> {
    let (packer, ours) = (fields_of(packer), fields_of(ours));
    let fields: BTreeSet<&String> = packer.keys().chain(ours.keys()).collect();
    let value = |of: &BTreeMap<String, String>, field: &String| {
        of.get(field).map_or(ABSENT, String::as_str).to_owned()
    };
    fields
        .into_iter()
        .filter(|field| packer.get(*field) != ours.get(*field))
        .map(|field| Difference {
            field: field.clone(),
            packer: value(&packer, field),
            ours: value(&ours, field),
        })
        .collect()
}

/// The body's values by their dotted paths.
fn fields_of(body: &Value) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::new();
    let mut pending = vec![(String::new(), body)];
    while let Some((path, value)) = pending.pop() {
        let below = |step: &str| format!("{path}.{step}");
        match value {
            Value::Null => {}
            Value::Object(object) => {
                pending.extend(object.iter().map(|(name, value)| (below(name), value)))
            }
            Value::Array(items) if path == ".metadata.items" => {
                let keyed = items
                    .iter()
                    .filter_map(|item| Some((item["key"].as_str()?, &item["value"])));
                pending.extend(keyed.map(|(key, value)| (format!(".metadata.{key}"), value)));
            }
            Value::Array(items) => pending.extend(
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| (below(&index.to_string()), item)),
            ),
            Value::String(text) => {
                drop(fields.insert(path[1..].to_owned(), shortest_spelling(text)))
            }
            other => drop(fields.insert(path[1..].to_owned(), other.to_string())),
        }
    }
    fields
}

/// Google takes a resource's URL with or without its host and the request's project.
fn shortest_spelling(text: &str) -> String {
    let path = text
        .split_once("/compute/v1/")
        .map_or(text, |(_, path)| path);
    let own = ["projects/demo-project/", "demo-project/"]
        .iter()
        .find_map(|project| path.strip_prefix(project));
    match own.unwrap_or(path) {
        "" => "empty".to_owned(),
        short => short.to_owned(),
    }
}

/// The rows under the page's heading for `method` that apply to the set of options `set`.
pub(super) fn listed(method: &str, set: &str) -> Vec<Difference> {
    let (_, section) = PAGE.split_once(&format!("## `{method}`")).unwrap();
    let rows = section
        .lines()
        .take_while(|line| !line.starts_with("## "))
        .filter(|line| line.starts_with("| `"));
    rows.filter_map(|row| {
        let cells: Vec<&str> = row
            .split('|')
            .map(|cell| cell.trim().trim_matches('`'))
            .collect();
        let ["", field, sets, packer, ours, _why, ""] = cells[..] else {
            panic!("this row does not have five cells: {row}");
        };
        (sets == "all" || sets.split(", ").any(|named| named == set)).then(|| Difference {
            field: field.to_owned(),
            packer: packer.to_owned(),
            ours: ours.to_owned(),
        })
    })
    .collect()
}

/// Each difference that has no row, and each row that has no difference.
pub(super) fn mismatches(listed: &[Difference], found: &[Difference]) -> Vec<String> {
    let unlisted = found
        .iter()
        .filter(|found| !listed.iter().any(|row| row.covers(found)));
    let absent = listed
        .iter()
        .filter(|row| !found.iter().any(|found| row.covers(found)));
    let unlisted = unlisted.map(|found| format!("not listed: {found:?}"));
    unlisted
        .chain(absent.map(|row| format!("listed, but not found: {row:?}")))
        .collect()
}

#[test]
fn an_unlisted_difference_and_a_row_without_one_are_both_reported() {
    let packer = serde_json::json!({"name": "packer-1", "zone": "projects/demo-project/zones/z"});
    let ours = serde_json::json!({"name": "ours-1", "zone": "zones/z"});
    let found = between(&packer, &ours);
    let row = |ours: &str| Difference {
        field: "name".into(),
        packer: "packer-*".into(),
        ours: ours.into(),
    };
    assert_eq!(mismatches(&[row("ours-*")], &found), [""; 0]);
    let wrong = mismatches(&[row(ABSENT)], &found);
    assert!(wrong[0].starts_with("not listed") && wrong[1].starts_with("listed, but not found"));
}
