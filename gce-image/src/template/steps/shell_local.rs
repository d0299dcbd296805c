//! The `shell-local` provisioner.

use std::sync::Arc;

use super::reading::{filled_list, is_given};
use super::script::{exit_codes, script_names, unsigned, variables};
use super::{BuildNames, checked};
use crate::template::Settings;
use crate::{LocalShell, Provisioner};

const CODE: [&str; 4] = ["command", "inline", "script", "scripts"];

pub(crate) fn decode(
    settings: &mut Settings<'_>,
    build: &BuildNames,
) -> Option<Arc<dyn Provisioner>> {
    read(settings, build).map(|shell| Arc::new(shell) as _)
}

/// The validated step, which the post-processor of the same name runs too.
pub(crate) fn read(settings: &mut Settings<'_>, build: &BuildNames) -> Option<LocalShell> {
    let code = read_code(settings);
    let has_code = code.is_some();
    let host = settings.host;
    let mut shell = code
        .unwrap_or_else(|| LocalShell::inline([""]))
        .working_dir(&host.working_dir)
        .base_env(&host.env)
        .env("PACKER_RUN_UUID", &host.run_id)
        .only_on(settings.texts("only_on").unwrap_or_default())
        .use_linux_pathing(settings.flag("use_linux_pathing").unwrap_or(false));
    for (name, value) in variables(settings, build) {
        shell = shell.env(name, value);
    }
    if let Some(codes) = exit_codes(settings, unsigned) {
        shell = shell.valid_exit_codes(codes);
    }
    if let Some(words) = filled_list(settings, "execute_command") {
        shell = shell.execute_command(words);
    }
    if let Some(format) = settings.text("env_var_format") {
        shell = shell.env_var_format(format);
    }
    if let Some(extension) = settings.text("tempfile_extension") {
        shell = shell.tempfile_extension(extension);
    }
    let is_inline = is_given(settings, "inline") || is_given(settings, "command");
    match settings.text("inline_shebang") {
        Some(shebang) if is_inline => shell = shell.inline_shebang(shebang),
        Some(_) => settings.warn("inline_shebang", "it has no effect on a script file"),
        None => {}
    }
    let names = script_names(settings);
    checked(settings, shell.clone(), &names)?;
    has_code.then_some(shell)
}

fn read_code(settings: &mut Settings<'_>) -> Option<LocalShell> {
    let mut given = CODE.to_vec();
    given.retain(|name| is_given(settings, name));
    match given[..] {
        ["command"] => Some(LocalShell::inline([settings.text("command")?])),
        ["inline"] => settings.texts("inline").map(LocalShell::inline),
        ["script"] => settings.path("script").map(LocalShell::script),
        ["scripts"] => settings.paths("scripts").map(LocalShell::scripts),
        _ if !given.is_empty() && !settings.is_known() => None,
        _ => {
            let rule = "give exactly one of command, inline, script and scripts";
            settings.invalid(given.last().unwrap_or(&"inline"), rule);
            None
        }
    }
}
