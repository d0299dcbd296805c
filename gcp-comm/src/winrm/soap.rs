//! WS-Management's envelopes and faults.

use std::fmt;
use std::time::Duration;

use quick_xml::escape::escape;
use uuid::Uuid;

use super::WinRm;
use super::transport::Transport;
use super::xml::{Document, malformed};
use crate::{Error, ErrorKind, Result};

pub(super) const SHELL: &str = "http://schemas.microsoft.com/wbem/wsman/1/windows/shell";
pub(super) const TRANSFER: &str = "http://schemas.xmlsoap.org/ws/2004/09/transfer";
const ADDRESSING: &str = "http://schemas.xmlsoap.org/ws/2004/08/addressing";
const MUST: &str = r#"s:mustUnderstand="true""#;
const CHARACTERS_QUOTED_IN_ERRORS: usize = 1000;

const ACCESS_DENIED: u32 = 5;
const BROKEN_PIPE: u32 = 109;
const BUSY: u32 = 170;
const PIPE_IS_CLOSING: u32 = 232;
const OPERATION_TIMED_OUT: u32 = 0x8033_8029;
const SHELL_NOT_FOUND: u32 = 0x8033_805b;

pub(super) struct Request<'a> {
    /// The namespace and the name.
    pub(super) action: (&'a str, &'a str),
    pub(super) shell_id: Option<&'a str>,
    pub(super) options: &'a [(&'a str, &'a str)],
    pub(super) body: &'a str,
}

/// What a server that is in working order says to a request.
pub(super) type Answer = std::result::Result<Document, Fault>;

#[derive(Clone, Debug)]
pub(super) struct Client {
    transport: Transport,
    operation_timeout: Duration,
    max_envelope_size: usize,
}

impl Client {
    pub(super) fn new(winrm: &WinRm, transport: Transport) -> Self {
        Self {
            transport,
            operation_timeout: winrm.operation_timeout,
            max_envelope_size: winrm.max_envelope_size,
        }
    }

    /// How many bytes could be added to `request`.
    pub(super) fn room_in(&self, request: &Request<'_>) -> usize {
        let used = self.envelope(request, &message_id()).len();
        self.max_envelope_size.saturating_sub(used)
    }

    pub(super) async fn call(&self, request: &Request<'_>) -> Result<Answer> {
        let id = message_id();
        let envelope = self.envelope(request, &id);
        let (size, limit) = (envelope.len(), self.max_envelope_size);
        if size > limit {
            let why = format!("the request has {size} bytes, and an envelope holds {limit}");
            return Err(
                Error::new(ErrorKind::InvalidInput, why).with_advice("raise `max_envelope_size`")
            );
        }
        let reply = self.transport.post(envelope.into_bytes()).await?;
        read_answer(reply.status, &reply.body, &id)
    }

