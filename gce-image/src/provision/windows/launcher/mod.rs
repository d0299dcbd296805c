//! Gets a script to a Windows guest, runs it and removes it, all in one command.
//!
//! The command's input is a line of JSON and then the script, so no secret is on a command line.
//! Secrets stay data, too: Windows may log the source that PowerShell runs.

use gcp_comm::Command;
use gcp_types::Secret;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::provision::launcher::START_MARKER;
use crate::provision::recovery::Tidying;

const FOLDER: &str = r"C:\Windows\Temp";

const BOOTSTRAP: &str = "$ErrorActionPreference = 'Stop'
$buffer = New-Object IO.MemoryStream
[Console]::OpenStandardInput().CopyTo($buffer)
$bytes = $buffer.ToArray()
$offset = [Array]::IndexOf($bytes, [byte]10) + 1
$job = ConvertFrom-Json ([Text.Encoding]::UTF8.GetString($bytes, 0, $offset))
. ([ScriptBlock]::Create($job.program))";

const COMMON: &str = include_str!("common.ps1");
const ELEVATE: &str = include_str!("elevate.ps1");
const RUN: &str = include_str!("run.ps1");
const TASK: &str = include_str!("task.ps1");
const TIDY: &str = include_str!("tidy.ps1");

/// Whom a scheduled task runs as. A service account has an empty password.
#[derive(Clone, Debug)]
pub(super) struct Account {
    pub(super) user: String,
    pub(super) password: Secret,
}

/// How a saved script is started. `GCE_IMAGE_SCRIPT` and `GCE_IMAGE_VARS` hold its files' paths.
pub(super) enum Start {
    Program {
        name: &'static str,
        arguments: String,
    },
    /// A line for cmd.exe.
    Line(String),
}

/// The names that belong to one run of a script.
pub(super) struct Names(String);

impl Names {
    pub(super) fn new() -> Self {
        Self(format!("gce-image-{:x}", Uuid::new_v4().as_u64_pair().1))
    }

    pub(super) fn file(&self, extension: &str) -> String {
        format!("{}.{extension}", self.0)
    }

    pub(super) fn path(&self, extension: &str) -> String {
        format!("{}.{extension}", self.stem())
    }

    fn stem(&self) -> String {
        format!(r"{FOLDER}\{}", self.0)
    }
}

/// A file that assigns the variables.
pub(super) struct VariablesFile {
    pub(super) path: String,
    pub(super) text: String,
}

/// One run of a script.
pub(super) struct Launch<'a> {
    pub(super) names: Names,
    pub(super) path: String,
    /// Whether the script is saved with UTF-8's byte order mark.
    pub(super) is_marked: bool,
    pub(super) start: Start,
    /// `NAME=value`, for the environment.
    pub(super) variables: Vec<String>,
    pub(super) variables_file: Option<VariablesFile>,
    pub(super) account: Option<&'a Account>,
    pub(super) keeps_files: bool,
}

impl Launch<'_> {
    pub(super) fn command() -> Command {
        Command::powershell(BOOTSTRAP).pty(false)
    }

    pub(super) fn input(&self, script: &[u8]) -> Vec<u8> {
        let mut job = match self.account {
            None => self.starting_job(&[COMMON, RUN]),
            Some(Account { user, password }) => {
                let mut job = self.job(&[COMMON, ELEVATE, RUN]);
                // Joined, as a variable is, since a text that looks like a date is read as one.
                job["account"] = format!("{user}\n{}", password.expose()).into();
                job["task_job"] = self.starting_job(&[COMMON, TASK]).to_string().into();
                job
            }
        };
        job["variables_text"] = json!(self.variables_file.as_ref().map(|file| &file.text));
        job["is_marked"] = self.is_marked.into();
        job["marker"] = START_MARKER.into();
        job["size"] = script.len().into();
        [format!("{job}\n").as_bytes(), script].concat()
    }

    /// What ends the run and removes what it has left.
    pub(super) fn tidying(&self) -> Tidying {
        Tidying {
            script: self.path.clone(),
            command: Self::command(),
            input: format!("{}\n", self.job(&[COMMON, TIDY])).into_bytes(),
        }
    }

    fn job(&self, program: &[&str]) -> Value {
        let variables_file = self.variables_file.as_ref().map(|file| &file.path);
        let files = [&self.path].into_iter().chain(variables_file);
        json!({
            "program": program.concat(),
            "stem": self.names.stem(),
            "script": self.path,
            "variables_file": variables_file,
            "removes": Vec::from_iter(files.filter(|_| !self.keeps_files)),
            "task": self.account.map(|_| &self.names.0),
        })
    }

    fn starting_job(&self, program: &[&str]) -> Value {
        let mut job = self.job(program);
        job["start"] = match &self.start {
            Start::Program { name, arguments } => json!({"program": name, "arguments": arguments}),
            // Out of a variable the line escapes the rules by which `/c` drops quotes.
            Start::Line(line) => {
                json!({"program": "cmd.exe", "arguments": "/d /c %GCE_IMAGE_LINE%", "line": line})
            }
        };
        job["start"]["variables"] = json!(self.variables);
        job
    }
}
