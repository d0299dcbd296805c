//! Packer's `powershell` and `windows-shell` provisioners.

use std::sync::Arc;

use super::BuildNames;
use super::script::{
    Code, exit_codes, finish, read_code, start_retry_timeout, unsigned, variables,
};
use crate::template::Settings;
use crate::{ExecutionPolicy, PowerShell, Provisioner, WindowsShell};

const POLICIES: [(&str, ExecutionPolicy); 8] = [
    ("bypass", ExecutionPolicy::Bypass),
    ("allsigned", ExecutionPolicy::AllSigned),
    ("default", ExecutionPolicy::Default),
    ("remotesigned", ExecutionPolicy::RemoteSigned),
    ("restricted", ExecutionPolicy::Restricted),
    ("undefined", ExecutionPolicy::Undefined),
    ("unrestricted", ExecutionPolicy::Unrestricted),
    ("none", ExecutionPolicy::Undefined),
];

/// Makes a `$step` with the settings that both kinds have. Without code it has a blank line, so
/// that the other settings are checked all the same.
macro_rules! read_common {
    ($step:ident, $code:expr, $settings:ident, $build:ident) => {{
        let mut step = match $code {
            Some(Code::Inline(lines)) => $step::inline(lines),
            Some(Code::Files(paths)) => $step::scripts(paths),
            None => $step::inline([""]),
        }
        .binary($settings.flag("binary").unwrap_or_default())
        .start_retry_timeout(start_retry_timeout($settings));
        for (name, value) in variables($settings, $build) {
            step = step.env(name, value);
        }
        if let Some(codes) = exit_codes($settings, signed_or_not) {
            step = step.valid_exit_codes(codes);
        }
        let path = $settings.text("remote_path");
        path.into_iter().fold(step, $step::remote_path)
    }};
}

pub(crate) fn decode_batch(
    settings: &mut Settings<'_>,
    build: &BuildNames,
) -> Option<Arc<dyn Provisioner>> {
    let code = read_code(settings);
    let mut step = read_common!(WindowsShell, &code, settings, build);
    if let Some(line) = settings.text("execute_command") {
        step = step.execute_command(line);
    }
    // Packer's default means the environment, where values arrive unchanged.
    let format = settings
        .text("env_var_format")
        .filter(|text| text != r#"set "%s=%s" && "#);
    let step = format.into_iter().fold(step, WindowsShell::env_var_format);
    finish(settings, Arc::new(step), code, &[])
}

pub(crate) fn decode_powershell(
    settings: &mut Settings<'_>,
    build: &BuildNames,
) -> Option<Arc<dyn Provisioner>> {
    let code = read_code(settings);
    let mut step = read_common!(PowerShell, &code, settings, build)
        .skip_clean(settings.flag("skip_clean").unwrap_or_default());
    if let Some(pause) = settings.duration("pause_after") {
        step = step.pause_after(pause);
    }
    if let Some(path) = settings.text("remote_env_var_path") {
        step = step.remote_env_var_path(path);
    }

    let plain = ["execute_command", "env_var_format"];
    let elevated = ["elevated_execute_command", "elevated_env_var_format"];
    let password = settings.secret("elevated_password");
    let ([command, format], unused, why) = match settings.text("elevated_user") {
        Some(user) => {
            step = step.elevated(user, password.unwrap_or_else(|| "".into()));
            (elevated, plain, "it has no effect beside elevated_user")
        }
        None => {
            if password.is_some() && settings.is_known() {
                settings.invalid("elevated_password", "it needs elevated_user");
            }
            (plain, elevated, "it has no effect without elevated_user")
        }
    };
    for name in unused {
        if settings.text(name).is_some() && settings.is_known() {
            settings.warn(name, why);
        }
    }
    if let Some(format) = settings.text(format) {
        step = step.env_var_format(format);
    }
    let step = with_command(step, command, settings);
    let names = [
        ("execute_command", command),
        ("env_var_format", format),
        ("elevated", "elevated_user"),
    ];
    finish(settings, Arc::new(step), code, &names)
}

/// `command` names the setting that would replace the default command and its options.
fn with_command(step: PowerShell, command: &str, settings: &mut Settings<'_>) -> PowerShell {
    let policy = policy(settings).unwrap_or_default();
    let uses_pwsh = settings.flag("use_pwsh").unwrap_or_default();
    let level = settings.integer("debug_mode").unwrap_or_default();
    let Some(line) = settings.text(command) else {
        let step = step.execution_policy(policy);
        return step.use_pwsh(uses_pwsh).debug_mode(level);
    };
    for name in ["execution_policy", "use_pwsh", "debug_mode"] {
        if settings.has(name) {
            settings.warn(name, format!("it has no effect beside {command}"));
        }
    }
    step.execute_command(line)
}

fn policy(settings: &mut Settings<'_>) -> Option<ExecutionPolicy> {
    let text = settings.text("execution_policy")?;
    let mut policies = POLICIES.into_iter();
    let found = policies.find(|(name, _)| name.eq_ignore_ascii_case(&text));
    if found.is_none() {
        let names = POLICIES.map(|(name, _)| name).join(", ");
        settings.invalid("execution_policy", format!("{text:?} is none of {names}"));
    }
    Some(found?.1)
}

/// Windows shows one code now as signed and now as unsigned.
fn signed_or_not(code: &str) -> Option<u32> {
    unsigned(code).or_else(|| code.parse().ok().map(i32::cast_unsigned))
}
