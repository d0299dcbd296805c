//! The little XML that WS-Management needs. Replies are read without recursion or a DTD.

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use crate::{Error, ErrorKind, Result};

const DEEPEST_NESTING: usize = 32;
const MOST_ATTRIBUTES: usize = 64;

/// A reply's elements in the order in which they end. Names have no prefix.
#[derive(Debug)]
pub(super) struct Document(Vec<Element>);

#[derive(Debug)]
pub(super) struct Element {
    name: String,
    attributes: Vec<(String, String)>,
    text: String,
}

impl Document {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let text = std::str::from_utf8(bytes).map_err(|_| malformed("it is not UTF-8"))?;
        let mut reader = quick_xml::Reader::from_str(text.trim_start_matches('\u{feff}'));
        let (mut open, mut ended) = (Vec::new(), Vec::new());
        loop {
            let mut text = String::new();
            match reader.read_event().map_err(not_xml)? {
                Event::Start(_) | Event::Empty(_) if open.len() == DEEPEST_NESTING => {
                    return Err(malformed("its elements are nested too deeply"));
                }
                Event::Start(tag) => open.push(Element::new(&tag)?),
                Event::Empty(tag) => ended.push(Element::new(&tag)?),
                Event::End(_) => ended.extend(open.pop()),
                Event::Text(piece) => text.push_str(&piece),
                Event::CData(piece) => text.push_str(&piece),
                Event::GeneralRef(name) => {
                    text.push_str(&unescape(&format!("&{};", &*name)).map_err(not_xml)?);
                }
                Event::DocType(_) => return Err(malformed("it has a document type")),
                Event::Eof => break,
                _ => {}
            }
            if let Some(element) = open.last_mut() {
                element.text.push_str(&text);
            }
        }
        match ended.last() {
            _ if !open.is_empty() => Err(malformed("it is cut short")),
            Some(root) if root.name == "Envelope" => Ok(Self(ended)),
            _ => Err(malformed("it is not a SOAP envelope")),
        }
    }

    pub(super) fn all(&self, name: &'static str) -> impl Iterator<Item = &Element> {
        self.0.iter().filter(move |element| element.name == name)
    }

    pub(super) fn first(&self, name: &'static str) -> Option<&Element> {
        self.all(name).next()
    }

    /// The text of the first element called `name` that has any.
    pub(super) fn text(&self, name: &'static str) -> Option<&str> {
        self.all(name).map(Element::text).find(|t| !t.is_empty())
    }
}

impl Element {
    fn new(tag: &BytesStart<'_>) -> Result<Self> {
        let mut attributes = Vec::new();
        for attribute in tag.attributes() {
            if attributes.len() == MOST_ATTRIBUTES {
                return Err(malformed("an element has too many attributes"));
            }
            let attribute = attribute.map_err(not_xml)?;
            let name = attribute.key.local_name().into_inner().to_owned();
            let value = unescape(&attribute.value).map_err(not_xml)?;
            attributes.push((name, value.into_owned()));
        }
        Ok(Self {
            name: tag.local_name().into_inner().to_owned(),
            attributes,
            text: String::new(),
        })
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&str> {
        let (_, value) = self.attributes.iter().find(|(key, _)| key == name)?;
        Some(value)
    }

    pub(super) fn text(&self) -> &str {
        self.text.trim()
    }
}

/// Whether XML can carry `c` at all, even escaped.
pub(super) fn can_carry(c: char) -> bool {
    matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

pub(super) fn malformed(why: &str) -> Error {
    let message = format!("the WinRM server's reply is malformed: {why}");
    Error::new(ErrorKind::Other, message)
}

fn not_xml(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    malformed("it is not XML").with_source(cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLY: &str = "\u{feff}<?xml version='1.0'?><s:Envelope xmlns:s='x'><s:Body>\
        <r:A r:B='&lt;é'> a &amp;&#x41; <![CDATA[<b>]]> </r:A><C/></s:Body></s:Envelope>";

    #[test]
    fn text_is_read_whatever_its_prefixes_and_escapes() {
        let reply = Document::parse(REPLY.as_bytes()).unwrap();
        assert_eq!(reply.text("A"), Some("a &A <b>"));
        assert_eq!(reply.first("A").unwrap().attribute("B"), Some("<é"));
    }

    #[test]
    fn every_cut_is_an_error_and_no_changed_byte_panics() {
        for at in 0..REPLY.len() {
            assert!(Document::parse(&REPLY.as_bytes()[..at]).is_err(), "{at}");
            for byte in *b"<>&;'/!?=\0\xff" {
                let mut changed = REPLY.as_bytes().to_vec();
                changed[at] = byte;
                if let Err(error) = Document::parse(&changed) {
                    assert!(error.message().contains("malformed"), "{error}");
                }
            }
        }
    }

    fn parse_envelope(content: &str) -> Result<Document> {
        Document::parse(format!("<Envelope>{content}</Envelope>").as_bytes())
    }

    #[test]
    fn elements_nest_32_deep_and_no_deeper() {
        for innermost in ["<b/>", "<b></b>"] {
            let nested = |depth: usize| {
                parse_envelope(&("<a>".repeat(depth - 2) + innermost + &"</a>".repeat(depth - 2)))
            };
            nested(32).unwrap();
            assert!(nested(33).unwrap_err().message().contains("too deeply"));
        }
    }

    #[test]
    fn an_element_has_64_attributes_and_no_more() {
        let with = |count: u32| {
            let attributes: Vec<_> = (0..count).map(|n| format!("b{n}=''")).collect();
            parse_envelope(&format!("<a {}/>", attributes.join(" ")))
        };
        with(64).unwrap();
        assert!(with(65).unwrap_err().message().contains("too many"));
    }
}
