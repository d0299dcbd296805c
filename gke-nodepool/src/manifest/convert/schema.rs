//! The JSON Schema by which editors check and complete a manifest.

use serde_json::{Value, json};

use super::field::{Field, Kind, Need};
use super::{API_VERSION, EXTRA_FIELDS, KIND, PROJECT_ID, table};

/// The schema of one `ContainerNodePool`, in draft 7, which editors know best.
pub(crate) fn json_schema() -> Value {
    let text = |about: &str| json!({"type": "string", "description": about});
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": KIND,
        "description": "A GKE node pool, in Config Connector's format.",
        "type": "object",
        "required": ["apiVersion", "kind", "metadata", "spec"],
        "properties": {
            "apiVersion": {"const": API_VERSION},
            "kind": {"const": KIND},
            "metadata": {
                "type": "object",
                "properties": {
                    "name": text("The pool's name, unless spec has resourceID or namePrefix."),
                    "namespace": text("Where references are sought."),
                    "annotations": {
                        "type": "object",
                        "additionalProperties": {"type": "string"},
                        "properties": {
                            PROJECT_ID: text("The cluster's project."),
                            EXTRA_FIELDS: text("Fields that only GKE's API has, as a JSON object."),
                        },
                    },
                },
            },
            "spec": object(table::SPEC),
            "status": {"description": "What Config Connector last saw. It is not read."},
        },
    })
}

fn object(fields: &[Field]) -> Value {
    let properties: Value = fields
        .iter()
        .map(|field| (field.name, property(field)))
        .collect();
    let mut schema =
        json!({"type": "object", "properties": properties, "additionalProperties": false});
    let required = fields.iter().filter(|field| field.need == Need::Always);
    let required: Vec<&str> = required.map(|field| field.name).collect();
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema
}

fn property(field: &Field) -> Value {
    let mut schema = match field.kind {
        Kind::Text => json!({"type": "string"}),
        Kind::Word(words) | Kind::LowerCaseWord(words) => {
            json!({"type": "string", "examples": words})
        }
        Kind::NodeMetadata => {
            json!({"type": "string", "enum": ["GKE_METADATA_SERVER", "EXPOSE", "UNSPECIFIED"]})
        }
        Kind::Flag => json!({"type": "boolean"}),
        Kind::Count | Kind::LongCount => {
            json!({"type": "integer", "minimum": 0, "maximum": i32::MAX})
        }
        Kind::Fraction => json!({"type": "number", "exclusiveMinimum": 0, "maximum": 1}),
        Kind::TextList => json!({"type": "array", "items": {"type": "string"}}),
        Kind::TextMap => json!({"type": "object", "additionalProperties": {"type": "string"}}),
        Kind::Object(fields) | Kind::Autoscaling(fields) => object(fields),
        Kind::List(fields) => json!({"type": "array", "items": object(fields)}),
        Kind::Link(..) => {
            let mut schema = object(table::REFERENCE);
            schema["oneOf"] = json!([{"required": ["name"]}, {"required": ["external"]}]);
            schema["dependencies"] = json!({"namespace": ["name"]});
            schema
        }
    };
    schema["description"] = field.about.into();
    schema
}
