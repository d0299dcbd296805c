use std::time::Duration;

use gcp_comm::GuestOs;
use gcp_types::{Diagnostics, GoDuration, Input, InvalidValue, Result, Secret, async_trait};

use super::launcher::{Account, Launch, Names, Start, VariablesFile};
use super::scripts::{Language, Scripts, check_path, setters};
use crate::provision::Length;
use crate::provision::code::Code;
use crate::provision::template::{Placeholder, Values, VariableFormat};
use crate::{Inputs, Provisioner, StepContext};

/// A step that runs PowerShell scripts on a Windows guest, each in a new process.
///
/// A script's exit code is what it gives to `exit`, or else that of the last program that it ran.
/// It is 1 if the script throws or cannot be parsed. A cmdlet's ordinary error fails the step only
/// after `$ErrorActionPreference = 'Stop'`.
#[derive(Clone, Debug)]
#[must_use]
pub struct PowerShell {
    scripts: Scripts,
    elevated: Option<Account>,
    execution_policy: ExecutionPolicy,
    use_pwsh: bool,
    debug_mode: u8,
    remote_env_var_path: Option<String>,
}

/// Which scripts PowerShell agrees to run: its `-ExecutionPolicy`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ExecutionPolicy {
    /// Any script, with no warning.
    #[default]
    Bypass,
    /// Only scripts that a trusted publisher has signed.
    AllSigned,
    /// The default of this edition of Windows.
    Default,
    /// Any script but a downloaded one that is not signed.
    RemoteSigned,
    /// No script.
    Restricted,
    /// The policy of the user or the machine.
    Undefined,
    /// Any script, with a warning for a downloaded one.
    Unrestricted,
}

impl ExecutionPolicy {
    fn word(self) -> &'static str {
        match self {
            Self::Bypass => "Bypass",
            Self::AllSigned => "AllSigned",
            Self::Default => "Default",
            Self::RemoteSigned => "RemoteSigned",
            Self::Restricted => "Restricted",
            Self::Undefined => "Undefined",
            Self::Unrestricted => "Unrestricted",
        }
    }
}

