//! Lines for `cmd.exe`, and the PowerShell that carries what `cmd.exe` would change.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::command::Word;
use crate::{Error, ErrorKind, Result};

const LONGEST_LINE: usize = 8191;
const OPTIONS: &str = "-NoProfile -NonInteractive -InputFormat None -ExecutionPolicy Bypass";
/// Setting the encoding fails in a process that has no console. Under code page 65001, Windows
/// PowerShell's own input encoding has a byte order mark, which breaks `Start-Job`.
const PREAMBLE: &str = "$ProgressPreference='SilentlyContinue';\
    try{[Console]::InputEncoding=[Console]::OutputEncoding=[Text.UTF8Encoding]::new()}catch{};";
const SPECIAL_TO_CMD: [char; 10] = ['"', '%', '!', '^', '&', '|', '<', '>', '(', ')'];
const LINE_BREAKS: [char; 2] = ['\r', '\n'];

type Variables = BTreeMap<String, String>;

/// A PowerShell literal whose value is `text`.
fn quote(text: &str) -> String {
    let mut literal = String::from('\'');
    for c in text.chars() {
        // PowerShell takes typographic quotes for plain ones.
        if matches!(c, '\'' | '\u{2018}'..='\u{201b}') {
            literal.push(c);
        }
        literal.push(c);
    }
    literal + "'"
}

/// The line that makes `cmd.exe` run `words`.
pub(crate) fn for_cmd(words: &[Word], variables: &Variables) -> Result<String> {
    let literals: Option<Vec<&str>> = words.iter().map(Word::as_literal).collect();
    let line = match (words, literals.as_deref()) {
        ([Word::PowerShell(script), rest @ ..], _) => {
            on_one_line(for_powershell("powershell.exe", script, rest, variables))?
        }
        (_, Some([program, arguments @ ..]))
            if !variables.is_empty()
                || !is_plain_program(program)
                || !arguments.iter().all(|word| is_plain(word)) =>
        {
            launch_program(program, arguments, variables)
        }
        _ => {
            let line = join_for_cmd(words)?;
            let first = words.first().and_then(Word::as_literal);
            if variables.is_empty() && first.is_none_or(is_plain_program) && !loses_quotes(&line) {
                line
            } else {
                // With /s, cmd.exe drops the outer quotes and leaves all others.
                launch("cmd.exe", &format!("/d /s /c \"{line}\""), "", variables)
            }
        }
    };
    match line.encode_utf16().count() {
        ..=LONGEST_LINE => Ok(line),
        length => Err(invalid(format!(
            "its line has {length} characters, and cmd.exe takes {LONGEST_LINE}"
        ))
        .with_advice("send long text on stdin, or upload it as a file")),
    }
}

/// WinRM runs `cmd.exe /c`, which may drop a leading quote and the last one. A line that starts
/// with two has a pair to spare.
fn loses_quotes(line: &str) -> bool {
    let rest = line.trim_start().strip_prefix('"');
    rest.is_some_and(|rest| !rest.starts_with('"'))
}

/// The line, for any shell, that makes the PowerShell called `program` run `script`.
pub(crate) fn for_powershell(
    program: &str,
    script: &str,
    words: &[Word],
    variables: &Variables,
) -> String {
    let mut source = String::from(PREAMBLE);
    for (name, value) in variables {
        source += &format!("$env:{name}={};", quote(value));
    }
    let arguments: Vec<_> = (words.iter().filter_map(Word::as_literal).map(quote)).collect();
    if !arguments.is_empty() {
        source += &format!("$args=@({});", arguments.join(","));
    }
    source += &match variables.is_empty() {
        true => format!("\n{script}"),
        // In Windows PowerShell, `Write-Error` prints the whole block that called it, and
        // the line that began the block. The variables, which may be secret, stay out of both.
        false => format!("\n.{{{script}\nif(!$?){{exit 1}}}} @args"),
    };
    let bytes: Vec<u8> = source.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let encoded = BASE64_STANDARD.encode(bytes);
    let mut line = format!("{program} {OPTIONS} -EncodedCommand {encoded}");
    for word in words {
        if let Word::Raw(text) = word {
            line = format!("{line} {text}");
        }
    }
    line
}

