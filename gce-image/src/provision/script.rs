//! Gets a script to the guest and runs it, all in one command.

use std::path::Path;

use gcp_comm::Command;
use gcp_types::Result;
use gcp_types::internal::{read_text, shell_quote};

/// Runs on the guest with the script's size and interpreter as arguments. Its input is one line
/// that exports the variables, then the script.
///
/// - Variables are on no command line and in no file, so no secret can end up in the image.
/// - The script is saved whole before it starts, so a command in it that reads its input cannot
///   swallow the rest, and half a script never runs.
/// - The interpreter is named, so `/tmp` may be mounted `noexec`.
/// - It is one line with no single quote or `!`, so any login shell passes it on unchanged.
const LAUNCHER: &str = concat!(
    r#"IFS= read -r gce_image_exports && gce_image_script=$(mktemp) || exit 125; "#,
    r#"trap "rm -f \"\$gce_image_script\"" EXIT; "#,
    r#"cat >"$gce_image_script" && [ $(wc -c <"$gce_image_script") -eq "$1" ] "#,
    r#"|| { echo "the script did not arrive whole" >&2; exit 125; }; shift; "#,
    r#"gce_image_newline=$(printf "\nx"); gce_image_newline=${gce_image_newline%x}; "#,
    r#"(eval "$gce_image_exports" && exec "$@" "$gce_image_script") </dev/null"#,
);

/// Variables of this prefix are the launcher's.
pub(super) const RESERVED_PREFIX: &str = "gce_image_";

/// A script with Unix line ends, and the program that runs it.
#[derive(Debug)]
pub(super) struct Script {
    text: String,
    interpreter: Vec<String>,
}

impl Script {
    pub(super) fn from_lines(lines: &[String]) -> Self {
        Self::new(&lines.join("\n"), "/bin/sh -e")
    }

    pub(super) fn from_file(path: &Path, bytes: &[u8]) -> Result<Self> {
        let text = read_text(bytes).map_err(|error| error.context(path.display()))?;
        Ok(Self::new(&text, "/bin/sh"))
    }

    fn new(text: &str, default_interpreter: &str) -> Self {
        let mut text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        if !text.ends_with('\n') {
            text.push('\n');
        }
        let shebang = text.lines().next().and_then(|line| line.strip_prefix("#!"));
        let shebang = shebang.map(str::trim).filter(|line| !line.is_empty());
        // As in Linux, all that follows the program is one argument.
        let words = shebang
            .unwrap_or(default_interpreter)
            .splitn(2, [' ', '\t']);
        let interpreter = words.map(|word| word.trim().to_owned()).collect();
        Self { text, interpreter }
    }

    pub(super) fn command(&self) -> Command {
        Command::new("/bin/sh")
            .args(["-c", LAUNCHER, "sh"])
            .arg(self.text.len().to_string())
            .args(self.interpreter.iter().map(String::as_str))
    }

    /// What to send to [`command`](Self::command). The variables' names must be valid.
    pub(super) fn input<'a>(&self, variables: impl Iterator<Item = (&'a str, &'a str)>) -> String {
        let exports: String = variables
            .map(|(name, value)| {
                let value = shell_quote(value).replace('\n', r#"'"$gce_image_newline"'"#);
                format!("export {name}={value};")
            })
            .collect();
        format!("{exports}\n{}", self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_picks_the_interpreter() {
        for (text, interpreter) in [
            ("echo", &["/bin/sh", "-e"][..]),
            ("#!\necho", &["/bin/sh", "-e"]),
            ("\u{feff}#!/bin/bash\r\necho", &["/bin/bash"]),
            (
                "#! /usr/bin/env  -S bash -x \necho",
                &["/usr/bin/env", "-S bash -x"],
            ),
        ] {
            assert_eq!(Script::from_lines(&[text.into()]).interpreter, interpreter);
        }
    }
}
