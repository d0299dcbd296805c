//! Marks a test as ignored on machines where the emulator's sandbox guest cannot run.
//!
//! Rust's test harness cannot skip a test at run time, and a test that returns early counts as
//! passed. So the machine is probed while the tests compile.

// This file and its script are links to the emulator's, which `cargo package` follows.
#[cfg(target_os = "linux")]
mod host;

use proc_macro::TokenStream;

/// Asks the emulator's own probe, so the two cannot disagree.
#[cfg(target_os = "linux")]
fn sandbox_works() -> bool {
    static WORKS: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    *WORKS.get_or_init(|| host::find_disk_folder().is_ok())
}

#[cfg(not(target_os = "linux"))]
fn sandbox_works() -> bool {
    false
}

/// Put this above `#[tokio::test]` on a test whose guest commands must really run.
#[proc_macro_attribute]
pub fn needs_sandbox(_arguments: TokenStream, test: TokenStream) -> TokenStream {
    if sandbox_works() {
        return test;
    }
    let mut ignored: TokenStream = r#"#[ignore = "needs Linux user namespaces and overlayfs"]"#
        .parse()
        .unwrap_or_default();
    ignored.extend(test);
    ignored
}