fn launch_program(program: &str, arguments: &[&str], variables: &Variables) -> String {
    let check = match arguments.iter().copied().any(is_risky_in_batch) {
        true => r"if($f-match'\.(bat|cmd)$'){throw 'A batch file cannot take these arguments.'};",
        false => "",
    };
    let arguments: Vec<_> = arguments.iter().map(|word| quote_argument(word)).collect();
    launch(program, &arguments.join(" "), check, variables)
}

/// Windows hands a batch file's arguments to cmd.exe, where no quoting is safe for all.
fn is_risky_in_batch(argument: &str) -> bool {
    argument.contains(SPECIAL_TO_CMD) || argument.contains(LINE_BREAKS)
}

fn is_batch_file(program: &str) -> bool {
    let name = program.trim_end_matches(['.', ' ']).to_ascii_lowercase();
    matches!(name.rsplit_once('.'), Some((_, "bat" | "cmd")))
}

/// PowerShell's own call operator loses quotes and empty arguments, and recodes the streams.
fn launch(program: &str, arguments: &str, check: &str, variables: &Variables) -> String {
    let (program, arguments) = (quote(program), quote(arguments));
    let script = format!(
        "$ErrorActionPreference='Stop';\
         $f=@(Get-Command -Type Application -Name ([WildcardPattern]::Escape({program})))[0].Path;\
         {check}$i=[Diagnostics.ProcessStartInfo]::new($f,{arguments});$i.UseShellExecute=$false;\
         $p=[Diagnostics.Process]::Start($i);$p.WaitForExit();exit $p.ExitCode"
    );
    for_powershell("powershell.exe", &script, &[], variables)
}

fn join_for_cmd(words: &[Word]) -> Result<String> {
    let program = words.first().and_then(Word::as_literal);
    let mut arguments = words.iter().skip(1).filter_map(Word::as_literal);
    if program.is_some_and(is_batch_file) && arguments.any(is_risky_in_batch) {
        return Err(invalid("a batch file cannot take these arguments")
            .with_advice("pass text that is special to cmd.exe in a variable"));
    }
    let mut parts = Vec::new();
    for word in words {
        parts.push(match word.as_literal() {
            None => word.text().to_owned(),
            Some(text) if parts.is_empty() => program_for_cmd(text)?,
            Some(text) => argument_for_cmd(text),
        });
    }
    on_one_line(parts.join(" "))
}

fn on_one_line(line: String) -> Result<String> {
    if line.trim_end().contains(LINE_BREAKS) {
        let why = "it has a line break, and cmd.exe would drop all that follows";
        return Err(invalid(why).with_advice("join the commands with &, or use PowerShell"));
    }
    Ok(line)
}

fn program_for_cmd(program: &str) -> Result<String> {
    if is_plain_program(program) {
        Ok(program.to_owned())
    } else if program.contains(['"', '%']) {
        Err(invalid("cmd.exe would change the program's name").with_advice("use no raw argument"))
    } else {
        Ok(format!("\"{program}\""))
    }
}

fn argument_for_cmd(text: &str) -> String {
    let mut escaped = String::new();
    for c in quote_argument(text).chars() {
        // Variables are expanded before carets are read, and `%A:b=c^%` is one. `%^A` names none.
        if SPECIAL_TO_CMD.contains(&c) || escaped.ends_with('%') {
            escaped.push('^');
        }
        escaped.push(c);
    }
    escaped
}

/// Quotes by the rules with which the C runtime splits a command line.
fn quote_argument(text: &str) -> String {
    if is_plain(text) {
        return text.to_owned();
    }
    let (mut quoted, mut backslashes) = (String::from('"'), 0);
    for c in text.chars() {
        if c == '"' {
            quoted += &"\\".repeat(backslashes + 1);
        }
        backslashes = if c == '\\' { backslashes + 1 } else { 0 };
        quoted.push(c);
    }
    quoted + &"\\".repeat(backslashes) + "\""
}

fn is_plain(word: &str) -> bool {
    consists_of(word, br"_-.:\/@+=,")
}

/// `cmd.exe` ends a program's name at more characters than it does an argument.
fn is_plain_program(word: &str) -> bool {
    consists_of(word, br"_-.:\")
}

fn consists_of(word: &str, marks: &[u8]) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || marks.contains(&byte);
    !word.is_empty() && word.bytes().all(is_allowed)
}

