//! What a crate costs the program that adds it: dependencies, and the time of a cold build.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use gcp_types::internal::shell_quote;
use serde::Deserialize;

use crate::Result;
use crate::harness::{Figure, Row, Runs, Unit, measure, sh};

const CRATES: [&str; 4] = ["gcp-types", "gcp-comm", "gce-image", "gke-nodepool"];
const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
/// The toolchain's own cargo and rustc, which need no home folder.
const CARGO: &str = env!("CARGO");

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Only counts the dependencies. The builds, with default and with no features, take minutes.
    #[arg(long)]
    skip_builds: bool,
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    features: BTreeMap<String, Vec<String>>,
}

pub(crate) async fn run(options: Options) -> Result<Vec<Row>> {
    let metadata = cargo(WORKSPACE, "metadata --no-deps --format-version 1")?;
    let Metadata { packages } = serde_json::from_str(&sh(&metadata).await?)?;
    let mut rows = Vec::new();
    for name in CRATES {
        let package = packages.iter().find(|package| package.name == name);
        for (label, features) in feature_sets(package.ok_or("a crate is missing")?) {
            // On disk, since a build's files would crowd the memory.
            let folder = tempfile::tempdir()?;
            write_scratch_crate(folder.path(), name, &features)?;
            let folder = folder.path().to_string_lossy();

            let count = dependencies(&folder, name).await? as f64;
            let work = format!("Dependencies of {name} with {label} features");
            rows.push(Row::new(work, Figure::new(name, count, Unit::Crates)));
            if !options.skip_builds && label != "all" {
                let mut build = Runs::of(name);
                let line = format!("{}; target/debug/scratch", cargo(&folder, "build")?);
                build.push(measure(&line).await?);
                rows.push(Row::new("Its cold debug build", build.time()));
                rows.push(Row::new("Its processor time", build.processor_time()));
            }
        }
    }
    Ok(rows)
}

/// The default set, and those that differ from it.
fn feature_sets(package: &Package) -> Vec<(&'static str, BTreeSet<&str>)> {
    let default = package.features.get("default").into_iter().flatten();
    let all = package.features.keys().filter(|name| *name != "default");
    let mut sets = vec![("default", default.map(String::as_str).collect())];
    for (label, set) in [
        ("no", BTreeSet::new()),
        ("all", all.map(String::as_str).collect()),
    ] {
        if sets.iter().all(|(_, other)| *other != set) {
            sets.push((label, set));
        }
    }
    sets
}

/// A program outside the workspace, so that no sibling turns a feature on, with the same versions.
fn write_scratch_crate(folder: &Path, name: &str, features: &BTreeSet<&str>) -> Result<()> {
    let (path, list) = (format!("{WORKSPACE}/{name}"), Vec::from_iter(features));
    let manifest = format!(
        "[package]\nname = \"scratch\"\nedition = \"2024\"\n\n[workspace]\n\n[dependencies]\n\
         {name} = {{ path = {path:?}, default-features = false, features = {list:?} }}\n"
    );
    let main = format!("use {} as _;\nfn main() {{}}\n", name.replace('-', "_"));
    std::fs::create_dir(folder.join("src"))?;
    std::fs::write(folder.join("src/main.rs"), main)?;
    std::fs::write(folder.join("Cargo.toml"), manifest)?;
    std::fs::copy(format!("{WORKSPACE}/Cargo.lock"), folder.join("Cargo.lock"))?;
    Ok(())
}

/// Each version of each other crate that this platform compiles, with macros and build scripts.
async fn dependencies(folder: &str, name: &str) -> Result<usize> {
    let tree = sh(&cargo(folder, "tree --edges normal,build --prefix none")?).await?;
    let packages = tree.lines().filter_map(|line| {
        let mut words = line.split(' ');
        words.next().zip(words.next())
    });
    let (own, others): (BTreeSet<_>, BTreeSet<_>) =
        packages.partition(|(package, _)| ["scratch", name].contains(package));
    if own.len() != 2 {
        return Err(format!("the tree lacks {name}: {tree}").into());
    }
    Ok(others.len())
}

fn cargo(folder: &str, arguments: &str) -> Result<String> {
    let toolchain = Path::new(CARGO).parent().ok_or("cargo has no folder")?;
    let toolchain = toolchain.to_string_lossy();
    let [folder, toolchain] = [folder, &toolchain].map(shell_quote);
    Ok(format!(
        "cd {folder}; PATH={toolchain}:$PATH cargo {arguments} --offline"
    ))
}
