//! The remote shell of MS-WSMV: its six operations, on the shells of one boot.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use quick_xml::escape::escape;

use super::command::{Command, Output, Stream};
use super::fault::Fault;
use super::options::{CodePage, InputMode};
use super::soap::{self, Request, SHELL, TRANSFER};
use super::xml::Element;
use crate::guest::lock;
use crate::guest::machine::Tasks;
use crate::guest::system::System;

/// Windows hands output over in pieces, each encoded by itself. This size gives each its padding.
const PIECE_BYTES: usize = 8192;
/// Enough for the tags around one piece.
const PIECE_MARKUP: usize = 100;
/// Enough for the rest of a `ReceiveResponse`.
const RECEIVE_MARKUP: usize = 1024;
/// Windows' `ERROR_GEN_FAILURE`.
const CANNOT_START: u32 = 31;

pub(super) struct Shells {
    system: Arc<dyn System>,
    tasks: Tasks,
    open: Mutex<HashMap<String, Arc<Shell>>>,
}

struct Shell {
    owner: String,
    takes_input: bool,
    code_page: CodePage,
    commands: Mutex<HashMap<String, Arc<Started>>>,
}

struct Started {
    command: Command,
    input_mode: InputMode,
}

impl Shells {
    pub(super) fn new(system: Arc<dyn System>, tasks: Tasks) -> Self {
        Self {
            system,
            tasks,
            open: Mutex::default(),
        }
    }

    /// Gives the envelope of the reply, or that of a fault.
    pub(super) async fn answer(&self, user: &str, envelope: &[u8]) -> Result<String, String> {
        let document = Element::parse(envelope).map_err(|fault| soap::fault_reply(&fault, None))?;
        let reply = self.carry_out(user, &document).await;
        reply.map_err(|fault| soap::fault_reply(&fault, Some(&document)))
    }

    async fn carry_out(&self, user: &str, document: &Element) -> Result<String, Fault> {
        let request = Request::read(document)?;
        let shell = || self.find(user, &request);
        let body = match request.action.rsplit_once('/') {
            Some((TRANSFER, "Create")) => self.create(user, &request)?,
            Some((TRANSFER, "Delete")) => self.delete(&*shell()?, &request).await?,
            Some((SHELL, "Command")) => self.start(&*shell()?, &request).await?,
            Some((SHELL, "Send")) => shell()?.send(&request).await?,
            Some((SHELL, "Receive")) => shell()?.receive(&request).await?,
            Some((SHELL, "Signal")) => shell()?.signal(&request).await?,
            _ => {
                let reason = format!("The action {} is not supported.", request.action);
                return Err(Fault::sender("a:ActionNotSupported", reason));
            }
        };
        Ok(request.reply(&body))
    }

    fn find(&self, user: &str, request: &Request<'_>) -> Result<Arc<Shell>, Fault> {
        match lock(&self.open).get(&request.shell_id()?) {
            Some(shell) if shell.owner == user => Ok(Arc::clone(shell)),
            Some(_) => Err(Fault::access_denied()),
            None => Err(Fault::no_such_shell()),
        }
    }

    fn create(&self, user: &str, request: &Request<'_>) -> Result<String, Fault> {
        let wish = request.body.require(SHELL, "Shell")?;
        for name in ["Environment", "WorkingDirectory"] {
            if wish.child(SHELL, name).is_some() {
                let reason = format!("The emulator does not support a shell's {name}.");
                return Err(Fault::sender("w:UnsupportedFeature", reason));
            }
        }
        if let Some(outputs) = wish.child(SHELL, "OutputStreams") {
            parse_streams(outputs)?;
        }
        let inputs = wish.child(SHELL, "InputStreams");
        let shell = Shell {
            owner: user.to_owned(),
            takes_input: inputs.is_none_or(|inputs| inputs.text.trim() == "stdin"),
            code_page: request.options.code_page,
            commands: Mutex::default(),
        };
        let (id, owner) = (soap::new_id(), escape(user));
        lock(&self.open).insert(id.clone(), Arc::new(shell));
        Ok(format!(
            "<x:ResourceCreated><a:Address>http://localhost/wsman</a:Address>\
             <a:ReferenceParameters><w:ResourceURI>{SHELL}/cmd</w:ResourceURI><w:SelectorSet>\
             <w:Selector Name=\"ShellId\">{id}</w:Selector></w:SelectorSet>\
             </a:ReferenceParameters></x:ResourceCreated>\
             <rsp:Shell><rsp:ShellId>{id}</rsp:ShellId><rsp:ResourceUri>{SHELL}/cmd\
             </rsp:ResourceUri><rsp:Owner>{owner}</rsp:Owner></rsp:Shell>"
        ))
    }

    async fn delete(&self, shell: &Shell, request: &Request<'_>) -> Result<String, Fault> {
        lock(&self.open).remove(&request.shell_id()?);
        let commands = std::mem::take(&mut *lock(&shell.commands));
        let endings = commands.values().map(|started| started.command.terminate());
        futures_util::future::join_all(endings).await;
        Ok(String::new())
    }

    async fn start(&self, shell: &Shell, request: &Request<'_>) -> Result<String, Fault> {
        let wish = request.body.require(SHELL, "CommandLine")?;
        let mut line = wish.require(SHELL, "Command")?.text.clone();
        for argument in wish
            .children
            .iter()
            .filter(|child| child.is(SHELL, "Arguments"))
        {
            line.push(' ');
            line.push_str(&argument.text);
        }
        let process = Arc::clone(&self.system).spawn(&shell.owner, &line).await;
        let process = process.map_err(|error| {
            Fault::internal(CANNOT_START, format!("The command did not start: {error}."))
        })?;
        let (command, attendant) = Command::new(process);
        self.tasks.spawn(attendant);
        let id = soap::new_id();
        let started = Started {
            command,
            input_mode: request.options.input_mode,
        };
        lock(&shell.commands).insert(id.clone(), Arc::new(started));
        Ok(format!(
            "<rsp:CommandResponse><rsp:CommandId>{id}</rsp:CommandId></rsp:CommandResponse>"
        ))
    }
}

