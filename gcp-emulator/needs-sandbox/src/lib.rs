//! Marks a test as ignored on machines where the emulator's sandbox guest cannot run.
//!
//! Rust's test harness cannot skip a test at run time, and a test that returns early counts as
//! passed. So the machine is probed while the tests compile.

use std::process::Command;
use std::sync::LazyLock;

use proc_macro::TokenStream;

const MOUNT_AN_OVERLAY: &str = "mount -t tmpfs none /tmp && mkdir /tmp/u /tmp/w /tmp/m \
    && mount -t overlay none -o userxattr,lowerdir=/usr,upperdir=/tmp/u,workdir=/tmp/w /tmp/m";

static SANDBOX_WORKS: LazyLock<bool> = LazyLock::new(|| {
    Command::new("unshare")
        .args(["-Urmnpf", "sh", "-c", MOUNT_AN_OVERLAY])
        .output()
        .is_ok_and(|output| output.status.success())
});

/// Put this above `#[tokio::test]` on a test whose guest commands must really run.
#[proc_macro_attribute]
pub fn needs_sandbox(_arguments: TokenStream, test: TokenStream) -> TokenStream {
    if *SANDBOX_WORKS {
        return test;
    }
    let mut ignored: TokenStream = r#"#[ignore = "needs Linux user namespaces and overlayfs"]"#
        .parse()
        .unwrap_or_default();
    ignored.extend(test);
    ignored
}
