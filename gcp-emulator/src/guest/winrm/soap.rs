//! WS-Management's envelope: the headers of a request, and the wrapping of a reply.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use quick_xml::escape::escape;

use super::MAX_ENVELOPE;
use super::fault::Fault;
use super::options::Options;
use super::xml::Element;

pub(super) const CONTENT_TYPE: &str = "application/soap+xml;charset=UTF-8";
pub(super) const SHELL: &str = "http://schemas.microsoft.com/wbem/wsman/1/windows/shell";
pub(super) const TRANSFER: &str = "http://schemas.xmlsoap.org/ws/2004/09/transfer";
const SOAP: &str = "http://www.w3.org/2003/05/soap-envelope";
const ADDRESSING: &str = "http://schemas.xmlsoap.org/ws/2004/08/addressing";
const WSMAN: &str = "http://schemas.dmtf.org/wbem/wsman/1/wsman.xsd";
const MICROSOFT: &str = "http://schemas.microsoft.com/wbem/wsman/1/wsman.xsd";
const FAULT_ACTION: &str = "http://schemas.dmtf.org/wbem/wsman/1/wsman/fault";

const MIN_ENVELOPE: usize = 8192;
/// Windows' default for `MaxTimeoutms`.
const MAX_TIMEOUT: Duration = Duration::from_secs(60);
const UNDERSTOOD: [(&str, &[&str]); 3] = [
    (ADDRESSING, &["To", "ReplyTo", "MessageID", "Action"]),
    (
        WSMAN,
        &[
            "ResourceURI",
            "MaxEnvelopeSize",
            "OperationTimeout",
            "Locale",
            "SelectorSet",
            "OptionSet",
        ],
    ),
    (
        MICROSOFT,
        &["DataLocale", "SessionId", "OperationID", "SequenceId"],
    ),
];

/// A request for the `cmd` shell whose headers are in order.
pub(super) struct Request<'a> {
    pub(super) action: &'a str,
    pub(super) timeout: Duration,
    pub(super) body: &'a Element,
    pub(super) options: Options,
    header: &'a Element,
    max_envelope: usize,
    message_id: &'a str,
}

impl<'a> Request<'a> {
    pub(super) fn read(document: &'a Element) -> Result<Self, Fault> {
        let envelope = document.require(SOAP, "Envelope")?;
        let header = envelope.require(SOAP, "Header")?;
        check_understood(header)?;
        let required = |namespace: &str, name: &str| {
            let reason = || format!("The request has no {name} header.");
            let missing = || Fault::sender("a:MessageInformationHeaderRequired", reason());
            header.child(namespace, name).ok_or_else(missing)
        };
        required(ADDRESSING, "To")?;
        required(ADDRESSING, "ReplyTo")?.require(ADDRESSING, "Address")?;
        let resource = required(WSMAN, "ResourceURI")?.text.trim();
        if !resource.eq_ignore_ascii_case(&format!("{SHELL}/cmd")) {
            let reason = format!("The resource URI {resource} was not found.");
            return Err(Fault::sender("a:DestinationUnreachable", reason));
        }
        let text = |name: &str| header.child(WSMAN, name).map(|found| found.text.trim());
        let action = required(ADDRESSING, "Action")?.text.trim();
        Ok(Self {
            action,
            options: Options::read(action, header.child(WSMAN, "OptionSet"))?,
            message_id: required(ADDRESSING, "MessageID")?.text.trim(),
            timeout: text("OperationTimeout").map_or(Ok(MAX_TIMEOUT), parse_timeout)?,
            max_envelope: text("MaxEnvelopeSize").map_or(Ok(MAX_ENVELOPE), parse_size)?,
            body: envelope.require(SOAP, "Body")?,
            header,
        })
    }

    /// In upper case, as the server makes them.
    pub(super) fn shell_id(&self) -> Result<String, Fault> {
        let selectors = self.header.child(WSMAN, "SelectorSet");
        match selectors.map(|set| set.children.as_slice()) {
            Some([only])
                if only.is(WSMAN, "Selector") && only.attribute("Name") == Some("ShellId") =>
            {
                Ok(only.text.trim().to_uppercase())
            }
            _ => Err(Fault::sender(
                "w:InvalidSelectors",
                "The request must have one selector, named ShellId.",
            )),
        }
    }

    /// How many bytes the body of the reply may have.
    pub(super) fn room(&self) -> usize {
        self.max_envelope.saturating_sub(self.reply("").len())
    }

    pub(super) fn reply(&self, body: &str) -> String {
        envelope(
            &format!("{}Response", self.action),
            Some(self.message_id),
            body,
        )
    }
}

/// The envelope for a fault, which names the request if that could be read.
pub(super) fn fault_reply(fault: &Fault, document: Option<&Element>) -> String {
    let message_id = document
        .and_then(|document| document.child(SOAP, "Envelope")?.child(SOAP, "Header"))
        .and_then(|header| header.child(ADDRESSING, "MessageID"));
    envelope(
        FAULT_ACTION,
        message_id.map(|id| id.text.trim()),
        &fault.to_xml(),
    )
}

pub(super) fn new_id() -> String {
    uuid::Uuid::new_v4().to_string().to_uppercase()
}

fn envelope(action: &str, relates_to: Option<&str>, body: &str) -> String {
    let id = new_id();
    let relates_to = relates_to
        .map(|id| format!("<a:RelatesTo>{}</a:RelatesTo>", escape(id)))
        .unwrap_or_default();
    format!(
        "<s:Envelope xml:lang=\"en-US\" xmlns:s=\"{SOAP}\" xmlns:a=\"{ADDRESSING}\" \
         xmlns:x=\"{TRANSFER}\" xmlns:w=\"{WSMAN}\" xmlns:rsp=\"{SHELL}\" xmlns:p=\"{MICROSOFT}\">\
         <s:Header><a:Action>{action}</a:Action><a:MessageID>uuid:{id}</a:MessageID>\
         <a:To>{ADDRESSING}/role/anonymous</a:To>{relates_to}</s:Header>\
         <s:Body>{body}</s:Body></s:Envelope>"
    )
}

fn check_understood(header: &Element) -> Result<(), Fault> {
    for entry in &header.children {
        let known = UNDERSTOOD.iter().any(|(namespace, names)| {
            entry.namespace == *namespace && names.contains(&entry.name.as_str())
        });
        if !known && entry.has_flag("mustUnderstand") {
            return Err(Fault::not_understood(&entry.name));
        }
    }
    Ok(())
}

fn parse_timeout(text: &str) -> Result<Duration, Fault> {
    let span = text.parse::<Span>().ok().filter(|_| text.starts_with('P'));
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
        .map(|timeout| timeout.unsigned_abs().min(MAX_TIMEOUT))
        .ok_or_else(|| Fault::schema(format!("The OperationTimeout {text} is not a duration.")))
}

fn parse_size(text: &str) -> Result<usize, Fault> {
    match text.parse::<usize>() {
        Ok(size @ MIN_ENVELOPE..) => Ok(size.min(MAX_ENVELOPE)),
        Ok(_) => Err(Fault::sender(
            "w:EncodingLimit",
            format!("The MaxEnvelopeSize is below the minimum of {MIN_ENVELOPE}."),
        )),
        Err(_) => Err(Fault::schema(format!(
            "The MaxEnvelopeSize {text} is not a number."
        ))),
    }
}
