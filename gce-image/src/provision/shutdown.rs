//! What a command's text and its end say about a shutdown of the guest.

use gcp_comm::{Command, Exit};
use gcp_types::{Diagnostics, Error, ErrorKind, Result, Secret};

use super::StepContext;

/// What a shell reports of a command that the shutdown's `TERM` ended.
const TERMINATED: u32 = 143;
/// Windows' codes for a shutdown that is under way or scheduled, and for a process that one has
/// ended or kept from starting.
const WINDOWS_GOING_DOWN: [u32; 5] = [1115, 1190, 0x4001_0004, 0xC000_013A, 0xC000_026B];

/// The latest command of the running step.
#[derive(Debug, Default)]
pub(crate) struct LastCommand {
    pub(crate) fate: Fate,
    /// The most that it, or an earlier command of the step, asks of Windows.
    pub(crate) asks: Request,
    /// The step has more to do, which a power-off would leave undone.
    pub(crate) is_followed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Fate {
    #[default]
    NotSent,
    /// It is running, or a lost link or a shutdown has hidden its end.
    Unseen,
    Succeeded,
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Request {
    #[default]
    Nothing,
    PowerOff,
    /// A sysprep that ends with a power-off.
    Sysprep,
}

impl LastCommand {
    pub(super) fn begin(&mut self, command: &Command, stdin: &[u8]) {
        let line = command.windows_line().unwrap_or_default();
        self.fate = Fate::Unseen;
        let asks = request_in(&line).max(request_in(&String::from_utf8_lossy(stdin)));
        self.asks = self.asks.max(asks);
    }

    pub(super) fn end(&mut self, outcome: &Result<Exit>) {
        self.fate = match outcome {
            Ok(exit) if exit.success() => Fate::Succeeded,
            Ok(Exit::Code(code)) if !WINDOWS_GOING_DOWN.contains(code) => Fate::Failed,
            Ok(_) => Fate::Unseen,
            Err(error) => match error.kind() {
                ErrorKind::Disconnected => Fate::Unseen,
                ErrorKind::Unavailable => Fate::NotSent,
                _ => Fate::Failed,
            },
        };
    }
}

/// Runs a line that restarts the guest or turns it off, and so may never be seen to end.
pub(super) async fn request_shutdown(context: &mut StepContext, line: &Secret) -> Result<()> {
    match context.execute(&Command::raw(line.expose()), &[]).await {
        Ok(Exit::Code(code))
            if code != 0 && code != TERMINATED && !WINDOWS_GOING_DOWN.contains(&code) =>
        {
            let message = format!("the command ended with exit code {code}");
            Err(Error::new(ErrorKind::CommandFailed, message))
        }
        Err(error) if error.kind() != ErrorKind::Disconnected => Err(error),
        _ => Ok(()),
    }
}

pub(super) fn check_line(field: &str, line: &str, problems: &mut Diagnostics) {
    if line.trim().is_empty() || line.contains('\0') {
        problems.invalid(field, "it is blank, or holds a NUL character");
    }
}

/// Whether a statement of a PowerShell or batch script starts a program that powers Windows off.
pub(super) fn request_in(script: &str) -> Request {
    let script = without_block_comments(&script.to_ascii_lowercase());
    let is_comment = |line: &str| {
        ["#", "::", "rem ", "@rem "]
            .iter()
            .any(|mark| line.starts_with(mark))
    };
    let lines = script
        .lines()
        .map(str::trim)
        .filter(|line| !is_comment(line));
    let code = Vec::from_iter(lines).join("\n");
    let code = code.replace(" `\n", " ").replace(" ^\n", " ");
    let statements = code.split(['\n', ';', '&', '|', '{', '}']);
    statements.map(request_of).max().unwrap_or_default()
}

fn without_block_comments(mut script: &str) -> String {
    let mut code = String::new();
    while let Some((before, opened)) = script.split_once("<#")
        && let Some((_, after)) = opened.split_once("#>")
    {
        code += before;
        script = after;
    }
    code + script
}

/// The statement from its program on, past any command that only starts it.
fn without_launchers(statement: &str) -> &str {
    const LAUNCHERS: [&str; 6] = [".", "call", "cmd", "cmd.exe", "start", "start-process"];
    let mut rest = statement.trim_start_matches([' ', '\t', '@']);
    if rest.starts_with('$')
        && let Some((_, value)) = rest.split_once('=')
        && value.trim_start().starts_with("start-process ")
    {
        rest = value.trim_start();
    }
    let mut is_launched = false;
    while let Some((word, after)) = rest.split_once([' ', '\t']) {
        // `start` takes an empty title before a quoted path.
        let is_option = word.starts_with(['/', '-']) || word == r#""""#;
        if !(LAUNCHERS.contains(&word) || (is_launched && is_option)) {
            break;
        }
        (rest, is_launched) = (after.trim_start(), true);
    }
    rest
}

fn request_of(statement: &str) -> Request {
    let rest = without_launchers(statement);
    let (path, arguments) = match rest.strip_prefix(['"', '\'']) {
        Some(quoted) => quoted.split_once(['"', '\'']).unwrap_or((quoted, "")),
        None => rest.split_once([' ', '\t']).unwrap_or((rest, "")),
    };
    let file = path.rsplit(['\\', '/']).next().unwrap_or_default();
    let words = arguments.split([' ', '\t', ',', '"', '\'']);
    let words = words.take_while(|word| !word.starts_with('#'));
    let options = Vec::from_iter(words.filter_map(|word| word.strip_prefix(['/', '-'])));
    let has = |wanted: &str| options.contains(&wanted);
    // PowerShell takes any start of a parameter's name.
    let stays_up = options.iter().any(|option| {
        let start = option.trim_end_matches(":$true");
        !start.is_empty() && ("no_shutdown".starts_with(start) || "noshutdown".starts_with(start))
    });
    match file.split('.').next().unwrap_or_default() {
        "gcesysprep" if !stays_up => Request::Sysprep,
        "sysprep" if (has("shutdown") || has("generalize")) && !has("quit") && !has("reboot") => {
            Request::Sysprep
        }
        "shutdown" if has("s") || has("p") => Request::PowerOff,
        "stop-computer" if !has("computername") && !has("whatif") => Request::PowerOff,
        _ => Request::Nothing,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_power_off_is_told_from_a_mention_of_one() {
        for script in [
            "echo one\r\nGCESysprep\r\n",
            r#"& "C:\Program Files\Google\Compute Engine\sysprep\gcesysprep.bat""#,
            "@call gcesysprep",
            "if ($done) { Stop-Computer -Force }",
            "cd \\ && shutdown.exe /s /t 40",
            r"& $env:SystemRoot\System32\Sysprep\Sysprep.exe /generalize /shutdown",
            "Start-Process -FilePath sysprep.exe -ArgumentList '/oobe /shutdown'",
            "$p = Start-Process -PassThru -FilePath sysprep.exe -ArgumentList '/generalize'",
            r#"start "" /b "%WINDIR%\System32\Sysprep\sysprep.exe" /generalize"#,
            "& sysprep.exe `\r\n  /generalize /oobe",
            "Start-Process GCESysprep -NoNewWindow",
            r"GCESysprep -ans_file C:\my-new.xml",
            "GCESysprep # not -no_shutdown",
            "<# help #>\n# see `\nGCESysprep",
        ] {
            assert_ne!(request_in(script), Request::Nothing, "{script}");
        }
        for script in [
            "GCESysprep -no_shutdown",
            "GCESysprep -NoShutdown",
            "# first this; GCESysprep",
            "rem shutdown /s",
            "Write-Host 'GCESysprep comes next'",
            "shutdown /r /t 0",
            "sysprep.exe /generalize /quit",
            "sysprep.exe /generalize ^\r\n  /quit",
            "GCESysprep -no_s",
            "GCESysprep -NoShutdown:$true",
            "<#\n.NOTES\n  GCESysprep runs later.\n#>\nInstall-It",
            "$next = 'GCESysprep'",
        ] {
            assert_eq!(request_in(script), Request::Nothing, "{script}");
        }
    }
}
