//! A script's bytes as the guest gets them, and the program that runs them.

use std::path::Path;

use gcp_types::Result;
use gcp_types::internal::{home, read_file_async, read_text, shell_quote};

use crate::local_file::unreadable;

/// Large enough for a self-extracting installer. A script is held in memory while it runs.
pub(super) const LARGEST_SCRIPT: u64 = 128 << 20;
const INLINE_SHEBANG: &str = "/bin/sh -e";

#[derive(Debug)]
pub(super) struct Script {
    bytes: Vec<u8>,
    is_binary: bool,
}

impl Script {
    pub(super) fn from_lines(lines: &[String], shebang: Option<&str>, is_binary: bool) -> Self {
        let text = lines.join("\n");
        let text = text.trim_start_matches('\u{feff}');
        let text = match shebang {
            None if shebang_of(text.as_bytes()).is_some() => format!("{text}\n"),
            _ => {
                let shebang = shebang.unwrap_or(INLINE_SHEBANG).trim_start_matches("#!");
                format!("#!{shebang}\n{text}\n")
            }
        };
        match is_binary {
            true => Self::from_bytes(text.into_bytes()),
            false => Self::from_text(&text),
        }
    }

    pub(super) async fn read(path: &Path, is_binary: bool) -> Result<Self> {
        Self::from_file(path, read_script(path).await?, is_binary)
    }

    pub(super) fn from_file(path: &Path, bytes: Vec<u8>, is_binary: bool) -> Result<Self> {
        if is_binary {
            return Ok(Self::from_bytes(bytes));
        }
        Ok(Self::from_text(&text_of(path, &bytes)?))
    }

    pub(super) fn from_bytes(bytes: Vec<u8>) -> Self {
        Self {
            bytes,
            is_binary: true,
        }
    }

    fn from_text(text: &str) -> Self {
        let mut text = text.replace("\r\n", "\n");
        if !text.ends_with('\n') {
            text.push('\n');
        }
        Self {
            bytes: text.into_bytes(),
            is_binary: false,
        }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The shell's words that run the script once it is at `path`.
    ///
    /// They name its interpreter, so its folder may be mounted `noexec`.
    pub(super) fn invocation(&self, path: &str) -> String {
        let interpreter = shebang_of(&self.bytes).or((!self.is_binary).then_some("/bin/sh"));
        // As in Linux, all that follows the program is one argument.
        let words = interpreter
            .into_iter()
            .flat_map(|line| line.splitn(2, [' ', '\t']).map(str::trim));
        let words: Vec<_> = words.chain([path]).map(shell_quote).collect();
        words.join(" ")
    }
}

/// Reads a script file, with `~` expanded as a transfer does.
pub(super) async fn read_script(path: &Path) -> Result<Vec<u8>> {
    let bytes = read_file_async(home::expand(path)?, LARGEST_SCRIPT).await;
    bytes.map_err(|cause| unreadable(path, &cause))
}

/// The text of the script file `path`.
pub(super) fn text_of(path: &Path, bytes: &[u8]) -> Result<String> {
    read_text(bytes).map_err(|error| {
        error
            .context(path.display())
            .with_advice("save it as UTF-8, or set binary to send it unchanged")
    })
}

fn shebang_of(script: &[u8]) -> Option<&str> {
    let mut lines = script.strip_prefix(b"#!")?.split(|byte| *byte == b'\n');
    let line = str::from_utf8(lines.next()?).ok()?.trim();
    (!line.is_empty()).then_some(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8], is_binary: bool) -> Result<Script> {
        Script::from_file("a.sh".as_ref(), bytes.to_vec(), is_binary)
    }

    #[test]
    fn the_first_line_picks_the_interpreter() {
        for (text, shebang, invocation) in [
            ("echo", None, "/bin/sh -e s"),
            ("#!\necho", None, "/bin/sh -e s"),
            ("\u{feff}#!/bin/bash\r\necho", None, "/bin/bash s"),
            ("#! /bin/env  -S bash -x ", None, "/bin/env '-S bash -x' s"),
            ("#!/bin/bash", Some("/bin/zsh -e"), "/bin/zsh -e s"),
            ("echo", Some("#!/bin/zsh"), "/bin/zsh s"),
        ] {
            let script = Script::from_lines(&[text.into()], shebang, false);
            assert_eq!(script.invocation("s"), invocation);
        }
        assert_eq!(read(b"echo", false).unwrap().invocation("s"), "/bin/sh s");
        assert_eq!(read(b"\x7fELF", true).unwrap().invocation("s"), "s");
    }

    #[test]
    fn a_script_reads_the_same_however_it_was_saved() {
        let clean = "#!/bin/bash\necho é\n";
        let windows = "\u{feff}#!/bin/bash\r\necho é\r\n";
        for saved in [
            clean.into(),
            clean.trim_end().into(),
            format!("\u{feff}{clean}").into(),
            clean.replace('\n', "\r\n").into(),
            clean.replacen('\n', "\r\n", 1).into(),
            windows.trim_end().into(),
            Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes)),
            Vec::from_iter(windows.encode_utf16().flat_map(u16::to_be_bytes)),
        ] {
            assert_eq!(read(&saved, false).unwrap().bytes(), clean.as_bytes());
            assert_eq!(read(&saved, true).unwrap().bytes(), saved);
        }
    }

    #[test]
    fn latin_1_goes_only_as_binary() {
        let saved = b"echo caf\xe9\n";
        let error = read(saved, false).unwrap_err();
        assert_eq!(error.message(), "a.sh: the text is not valid UTF-8");
        assert_eq!(read(saved, true).unwrap().bytes(), saved);
    }
}
