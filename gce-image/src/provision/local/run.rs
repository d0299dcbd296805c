//! Runs the scripts of a local shell step.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gcp_comm::Writer;
use gcp_types::{Error, ErrorKind, Result, Secret};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::LocalShell;
use super::process::{self, Scratch};
use crate::provision::code::Code;
use crate::provision::exit::judge;
use crate::provision::script::{Script, read_script};
use crate::provision::template::{CommandTemplate, Values, VariableFormat};

struct Defaults {
    format: &'static str,
    extension: &'static str,
    /// What runs a script if a format is given, but no command.
    with_vars: &'static [&'static str],
}

const DEFAULTS: Defaults = match cfg!(windows) {
    true => Defaults {
        format: "set %s=%s && ",
        extension: "cmd",
        with_vars: &["cmd", "/V", "/C", "{{.Vars}}", "call", "{{.Script}}"],
    },
    false => Defaults {
        format: "%s='%s' ",
        extension: "",
        with_vars: &["/bin/sh", "-c", "{{.Vars}} {{.Script}}"],
    },
};

/// A script in the file from which it runs.
struct Saved {
    script: Script,
    path: PathBuf,
    _copy: Option<Scratch>,
}

impl Saved {
    fn copy(script: Script, name: &str) -> Result<Self> {
        let scratch = Scratch::new()?;
        Ok(Self {
            path: scratch.write(name, script.bytes(), 0o700)?,
            script,
            _copy: Some(scratch),
        })
    }
}

impl LocalShell {
    /// Runs the scripts. The step's own variables win over `extra_env`.
    pub(crate) async fn run_with(
        &self,
        extra_env: &[(String, String)],
        stdout: &mut Writer<'_>,
        stderr: &mut Writer<'_>,
    ) -> Result<()> {
        if !self.runs_here() {
            let note = format!("skipped: it runs only on {}\n", self.only_on.join(", "));
            return stdout.write_all(note.as_bytes()).await.map_err(|cause| {
                Error::new(ErrorKind::Io, "cannot report the skipped step").with_source(cause)
            });
        }
        let paths = match &self.code {
            Code::Files(paths) => paths,
            Code::Inline(lines) => {
                let saved = self.save_lines(lines)?;
                let exit = process::run(self.command(&saved, extra_env)?, stdout, stderr).await?;
                return judge(&exit, &self.valid_exit_codes, "the script");
            }
        };
        for path in paths {
            let saved = self.read_file(path).await?;
            let exit = process::run(self.command(&saved, extra_env)?, stdout, stderr).await?;
            judge(&exit, &self.valid_exit_codes, &path.display().to_string())?;
        }
        Ok(())
    }

    fn save_lines(&self, lines: &[String]) -> Result<Saved> {
        let script = match self.inline_shebang.as_deref() {
            None if cfg!(windows) => Script::from_bytes((lines.join("\r\n") + "\r\n").into()),
            shebang => Script::from_lines(lines, shebang, false),
        };
        let extension = self.tempfile_extension.as_deref();
        let extension = extension.unwrap_or(DEFAULTS.extension);
        let name = format!("script.{}", extension.trim_start_matches('.'));
        Saved::copy(script, name.trim_end_matches('.'))
    }

    /// A script runs where it lies, so that it finds its neighbours, unless it needs mending.
    async fn read_file(&self, named: &Path) -> Result<Saved> {
        let path = self.surroundings.locate(named)?;
        let bytes = read_script(&path).await?;
        let script = match Script::from_file(named, bytes.clone(), cfg!(windows)) {
            Ok(text) if text.bytes().trim_ascii_end() != bytes.trim_ascii_end() => {
                let name = path.file_name().unwrap_or_default();
                return Saved::copy(text, &name.to_string_lossy());
            }
            Ok(text) => text,
            Err(_) => Script::from_bytes(bytes),
        };
        Ok(Saved {
            script,
            path,
            _copy: None,
        })
    }

