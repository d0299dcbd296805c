//! Timing whole commands, in interleaved rounds.

use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::Result;

/// Runs a shell line that must succeed, and returns what it printed.
pub(crate) async fn sh(line: &str) -> Result<String> {
    let output = tokio::process::Command::new("bash")
        .args(["-euo", "pipefail", "-c", line])
        .stdin(Stdio::null())
        .output()
        .await?;
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if !output.status.success() {
        return Err(format!("{line}: {}\n{stdout}{stderr}", output.status).into());
    }
    Ok(stdout.into_owned())
}

/// One piece of work, and each program's shell line for it.
pub(crate) struct Race {
    pub(crate) work: &'static str,
    /// Untimed, before each run.
    pub(crate) reset: String,
    /// Untimed, after each run. It fails unless the work was done.
    pub(crate) check: String,
    /// Name, line and number of rounds.
    pub(crate) runners: Vec<(&'static str, String, usize)>,
}

impl Race {
    /// Prints a row for each runner, and returns the same as JSON.
    pub(crate) async fn run(&self) -> Result<Value> {
        let mut seconds = vec![Vec::new(); self.runners.len()];
        let most_rounds = self.runners.iter().map(|(_, _, rounds)| *rounds).max();
        for round in 0..most_rounds.unwrap_or(0) {
            // Each takes its turn at being first.
            let mut order: Vec<_> = self.runners.iter().zip(&mut seconds).collect();
            order.rotate_left(round % self.runners.len());
            for ((_, line, rounds), seconds) in order {
                if round < *rounds {
                    sh(&self.reset).await?;
                    let started = Instant::now();
                    sh(line).await?;
                    seconds.push(started.elapsed().as_secs_f64());
                    sh(&self.check).await?;
                }
            }
        }

        eprintln!("{}", self.work);
        let mut medians = json!({});
        for ((name, ..), seconds) in self.runners.iter().zip(&mut seconds) {
            if let Some(median) = median(seconds) {
                eprintln!("  {name:<14} {median:>8.4} s   {seconds:.2?}");
                medians[name] = median.into();
            }
        }
        Ok(json!({"work": self.work, "seconds": medians}))
    }
}

pub(crate) fn median(values: &mut [f64]) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// The peak resident memory in MiB, from the text of a process's `/proc/PID/status`.
pub(crate) fn peak_memory_in(status: &str) -> Result<f64> {
    let mut lines = status.lines();
    let peak = lines.find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    let kib: f64 = peak.ok_or("the kernel reports no peak")?.trim().parse()?;
    Ok(kib / 1024.0)
}
