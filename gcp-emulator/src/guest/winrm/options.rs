//! The options of a shell and of a command.
//!
//! The guests speak UTF-8 through pipes. Code page 437 and console input, which stock clients ask
//! for, are taken for as long as the text is such that they would change nothing.

use super::fault::Fault;
use super::xml::Element;

#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    pub(super) code_page: CodePage,
    pub(super) input_mode: InputMode,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum CodePage {
    /// 437, the default of an English Windows.
    #[default]
    Oem,
    Utf8,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum InputMode {
    #[default]
    Pipe,
    Console,
}

impl Options {
    pub(super) fn read(action: &str, set: Option<&Element>) -> Result<Self, Fault> {
        let operation = action.rsplit('/').next().unwrap_or_default();
        let mut options = Self::default();
        for option in set.iter().flat_map(|set| &set.children) {
            let name = option.attribute("Name").unwrap_or_default();
            let value = option.text.trim().to_ascii_uppercase();
            match (operation, name, value.as_str()) {
                ("Create", "WINRS_CODEPAGE", "65001") => options.code_page = CodePage::Utf8,
                ("Command", "WINRS_CONSOLEMODE_STDIN", "TRUE") => {
                    options.input_mode = InputMode::Console;
                }
                ("Create", "WINRS_CODEPAGE", "437")
                | ("Create", "WINRS_NOPROFILE", "FALSE")
                | ("Command", "WINRS_CONSOLEMODE_STDIN" | "WINRS_SKIP_CMD_SHELL", "FALSE") => {}
                // WS-Management lets a server pass over other options, unless the client insists.
                _ if !name.starts_with("WINRS_") && !option.has_flag("MustComply") => {}
                _ => {
                    let reason =
                        format!("The emulator does not support {name}={value} in {operation}.");
                    return Err(Fault::sender("w:InvalidOptions", reason));
                }
            }
        }
        Ok(options)
    }
}

impl CodePage {
    pub(super) fn check(self, bytes: &[u8]) -> Result<(), Fault> {
        if self == Self::Utf8 || bytes.is_ascii() {
            return Ok(());
        }
        let reason = "The emulator carries only ASCII in code page 437. Set WINRS_CODEPAGE=65001.";
        Err(Fault::sender("w:UnsupportedFeature", reason))
    }
}

impl InputMode {
    pub(super) fn check(self, input: &[u8]) -> Result<(), Fault> {
        let is_plain = |byte: &u8| matches!(byte, b' '..=b'~' | b'\t' | b'\r' | b'\n');
        if self == Self::Pipe || input.iter().all(is_plain) {
            return Ok(());
        }
        let reason = "The emulator takes only plain ASCII text as console input. \
                      Set WINRS_CONSOLEMODE_STDIN=FALSE.";
        Err(Fault::sender("w:UnsupportedFeature", reason))
    }
}
