//! Block-style YAML that versions 1.1 and 1.2 read alike.

use serde_json::Value;

/// What YAML 1.1, which kubectl follows, takes for a boolean or for null.
const RESERVED_WORDS: &[&str] = &["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

pub(crate) fn write(value: &Value) -> String {
    lines(value).into_iter().map(|line| line + "\n").collect()
}

fn lines(value: &Value) -> Vec<String> {
    let mut all = Vec::new();
    match value {
        Value::Object(members) if !members.is_empty() => {
            for (key, member) in members {
                let (key, inner) = (string(key), lines(member));
                let indent = match member {
                    Value::Object(members) if !members.is_empty() => "  ",
                    Value::Array(items) if !items.is_empty() => "",
                    _ => {
                        all.push(format!("{key}: {}", inner.concat()));
                        continue;
                    }
                };
                all.push(format!("{key}:"));
                all.extend(inner.iter().map(|line| format!("{indent}{line}")));
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                let leads = std::iter::once("- ").chain(std::iter::repeat("  "));
                all.extend(leads.zip(lines(item)).map(|(a, b)| format!("{a}{b}")));
            }
        }
        Value::String(text) => all.push(string(text)),
        other => all.push(other.to_string()),
    }
    all
}

fn string(text: &str) -> String {
    // Starting with a letter rules out every number, date and indicator.
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with([':', ' '])
        && !text.contains(": ")
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || " _-./:@".contains(c))
        && !RESERVED_WORDS.contains(&text.to_ascii_lowercase().as_str());
    if is_plain {
        return text.to_owned();
    }
    // JSON's quoting is YAML's too, but leaves bare what YAML forbids or takes for a line break.
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.to_string(),
    };
    Value::from(text).to_string().chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::manifest::yaml::parse;

    #[test]
    fn text_that_yaml_1_1_would_misread_is_quoted() {
        for text in [
            "no",
            "Y",
            "OFF",
            "null",
            "~",
            "",
            "1.30",
            "010",
            "1_000",
            "1e3",
            "0x1f",
            "12:30",
            "2026-01-02",
            ".inf",
            "<<",
            "=",
            "a: b",
            "a #b",
            "*a",
            "a ",
        ] {
            assert_eq!(string(text), format!("\"{text}\""));
        }
        assert_eq!(string("Intel Haswell"), "Intel Haswell");
        assert_eq!(string("https://a.example/b"), "https://a.example/b");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..Default::default() })]

        #[test]
        fn what_is_written_reads_back(key in any::<String>(), text in "(?s).{0,12}|[a-c:@ -]{1,5}") {
            let value = json!({key: [text, {"a": [[1, true], []], "b": {}}, 0.5]});
            let parsed = parse(&write(&value));
            let read: Vec<Value> = parsed.documents.iter().map(|node| node.to_value()).collect();
            prop_assert_eq!(read, [value]);
        }
    }
}