impl PowerShell {
    /// Runs `lines` as one script. It also fails on an unknown command or a .NET exception, after
    /// which a script file goes on.
    pub fn inline(lines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Code::Inline(lines.into_iter().map(Into::into).collect()))
    }

    fn new(code: Code) -> Self {
        Self {
            scripts: Scripts::new(code),
            elevated: None,
            execution_policy: ExecutionPolicy::default(),
            use_pwsh: false,
            debug_mode: 0,
            remote_env_var_path: None,
        }
    }

    setters!();

    /// Runs the script in a scheduled task with the highest rights of `user`, as Windows Update
    /// and some installers need. A service account such as `SYSTEM` has an empty password.
    ///
    /// The password is masked in the whole build's output, and is in no script or command line.
    pub fn elevated(mut self, user: impl Into<String>, password: impl Into<Secret>) -> Self {
        let (user, password) = (user.into(), password.into());
        self.elevated = Some(Account { user, password });
        self
    }

    /// The policy that the script runs under. The default is to bypass the guest's.
    pub fn execution_policy(mut self, policy: ExecutionPolicy) -> Self {
        self.execution_policy = policy;
        self
    }

    /// Runs the script with PowerShell 7, which must be on the guest's `PATH`.
    pub fn use_pwsh(mut self, uses_pwsh: bool) -> Self {
        self.use_pwsh = uses_pwsh;
        self
    }

    /// Traces the script: 1 prints each line as it runs, and 2 assignments and calls too.
    pub fn debug_mode(mut self, level: u8) -> Self {
        self.debug_mode = level;
        self
    }

    /// The line for cmd.exe that runs the script, elevated or not, such as
    /// `powershell -Command ". '{{.Vars}}'; & '{{.Path}}' -Quiet; exit $LastExitCode"`.
    ///
    /// `{{.Path}}` is the script, and `{{.Vars}}` a script that sets the variables. They are in the
    /// line's environment as well, unless there is an [`env_var_format`](Self::env_var_format).
    pub fn execute_command(mut self, line: impl Into<String>) -> Self {
        self.scripts.execute_command = Some(Secret::new(line.into()));
        self
    }

    /// Sets the variables by a script instead, with `%s` for a name and then `%s` for its value, as
    /// in `$env:%s="%s"; `. Values are escaped to suit the quotes around them.
    pub fn env_var_format(mut self, format: impl Into<String>) -> Self {
        self.scripts.env_var_format = Some(format.into());
        self
    }

    /// Where on the guest to save a script that sets the variables.
    pub fn remote_env_var_path(mut self, path: impl Into<String>) -> Self {
        self.remote_env_var_path = Some(path.into());
        self
    }

    fn variables_file(&self, names: &Names) -> Result<VariablesFile> {
        let format = self.scripts.env_var_format.as_deref();
        let format = VariableFormat::parse(format.unwrap_or("${env:%s}=\"%s\"\n"))?;
        let variables = self.scripts.variables.iter();
        let assign = |(name, value): (&str, &str)| {
            let name = name
                .replace('`', "``")
                .replace('{', "`{")
                .replace('}', "`}");
            format.paste(&name, &escape(value, format.is_literal()))
        };
        let path = self.remote_env_var_path.clone();
        Ok(VariablesFile {
            path: path.unwrap_or_else(|| names.path("env.ps1")),
            text: variables.map(assign).collect(),
        })
    }

    /// It is `-Command`, since `-File` drops the last program's exit code and `-EncodedCommand`
    /// turns errors into XML. The source holds no double quote.
    fn start(&self, reads_variables: bool) -> Start {
        let mut source = "$ProgressPreference = 'SilentlyContinue'; \
            try { [Console]::OutputEncoding = New-Object Text.UTF8Encoding $false } catch {}; \
            $global:LASTEXITCODE = 0; "
            .to_owned();
        if reads_variables {
            source += ". $env:GCE_IMAGE_VARS; if (-not $?) { exit 1 }; ";
        }
        if self.debug_mode > 0 {
            source += &format!("Set-PSDebug -Trace {}; ", self.debug_mode);
        }
        source += match self.scripts.code {
            Code::Inline(_) => {
                "try { & $env:GCE_IMAGE_SCRIPT } \
                 catch { [Console]::Error.WriteLine(($_ | Out-String).Trim()); exit 1 }; "
            }
            // A `try` would end the script at errors that it expects to outlive.
            Code::Files(_) => {
                "& $env:GCE_IMAGE_SCRIPT; if (-not $? -and -not $LASTEXITCODE) { exit 1 }; "
            }
        };
        let policy = self.execution_policy.word();
        Start::Program {
            name: match self.use_pwsh {
                true => "pwsh.exe",
                false => "powershell.exe",
            },
            arguments: format!(
                r#"-NonInteractive -ExecutionPolicy {policy} -Command "{source}exit $LASTEXITCODE""#
            ),
        }
    }

    fn check_command(&self, problems: &mut Diagnostics) {
        let Ok(Some(line)) = self.scripts.command() else {
            return;
        };
        for (field, is_set) in [
            (
                "execution_policy",
                self.execution_policy != ExecutionPolicy::Bypass,
            ),
            ("use_pwsh", self.use_pwsh),
            ("debug_mode", self.debug_mode > 0),
        ] {
            if is_set {
                problems.invalid(field, "it does not go with execute_command; say it there");
            }
        }
        let finds_file = line.has(Placeholder::Vars) || self.remote_env_var_path.is_some();
        if self.scripts.env_var_format.is_some() && !finds_file {
            problems.invalid("env_var_format", "execute_command has no {{.Vars}} for it");
        }
    }
}

