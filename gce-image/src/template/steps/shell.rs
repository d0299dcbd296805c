//! Packer's `shell` provisioner.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::confined::{Reach, confine};
use super::file::remote_path;
use super::shell_local::{assignments, exit_codes, is_given};
use super::{BuildNames, checked};
use crate::template::Settings;
use crate::{GoDuration, Provisioner, Shell};

const START_RETRY_TIMEOUT: Duration = Duration::from_secs(300);

pub(crate) fn decode(
    settings: &mut Settings<'_>,
    build: &BuildNames,
) -> Option<Arc<dyn Provisioner>> {
    let code = read_code(settings);
    // Packer ignores it beside a script file.
    let shebang = settings.text("inline_shebang").into_iter();
    let shell = match &code {
        Some(Code::Inline(lines)) => shebang.fold(Shell::inline(lines), Shell::inline_shebang),
        Some(Code::Files(paths)) => Shell::scripts(paths),
        // The other settings are checked even without code.
        None => Shell::inline([""]),
    };
    let shell = with_variables(shell, settings, build);
    let shell = with_command(shell, settings);
    let shell = with_ending(shell, settings);
    finish(settings, Arc::new(shell), code, &[])
}

/// What a step runs on the guest.
pub(super) enum Code {
    Inline(Vec<String>),
    Files(Vec<PathBuf>),
}

/// Confines and validates a step that runs `code`. `names` is as for [`checked`].
pub(super) fn finish(
    settings: &mut Settings<'_>,
    step: Arc<dyn Provisioner>,
    code: Option<Code>,
    names: &[(&str, &str)],
) -> Option<Arc<dyn Provisioner>> {
    let mut either = |first, second| if settings.has(first) { first } else { second };
    let (script, env) = (
        either("script", "scripts"),
        either("env", "environment_vars"),
    );
    let names = [names, &[("", script), ("scripts", script), ("env", env)]].concat();
    let has_code = code.is_some();
    let scripts = match code {
        Some(Code::Files(paths)) => paths,
        _ => Vec::new(),
    };
    let step = confine(settings.host, step, Reach::Reads(scripts));
    checked(settings, step, &names).filter(|_| has_code)
}

pub(super) fn read_code(settings: &mut Settings<'_>) -> Option<Code> {
    let mut given = vec!["inline", "script", "scripts"];
    given.retain(|name| is_given(settings, name));
    let scripts = match given[..] {
        ["inline"] => return settings.texts("inline").map(Code::Inline),
        ["script"] => vec![settings.path("script")?],
        ["scripts"] => settings.paths("scripts")?,
        _ if !given.is_empty() && !settings.is_known() => return None,
        _ => {
            let rule = "give exactly one of inline, script and scripts";
            settings.invalid(given.last().unwrap_or(&"inline"), rule);
            return None;
        }
    };
    // Checking a script reads it, which for a pipe would wait for its writer.
    let is_odd = |path: &&PathBuf| path.metadata().is_ok_and(|found| !found.is_file());
    if let Some(path) = scripts.iter().find(is_odd) {
        let message = format!("{} is not a regular file", path.display());
        settings.invalid(given.first()?, message);
        return None;
    }
    Some(Code::Files(scripts))
}

fn with_variables(shell: Shell, settings: &mut Settings<'_>, build: &BuildNames) -> Shell {
    let shell = shell
        .env("PACKER_BUILD_NAME", &build.name)
        .env("PACKER_BUILDER_TYPE", &build.builder_type)
        .use_env_var_file(settings.flag("use_env_var_file").unwrap_or_default());
    let listed = assignments(settings, "environment_vars").into_iter();
    let variables = listed.chain(settings.text_map("env").unwrap_or_default());
    let shell = variables.fold(shell, |shell, (name, value)| shell.env(name, value));
    let format = settings.text("env_var_format");
    format.into_iter().fold(shell, Shell::env_var_format)
}

fn with_command(mut shell: Shell, settings: &mut Settings<'_>) -> Shell {
    let command = settings.text("execute_command");
    if let Some(folder) = settings.text("remote_folder") {
        shell = shell.remote_folder(remote_path(&folder));
    }
    match (settings.text("remote_path"), settings.text("remote_file")) {
        (Some(path), _) => shell = shell.remote_path(remote_path(&path)),
        (None, Some(name)) => shell = shell.remote_file(name),
        _ if command.as_ref().is_some_and(|line| !line.contains(".Path"))
            && settings.is_known() =>
        {
            settings.warn(
                "execute_command",
                "without {{.Path}} it does not run the script",
            );
            shell = shell.remote_file(format!("script_{}.sh", settings.host.run_id));
        }
        _ => {}
    }
    let shell = shell.binary(settings.flag("binary").unwrap_or_default());
    command.into_iter().fold(shell, Shell::execute_command)
}

pub(super) fn start_retry_timeout(settings: &mut Settings<'_>) -> Duration {
    let limit = settings.duration("start_retry_timeout");
    let limit = limit.map(GoDuration::get).filter(|limit| !limit.is_zero());
    limit.unwrap_or(START_RETRY_TIMEOUT)
}

fn with_ending(shell: Shell, settings: &mut Settings<'_>) -> Shell {
    let shell = shell
        .expect_disconnect(settings.flag("expect_disconnect").unwrap_or_default())
        .skip_clean(settings.flag("skip_clean").unwrap_or_default())
        .start_retry_timeout(start_retry_timeout(settings));
    let shell = exit_codes(settings)
        .into_iter()
        .fold(shell, Shell::valid_exit_codes);
    let pause = settings.duration("pause_after");
    pause.into_iter().fold(shell, Shell::pause_after)
}
