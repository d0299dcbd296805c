//! Shell scripts for a guest that may lack the shell or the tools.
//!
//! Nothing is asked beforehand. The script first prints a line that shows that it runs and has
//! its tools. Without that line nothing was done, whatever the exit code says.

use tokio::io::{AsyncBufReadExt, AsyncReadExt};

use super::conversation::{Output, PIPE_BYTES};
use super::paths::operand;
use crate::Command;

pub(crate) const GREETING: &str = "the tools are here";

/// Runs `body`, with `path` as `$1`, if the guest has each tool that it `needs`.
pub(crate) fn script(needs: &str, body: &str, path: &str) -> Command {
    let script = format!(
        "for tool in {needs}; do command -v $tool >/dev/null || exit; done\n\
         unset TAR_OPTIONS; export LC_ALL=C; echo; echo {GREETING}\n{body}"
    );
    Command::new("sh").args(["-c", &script, "sh", &operand(path)])
}

/// Reads past the greeting, and past whatever login scripts print before it.
pub(crate) async fn is_greeted(output: &mut Output) -> bool {
    let mut line = Vec::new();
    while line.strip_suffix(b"\n") != Some(GREETING.as_bytes()) {
        line.clear();
        let mut limited = (&mut *output).take(PIPE_BYTES as u64);
        if !matches!(limited.read_until(b'\n', &mut line).await, Ok(1..)) {
            return false;
        }
    }
    true
}
