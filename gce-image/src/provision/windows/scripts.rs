//! What the PowerShell and batch steps have in common.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use gcp_types::internal::{home, read_file};
use gcp_types::{Diagnostics, InvalidValue, Result, Secret};

use super::launcher::{Launch, Names};
use crate::provision::code::Code;
use crate::provision::exit::{check_exit_codes, check_start, explain_disconnect, judge};
use crate::provision::recovery::Unfinished;
use crate::provision::script::{LARGEST_SCRIPT, read_script, text_of};
use crate::provision::shutdown::{Request, request_in};
use crate::provision::template::{CommandTemplate, Placeholder, VariableFormat};
use crate::provision::variables::Variables;
use crate::provision::{Length, check_remote};
use crate::{Inputs, StepContext};

const SEPARATORS: [char; 2] = ['/', '\\'];

#[derive(Clone, Debug)]
pub(super) struct Scripts {
    pub(super) code: Code,
    pub(super) variables: Variables,
    pub(super) valid_exit_codes: Vec<u32>,
    /// It may hold a password, so `Debug` must not show it.
    pub(super) execute_command: Option<Secret>,
    pub(super) env_var_format: Option<String>,
    pub(super) remote_path: Option<String>,
    pub(super) binary: bool,
    pub(super) skip_clean: bool,
    pub(super) start_retry_timeout: Length,
    pub(super) pause_after: Length,
}

/// What a kind of script does in its own way.
pub(super) trait Language: Sync {
    /// The endings by which Windows knows such a script. The first is the default.
    const EXTENSIONS: &[&str];

    /// The script's text as the guest needs it.
    fn prepare(text: String) -> String;

    /// How to run the script once it is at `path`.
    fn launch(&self, names: Names, path: String) -> Result<Launch<'_>>;
}

impl Scripts {
    pub(super) fn new(code: Code) -> Self {
        Self {
            code,
            variables: Variables::default(),
            valid_exit_codes: vec![0],
            execute_command: None,
            env_var_format: None,
            remote_path: None,
            binary: false,
            skip_clean: false,
            start_retry_timeout: Length::default(),
            pause_after: Length::default(),
        }
    }

    /// The variables for the environment. A format of the caller's sets them in its own way.
    pub(super) fn environment(&self) -> Vec<String> {
        let variables = self
            .variables
            .iter()
            .filter(|_| self.env_var_format.is_none());
        variables
            .map(|(name, value)| format!("{name}={value}"))
            .collect()
    }

    /// A file that cannot be read is for `check` to report.
    pub(super) fn run_sysprep(&self) -> bool {
        let read = |path: &Path| {
            let file = home::expand(path).ok().filter(|file| file.is_file())?;
            text_of(path, &read_file(file, LARGEST_SCRIPT).ok()?).ok()
        };
        let runs_it = |text: String| request_in(&text) == Request::Sysprep;
        match &self.code {
            Code::Inline(lines) => runs_it(lines.join("\n")),
            Code::Files(paths) => paths.iter().filter_map(|path| read(path)).any(runs_it),
        }
    }

