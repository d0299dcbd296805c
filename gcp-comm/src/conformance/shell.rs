//! The cases' commands, in each shell's own words.

use crate::Command;

/// The language in which the guest takes commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shell {
    /// A POSIX shell, with `printf`, `printenv`, `cat` and `sleep`.
    Posix,
}

impl Shell {
    pub(super) fn exit_with(self, code: u32) -> Command {
        match self {
            Self::Posix => Command::raw(format!("exit {code}")),
        }
    }

    /// Writes `out` to stdout and `err` to stderr.
    pub(super) fn write_to_both(self) -> Command {
        match self {
            Self::Posix => Command::raw("printf out; printf err >&2"),
        }
    }

    /// Prints `text` and a newline.
    pub(super) fn print(self, text: &str) -> Command {
        match self {
            Self::Posix => Command::new("printf").args([r"%s\n", text]),
        }
    }

    /// Prints the variable and a newline.
    pub(super) fn print_variable(self, name: &str) -> Command {
        match self {
            Self::Posix => Command::new("printenv").arg(name),
        }
    }

    pub(super) fn copy_input(self) -> Command {
        match self {
            Self::Posix => Command::new("cat"),
        }
    }

    pub(super) fn print_file(self, path: &str) -> Command {
        match self {
            Self::Posix => Command::new("cat").args(["--", path]),
        }
    }

    /// Prints a line, reads a number and exits with it.
    pub(super) fn ask_for_exit_code(self) -> Command {
        match self {
            Self::Posix => Command::raw(r#"echo ready; read code; exit "$code""#),
        }
    }

    pub(super) fn sleep(self, seconds: u32) -> Command {
        match self {
            Self::Posix => Command::new("sleep").arg(seconds.to_string()),
        }
    }
}
