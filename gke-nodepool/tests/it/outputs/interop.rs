//! Walks the outputs on Pulumi's reference page for getNodePool.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{accessors, at, pool_with};

const RESULT: &str = "getNodePool Result";

/// Each type's properties, with their types as TypeScript writes them.
type Types<'a> = HashMap<&'a str, Vec<(&'a str, &'a str)>>;

/// The page lists each type's properties in six languages, or five without C#. TypeScript is the
/// third from the end.
fn types(page: &str) -> Types<'_> {
    let lines = page
        .lines()
        .map(str::trim)
        .skip_while(|line| *line != RESULT);
    let (mut types, mut current) = (Types::new(), RESULT);
    for line in lines.take_while(|line| *line != "Package Details") {
        match line.split_once(' ') {
            None if line.ends_with("Response") => current = line,
            Some((name, kind)) if is_type(kind) => {
                types.entry(current).or_default().push((name, kind))
            }
            _ => {}
        }
    }
    for (name, properties) in &mut types {
        let count = properties.len().div_ceil(6);
        assert_eq!(properties.len() % count, 0, "{name}: {properties:?}");
        *properties = properties.rchunks(count).nth(2).unwrap().to_vec();
    }
    types
}

fn is_type(text: &str) -> bool {
    let scalars = [
        "bool",
        "boolean",
        "Boolean",
        "double",
        "Double",
        "float",
        "float64",
        "int",
        "Integer",
        "number",
        "Number",
        "str",
        "string",
        "String",
        "Property Map",
    ];
    let starts = [
        "List<",
        "Sequence[",
        "Map<",
        "Mapping[",
        "Dictionary<",
        "map[",
        "[]",
        "{[",
    ];
    let is_one_word = !text.contains(' ');
    scalars.contains(&text)
        || starts.iter().any(|start| text.starts_with(start))
        || (is_one_word && (text.ends_with("Response") || text.ends_with("[]")))
}

/// The path and type of every output that is not itself an object of the page.
fn leaves<'a>(types: &Types<'a>, name: &str, prefix: &str) -> Vec<(String, &'a str)> {
    let of_property = |&(key, kind): &(&str, &'a str)| match kind.strip_suffix("[]") {
        Some(item) if types.contains_key(item) => leaves(types, item, &format!("{prefix}{key}.0.")),
        _ if types.contains_key(kind) => leaves(types, kind, &format!("{prefix}{key}.")),
        _ => vec![(format!("{prefix}{key}"), kind)],
    };
    types[name].iter().flat_map(of_property).collect()
}

fn has_type(value: &Value, kind: &str) -> bool {
    match (kind, value) {
        ("string[]", Value::Array(items)) => items.iter().all(Value::is_string),
        ("{[key: string]: string}", Value::Object(map)) => map.values().all(Value::is_string),
        ("string", Value::String(_))
        | ("number", Value::Number(_))
        | ("boolean", Value::Bool(_)) => true,
        _ => false,
    }
}

#[test]
#[ignore = "needs Pulumi's reference page: run scripts/interop"]
fn every_output_of_get_node_pool_is_typed_and_serialises_with_its_name_and_json_type() {
    let shared = std::env::var("INTEROP_SHARED").unwrap();
    let page = std::fs::read_to_string(format!("{shared}/spec/pulumi-get-nodepool.txt")).unwrap();
    let types = types(&page);
    assert_eq!(types[RESULT].len(), 21);
    let rows = accessors::all();
    for (path, kind) in leaves(&types, RESULT, "") {
        let row = rows.iter().find(|row| row.path == path);
        let row = row.unwrap_or_else(|| panic!("{path} has no accessor"));
        let pool = pool_with(&path, row.sent.clone());
        assert_eq!((row.read)(&pool), row.sent, "{path}");
        assert!(
            has_type(at(&json!(pool), &path), kind),
            "{path} is not a {kind}"
        );

        // The least that GKE can send: nothing, or an empty item of the list that the output is in.
        let bare = match path.rsplit_once(".0.") {
            Some((list, _)) => pool_with(list, json!([{}])),
            None => pool_with("unrelated", json!(1)),
        };
        assert!(
            has_type(at(&json!(bare), &path), kind),
            "an omitted {path} is not a {kind}"
        );
    }
}
