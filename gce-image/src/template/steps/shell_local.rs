//! The `shell-local` provisioner.

use std::sync::Arc;

use super::{BuildNames, checked};
use crate::template::Settings;
use crate::template::value::Value;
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
        .env("PACKER_BUILD_NAME", &build.name)
        .env("PACKER_BUILDER_TYPE", &build.builder_type)
        .only_on(settings.texts("only_on").unwrap_or_default())
        .use_linux_pathing(settings.flag("use_linux_pathing").unwrap_or(false));
    let listed = assignments(settings, "environment_vars");
    let mapped = settings.text_map("env").unwrap_or_default();
    for (name, value) in listed.into_iter().chain(mapped) {
        shell = shell.env(name, value);
    }
    if let Some(codes) = exit_codes(settings) {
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
    let scripts = match settings.has("script") {
        true => "script",
        false => "scripts",
    };
    let env = match settings.has("env") {
        true => "env",
        false => "environment_vars",
    };
    checked(
        settings,
        shell.clone(),
        &[("scripts", scripts), ("env", env)],
    )?;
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

/// As in Packer, an empty list stands for no setting.
pub(super) fn is_given(settings: &mut Settings<'_>, name: &str) -> bool {
    let is_empty = matches!(settings.value(name), Some(Value::List(items)) if items.is_empty());
    settings.has(name) && !is_empty
}

fn filled_list(settings: &mut Settings<'_>, name: &str) -> Option<Vec<String>> {
    settings.texts(name).filter(|items| !items.is_empty())
}

/// A list of `NAME=value`.
pub(super) fn assignments(settings: &mut Settings<'_>, name: &str) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for (index, item) in settings.texts(name).iter().flatten().enumerate() {
        match item.split_once('=') {
            Some((key, value)) if !key.is_empty() => pairs.push((key.into(), value.into())),
            _ => settings.invalid(name, format!("item {} is not NAME=value", index + 1)),
        }
    }
    pairs
}

pub(super) fn exit_codes(settings: &mut Settings<'_>) -> Option<Vec<u32>> {
    let codes = filled_list(settings, "valid_exit_codes")?;
    let codes: Result<_, _> = codes.iter().map(|code| code.trim().parse()).collect();
    codes
        .map_err(|_| settings.invalid("valid_exit_codes", "expected a list of exit codes"))
        .ok()
}
