//! The families of guests, which take commands and paths in different ways.

/// A guest's family of operating systems.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GuestOs {
    /// Linux and its kin. A POSIX shell reads command lines.
    #[default]
    Posix,
    /// Windows, with PowerShell 5.1 or later. `cmd.exe` reads command lines.
    Windows,
}
