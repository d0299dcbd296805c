//! Packer's `shell` provisioner.

use std::sync::Arc;

use super::BuildNames;
use super::file::remote_path;
use super::script::{
    Code, exit_codes, finish, read_code, start_retry_timeout, unsigned, variables,
};
use crate::template::Settings;
use crate::{Provisioner, Shell};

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

fn with_variables(shell: Shell, settings: &mut Settings<'_>, build: &BuildNames) -> Shell {
    let shell = shell.use_env_var_file(settings.flag("use_env_var_file").unwrap_or_default());
    let variables = variables(settings, build).into_iter();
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

fn with_ending(shell: Shell, settings: &mut Settings<'_>) -> Shell {
    let shell = shell
        .expect_disconnect(settings.flag("expect_disconnect").unwrap_or_default())
        .skip_clean(settings.flag("skip_clean").unwrap_or_default())
        .start_retry_timeout(start_retry_timeout(settings));
    let shell = exit_codes(settings, unsigned)
        .into_iter()
        .fold(shell, Shell::valid_exit_codes);
    let pause = settings.duration("pause_after");
    pause.into_iter().fold(shell, Shell::pause_after)
}
