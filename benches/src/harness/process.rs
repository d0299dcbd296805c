//! The wall time, processor time and memory of a shell line, with all that it starts.

use std::fs;
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use tokio::process::{Child, Command};

use crate::Result;

const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
/// How many times longer the sampler rests than it works.
const REST: u32 = 20;

/// What one run of a shell line cost.
pub(crate) struct Run {
    pub(crate) seconds: f64,
    /// In user and kernel mode.
    pub(crate) processor_seconds: f64,
    /// The highest sum of proportional set sizes that a sample found.
    pub(crate) peak_mib: f64,
}

/// Runs a shell line that must succeed, and returns what it printed.
pub(crate) async fn sh(line: &str) -> Result<String> {
    finish(start(line)?, line).await
}

/// Runs a shell line that must succeed, and returns what it cost.
pub(crate) async fn measure(line: &str) -> Result<Run> {
    let started = Instant::now();
    let shell = start(&format!("{line}\nprintf '\\0'; times"))?;
    let id = shell.id().ok_or("the shell has no id")?;
    let (running, ended) = mpsc::channel();
    let peak = tokio::task::spawn_blocking(move || peak_memory_under(id, &ended));
    let output = finish(shell, line).await?;
    let seconds = started.elapsed().as_secs_f64();
    drop(running);

    let (_, times) = output.rsplit_once('\0').ok_or("the shell left early")?;
    Ok(Run {
        seconds,
        processor_seconds: processor_seconds(times).ok_or("the shell gave no times")?,
        peak_mib: peak.await?,
    })
}

fn start(line: &str) -> std::io::Result<Child> {
    Command::new("bash")
        .args(["-euo", "pipefail", "-c", line])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
}

async fn finish(shell: Child, line: &str) -> Result<String> {
    let output = shell.wait_with_output().await?;
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if !output.status.success() {
        eprintln!("{stdout}{stderr}");
        return Err(format!("{line}: {}", output.status).into());
    }
    Ok(stdout.into_owned())
}

/// The second line of `times` has those of the shell's descendants, as in `0m1.250s 0m0.031s`.
fn processor_seconds(times: &str) -> Option<f64> {
    let parse = |time: &str| {
        let (minutes, seconds) = time.strip_suffix('s')?.split_once('m')?;
        Some(minutes.parse::<f64>().ok()? * 60.0 + seconds.parse::<f64>().ok()?)
    };
    times.lines().nth(1)?.split(' ').map(parse).sum()
}

/// Samples until the channel closes: often at first, for the sake of short programs.
fn peak_memory_under(shell: u32, ended: &mpsc::Receiver<()>) -> f64 {
    let started = Instant::now();
    let (mut peak, mut pause) = (0.0, SHORTEST_PAUSE);
    while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let sampled = Instant::now();
        let sizes = descendants(shell).into_iter().filter_map(|id| {
            let totals = fs::read_to_string(format!("/proc/{id}/smaps_rollup")).ok()?;
            mebibytes(&totals, "Pss:")
        });
        peak = f64::max(peak, sizes.sum());
        pause = (started.elapsed() / 8)
            .clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
            .max(sampled.elapsed() * REST);
    }
    peak
}

/// A process that ends meanwhile is passed over.
fn descendants(root: u32) -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let parents: Vec<(u32, u32)> = ids.filter_map(|id| Some((id, parent(id)?))).collect();
    let (mut found, mut unvisited) = (Vec::new(), vec![root]);
    while let Some(next) = unvisited.pop() {
        for &(child, _) in parents.iter().filter(|(_, parent)| *parent == next) {
            found.push(child);
            unvisited.push(child);
        }
    }
    found
}

fn parent(id: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}

/// The exact peak of resident memory in MiB, from the text of a process's `/proc/PID/status`.
pub(crate) fn peak_memory_in(status: &str) -> Result<f64> {
    Ok(mebibytes(status, "VmHWM:").ok_or("the kernel reports no peak")?)
}

fn mebibytes(text: &str, field: &str) -> Option<f64> {
    let mut lines = text.lines();
    let kibibytes = lines.find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"))?;
    Some(kibibytes.trim().parse::<f64>().ok()? / 1024.0)
}
