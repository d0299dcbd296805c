//! The `Debug` form of the API's JSON, without the values of registry headers, which hold tokens.

use std::fmt;

use serde_json::Value;

pub(crate) struct Redacted<'a>(pub(crate) &'a Value);

impl fmt::Debug for Redacted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Array(items) => f.debug_list().entries(items.iter().map(Redacted)).finish(),
            Value::Object(members) => {
                let mut map = f.debug_map();
                for (key, member) in members {
                    // Only a header has a list under this key, and it may be shown without its parent.
                    match key == "value" && member.is_array() {
                        true => map.entry(key, &format_args!("(hidden)")),
                        false => map.entry(key, &Redacted(member)),
                    };
                }
                map.finish()
            }
            scalar => write!(f, "{scalar}"),
        }
    }
}

/// Whether a problem at `path` is within a registry's headers, so that it must not quote the value.
pub(crate) fn is_in_headers(path: &str) -> bool {
    path.split_once(".hosts[")
        .is_some_and(|(_, rest)| rest.contains("].header"))
}
