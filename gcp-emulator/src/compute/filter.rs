//! The `filter` parameter of list methods.
//!
//! It has two styles that cannot be mixed: comparisons joined by `AND` and `OR`, where `OR` binds
//! tighter and juxtaposition means `AND`; and whole-field patterns with `eq` and `ne`.

use std::cmp::Ordering;

use jiff::Timestamp;
use regex::Regex;
use serde_json::Value;

const COMPARISONS: [&str; 7] = ["!=", "<=", ">=", "=", "<", ">", ":"];
const DEEPEST_NESTING: usize = 32;

#[derive(Debug)]
pub(super) enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
    Compare {
        field: String,
        operator: &'static str,
        value: String,
    },
    Pattern {
        field: String,
        pattern: Regex,
    },
}

impl Filter {
    /// `None` if `text` is no filter, or starts a field's path with other than one of `fields`.
    pub(super) fn parse(text: &str, fields: &[&str]) -> Option<Self> {
        if text.trim().is_empty() {
            return Some(Self::All(Vec::new()));
        }
        let mut parser = Parser {
            rest: text,
            fields,
            depth: 0,
            has_comparison: false,
            has_pattern: false,
        };
        let filter = parser.conjunction()?;
        let is_mixed = parser.has_comparison && parser.has_pattern;
        (parser.rest.is_empty() && !is_mixed).then_some(filter)
    }

    /// A pattern that this field of every match must fit.
    pub(super) fn pattern_for(&self, wanted: &str) -> Option<&Regex> {
        match self {
            Self::All(filters) => filters.iter().find_map(|it| it.pattern_for(wanted)),
            Self::Any(filters) if filters.len() == 1 => filters.first()?.pattern_for(wanted),
            Self::Pattern { field, pattern } if field == wanted => Some(pattern),
            _ => None,
        }
    }

    pub(super) fn matches(&self, resource: &Value) -> bool {
        match self {
            Self::All(filters) => filters.iter().all(|filter| filter.matches(resource)),
            Self::Any(filters) => filters.iter().any(|filter| filter.matches(resource)),
            Self::Not(filter) => !filter.matches(resource),
            Self::Pattern { field, pattern } => texts_at(resource, field)
                .iter()
                .any(|text| pattern.is_match(text)),
            Self::Compare {
                field,
                operator,
                value,
            } => texts_at(resource, field)
                .iter()
                .any(|text| compare(text, operator, value)),
        }
    }
}

/// The values at a dotted path, through any lists on the way.
fn texts_at(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(|item| texts_at(item, path)).collect(),
        Value::String(text) if path.is_empty() => vec![text.clone()],
        other if path.is_empty() => vec![other.to_string()],
        other => {
            let (field, rest) = path.split_once('.').unwrap_or((path, ""));
            texts_at(&other[field], rest)
        }
    }
}

fn compare(actual: &str, operator: &str, wanted: &str) -> bool {
    if let "=" | ":" = operator {
        return wanted
            .strip_suffix('*')
            .map_or(actual == wanted, |prefix| actual.starts_with(prefix));
    }
    let order = order_as::<i128>(actual, wanted)
        .or_else(|| order_as::<Timestamp>(actual, wanted))
        .unwrap_or_else(|| actual.cmp(wanted));
    match order {
        Ordering::Less => operator.starts_with('<'),
        Ordering::Equal => operator.ends_with('='),
        Ordering::Greater => operator.starts_with('>'),
    }
}

fn order_as<T: std::str::FromStr + Ord>(left: &str, right: &str) -> Option<Ordering> {
    Some(left.parse::<T>().ok()?.cmp(&right.parse().ok()?))
}

struct Parser<'a> {
    rest: &'a str,
    fields: &'a [&'a str],
    depth: usize,
    has_comparison: bool,
    has_pattern: bool,
}

