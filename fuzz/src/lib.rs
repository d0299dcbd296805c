//! Fuzz targets for eight of our own parsers. Each panics if its input breaks a property.
//!
//! None runs a command, opens a socket or writes outside a temporary folder. See docs/fuzzing.md.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod duration;
mod iap;
mod link;
mod manifest;
mod ntlm;
mod scp;
mod soap;
mod template;

pub use duration::duration;
pub use iap::iap;
pub use link::link;
pub use manifest::manifest;
pub use ntlm::ntlm;
pub use scp::scp;
pub use soap::soap;
pub use template::template;

use gcp_types::Diagnostics;
use tokio::runtime::{Builder, Runtime};

/// Takes any bytes, and returns whether its parser accepted them. Most properties are checked only
/// then.
pub type Target = fn(&[u8]) -> bool;

/// Each target, by the name of its folder of seeds.
pub const TARGETS: [(&str, Target); 8] = [
    ("duration", duration),
    ("iap", iap),
    ("link", link),
    ("manifest", manifest),
    ("ntlm", ntlm),
    ("scp", scp),
    ("soap", soap),
    ("template", template),
];

/// On a runtime without an I/O driver, where a socket would panic.
fn block_on<T>(work: impl Future<Output = T>) -> T {
    thread_local! {
        static RUNTIME: Runtime = Builder::new_current_thread().enable_time().build().unwrap();
    }
    RUNTIME.with(|runtime| runtime.block_on(work))
}

/// A small size of pieces to cut `input` into, which the fuzzer can steer.
fn piece_size(input: &[u8]) -> usize {
    1 + input.len() % 7
}

/// Loading fails exactly if there is an error, and each problem has words and a line of the file.
fn check_problems(loaded: Result<&Diagnostics, &Diagnostics>, file: &[u8]) {
    let (Ok(problems) | Err(problems)) = loaded;
    assert_eq!(problems.has_errors(), loaded.is_err(), "{problems}");
    // This also holds for UTF-16, and for YAML, where a lone CR ends a line.
    let lines = 1 + file.iter().filter(|byte| b"\r\n".contains(byte)).count() as u64;
    for problem in problems.iter() {
        assert!(!problem.message().is_empty(), "{problem:?}");
        let is_within = |line| (1..=lines).contains(&line);
        assert!(problem.line().is_none_or(is_within), "{problem:?}");
    }
}
