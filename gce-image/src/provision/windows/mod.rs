//! The steps for Windows guests.

mod batch;
mod launcher;
mod powershell;
mod restart;
mod scripts;

pub use batch::WindowsShell;
pub use powershell::{ExecutionPolicy, PowerShell};
pub use restart::WindowsRestart;
