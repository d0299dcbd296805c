//! The PowerShell that runs in the guest, and what it says when it fails.

use crate::transfer::conversation::Ending;
use crate::transfer::paths::has_drive;
use crate::transfer::script::GREETING;
use crate::{Command, Error, ErrorKind, Result};

/// The exception's type tells the cause in any language. An exit code would not get through an
/// SSH server whose shell is PowerShell.
const REPORT: &str = r#"$e = $_.Exception
if ($e.InnerException) { $e = $e.InnerException }
[Console]::Error.WriteLine("thrown: $($e.GetType().Name): $($e.Message)")
exit 1"#;

pub(super) fn receive(remote: &str) -> Command {
    command(include_str!("receive.ps1"), remote)
}

pub(super) fn send_file(remote: &str) -> Command {
    command(include_str!("send.ps1"), remote).args(["file", GREETING])
}

pub(super) fn send_folder(remote: &str) -> Command {
    command(include_str!("send.ps1"), remote).args(["folder", GREETING])
}

/// Leaves out comments and indentation, since the script and the path share one command line.
fn command(body: &str, remote: &str) -> Command {
    let common = include_str!("common.ps1");
    let script = format!("try {{\n{common}{body}}} catch {{\n{REPORT}\n}}\nexit 0");
    let lines = script.lines().map(str::trim);
    let code: Vec<_> = lines.filter(|line| !line.starts_with('#')).collect();
    let code = code.join("\n").replace(" = ", "=");
    // PowerShell would take a bare `C:` for the current folder on that drive.
    let is_bare_drive = has_drive(remote) && remote.len() == 2;
    let root = if is_bare_drive { "/" } else { "" };
    let path = format!("{remote}{root}");
    Command::powershell(code).arg(path).pty(false)
}

/// The outcome, if both sides were content.
pub(super) fn outcome<T>(ending: Ending<T>) -> Result<T> {
    let report = ending.complaint.split_once("thrown: ");
    let Some((exception, message)) = report.and_then(|(_, rest)| rest.split_once(": ")) else {
        return ending.success("PowerShell");
    };
    let kind = match exception {
        "FileNotFoundException" | "DirectoryNotFoundException" | "DriveNotFoundException" => {
            ErrorKind::NotFound
        }
        "UnauthorizedAccessException" | "SecurityException" => ErrorKind::Permission,
        "ArgumentException" | "NotSupportedException" | "PathTooLongException" => {
            ErrorKind::InvalidInput
        }
        _ => ErrorKind::Io,
    };
    let line = message.lines().next().unwrap_or(exception);
    Err(Error::new(kind, line.replace(char::is_control, "?")))
}

/// As [`outcome`]. An entry that is missing must not read as if the whole folder were.
pub(super) fn folder_outcome<T>(ending: Ending<T>) -> Result<T> {
    let about_top = ["DriveNotFoundException: ", "Exception: no such folder"];
    let is_about_top = about_top.iter().any(|text| ending.complaint.contains(text));
    outcome(ending).map_err(|error| match error.kind() {
        ErrorKind::NotFound if !is_about_top => Error::new(ErrorKind::Io, error.message()),
        _ => error,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_script_leaves_room_for_the_longest_ordinary_path() {
        let path = format!(r"C:\{}", "é".repeat(257));
        for command in [receive(&path), send_file(&path), send_folder(&path)] {
            // An SSH server puts the path of cmd.exe before it.
            let length = command.windows_line().unwrap().len();
            assert!(length < 8100, "{length}");
        }
    }
}