fn invalid(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, why)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Command;

    fn script_of(command: &Command) -> String {
        let line = command.windows_line().unwrap();
        let bytes = BASE64_STANDARD.decode(line.rsplit(' ').next().unwrap());
        let bytes = bytes.unwrap();
        let units = bytes.chunks(2).map(|b| u16::from_le_bytes([b[0], b[1]]));
        let source = String::from_utf16(&units.collect::<Vec<_>>()).unwrap();
        source.strip_prefix(PREAMBLE).unwrap().to_owned()
    }

    #[test]
    fn raw_lines_and_plain_words_go_straight_to_cmd() {
        let raw = Command::raw(r#"echo "%A%" & exit 3"#);
        assert_eq!(raw.windows_line().unwrap(), r#"echo "%A%" & exit 3"#);
        let plain = Command::new(r"C:\bin\a.exe").args(["/t", "x=1"]);
        assert_eq!(plain.windows_line().unwrap(), r"C:\bin\a.exe /t x=1");
    }

    #[test]
    fn a_raw_line_that_starts_with_a_quote_keeps_its_quotes() {
        let script = script_of(&Command::raw(r#""C:\a b.exe" "c d""#));
        let arguments = r#"'/d /s /c ""C:\a b.exe" "c d""'"#;
        assert!(script.contains(arguments), "{script}");
        let wrapped = r#"""C:\a b.exe" "c d"""#;
        assert_eq!(Command::raw(wrapped).windows_line().unwrap(), wrapped);
    }

    #[test]
    fn a_literal_beside_raw_text_is_escaped_for_cmd() {
        for (text, escaped) in [
            ("a & %B%", "a ^& ^%^B^%"),
            ("%PATH:a=b%", "^%^PATH:a=b^%"),
            ("%%&", "^%^%^&"),
        ] {
            let line = Command::new("tool")
                .arg(text)
                .raw_arg("2>&1")
                .windows_line();
            assert_eq!(line.unwrap(), format!(r#"tool ^"{escaped}^" 2>&1"#));
        }
        let batch = Command::new("a.cmd").arg("b c").raw_arg("2>&1");
        assert_eq!(batch.windows_line().unwrap(), r#"a.cmd ^"b c^" 2>&1"#);
    }

    #[test]
    fn other_words_are_quoted_for_the_c_runtime() {
        let command = Command::new("my tool").args(["", r#"a\"b"#, r"c d\", "it's"]);
        let script = script_of(&command);
        let arguments = r#"($f,'"" "a\\\"b" "c d\\" "it''s"')"#;
        assert!(script.contains(arguments), "{script}");
        assert!(script.contains("A batch file cannot"), "{script}");
    }

    #[test]
    fn a_script_follows_its_variables_and_arguments() {
        let command = Command::powershell("$args").arg("it’s").env("A", "$b'");
        let expected = "$env:A='$b''';$args=@('it’’s');\n.{$args\nif(!$?){exit 1}} @args";
        assert_eq!(script_of(&command), expected);
        assert!(command.posix_line().unwrap().starts_with("pwsh -NoProfile"));
    }

    #[test]
    fn what_cmd_would_cut_or_change_is_refused() {
        assert!(Command::raw("x".repeat(8191)).windows_line().is_ok());
        assert!(Command::powershell("x".repeat(2850)).windows_line().is_ok());
        for (command, why) in [
            (Command::raw("x".repeat(8192)), "8192 characters"),
            (Command::powershell("x".repeat(3100)), "cmd.exe takes 8191"),
            (Command::raw("a\nb"), "line break"),
            (Command::raw("a\nb").env("A", "b"), "line break"),
            (Command::new("a").arg("b\n").raw_arg(">c"), "line break"),
            (Command::new("%a%").raw_arg(">c"), "program's name"),
            (Command::new("a.CMD").arg("\"&b").raw_arg(">c"), "batch"),
            (Command::powershell("a").arg("\0"), "NUL"),
            (Command::raw("a").env("A;B", "c"), "cannot name a variable"),
        ] {
            let error = command.windows_line().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.message().contains(why), "{error}");
        }
    }
}
