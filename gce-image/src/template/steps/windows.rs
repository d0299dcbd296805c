//! Packer's `powershell` and `windows-shell` provisioners.

use std::sync::Arc;

use super::BuildNames;
use super::shell::{Code, finish, read_code, start_retry_timeout};
use super::shell_local::assignments;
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
        .env("PACKER_BUILD_NAME", &$build.name)
        .env("PACKER_BUILDER_TYPE", &$build.builder_type)
        .binary($settings.flag("binary").unwrap_or_default())
        .start_retry_timeout(start_retry_timeout($settings));
        let listed = assignments($settings, "environment_vars").into_iter();
        for (name, value) in listed.chain($settings.text_map("env").unwrap_or_default()) {
            step = step.env(name, value);
        }
        if let Some(codes) = exit_codes($settings) {
            step = step.valid_exit_codes(codes);
        }
        let path = filled($settings, "remote_path");
        path.into_iter().fold(step, $step::remote_path)
    }};
}

pub(crate) fn decode_batch(
    settings: &mut Settings<'_>,
    build: &BuildNames,
) -> Option<Arc<dyn Provisioner>> {
    let code = read_code(settings);
    let mut step = read_common!(WindowsShell, &code, settings, build);
    if let Some(line) = filled(settings, "execute_command") {
        step = step.execute_command(line);
    }
    // Packer's default means the environment, where values arrive unchanged.
    let format = filled(settings, "env_var_format").filter(|text| text != r#"set "%s=%s" && "#);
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
    if let Some(path) = filled(settings, "remote_env_var_path") {
        step = step.remote_env_var_path(path);
    }

    let plain = ["execute_command", "env_var_format"];
    let elevated = ["elevated_execute_command", "elevated_env_var_format"];
    // An empty password is no secret to hide.
    let password = filled(settings, "elevated_password");
    let password = password.and_then(|_| settings.secret("elevated_password"));
    let ([command, format], unused, why) = match filled(settings, "elevated_user") {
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
        if filled(settings, name).is_some() && settings.is_known() {
            settings.warn(name, why);
        }
    }
    if let Some(format) = filled(settings, format) {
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
    let Some(line) = filled(settings, command) else {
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
    let text = filled(settings, "execution_policy")?;
    let mut policies = POLICIES.into_iter();
    let found = policies.find(|(name, _)| name.eq_ignore_ascii_case(&text));
    if found.is_none() {
        let names = POLICIES.map(|(name, _)| name).join(", ");
        settings.invalid("execution_policy", format!("{text:?} is none of {names}"));
    }
    Some(found?.1)
}

/// As in Packer, an empty text stands for no setting.
fn filled(settings: &mut Settings<'_>, name: &str) -> Option<String> {
    settings.text(name).filter(|text| !text.is_empty())
}

/// Windows shows one code now as signed and now as unsigned.
fn exit_codes(settings: &mut Settings<'_>) -> Option<Vec<u32>> {
    let texts = settings.texts("valid_exit_codes")?;
    let codes = texts.iter().map(|text| {
        let signed = text.trim().parse().map(i32::cast_unsigned);
        signed.or_else(|_| text.trim().parse())
    });
    let codes: Result<Vec<_>, _> = codes.collect();
    codes
        .map_err(|_| settings.invalid("valid_exit_codes", "expected a list of exit codes"))
        .ok()
        .filter(|codes| !codes.is_empty())
}
