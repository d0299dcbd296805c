//! YAML as Packer reads it, which is version 1.1 with `yes` and `no`.

use std::collections::{BTreeMap, HashMap};

use bigdecimal::BigDecimal;
use granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::encoding::from_base64;
use super::time::Moment;
use crate::template::fault::Fault;
use crate::template::host::{Host, ITEM};
use crate::template::value::Value;

const DEEPEST: usize = 100;
const NULLS: [&str; 5] = ["", "~", "null", "Null", "NULL"];

pub(super) fn read(text: &str, host: &Host) -> Result<Value, Fault> {
    let mut reader = Reader {
        parser: Parser::new_from_str(text.trim_start_matches('\u{feff}')),
        host,
        line: 1,
        anchors: HashMap::new(),
    };
    reader.document().map_err(|Fault { code, message }| {
        Fault::new(code, format!("line {} of the YAML: {message}", reader.line))
    })
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    host: &'a Host,
    line: usize,
    anchors: HashMap<usize, Value>,
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> Result<Value, Fault> {
        let mut document = None;
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => break,
                event if !event.is_node() => {}
                event if document.is_none() => document = Some(self.node(&event, 0)?),
                _ => return Err(Fault::invalid("only one document is allowed")),
            }
        }
        document.ok_or_else(|| Fault::invalid("there is no document"))
    }

    fn next(&mut self) -> Result<Event<'a>, Fault> {
        match self.parser.next() {
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                Ok(event)
            }
            Some(Err(error)) => {
                self.line = error.marker().line();
                Err(Fault::invalid(error.info()))
            }
            None => Err(Fault::invalid("the text ends too early")),
        }
    }

    fn node(&mut self, event: &Event<'a>, depth: usize) -> Result<Value, Fault> {
        let too_deep = || Fault::limit(format!("values are nested more than {DEEPEST} deep"));
        if let Some(anchor) = event.alias_id() {
            let circular = || Fault::invalid("an alias refers to a value that contains it");
            let value = self.anchors.get(&anchor).ok_or_else(circular)?;
            self.host.spend(value.weight())?;
            let fits = depth + value.depth() <= DEEPEST;
            return fits.then(|| value.clone()).ok_or_else(too_deep);
        }
        if depth > DEEPEST {
            return Err(too_deep());
        }
        self.host.spend(ITEM)?;
        let tag = event.tag();
        let allows = |name| tag.is_none_or(|tag| tag.is_yaml_core_schema_tag(name));
        let value = match (event, event.scalar()) {
            (_, Some((text, style))) => scalar(text, style, tag)?,
            (Event::SequenceStart { .. }, _) if allows("seq") => self.list(depth + 1)?,
            (Event::MappingStart { .. }, _) if allows("map") => self.map(depth + 1)?,
            _ => return Err(tag.map_or_else(|| Fault::invalid("expected a value"), unfit)),
        };
        if let Some(anchor) = event.anchor_id() {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn list(&mut self, depth: usize) -> Result<Value, Fault> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(Value::list(items)),
                event => items.push(self.node(&event, depth)?),
            }
        }
    }

    /// Of a repeated key the last value counts, even if it is a merged one.
    fn map(&mut self, depth: usize) -> Result<Value, Fault> {
        let mut entries = BTreeMap::new();
        loop {
            let key = match self.next()? {
                Event::MappingEnd { .. } => return Ok(Value::map(entries)),
                event => self.node(&event, depth)?.to_text(),
            };
            let key = key.ok_or_else(|| Fault::invalid("a key must be a string"))?;
            let event = self.next()?;
            match (key == "<<", self.node(&event, depth)?) {
                (true, Value::Map(merged)) => entries.extend(BTreeMap::clone(&merged)),
                (true, _) => return Err(Fault::invalid("the merge key << takes one mapping")),
                (false, value) => drop(entries.insert(key, value)),
            }
        }
    }
}

fn unfit(tag: &Tag) -> Fault {
    let tag = tag.original();
    Fault::invalid(format!("the tag {tag} is not supported for this value"))
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Fault> {
    let is_plain = matches!(style, ScalarStyle::Plain { .. });
    let Some(tag) = tag else {
        return if is_plain {
            plain(text)
        } else {
            Ok(text.into())
        };
    };
    let name = tag.original();
    let value = match name.strip_prefix("!!").unwrap_or_default() {
        "str" => Some(text.into()),
        "binary" => from_base64(text).ok().map(|_| text.into()),
        "int" | "float" | "bool" | "null" | "timestamp" if !is_plain => Some(text.into()),
        "int" | "float" | "bool" | "timestamp" if NULLS.contains(&text) => Some(Value::Null),
        "int" | "float" => number(text),
        "bool" => Some(plain(text)?).filter(|value| matches!(value, Value::Bool(_))),
        "null" => Some(Value::Null),
        "timestamp" => timestamp(text),
        _ => None,
    };
    value.ok_or_else(|| unfit(tag))
}

fn plain(text: &str) -> Result<Value, Fault> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if [".inf", ".Inf", ".INF", ".nan", ".NaN", ".NAN"].contains(&unsigned) {
        return Err(Fault::invalid(format!("{text} is not a finite number")));
    }
    Ok(match text {
        _ if NULLS.contains(&text) => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            false.into()
        }
        _ => (timestamp(text).or_else(|| number(text))).unwrap_or_else(|| text.into()),
    })
}

fn timestamp(text: &str) -> Option<Value> {
    Moment::from_yaml(text).map(|moment| moment.to_string().into())
}

/// Packer reads `0755` as a decimal number, and `0x1F` as a string.
fn number(text: &str) -> Option<Value> {
    let digits = text.replace('_', "");
    let unsigned = digits.strip_prefix(['+', '-']).unwrap_or(&digits);
    let mantissa = unsigned.split(['e', 'E']).next()?;
    let number: BigDecimal = if text.starts_with('_') {
        return None;
    } else if unsigned.starts_with("0b") {
        (i64::from_str_radix(&digits.replacen("0b", "", 1), 2).ok()?).into()
    } else if mantissa.chars().all(|c| c.is_ascii_digit() || c == '.') {
        Value::from(digits.as_str()).to_number()?
    } else {
        return None;
    };
    Some(number.into())
}
