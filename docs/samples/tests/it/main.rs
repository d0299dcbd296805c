//! Runs each Rust sample of the READMEs and the manual, on the emulator or on a mock.
//!
//! A sample is a function or a type, which a test finds in its page's module under [`pages`]. One
//! that no test uses is dead code, and fails the build. It takes its hosts, ports and cloud as
//! parameters if it connects to them, so that the test can keep it on loopback.
#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

mod access;
mod builds;
mod cache;
mod cloud;
mod controller;
mod folder;
mod guests;
mod manifests;
mod pools;
mod printed;
mod reconciling;
mod routes;
mod steps;
mod support;
mod templates;
mod upkeep;

#[deny(dead_code, unused_imports)]
mod pages {
    // These take the place of the standard ones, so that a test can read what a sample prints.
    macro_rules! println {
        ($($words:tt)*) => { crate::printed::add(format!($($words)*)) };
    }
    macro_rules! eprintln {
        ($($words:tt)*) => { println!($($words)*) };
    }

    include!(concat!(env!("OUT_DIR"), "/pages.rs"));
}
