//! Gives each unquoted value the type of its field.

use std::sync::LazyLock;

use serde_json::{Number, Value};

static SCHEMA: LazyLock<Value> = LazyLock::new(super::convert::json_schema);

/// Reads `yes` as true in a boolean field, `0.50` as a half in a numeric one, and `5` as text in a label.
pub(super) fn normalise(pool: &mut Value) {
    retype(pool, &SCHEMA);
}

fn retype(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                let named = schema["properties"].get(key);
                retype(member, named.unwrap_or(&schema["additionalProperties"]));
            }
        }
        Value::Array(items) => {
            for item in items {
                retype(item, &schema["items"]);
            }
        }
        // The parser makes these only from text that they print as.
        Value::Bool(_) | Value::Number(_) if schema["type"] == "string" => {
            *value = value.to_string().into();
        }
        Value::String(text) => {
            let typed = match (schema["type"].as_str(), text.to_ascii_lowercase().as_str()) {
                (Some("boolean"), "true" | "yes" | "y" | "on") => Some(true.into()),
                (Some("boolean"), "false" | "no" | "n" | "off") => Some(false.into()),
                (Some("number"), text) => text.parse::<Number>().ok().map(Value::Number),
                _ => None,
            };
            if let Some(typed) = typed {
                *value = typed;
            }
        }
        _ => {}
    }
}