/// For the inside of single quotes, or else of double ones. Typographic quotes count as quotes.
fn escape(value: &str, is_in_single_quotes: bool) -> String {
    let mut escaped = String::new();
    for character in value.chars() {
        match (is_in_single_quotes, character) {
            (true, '\'' | '\u{2018}'..='\u{201b}') => escaped.push(character),
            (false, '$' | '`' | '"' | '\'' | '\u{2018}'..='\u{201e}') => escaped.push('`'),
            _ => {}
        }
        escaped.push(character);
    }
    escaped
}

impl Language for PowerShell {
    const EXTENSIONS: &[&str] = &["ps1"];

    /// Line ends stay, since a signature covers them.
    fn prepare(text: String) -> String {
        text
    }

    fn launch(&self, names: Names, path: String) -> Result<Launch<'_>> {
        let (line, file) = (self.scripts.command()?, self.variables_file(&names)?);
        let has_format = self.scripts.env_var_format.is_some();
        let needs_file = has_format
            || self.remote_env_var_path.is_some()
            || (line.as_ref()).is_some_and(|line| line.has(Placeholder::Vars));
        let start = match line {
            Some(line) => Start::Line(line.fill_bare(&Values::bare(&path, &file.path))),
            None => self.start(has_format),
        };
        Ok(Launch {
            names,
            path,
            // Windows PowerShell reads a file without the mark in the legacy code page.
            is_marked: !self.scripts.binary,
            start,
            variables: self.scripts.environment(),
            variables_file: needs_file.then_some(file),
            account: self.elevated.as_ref(),
            keeps_files: self.scripts.skip_clean,
        })
    }
}

#[async_trait]
impl Provisioner for PowerShell {
    fn name(&self) -> String {
        format!("powershell: {}", self.scripts.code.summary())
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        self.scripts.run(self, context).await
    }

    fn validate(&self, problems: &mut Diagnostics) {
        self.scripts.check::<Self>(problems);
        self.check_command(problems);
        if self.debug_mode > 2 {
            problems.invalid("debug_mode", "the levels are 0, 1 and 2");
        }
        if let Some(path) = &self.remote_env_var_path {
            check_path("remote_env_var_path", path, problems);
            if !path.to_ascii_lowercase().ends_with(".ps1") {
                problems.invalid("remote_env_var_path", "name a file that ends in .ps1");
            }
        }
        if let Some(Account { user, .. }) = &self.elevated
            && (user.trim().is_empty() || user.contains(char::is_control))
        {
            let rule = "name an account, such as SYSTEM";
            problems.invalid("elevated", InvalidValue::new("user", user, rule));
        }
    }

    fn secrets(&self) -> Vec<Secret> {
        let password = self.elevated.iter().map(|account| account.password.clone());
        let password = password.filter(|password| !password.expose().is_empty());
        password.chain(self.scripts.variables.secrets()).collect()
    }

    fn reconnect_timeout(&self) -> Option<Duration> {
        self.scripts.start_retry_timeout.get()
    }

    fn guest_os(&self) -> Option<GuestOs> {
        Some(GuestOs::Windows)
    }

    fn runs_sysprep(&self) -> bool {
        self.scripts.run_sysprep()
    }

    async fn inputs(&self) -> Result<Option<Inputs>> {
        let Self {
            scripts,
            elevated,
            execution_policy,
            use_pwsh,
            debug_mode,
            remote_env_var_path,
        } = self;
        // The password only proves who the user is.
        let user = elevated.as_ref().map(|account| &account.user);
        let inputs = (scripts.inputs::<Self>("powershell").await?)
            .each("elevated", user)
            .text("execution_policy", execution_policy.word())
            .flag("use_pwsh", *use_pwsh)
            .each("debug_mode", [debug_mode])
            .each("remote_env_var_path", remote_env_var_path);
        Ok(Some(inputs))
    }
}
