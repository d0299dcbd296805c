//! Functions that write and read Base64, JSON, YAML, CSV and URL queries.

use std::io::Write;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use flate2::write::DeflateEncoder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::encoding_charset::Charset;
use super::{Call, Function, encoding_csv, encoding_yaml_read, encoding_yaml_write};
use crate::template::fault::Fault;
use crate::template::host::ITEM;
use crate::template::json;
use crate::template::place::SourceFile;
use crate::template::value::Value;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);
const ESCAPED_IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("base64decode", 1..=1, |call| {
        let text = String::from_utf8(from_base64(&call.text(0)?)?);
        let text = text.map_err(|_| Fault::invalid("the decoded bytes are not UTF-8 text"))?;
        Ok(text.into())
    }),
    Function::new("base64encode", 1..=1, |call| {
        Ok(BASE64.encode(call.text(0)?).into())
    }),
    Function::new("base64gzip", 1..=1, |call| {
        let packed = gzip(call.text(0)?.as_bytes());
        let packed = packed.map_err(|cause| Fault::invalid(format!("cannot compress: {cause}")))?;
        Ok(BASE64.encode(packed).into())
    }),
    Function::new("csvdecode", 1..=1, |call| {
        encoding_csv::read(&call.text(0)?, call.host)
    }),
    Function::new("jsondecode", 1..=1, jsondecode),
    Function::new(
        "jsonencode",
        1..=1,
        |call| Ok(to_json(call.value(0)).into()),
    ),
    Function::new("textdecodebase64", 2..=2, |call| {
        let charset = Charset::named(&call.text(1)?)?;
        let text = charset.decode(&from_base64(&call.text(0)?)?);
        let text = text.ok_or_else(|| Fault::invalid("the bytes are not text in this encoding"))?;
        Ok(text.into())
    }),
    Function::new("textencodebase64", 2..=2, |call| {
        let bytes = Charset::named(&call.text(1)?)?.encode(&call.text(0)?);
        let lacking = || Fault::invalid("the string has characters that this encoding lacks");
        Ok(BASE64.encode(bytes.ok_or_else(lacking)?).into())
    }),
    Function::new("urlencode", 1..=1, |call| {
        let escaped = utf8_percent_encode(&call.text(0)?, ESCAPED_IN_QUERY).to_string();
        Ok(escaped.replace("%20", "+").into())
    }),
    Function::new("yamldecode", 1..=1, |call| {
        encoding_yaml_read::read(&call.text(0)?, call.host)
    }),
    Function::new("yamlencode", 1..=1, |call| {
        encoding_yaml_write::write(call.value(0), call.host).map(Value::from)
    }),
];

pub(super) fn from_base64(text: &str) -> Result<Vec<u8>, Fault> {
    let bytes = BASE64.decode(text.replace(['\r', '\n'], ""));
    bytes.map_err(|_| Fault::invalid("the string is not padded, standard Base64"))
}

/// Framed as Go does it: no time in the header, and an empty block after a flush.
fn gzip(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
    const LAST_BLOCK: [u8; 5] = [1, 0, 0, 0xff, 0xff];
    let mut encoder = DeflateEncoder::new(HEADER.to_vec(), flate2::Compression::default());
    encoder.write_all(bytes)?;
    encoder.flush()?;
    let mut check = flate2::Crc::new();
    check.update(bytes);
    let mut packed = encoder.get_ref().clone();
    packed.extend(LAST_BLOCK);
    packed.extend(check.sum().to_le_bytes());
    packed.extend(check.amount().to_le_bytes());
    Ok(packed)
}

fn jsondecode(call: &Call<'_>) -> Result<Value, Fault> {
    let text = call.text(0)?;
    // Each of these may start a node of the parser's tree, or an entry in the table of lines.
    let starts = text.bytes().filter(|byte| b",[{\n".contains(byte));
    call.host.spend(starts.count() as u64 * 2 * ITEM)?;
    let file = SourceFile::new("", text.trim_start_matches('\u{feff}'));
    let node = json::parse(&file).map_err(|problem| {
        let (line, cause) = (problem.line().unwrap_or(1), problem.message());
        Fault::new(problem.code(), format!("line {line} of the JSON: {cause}"))
    })?;
    Ok(node.to_value())
}

/// With every digit of a number, and with Go's escapes for HTML.
pub(super) fn to_json(value: &Value) -> String {
    let mut json = String::new();
    write_json(value, &mut json);
    json
}

fn write_json(value: &Value, json: &mut String) {
    match value {
        Value::String(text) => write_json_string(text, json),
        Value::List(items) | Value::Set(items) => {
            json.push('[');
            for (index, item) in items.iter().enumerate() {
                json.extend((index > 0).then_some(','));
                write_json(item, json);
            }
            json.push(']');
        }
        Value::Map(entries) => {
            json.push('{');
            for (index, (key, item)) in entries.iter().enumerate() {
                json.extend((index > 0).then_some(','));
                write_json_string(key, json);
                json.push(':');
                write_json(item, json);
            }
            json.push('}');
        }
        _ => json.push_str(value.to_text().as_deref().unwrap_or("null")),
    }
}

fn write_json_string(text: &str, json: &mut String) {
    for character in serde_json::Value::from(text).to_string().chars() {
        match character {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                json.push_str(&format!("\\u{:04x}", u32::from(character)));
            }
            _ => json.push(character),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::read_to_string;

    use super::*;

    #[test]
    fn a_long_text_comes_back_from_gzip() {
        let text: String = (0..100_000).map(|n| format!("{n} é\n")).collect();
        let packed = gzip(text.as_bytes()).unwrap();
        assert!(packed.len() < text.len() / 2);
        let unpacked = read_to_string(flate2::read::GzDecoder::new(packed.as_slice()));
        assert!(unpacked.unwrap() == text);
    }
}