    fn envelope(&self, request: &Request<'_>, id: &str) -> String {
        let ((namespace, action), body) = (request.action, request.body);
        let (url, size) = (escape(self.transport.url()), self.max_envelope_size);
        let seconds = self.operation_timeout.as_secs();
        let millis = self.operation_timeout.subsec_millis();
        let selectors = request.shell_id.map_or_else(String::new, |id| {
            let selector = format!(r#"<w:Selector Name="ShellId">{}</w:Selector>"#, escape(id));
            format!("<w:SelectorSet>{selector}</w:SelectorSet>")
        });
        let mut options: String = (request.options.iter())
            .map(|(name, value)| format!(r#"<w:Option Name="{name}">{value}</w:Option>"#))
            .collect();
        if !options.is_empty() {
            options = format!("<w:OptionSet>{options}</w:OptionSet>");
        }
        format!(
            "<s:Envelope xmlns:s=\"http://www.w3.org/2003/05/soap-envelope\" \
             xmlns:a=\"{ADDRESSING}\" xmlns:w=\"http://schemas.dmtf.org/wbem/wsman/1/wsman.xsd\" \
             xmlns:p=\"http://schemas.microsoft.com/wbem/wsman/1/wsman.xsd\" \
             xmlns:rsp=\"{SHELL}\"><s:Header><a:To>{url}</a:To>\
             <a:ReplyTo><a:Address {MUST}>{ADDRESSING}/role/anonymous</a:Address></a:ReplyTo>\
             <a:MessageID>{id}</a:MessageID>\
             <a:Action {MUST}>{namespace}/{action}</a:Action>\
             <w:ResourceURI {MUST}>{SHELL}/cmd</w:ResourceURI>\
             <w:MaxEnvelopeSize {MUST}>{size}</w:MaxEnvelopeSize>\
             <w:OperationTimeout>PT{seconds}.{millis:03}S</w:OperationTimeout>\
             <w:Locale xml:lang=\"en-US\" s:mustUnderstand=\"false\"/>\
             <p:DataLocale xml:lang=\"en-US\" s:mustUnderstand=\"false\"/>\
             {selectors}{options}</s:Header><s:Body>{body}</s:Body></s:Envelope>"
        )
    }
}

/// Reads the reply to the request with this `id`.
pub(super) fn read_answer(status: u16, body: &[u8], id: &str) -> Result<Answer> {
    let document = Document::parse(body);
    if status != 200 {
        let fault = document.ok().as_ref().and_then(Fault::of);
        return fault.map(Err).ok_or_else(|| bare_failure(status));
    }
    let document = document?;
    if let Some(fault) = Fault::of(&document) {
        return Ok(Err(fault));
    }
    match document.text("RelatesTo") {
        Some(other) if !other.eq_ignore_ascii_case(id) => {
            Err(malformed("it answers another request"))
        }
        _ => Ok(Ok(document)),
    }
}

fn message_id() -> String {
    format!("uuid:{:X}", Uuid::new_v4())
}

fn bare_failure(status: u16) -> Error {
    let why = format!("the WinRM server answered with HTTP {status} and no SOAP fault");
    Error::new(ErrorKind::Disconnected, why)
}

/// Windows writes its 32-bit codes with a sign or without one.
pub(super) fn parse_code(text: &str) -> Option<u32> {
    (text.parse().ok()).or_else(|| text.parse().ok().map(i32::cast_unsigned))
}

/// The server's refusal of a request.
#[derive(Debug)]
pub(super) struct Fault {
    code: Option<u32>,
    subcode: String,
    reason: String,
}

impl Fault {
    fn of(reply: &Document) -> Option<Self> {
        reply.first("Fault")?;
        let code = reply.first("WSManFault").and_then(|f| f.attribute("Code"));
        let subcode = reply.all("Value").last();
        let subcode = subcode.and_then(|value| value.text().rsplit(':').next());
        let reason = reply.text("Message").or_else(|| reply.text("Text"));
        let reason = reason.unwrap_or("it gave no reason").chars();
        Some(Self {
            code: code.and_then(parse_code),
            subcode: subcode.unwrap_or_default().to_owned(),
            reason: reason
                .map(|c| if c.is_control() { ' ' } else { c })
                .take(CHARACTERS_QUOTED_IN_ERRORS)
                .collect(),
        })
    }

    pub(super) fn is_timeout(&self) -> bool {
        self.code == Some(OPERATION_TIMED_OUT) || self.subcode == "TimedOut"
    }

    pub(super) fn is_busy(&self) -> bool {
        self.code == Some(BUSY)
    }

    pub(super) fn is_closed_pipe(&self) -> bool {
        matches!(self.code, Some(BROKEN_PIPE | PIPE_IS_CLOSING))
    }

    pub(super) fn is_missing_shell(&self) -> bool {
        self.code == Some(SHELL_NOT_FOUND) || self.subcode == "InvalidSelectors"
    }

    /// The error, of the kind `otherwise` unless the fault has a meaning of its own.
    pub(super) fn into_error(self, otherwise: ErrorKind) -> Error {
        let message = match self.is_missing_shell() {
            true => format!("the guest's shell is gone: {self}"),
            false => format!("the WinRM server refused: {self}"),
        };
        match (self.code, self.subcode.as_str()) {
            (Some(ACCESS_DENIED), _) | (_, "AccessDenied") => {
                Error::new(ErrorKind::Permission, message)
                    .with_advice("log in as a member of the guest's Administrators group")
            }
            (_, "EncodingLimit") => Error::new(ErrorKind::InvalidInput, message)
                .with_advice("keep `max_envelope_size` within the server's MaxEnvelopeSizekb"),
            _ => Error::new(otherwise, message),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)?;
        self.code.map_or(Ok(()), |code| write!(f, " (code {code})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_quoted_up_to_1000_characters() {
        let reason = "é".repeat(1000);
        let body = format!("<Envelope><Fault><Text>{reason}!</Text></Fault></Envelope>");
        let fault = read_answer(500, body.as_bytes(), "").unwrap().unwrap_err();
        assert_eq!(fault.to_string(), reason);
    }
}
