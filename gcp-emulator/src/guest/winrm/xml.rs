//! Reads XML into a tree whose names have their namespaces resolved.

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::ResolveResult;
use quick_xml::{NsReader, XmlVersion};

use super::fault::Fault;

/// Far more than any request needs. It bounds the recursion with which a tree is dropped.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub(super) struct Element {
    pub(super) namespace: String,
    pub(super) name: String,
    /// By local name.
    attributes: Vec<(String, String)>,
    pub(super) children: Vec<Element>,
    pub(super) text: String,
}

impl Element {
    /// Gives the document, whose one child is the root element.
    pub(super) fn parse(document: &[u8]) -> Result<Self, Fault> {
        let text = str::from_utf8(document).map_err(malformed)?;
        let mut reader = NsReader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let mut ancestors = Vec::new();
        let mut current = Self::default();
        loop {
            match reader.read_resolved_event().map_err(malformed)? {
                (_, Event::Start(_)) if ancestors.len() == MAX_DEPTH => {
                    return Err(malformed("it is nested too deeply"));
                }
                (namespace, Event::Start(tag)) => {
                    ancestors.push(std::mem::replace(
                        &mut current,
                        Self::open(namespace, &tag)?,
                    ));
                }
                (_, Event::End(_)) => {
                    let parent = ancestors
                        .pop()
                        .ok_or_else(|| malformed("a stray end tag"))?;
                    let child = std::mem::replace(&mut current, parent);
                    current.children.push(child);
                }
                (_, Event::Text(text)) => current.add_text(&text.xml10_content())?,
                (_, Event::CData(text)) => current.add_text(&text.xml10_content())?,
                (_, Event::GeneralRef(name)) => {
                    let reference = format!("&{};", &*name);
                    current.add_text(&unescape(&reference).map_err(malformed)?)?;
                }
                (_, Event::DocType(_)) => return Err(malformed("SOAP allows no DTD")),
                (_, Event::Eof) if ancestors.is_empty() && current.children.len() == 1 => {
                    return Ok(current);
                }
                (_, Event::Eof) => return Err(malformed("it is not one whole element")),
                _ => {}
            }
        }
    }

    fn open(namespace: ResolveResult<'_>, tag: &BytesStart<'_>) -> Result<Self, Fault> {
        let namespace = match namespace {
            ResolveResult::Bound(namespace) => namespace.into_inner().to_owned(),
            ResolveResult::Unbound => String::new(),
            ResolveResult::Unknown(prefix) => {
                return Err(malformed(format!("the prefix {prefix} is not declared")));
            }
        };
        let mut attributes = Vec::new();
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(malformed)?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0);
            let name = attribute.key.local_name().into_inner().to_owned();
            attributes.push((name, value.map_err(malformed)?.into_owned()));
        }
        Ok(Self {
            namespace,
            name: tag.local_name().into_inner().to_owned(),
            attributes,
            ..Self::default()
        })
    }

    fn add_text(&mut self, text: &str) -> Result<(), Fault> {
        if text
            .bytes()
            .any(|byte| byte < b' ' && !b"\t\r\n".contains(&byte))
        {
            return Err(malformed("it holds a control character"));
        }
        self.text.push_str(text);
        Ok(())
    }

    pub(super) fn is(&self, namespace: &str, name: &str) -> bool {
        self.namespace == namespace && self.name == name
    }

    pub(super) fn child(&self, namespace: &str, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.is(namespace, name))
    }

    pub(super) fn require(&self, namespace: &str, name: &str) -> Result<&Self, Fault> {
        let missing = || Fault::schema(format!("The element {name} of {namespace} is missing."));
        self.child(namespace, name).ok_or_else(missing)
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&str> {
        let found = self.attributes.iter().find(|(key, _)| key == name);
        found.map(|(_, value)| value.as_str())
    }

    /// Whether the attribute is there and is XML Schema's true.
    pub(super) fn has_flag(&self, name: &str) -> bool {
        matches!(self.attribute(name), Some("true" | "1"))
    }
}

fn malformed(cause: impl std::fmt::Display) -> Fault {
    Fault::schema(format!("The request is not well-formed XML: {cause}."))
}
