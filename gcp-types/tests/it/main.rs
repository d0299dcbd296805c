//! Tests of the public API.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(feature = "cloud")]
mod compute;
#[cfg(feature = "cloud")]
mod credentials;
mod diagnostics;
mod durations;
#[cfg(feature = "cloud")]
mod environment;
#[cfg(feature = "cloud")]
mod google;
mod names;
#[cfg(feature = "cloud")]
mod rate_limit;
#[cfg(feature = "cloud")]
mod retries;
#[cfg(feature = "cloud")]
mod settings;

fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
