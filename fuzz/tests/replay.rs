//! The seeds, and the inputs that once broke a target, without libFuzzer.

use std::path::Path;
use std::{fs, panic};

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
        assert!(!seeds.is_empty(), "{name} has no seeds");
        for seed in seeds {
            let input = fs::read(&seed).unwrap();
            if panic::catch_unwind(|| target(&input)).is_err() {
                failed.push(seed);
            }
        }
    }
    assert!(failed.is_empty(), "{failed:#?}");
}
