//! The seeds, and the inputs that once broke a target, without libFuzzer.

use std::path::Path;
use std::{fs, panic};

/// Every other seed must be accepted, or it would skip most of its target's properties.
const REFUSED: [&str; 6] = [
    "iap/refused",
    "manifest/mistakes",
    "scp/escape",
    "scp/far-escape",
    "scp/problem",
    "soap/fault",
];

#[test]
fn every_seed_passes_its_target() {
    let mut failed = Vec::new();
    for (name, target) in fuzz::TARGETS {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("seeds")
            .join(name);
        let seeds: Vec<_> = folder
            .read_dir()
            .unwrap()
            .map(|seed| seed.unwrap().path())
            .collect();
        let mut has_a_good_seed = false;
        for seed in seeds {
            let input = fs::read(&seed).unwrap();
            let is_good = !REFUSED.iter().any(|refused| seed.ends_with(refused));
            has_a_good_seed |= is_good;
            match panic::catch_unwind(|| target(&input)) {
                Ok(is_accepted) if is_accepted == is_good => {}
                Ok(true) => failed.push((seed, "was accepted")),
                Ok(false) => failed.push((seed, "was refused")),
                Err(_) => failed.push((seed, "broke a property")),
            }
        }
        assert!(has_a_good_seed, "{name} has no seed that it accepts");
    }
    assert!(failed.is_empty(), "{failed:#?}");
}