impl<'a> Parser<'a> {
    fn conjunction(&mut self) -> Option<Filter> {
        let mut all = vec![self.disjunction()?];
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            self.take_word("AND");
            all.push(self.disjunction()?);
        }
        Some(Filter::All(all))
    }

    fn disjunction(&mut self) -> Option<Filter> {
        let mut any = vec![self.term()?];
        while self.take_word("OR") {
            self.has_comparison = true;
            any.push(self.term()?);
        }
        Some(Filter::Any(any))
    }

    fn term(&mut self) -> Option<Filter> {
        let is_negated = self.take_word("NOT") || self.take("-");
        let term = if self.take("(") {
            self.group()?
        } else {
            self.restriction()?
        };
        Some(negate_if(is_negated, term))
    }

    fn group(&mut self) -> Option<Filter> {
        if self.depth == DEEPEST_NESTING {
            return None;
        }
        self.depth += 1;
        let inner = self.conjunction()?;
        self.depth -= 1;
        self.take(")").then_some(inner)
    }

    fn restriction(&mut self) -> Option<Filter> {
        let field = self
            .take_while(|c| c.is_alphanumeric() || "._-".contains(c))?
            .to_owned();
        if !self.fields.contains(&field.split('.').next()?) {
            return None;
        }
        if let Some(operator) = COMPARISONS.into_iter().find(|operator| self.take(operator)) {
            self.has_comparison = true;
            let value = self.literal()?.replace("\\\"", "\"");
            let is_negated = operator == "!=";
            let operator = if is_negated { "=" } else { operator };
            return Some(negate_if(
                is_negated,
                Filter::Compare {
                    field,
                    operator,
                    value,
                },
            ));
        }
        let operator = ["eq", "ne"].into_iter().find(|word| self.take_word(word))?;
        self.has_pattern = true;
        let pattern = Regex::new(&format!("^(?:{})$", self.literal()?)).ok()?;
        Some(negate_if(
            operator == "ne",
            Filter::Pattern { field, pattern },
        ))
    }

    /// A quoted text without its quotes, or a bare one, which may hold balanced parentheses.
    fn literal(&mut self) -> Option<&'a str> {
        if let Some(quote) = self.rest.chars().next().filter(|c| "\"'".contains(*c)) {
            let inside = self.rest.get(1..)?;
            let mut is_escaped = false;
            let end = inside.find(|c| {
                let ends = c == quote && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                ends
            })?;
            self.rest = inside.get(end + 1..)?.trim_start();
            return inside.get(..end);
        }
        let mut open = 0;
        self.take_while(|c| {
            open += i32::from(c == '(') - i32::from(c == ')');
            open >= 0 && !c.is_whitespace()
        })
    }

    fn take_while(&mut self, mut wanted: impl FnMut(char) -> bool) -> Option<&'a str> {
        let end = self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest.trim_start();
        (!taken.is_empty()).then_some(taken)
    }

    fn take(&mut self, symbol: &str) -> bool {
        self.rest = self.rest.trim_start();
        let rest = self.rest.strip_prefix(symbol);
        self.rest = rest.map_or(self.rest, str::trim_start);
        rest.is_some()
    }

    fn take_word(&mut self, word: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(word);
        after.is_some_and(|after| after.starts_with([' ', '(', '"', '\''])) && self.take(word)
    }
}

fn negate_if(negate: bool, filter: Filter) -> Filter {
    if negate {
        Filter::Not(Box::new(filter))
    } else {
        filter
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Filter;

    fn verdict(filter: &str) -> Option<bool> {
        let image = json!({
            "name": "web-1",
            "diskSizeGb": "10",
            "creationTimestamp": "2026-01-01T20:00:00.000-08:00",
            "labels": {"team": "a b"},
            "guestOsFeatures": [{"type": "GVNIC"}, {"type": "UEFI_COMPATIBLE"}],
        });
        let fields = [
            "name",
            "diskSizeGb",
            "creationTimestamp",
            "labels",
            "guestOsFeatures",
        ];
        Filter::parse(filter, &fields).map(|filter| filter.matches(&image))
    }

    #[test]
    fn filters_that_hold_match() {
        for filter in [
            "",
            "name=web-1",
            " name = \"web-1\" ",
            "name != db",
            "name = web-*",
            "labels.team:*",
            "labels.team = 'a b'",
            "labels.other != x",
            "diskSizeGb > 9",
            "diskSizeGb <= 10",
            "creationTimestamp > \"2026-01-02T01:00:00Z\"",
            "(name = db) OR (name = web-1)",
            "(name = web-1) (diskSizeGb = 10)",
            "NOT labels.other:*",
            "guestOsFeatures.type = GVNIC",
            "name eq web-\\d",
            "(name eq (web|db)-1) (name ne \"db.*\")",
        ] {
            assert_eq!(verdict(filter), Some(true), "{filter}");
        }
    }

    #[test]
    fn filters_that_do_not_hold_do_not_match() {
        for filter in [
            "name = web",
            "name eq web",
            "labels.other:*",
            "diskSizeGb < 10",
            "name = db AND name = x OR name = web-1",
        ] {
            assert_eq!(verdict(filter), Some(false), "{filter}");
        }
    }

    #[test]
    fn malformed_filters_are_refused() {
        let too_deep = format!("{}name=a{}", "(".repeat(99), ")".repeat(99));
        for filter in [
            "name",
            "name =",
            "(name = a",
            "name = a)",
            "name = \"a",
            "colour = red",
            "name eq [",
            "(name eq a) (name = b)",
            "(name eq a) OR (name eq b)",
            "name = a AND",
            &too_deep,
        ] {
            assert_eq!(verdict(filter), None, "{filter}");
        }
    }
}
