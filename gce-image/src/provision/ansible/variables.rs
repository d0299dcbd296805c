//! Extra variables in files, where no process list shows them.

use serde_json::{Map, Value};

/// A YAML file of variables that Ansible does not read as templates.
pub(in crate::provision) fn literal_file<'a>(
    vars: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> String {
    let entry = |(name, value)| format!("{}: !unsafe {}", quoted(name), quoted(value));
    let entries: Vec<_> = vars.into_iter().map(entry).collect();
    format!("{{{}}}\n", entries.join(",\n "))
}

/// Escapes all but plain ASCII, since YAML folds or refuses some other characters.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        ' '..='~' => c.to_string(),
        _ => format!("\\U{:08x}", u32::from(c)),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

/// The variables that `argument` gives, if it or the one before is `--extra-vars`, and its option.
pub(super) fn in_argument<'a>(previous: &str, argument: &'a str) -> Option<(&'a str, &'a str)> {
    if matches!(previous, "-e" | "--extra-vars") {
        return Some(("", argument));
    }
    ["--extra-vars=", "-e"]
        .into_iter()
        .find_map(|option| Some((option, argument.strip_prefix(option)?)))
}

/// A file that means what `vars` does after `--extra-vars`, unless that takes Ansible's own parser.
pub(super) fn as_file(vars: &str) -> Option<String> {
    if vars.starts_with('{') {
        return Some(vars.to_owned());
    }
    if vars.starts_with('@')
        || ["\\", "{{", "{%", "{#"]
            .iter()
            .any(|text| vars.contains(text))
    {
        return None;
    }
    let (mut found, mut rest) = (Map::new(), vars.trim());
    while !rest.is_empty() {
        let (name, after) = rest.split_once('=')?;
        let (value, after) = match after.chars().next() {
            Some(quote @ ('"' | '\'')) => after.strip_prefix(quote)?.split_once(quote)?,
            _ => {
                let end = after.find([' ', '\n']).unwrap_or(after.len());
                Some(after.split_at(end)).filter(|(value, _)| !value.contains(['"', '\'']))?
            }
        };
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name || after.starts_with(|c: char| !c.is_whitespace()) {
            return None;
        }
        found.insert(name.to_owned(), value.into());
        rest = after.trim_start();
    }
    Some(Value::Object(found).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_variables_whose_meaning_is_plain_become_a_file() {
        let file = as_file(r#"a=1=2  b='x "y' c= d="z""#);
        assert_eq!(file.unwrap(), r#"{"a":"1=2","b":"x \"y","c":"","d":"z"}"#);
        assert_eq!(as_file("{a: 1}").unwrap(), "{a: 1}");
        for vars in [
            "@a=b",
            r"a=b\n",
            "a={{ b }}",
            "a b=c",
            "a='b",
            "a='b'c",
            "a=b'c d'",
        ] {
            assert_eq!(as_file(vars), None, "{vars}");
        }
    }
}