    pub(super) fn command(&self) -> Result<Option<CommandTemplate<'_>>, InvalidValue> {
        let line = self.execute_command.as_ref();
        line.map(|line| CommandTemplate::parse_windows(line.expose()))
            .transpose()
    }

    pub(super) async fn run<L: Language>(
        &self,
        language: &L,
        context: &mut StepContext,
    ) -> Result<()> {
        match &self.code {
            Code::Inline(lines) => {
                let script = self.join::<L>(lines);
                let launch = self.launch(language, None)?;
                self.run_one(&launch, script.as_bytes(), "the script", context)
                    .await?;
            }
            Code::Files(paths) => {
                for (number, path) in (1..).zip(paths) {
                    context.last_command.is_followed = true;
                    let script = self.read::<L>(path).await?;
                    let launch = self.launch(language, Some(path))?;
                    context.last_command.is_followed = number < paths.len();
                    self.run_one(&launch, &script, &path.display().to_string(), context)
                        .await?;
                }
            }
        }
        context.pause(self.pause_after.get()).await;
        Ok(())
    }

    fn join<L: Language>(&self, lines: &[String]) -> String {
        let text = lines.join("\n").trim_start_matches('\u{feff}').to_owned() + "\n";
        if self.binary { text } else { L::prepare(text) }
    }

    async fn read<L: Language>(&self, path: &Path) -> Result<Vec<u8>> {
        let bytes = read_script(path).await?;
        match self.binary {
            true => Ok(bytes),
            false => Ok(L::prepare(text_of(path, &bytes)?).into_bytes()),
        }
    }

    /// Its part of a cache key.
    pub(super) async fn inputs<L: Language>(&self, kind: &str) -> Result<Inputs> {
        let Self {
            code,
            variables,
            valid_exit_codes,
            execute_command,
            env_var_format,
            remote_path,
            binary,
            skip_clean,
            start_retry_timeout: _,
            pause_after,
        } = self;
        let mut inputs = Inputs::new(kind)
            .parts("env", [variables.inputs()])
            .each("valid_exit_code", BTreeSet::from_iter(valid_exit_codes))
            .secrets("execute_command", execute_command)
            .each("env_var_format", env_var_format)
            .each("remote_path", remote_path)
            .flag("binary", *binary)
            .flag("skip_clean", *skip_clean)
            .pause("pause_after", pause_after.get());
        let paths = match code {
            Code::Inline(lines) => return Ok(inputs.text("inline", self.join::<L>(lines))),
            Code::Files(paths) => paths,
        };
        let keeps_names = remote_path.iter().any(|path| path.ends_with(SEPARATORS));
        for path in paths {
            let name = path.file_name().filter(|_| keeps_names);
            inputs = inputs
                .each("name", name.map(|name| name.display()))
                .bytes("script", self.read::<L>(path).await?);
        }
        Ok(inputs)
    }

    fn launch<'a, L: Language>(&self, language: &'a L, local: Option<&Path>) -> Result<Launch<'a>> {
        let names = Names::new();
        let extension = L::EXTENSIONS.first().copied().unwrap_or_default();
        let path = match &self.remote_path {
            None => names.path(extension),
            Some(folder) if folder.ends_with(SEPARATORS) => {
                match local.and_then(|local| local.file_name()?.to_str()) {
                    Some(name) if is_named_as::<L>(name) => format!("{folder}{name}"),
                    _ => format!("{folder}{}", names.file(extension)),
                }
            }
            Some(path) => path.clone(),
        };
        language.launch(names, path)
    }

    /// A run that loses its connection is never repeated: WinRM's output comes late, so a missing
    /// marker does not show that the script has not started.
    async fn run_one(
        &self,
        launch: &Launch<'_>,
        script: &[u8],
        title: &str,
        context: &mut StepContext,
    ) -> Result<()> {
        // Noted first, since a timeout drops this future.
        context.recovery.unfinished = Some(Unfinished::Windows(launch.tidying()));
        let has_started = Arc::default();
        let outcome = context
            .execute_watching(
                &Launch::command(),
                &launch.input(script),
                Some(&has_started),
            )
            .await;
        let exit = outcome.map_err(|error| {
            let advice = "to restart the guest, use a WindowsRestart step";
            explain_disconnect(error, title, advice)
        })?;
        if exit.code().is_some() {
            context.recovery.unfinished = None;
        }
        check_start(has_started.load(Ordering::Relaxed), &exit, title)?;
        judge(&exit, &self.valid_exit_codes, title)
    }

    pub(super) fn check<L: Language>(&self, problems: &mut Diagnostics) {
        self.code.check(None, problems);
        self.code.check_files(self.binary, problems);
        check_exit_codes(&self.valid_exit_codes, problems);
        self.variables.check(check_variable, problems);
        if let Some(path) = &self.remote_path {
            check_path("remote_path", path, problems);
            let is_free = self.execute_command.is_some() || path.ends_with(SEPARATORS);
            if !is_free && !is_named_as::<L>(path) {
                let endings = L::EXTENSIONS.join(" or .");
                let message = format!("Windows runs it only if its name ends in .{endings}");
                problems.invalid("remote_path", message);
            }
        }
        self.check_command(problems);
        self.start_retry_timeout
            .check_limit("start_retry_timeout", problems);
        self.pause_after.check_pause("pause_after", problems);
    }

    fn check_command(&self, problems: &mut Diagnostics) {
        if let Some(Err(invalid)) = self.env_var_format.as_deref().map(VariableFormat::parse) {
            problems.invalid("env_var_format", invalid);
        }
        match self.command() {
            Err(invalid) => problems.invalid("execute_command", invalid),
            Ok(Some(line)) if !line.has(Placeholder::Path) && self.remote_path.is_none() => {
                let message = "without {{.Path}} it cannot find the script";
                problems.invalid("execute_command", message);
            }
            Ok(_) => {}
        }
    }
}

