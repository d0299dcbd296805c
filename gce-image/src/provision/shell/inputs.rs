//! What the step puts in a cache key.

use std::collections::BTreeSet;

use gcp_types::Result;

use super::Shell;
use crate::Inputs;
use crate::provision::code::Code;
use crate::provision::script::Script;

impl Shell {
    /// Scripts count as the guest gets them, so a checkout with other line ends has the same key.
    pub(super) async fn script_inputs(&self) -> Result<Inputs> {
        let Self {
            code,
            variables,
            valid_exit_codes,
            sudo,
            execute_command,
            env_var_format,
            use_env_var_file,
            inline_shebang,
            remote_folder,
            remote_file,
            remote_path,
            binary,
            expect_disconnect,
            skip_clean,
            start_retry_timeout: _,
            pause_after,
        } = self;
        let mut inputs = Inputs::new("shell")
            .parts("env", [variables.inputs()])
            .each("valid_exit_code", BTreeSet::from_iter(valid_exit_codes))
            .flag("sudo", *sudo)
            .secrets("execute_command", execute_command)
            .each("env_var_format", env_var_format)
            .flag("use_env_var_file", *use_env_var_file)
            .text("remote_folder", remote_folder)
            .each("remote_file", remote_file)
            .each("remote_path", remote_path)
            .flag("binary", *binary)
            .flag("expect_disconnect", *expect_disconnect)
            .flag("skip_clean", *skip_clean)
            .pause("pause_after", pause_after.get());
        match code {
            Code::Inline(lines) => {
                let script = Script::from_lines(lines, inline_shebang.as_deref(), *binary);
                inputs = inputs.bytes("script", script.bytes());
            }
            Code::Files(paths) => {
                for path in paths {
                    inputs = inputs.bytes("script", Script::read(path, *binary).await?.bytes());
                }
            }
        }
        Ok(inputs)
    }
}