impl Shell {
    /// The command that the element's `CommandId` names, and that id.
    fn command(&self, element: &Element) -> Result<(String, Arc<Started>), Fault> {
        let id = element
            .attribute("CommandId")
            .unwrap_or_default()
            .to_uppercase();
        let command = lock(&self.commands).get(&id).cloned();
        let unknown = || Fault::invalid(format!("The shell has no command with the id {id:?}."));
        let command = command.ok_or_else(unknown)?;
        Ok((id, command))
    }

    async fn send(&self, request: &Request<'_>) -> Result<String, Fault> {
        let send = request.body.require(SHELL, "Send")?;
        send.require(SHELL, "Stream")?;
        for stream in send
            .children
            .iter()
            .filter(|child| child.is(SHELL, "Stream"))
        {
            let (_, started) = self.command(stream)?;
            if !self.takes_input || stream.attribute("Name") != Some("stdin") {
                return Err(Fault::invalid(
                    "The shell has no input stream of that name.",
                ));
            }
            let encoded: String = stream.text.split_ascii_whitespace().collect();
            let bytes = BASE64_STANDARD
                .decode(encoded)
                .map_err(|error| Fault::schema(format!("The stream is not base64: {error}")))?;
            self.code_page.check(&bytes)?;
            started.input_mode.check(&bytes)?;
            started
                .command
                .send(bytes, stream.has_flag("End"), request.timeout)
                .await?;
        }
        Ok("<rsp:SendResponse/>".to_owned())
    }

    async fn receive(&self, request: &Request<'_>) -> Result<String, Fault> {
        let desired = request
            .body
            .require(SHELL, "Receive")?
            .require(SHELL, "DesiredStream")?;
        let (id, started) = self.command(desired)?;
        let streams = parse_streams(desired)?;
        let limit = output_limit(request.room());
        let output = started.command.receive(&streams, limit, request.timeout);
        let output = output.await?;
        for (_, bytes) in &output.streams {
            self.code_page.check(bytes)?;
        }
        Ok(receive_response(&id, &streams, &output))
    }

    async fn signal(&self, request: &Request<'_>) -> Result<String, Fault> {
        let signal = request.body.require(SHELL, "Signal")?;
        let (id, started) = self.command(signal)?;
        let code = signal
            .require(SHELL, "Code")?
            .text
            .trim()
            .to_ascii_lowercase();
        match code.strip_prefix(SHELL) {
            Some("/signal/terminate") => {
                lock(&self.commands).remove(&id);
                started.command.terminate().await;
            }
            Some("/signal/ctrl_c" | "/signal/ctrl_break") => started.command.interrupt().await,
            _ => return Err(Fault::invalid(format!("The signal {code} is not known."))),
        }
        Ok("<rsp:SignalResponse/>".to_owned())
    }
}

fn parse_streams(list: &Element) -> Result<Vec<Stream>, Fault> {
    let parse = |name: &str| {
        let known = Stream::ALL.into_iter().find(|stream| stream.name() == name);
        known.ok_or_else(|| Fault::invalid(format!("There is no output stream named {name}.")))
    };
    list.text.split_ascii_whitespace().map(parse).collect()
}

/// How many bytes of output fit in a `ReceiveResponse` of `room` bytes.
fn output_limit(room: usize) -> usize {
    let encoded_piece = PIECE_BYTES.div_ceil(3) * 4 + PIECE_MARKUP;
    room.saturating_sub(RECEIVE_MARKUP) * PIECE_BYTES / encoded_piece
}

fn receive_response(id: &str, streams: &[Stream], output: &Output) -> String {
    let element = |stream: Stream, end: &str, bytes: &[u8]| {
        let (name, text) = (stream.name(), BASE64_STANDARD.encode(bytes));
        format!("<rsp:Stream Name=\"{name}\" CommandId=\"{id}\"{end}>{text}</rsp:Stream>")
    };
    let mut xml = String::new();
    for (stream, bytes) in &output.streams {
        xml.extend(
            bytes
                .chunks(PIECE_BYTES)
                .map(|piece| element(*stream, "", piece)),
        );
    }
    let (state, exit) = match output.exit_code {
        Some(code) => {
            xml.extend(
                streams
                    .iter()
                    .map(|&stream| element(stream, " End=\"true\"", &[])),
            );
            ("Done", format!("<rsp:ExitCode>{code}</rsp:ExitCode>"))
        }
        None => ("Running", String::new()),
    };
    format!(
        "<rsp:ReceiveResponse>{xml}<rsp:CommandState CommandId=\"{id}\" \
         State=\"{SHELL}/CommandState/{state}\">{exit}</rsp:CommandState></rsp:ReceiveResponse>"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_fills_its_room_and_never_exceeds_it() {
        for room in [7000, 12_345, 153_000, 511_000] {
            let limit = output_limit(room);
            let output = Output {
                streams: vec![
                    (Stream::Stdout, vec![0; limit - 1]),
                    (Stream::Stderr, vec![0]),
                ],
                exit_code: Some(u32::MAX),
            };
            let length = receive_response(&soap::new_id(), &Stream::ALL, &output).len();
            assert!((room - 2000..=room).contains(&length), "{length} in {room}");
        }
    }
}
