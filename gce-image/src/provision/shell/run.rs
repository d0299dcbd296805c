//! Runs one script of a shell step.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gcp_comm::Exit;
use gcp_types::internal::{Wait, shell_quote};
use gcp_types::{Error, ErrorKind, Result};

use super::Shell;
use crate::StepContext;
use crate::provision::exit::{check_start, explain_disconnect, judge};
use crate::provision::launcher::{Files, Launch, Start};
use crate::provision::recovery::Unfinished;
use crate::provision::script::Script;
use crate::provision::template::{CommandTemplate, Placeholder, Values, VariableFormat};

const DEFAULT_FORMAT: &str = "%s='%s' ";

impl Shell {
    pub(in crate::provision) async fn run(
        &self,
        script: &Script,
        title: &str,
        context: &mut StepContext,
    ) -> Result<()> {
        if context.connection.has_terminal() {
            // The upload that a terminal needs does not reconnect by itself.
            context.expect_disconnect();
        }
        context.recover().await?;
        let mut wait = Wait::new("the script to start", context.reconnect_timeout);
        let (outcome, has_started) = loop {
            let has_started = Arc::default();
            let outcome = self.launch(script, &has_started, context).await;
            let has_started = has_started.load(Ordering::Relaxed);
            if has_started || !is_disconnect(&outcome) {
                break (outcome, has_started);
            }
            wait.pause().await.map_err(|_| {
                let message = format!("the connection was lost before {title} started");
                Error::new(ErrorKind::Disconnected, message)
            })?;
            context.reconnect_within(wait.remaining()).await?;
            context.recover().await?;
        };

        if self.expect_disconnect {
            context.expect_disconnect();
            if is_disconnect(&outcome) {
                if let Some(Unfinished::Posix { must_end, .. }) = &mut context.recovery.unfinished {
                    *must_end = false;
                }
                return Ok(());
            }
        }
        let exit = outcome.map_err(|error| {
            let advice = "if that is meant, use a Reboot step or set expect_disconnect";
            explain_disconnect(error, title, advice)
        })?;
        if exit.code().is_some() {
            context.recovery.unfinished = None;
        }
        check_start(has_started, &exit, title)?;
        judge(&exit, &self.valid_exit_codes, title)
    }

    async fn launch(
        &self,
        script: &Script,
        has_started: &Arc<AtomicBool>,
        context: &mut StepContext,
    ) -> Result<Exit> {
        let launch = Launch {
            files: Files::new(&self.remote_folder, self.script_path().as_deref()),
            keeps_files: self.skip_clean,
        };
        let input = launch.input(script, &self.start(script, &launch.files)?);
        // Noted first, since a timeout drops this future.
        context.recovery.unfinished = Some(Unfinished::Posix {
            launch: launch.clone(),
            must_end: true,
        });
        execute(&launch, &input, has_started, context).await
    }

    /// The script's path on the guest, if the caller chose it.
    pub(super) fn script_path(&self) -> Option<String> {
        let folder = self.remote_folder.trim_end_matches('/');
        let in_folder = || Some(format!("{folder}/{}", self.remote_file.as_ref()?));
        self.remote_path.clone().or_else(in_folder)
    }

    /// The line with placeholders that runs the script, if a setting calls for one.
    pub(super) fn command_line(&self) -> Option<&str> {
        let format = self.env_var_format.as_deref().unwrap_or(DEFAULT_FORMAT);
        match &self.execute_command {
            Some(line) => Some(line.expose()),
            None if self.use_env_var_file => Some(". {{.EnvVarFile}} && {{.Path}}"),
            None if format != DEFAULT_FORMAT => Some("{{.Vars}} {{.Path}}"),
            None => None,
        }
    }

    fn start(&self, script: &Script, files: &Files) -> Result<Start> {
        if let Some(line) = self.command_line() {
            return self.start_by(line, files);
        }
        let invocation = script.invocation(&files.script);
        let mut command = format!("{}exec {invocation} </dev/null", self.exports());
        if self.sudo {
            // `sudo` drops variables, and logs its arguments to a file that ends up in the image.
            command = format!(
                "printf '%s\\n' {} | sudo -n -H /bin/sh",
                shell_quote(&command)
            );
        }
        Ok(Start {
            command,
            variables: None,
            is_shared: false,
        })
    }

    fn start_by(&self, line: &str, files: &Files) -> Result<Start> {
        let template = CommandTemplate::parse(line)?;
        let format = VariableFormat::parse(match &self.env_var_format {
            Some(format) => format.as_str(),
            None if self.use_env_var_file => "export %s='%s'\n",
            None => DEFAULT_FORMAT,
        })?;
        let vars: String = self
            .variables
            .iter()
            .map(|(name, value)| format.apply(name, value))
            .collect();
        let line = template.fill(&Values {
            path: &files.script,
            env_var_file: &files.variables,
            vars: &vars,
            protects_vars: format.is_literal(),
        });
        let exports = match template.has(Placeholder::Vars) || template.has(Placeholder::EnvVarFile)
        {
            true => String::new(),
            false => self.exports(),
        };
        let line = shell_quote(&line);
        Ok(Start {
            command: format!(r#"set -- "${{SHELL:-/bin/sh}}"; {exports}exec "$1" -c {line}"#),
            variables: self.use_env_var_file.then_some(vars),
            is_shared: true,
        })
    }

    fn exports(&self) -> String {
        self.variables
            .iter()
            .map(|(name, value)| format!("export {name}={}; ", shell_quote(value)))
            .collect()
    }
}

async fn execute(
    launch: &Launch,
    input: &[u8],
    has_started: &Arc<AtomicBool>,
    context: &mut StepContext,
) -> Result<Exit> {
    if !context.connection.has_terminal() {
        return context
            .execute_watching(&Launch::command(), input, Some(has_started))
            .await;
    }
    let (mut source, length) = (input, input.len() as u64);
    let guest = context.communicator();
    guest
        .upload_sized(&mut source, length, &launch.files.input, 0o600)
        .await
        .map_err(|cause| {
            Error::new(ErrorKind::Io, "cannot upload the script").with_source(cause)
        })?;
    context
        .execute_watching(&launch.command_on_terminal(), &[], Some(has_started))
        .await
}

/// A shutdown may end the script a moment before it ends the connection.
fn is_disconnect(outcome: &Result<Exit>) -> bool {
    match outcome {
        Ok(Exit::Signal(name)) => name == "TERM" || name == "HUP",
        Ok(_) => false,
        Err(error) => error.kind() == ErrorKind::Disconnected,
    }
}