    fn command(&self, saved: &Saved, extra_env: &[(String, String)]) -> Result<Command> {
        let extra = extra_env.iter().map(|(name, value)| (&**name, &**value));
        let variables: BTreeMap<_, _> = extra.chain(self.surroundings.variables.iter()).collect();
        let mut path = saved.path.to_string_lossy().into_owned();
        if self.use_linux_pathing {
            path = linux_path(&path);
        }
        let words = match (&self.execute_command, self.env_var_format.as_deref()) {
            (Some(words), _) => self.fill(words.iter().map(Secret::expose), &path, &variables)?,
            (None, Some(format)) if format != DEFAULTS.format => {
                self.fill(DEFAULTS.with_vars.iter().copied(), &path, &variables)?
            }
            _ if cfg!(windows) => ["cmd", "/V", "/C", "call", &path].map(Into::into).into(),
            _ => {
                let line = format!("exec {}", saved.script.invocation(&path));
                vec!["/bin/sh".into(), "-c".into(), line]
            }
        };
        let mut words = words.into_iter();
        let mut command = self
            .surroundings
            .command(&words.next().unwrap_or_default())?;
        command.args(words).envs(variables);
        Ok(command)
    }

    fn fill<'a>(
        &self,
        words: impl Iterator<Item = &'a str>,
        path: &str,
        variables: &BTreeMap<&str, &str>,
    ) -> Result<Vec<String>> {
        let format = self.env_var_format.as_deref().unwrap_or(DEFAULTS.format);
        let format = VariableFormat::parse(format)?;
        let assignments = variables.iter();
        let vars: String = assignments
            .map(|(name, value)| format.apply(name, value))
            .collect();
        let values = Values {
            path,
            env_var_file: "",
            vars: &vars,
            protects_vars: format.is_literal(),
        };
        let mut next = Next::Argument;
        let fill = |word: &str| {
            let template = CommandTemplate::parse_local(word)?;
            Ok(match next.is_command_line(word) {
                true => template.fill(&values),
                false => template.fill_bare(&values),
            })
        };
        words.map(fill).collect()
    }
}

/// What a shell would take the next word of a command for.
#[derive(Clone, Copy)]
enum Next {
    Argument,
    /// After `-c`: the first word that is no option.
    CommandLine,
    /// The `pipefail` of `-c -o pipefail`.
    OptionName,
}

impl Next {
    /// Moves past `word`.
    fn is_command_line(&mut self, word: &str) -> bool {
        // Long options with one dash, such as PowerShell's `-NonInteractive`, repeat letters.
        let is_group = |letters: &&str| {
            let is_flag = |c: char| c.is_ascii_alphabetic() && letters.matches(c).count() == 1;
            letters.chars().all(is_flag)
        };
        let flags = word.strip_prefix(['-', '+']).filter(is_group);
        let (next, is_command_line) = match (*self, flags) {
            (Self::Argument, flags) if !flags.is_some_and(|flags| flags.contains('c')) => {
                (Self::Argument, false)
            }
            (Self::OptionName, _) => (Self::CommandLine, false),
            (_, Some(flags)) if flags.contains(['o', 'O']) => (Self::OptionName, false),
            (_, None) if word != "--" => (Self::Argument, true),
            _ => (Self::CommandLine, false),
        };
        *self = next;
        is_command_line
    }
}

fn linux_path(path: &str) -> String {
    match path.split_once(':') {
        Some((drive, rest)) if drive.len() == 1 => {
            format!("/mnt/{}{}", drive.to_lowercase(), rest.replace('\\', "/"))
        }
        _ => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_operand_after_the_c_flag_is_a_command_line() {
        for command in [
            "bash -ce LINE a b",
            "bash -c -x -- LINE a",
            "bash -euo pipefail -c LINE",
            "bash -co pipefail +e LINE a",
            "pwsh -NonInteractive -File a",
            "sh --norc a",
        ] {
            let mut next = Next::Argument;
            for word in command.split(' ') {
                assert_eq!(
                    next.is_command_line(word),
                    word == "LINE",
                    "{command}: {word}"
                );
            }
        }
    }

    #[test]
    fn only_a_path_with_a_drive_is_converted() {
        assert_eq!(linux_path(r"C:\My files\a.sh"), "/mnt/c/My files/a.sh");
        assert_eq!(linux_path("/srv/a:b.sh"), "/srv/a:b.sh");
    }
}