fn is_named_as<L: Language>(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| {
        let mut known = L::EXTENSIONS.iter();
        known.any(|extension| ending.eq_ignore_ascii_case(extension))
    })
}

pub(super) fn check_path(field: &str, path: &str, problems: &mut Diagnostics) {
    check_remote(field, path, problems);
    if let Some(odd) = path.chars().find(|c| "\"<>|*?\r\n".contains(*c)) {
        problems.invalid(field, format!("a path on Windows cannot hold {odd:?}"));
    }
}

fn check_variable(name: &str, value: &str) -> Result<(), InvalidValue> {
    const LONGEST_VALUE: usize = 32_766;
    let bad_value = |rule| Err(InvalidValue::secret(&format!("value for {name}"), rule));
    if name.is_empty() || name.contains(|c: char| c == '=' || c.is_control()) {
        let rule = "it must not be empty, or hold = or a control character";
        Err(InvalidValue::new("variable name", name, rule))
    } else if value.contains('\0') {
        bad_value("it holds a NUL character")
    } else if value.encode_utf16().count() > LONGEST_VALUE {
        bad_value("Windows takes at most 32,766 characters")
    } else {
        Ok(())
    }
}

/// The setters of a step that keeps its [`Scripts`] in the field `scripts`.
macro_rules! setters {
    () => {
        /// Runs a local script file.
        pub fn script(path: impl Into<std::path::PathBuf>) -> Self {
            Self::scripts([path])
        }

        /// Runs local script files in turn, and stops at the first that fails.
        pub fn scripts(paths: impl IntoIterator<Item = impl Into<std::path::PathBuf>>) -> Self {
            Self::new(Code::Files(paths.into_iter().map(Into::into).collect()))
        }

        /// Sets an environment variable. The value arrives unchanged, whatever it holds; to
        /// Windows an empty one means that the variable is not set.
        pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
            let name = name.into();
            self.scripts.variables.remove_in_any_case(&name);
            self.scripts.variables.set(name, value);
            self
        }

        /// Sets an environment variable whose value is masked in the whole build's output.
        pub fn secret_env(mut self, name: impl Into<String>, value: impl Into<Secret>) -> Self {
            let name = name.into();
            self.scripts.variables.remove_in_any_case(&name);
            self.scripts.variables.set_secret(name, value);
            self
        }

        /// The exit codes that count as success, such as 0 and 3010. The default is 0 alone.
        pub fn valid_exit_codes(mut self, codes: impl IntoIterator<Item = u32>) -> Self {
            self.scripts.valid_exit_codes = codes.into_iter().collect();
            self
        }

        /// The script's path on the guest. In a folder, which ends in `\` or `/`, a file keeps its
        /// name. The default is a random name in `C:\Windows\Temp`.
        pub fn remote_path(mut self, path: impl Into<String>) -> Self {
            self.scripts.remote_path = Some(path.into());
            self
        }

        /// Saves the script byte for byte, as one in a legacy code page needs.
        pub fn binary(mut self, is_binary: bool) -> Self {
            self.scripts.binary = is_binary;
            self
        }

        /// Leaves the script and any file of variables on the guest, and so perhaps in the image.
        pub fn skip_clean(mut self, keeps_files: bool) -> Self {
            self.scripts.skip_clean = keeps_files;
            self
        }

        /// How long to wait for a lost connection to come back before a script can start. The
        /// default is the build's connect timeout.
        pub fn start_retry_timeout(mut self, limit: impl Into<Input<GoDuration>>) -> Self {
            self.scripts.start_retry_timeout = Length::of(limit);
            self
        }

        /// Waits this long after the last script has succeeded.
        pub fn pause_after(mut self, pause: impl Into<Input<GoDuration>>) -> Self {
            self.scripts.pause_after = Length::of(pause);
            self
        }
    };
}
pub(super) use setters;
