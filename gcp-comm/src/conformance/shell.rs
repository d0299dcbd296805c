//! The cases' commands, in each shell's own words.

use crate::{Command, GuestOs};

const COPY_TO_STDOUT: &str = "$o=[Console]::OpenStandardOutput();$i.CopyTo($o);$o.Flush()";

#[derive(Clone, Copy)]
pub(super) struct Shell(pub(super) GuestOs);

impl Shell {
    fn either(self, posix: Command, windows: Command) -> Command {
        match self.0 {
            GuestOs::Posix => posix,
            GuestOs::Windows => windows,
        }
    }

    pub(super) fn exit_with(self, code: u32) -> Command {
        Command::raw(format!("exit {code}"))
    }

    /// Writes `out` to stdout and `err` to stderr.
    pub(super) fn write_to_both(self) -> Command {
        self.either(
            Command::raw("printf out; printf err >&2"),
            Command::powershell("[Console]::Out.Write('out');[Console]::Error.Write('err')"),
        )
    }

    /// Prints `text` and a line feed.
    pub(super) fn print(self, text: &str) -> Command {
        self.either(
            Command::new("printf").args([r"%s\n", text]),
            Command::powershell("[Console]::Out.Write($args[0]+[char]10)").arg(text),
        )
    }

    /// Prints the variable and a line feed.
    pub(super) fn print_variable(self, name: &str) -> Command {
        self.either(
            Command::new("printenv").arg(name),
            Command::powershell(format!("[Console]::Out.Write($env:{name}+[char]10)")),
        )
    }

    pub(super) fn copy_input(self) -> Command {
        let script = format!("$i=[Console]::OpenStandardInput();{COPY_TO_STDOUT}");
        self.either(Command::new("cat"), Command::powershell(script))
    }

    pub(super) fn print_file(self, path: &str) -> Command {
        let open = "$i=[IO.File]::OpenRead((Convert-Path -LiteralPath $args[0]))";
        self.either(
            Command::new("cat").args(["--", path]),
            Command::powershell(format!("{open};{COPY_TO_STDOUT}")).arg(path),
        )
    }

    /// Prints a line, reads a number and exits with it.
    pub(super) fn ask_for_exit_code(self) -> Command {
        self.either(
            Command::raw(r#"echo ready; read code; exit "$code""#),
            Command::powershell("'ready';exit [int][Console]::In.ReadLine()"),
        )
    }

    pub(super) fn succeed_on_a_terminal(self) -> Command {
        self.either(
            Command::raw("test -t 1"),
            Command::powershell("exit [int][Console]::IsOutputRedirected"),
        )
    }

    pub(super) fn sleep(self, seconds: u32) -> Command {
        self.either(
            Command::new("sleep").arg(seconds.to_string()),
            Command::powershell(format!("Start-Sleep {seconds}")),
        )
    }
}
