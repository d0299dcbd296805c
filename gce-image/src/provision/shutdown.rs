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
    /// Whether it, or an earlier command of the step, asks Windows to power off.
    pub(crate) asks_for_power_off: bool,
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

impl LastCommand {
    pub(super) fn begin(&mut self, command: &Command, stdin: &[u8]) {
        let line = command.windows_line().unwrap_or_default();
        self.fate = Fate::Unseen;
        self.asks_for_power_off |=
            asks_for_power_off(&line) || asks_for_power_off(&String::from_utf8_lossy(stdin));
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
fn asks_for_power_off(script: &str) -> bool {
    let script = script.to_ascii_lowercase();
    let is_comment = |line: &str| {
        ["#", "::", "rem ", "@rem "]
            .iter()
            .any(|mark| line.starts_with(mark))
    };
    let lines = script
        .lines()
        .map(str::trim)
        .filter(|line| !is_comment(line));
    let mut statements = lines.flat_map(|line| line.split([';', '&', '|', '{', '}']));
    statements.any(is_power_off)
}

fn is_power_off(statement: &str) -> bool {
    let mut rest = statement.trim_start_matches([' ', '\t', '@']);
    for launcher in [
        "call ",
        "cmd /c ",
        "cmd.exe /c ",
        "start-process ",
        "-filepath ",
    ] {
        rest = rest.strip_prefix(launcher).unwrap_or(rest).trim_start();
    }
    let (path, arguments) = match rest.strip_prefix(['"', '\'']) {
        Some(quoted) => quoted.split_once(['"', '\'']).unwrap_or((quoted, "")),
        None => rest.split_once([' ', '\t']).unwrap_or((rest, "")),
    };
    let file = path.rsplit(['\\', '/']).next().unwrap_or_default();
    let has = |wanted: &str| {
        let words = arguments.split([' ', '\t', ',', '"', '\'']);
        let mut options = words.filter_map(|word| word.strip_prefix(['/', '-']));
        options.any(|option| option == wanted)
    };
    match file.split('.').next().unwrap_or_default() {
        // PowerShell takes any start of -no_shutdown or -NoShutdown.
        "gcesysprep" => !arguments.contains("-n"),
        "sysprep" => has("shutdown"),
        "shutdown" => has("s") || has("p"),
        "stop-computer" => !has("computername") && !has("whatif"),
        _ => false,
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
        ] {
            assert!(asks_for_power_off(script), "{script}");
        }
        for script in [
            "GCESysprep -no_shutdown",
            "GCESysprep -NoShutdown",
            "# first this; GCESysprep",
            "rem shutdown /s",
            "Write-Host 'GCESysprep comes next'",
            "shutdown /r /t 0",
            "sysprep.exe /generalize /quit",
        ] {
            assert!(!asks_for_power_off(script), "{script}");
        }
    }
}
