//! The layer that makes a sandbox look like Windows: the host's PowerShell, and stand-ins.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{host, output_of};

pub(super) const LOG_IN: &str = include_str!("scripts/windows/login.sh");

/// Builds the layer `windows` in the storage `folder`. Returns false if the host has no PowerShell.
pub(super) async fn build_layer(folder: &Path) -> io::Result<bool> {
    let layer = folder.join("windows");
    let add_powershell = move || {
        let Some(installation) = find_powershell() else {
            return Ok(false);
        };
        for path in ["", "opt", "opt/windows"] {
            make_folder(&layer.join(path))?;
        }
        mirror(&installation, &layer.join("opt/windows/pwsh"))?;
        io::Result::Ok(true)
    };
    if !tokio::task::spawn_blocking(add_powershell).await?? {
        return Ok(false);
    }
    let mut command = host::command("sh");
    command
        .args(["-euc", include_str!("scripts/windows/layer.sh")])
        .env("CMD_SCRIPT", include_str!("scripts/windows/cmd.sh"))
        .env(
            "POWERSHELL_SCRIPT",
            include_str!("scripts/windows/powershell.sh"),
        )
        .env(
            "PROFILE_SCRIPT",
            include_str!("scripts/windows/profile.ps1"),
        )
        .env("REPORT_SCRIPT", include_str!("scripts/windows/report.sh"))
        .current_dir(folder);
    output_of(command).await.map(|_| true)
}

/// Microsoft's packages put a link on the `PATH`, and conda-forge's a script beside the folder.
fn find_powershell() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let programs = env::split_paths(&path).filter_map(|it| it.join("pwsh").canonicalize().ok());
    programs
        .flat_map(|program| [".", "../powershell"].map(|near| program.with_file_name(near)))
        .find(|folder| folder.join("pwsh.dll").is_file())
}

/// The sandbox's user may have no way to the installation, so it cannot be mounted where it is.
/// Hard links are safe, since an overlay never writes to a lower layer.
fn mirror(from: &Path, to: &Path) -> io::Result<()> {
    make_folder(to)?;
    for entry in from.read_dir()? {
        let entry = entry?;
        let (from, to, kind) = (entry.path(), to.join(entry.file_name()), entry.file_type()?);
        if kind.is_dir() {
            mirror(&from, &to)?;
        } else if fs::hard_link(&from, &to).is_err() && from.is_file() {
            fs::copy(&from, &to)?;
        }
    }
    Ok(())
}

fn make_folder(path: &Path) -> io::Result<()> {
    fs::create_dir(path)?;
    std::os::unix::fs::chown(path, host::stand_in(), host::stand_in())
}

/// The line that saves its input as the script of metadata `key`, and runs it.
pub(super) fn script_line(key: &str) -> String {
    let kind = key.rsplit('-').next().unwrap_or(key);
    let file = format!("/run/{key}.{kind}");
    let runner = match kind {
        "ps1" => "powershell -NonInteractive -File",
        _ => "call",
    };
    format!("cat >{file} && {runner} {file} 2>&1")
}

/// The words in a line `windows BASE64`, by which a stand-in tells that it was run.
pub(super) fn reported_words(line: &str) -> Option<Vec<String>> {
    let bytes = BASE64_STANDARD
        .decode(line.strip_prefix("windows ")?)
        .ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(text.split_terminator('\0').map(str::to_owned).collect())
}
