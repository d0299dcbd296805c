//! From a spec to a manifest that is valid for the CRD and reads back as the same spec.

use serde_json::{Map, Value, json};

use super::field::{Field, Kind, Need};
use super::{
    API_VERSION, EXTRA_FIELDS, KIND, PROJECT_ID, REPLACEMENT, link, scalar, sizing, table,
};
use crate::{NodePoolSpec, json};

/// The `ContainerNodePool` for a spec.
pub(crate) fn to_object(spec: &NodePoolSpec) -> Value {
    let id = spec.id();
    let is_placed_elsewhere = |key: &str| matches!(key, "formatVersion" | "project" | "name");
    let mut rest = json::without(&json!(spec), is_placed_elsewhere);
    let writer = Writer {
        project: id.project().as_str(),
    };
    let fields = writer.take_members(table::SPEC, &mut rest);
    let mut annotations = json!({PROJECT_ID: id.project()});
    if let Some(order) = rest
        .as_object_mut()
        .and_then(|rest| rest.remove("replacement"))
    {
        annotations[REPLACEMENT] = order;
    }
    if !is_empty(&rest) {
        annotations[EXTRA_FIELDS] = rest.to_string().into();
    }
    json!({
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": {"name": id.name(), "annotations": annotations},
        "spec": fields,
    })
}

/// Moves what the CRD can say out of a stored form. What stays behind is for the annotation.
struct Writer<'a> {
    project: &'a str,
}

impl Writer<'_> {
    fn take_members(&self, fields: &[Field], rest: &mut Value) -> Map<String, Value> {
        let mut written = Map::new();
        for field in fields.iter().filter(|field| !field.is_superseded) {
            let Some((value, left)) = self.split(field, json::at(rest, field.stored)) else {
                continue;
            };
            written.insert(field.name.into(), value);
            match left {
                Some(left) => json::put(rest, field.stored, left),
                None => remove(rest, field.stored),
            }
        }
        written
    }

    /// The manifest's form of a value, and the part of it that this leaves unsaid.
    fn split(&self, field: &Field, stored: &Value) -> Option<(Value, Option<Value>)> {
        let whole = match field.kind {
            _ if stored.is_null() => return None,
            Kind::Object(fields) => return self.split_object(fields, stored),
            Kind::Autoscaling(fields) => {
                return self.split_object(fields, &sizing::write_autoscaling(stored)?);
            }
            // The annotation cannot add to an item, so a list is in one place or the other.
            Kind::List(fields) => json::items(stored)
                .iter()
                .map(|item| match self.split_object(fields, item)? {
                    (item, None) => Some(item),
                    _ => None,
                })
                .collect::<Option<_>>()?,
            Kind::TextList | Kind::TextMap => stored.clone(),
            Kind::Link(_, form) => {
                let link = stored.as_str()?;
                (link::shorten(link, form, Some(self.project)) == link)
                    .then(|| json!({"external": link}))?
            }
            _ => scalar::write(field, stored)?,
        };
        Some((whole, None))
    }

    fn split_object(&self, fields: &[Field], stored: &Value) -> Option<(Value, Option<Value>)> {
        let mut rest = stored.clone();
        let mut written = self.take_members(fields, &mut rest);
        let says_nothing = written.is_empty();
        if says_nothing && !is_empty(stored) {
            return None;
        }
        for field in fields.iter().filter(|field| field.need != Need::Optional) {
            if !written.contains_key(field.name) {
                // An object of blanks alone reads as no object.
                let blank = (field.blank_is_unset && !says_nothing).then_some("")?;
                written.insert(field.name.into(), blank.into());
            }
        }
        Some((written.into(), Some(rest).filter(|rest| !is_empty(rest))))
    }
}

pub(super) fn is_empty(object: &Value) -> bool {
    object.as_object().is_some_and(Map::is_empty)
}

/// Removes the value at a dotted path, and the objects on the way that held nothing else.
pub(super) fn remove(target: &mut Value, path: &str) {
    let Value::Object(members) = target else {
        return;
    };
    let Some((key, inner_path)) = path.split_once('.') else {
        members.remove(path);
        return;
    };
    if let Some(inner) = members.get_mut(key) {
        remove(inner, inner_path);
        if is_empty(inner) {
            members.remove(key);
        }
    }
}
