//! What every benchmark shares: measuring a process, ordering the rounds, and reporting.

mod figure;
mod process;
mod rounds;
mod row;

use std::path::PathBuf;

pub(crate) use figure::{Figure, Runs, Unit};
pub(crate) use process::{Run, measure, peak_memory_in, sh};
pub(crate) use rounds::{Race, side_by_side, turns};
pub(crate) use row::{Row, Target, table};

use crate::Result;

/// The start of a shell line that runs our side of a benchmark.
pub(crate) const CLIENT: &str = "/run/bench/benches client";

/// A shell line to run before work that needs much memory. A virtual machine's first touch of a
/// page is slow, and the kernel has touched pages in stock only for small work.
pub(crate) const TOUCH_MEMORY: &str = "head -c 768M /dev/zero > warm; rm warm";

/// Moves to a work folder in memory, so that no disk is measured.
pub(crate) fn prepare() -> Result<()> {
    tools()?;
    std::fs::create_dir("/run/bench")?;
    std::env::set_current_dir("/run/bench")?;
    // Clients run a copy, since pages shared with this process would count only half.
    std::fs::copy(std::env::current_exe()?, "benches")?;
    Ok(())
}

/// The folder of the peers. Only `scripts/isolated` leaves them nothing but loopback.
pub(crate) fn tools() -> Result<PathBuf> {
    let tools = std::env::var_os("INTEROP_ISOLATED").and(std::env::var_os("INTEROP_TOOLS"));
    Ok(tools.ok_or("run scripts/bench instead")?.into())
}
