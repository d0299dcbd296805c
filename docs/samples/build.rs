//! Cuts the Rust samples out of the READMEs and the manual, and makes a module of each page.
//!
//! `docs/node-pools.md` becomes `node_pools`, and `gce-image/README.md` becomes `gce_image_readme`.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const ROOT: &str = "../..";

fn main() -> Result<()> {
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    // These change when a page or a crate is added.
    println!("cargo::rerun-if-changed={ROOT}/docs");
    println!("cargo::rerun-if-changed={ROOT}/Cargo.toml");

    let mut modules = String::new();
    for (name, path) in pages()? {
        println!("cargo::rerun-if-changed={}", path.display());
        writeln!(modules, "pub(crate) mod {name} {{")?;
        for (line, code) in samples(&fs::read_to_string(path)?) {
            let file = out.join(format!("{name}_{line}.rs"));
            // The padding gives the compiler's messages the page's line numbers.
            fs::write(&file, "\n".repeat(line) + &made_visible(&code))?;
            writeln!(modules, "mod line_{line} {{ include!({file:?}); }}")?;
            writeln!(modules, "pub(crate) use line_{line}::*;")?;
        }
        writeln!(modules, "}}")?;
    }
    Ok(fs::write(out.join("pages.rs"), modules)?)
}

/// Each page's module name and path.
fn pages() -> Result<Vec<(String, PathBuf)>> {
    let root = Path::new(ROOT);
    let mut pages = Vec::new();
    for folder in [root, &root.join("docs")] {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let name = stem.to_lowercase().replace(['-', '.'], "_");
            let readme = path.join("README.md");
            if readme.is_file() {
                pages.push((name + "_readme", readme));
            } else if path.extension().is_some_and(|end| end == "md") {
                pages.push((name, path));
            }
        }
    }
    pages.sort();
    Ok(pages)
}

/// The line of each opening fence, and the code. A mark such as `no_run` excuses none.
fn samples(page: &str) -> Vec<(usize, String)> {
    let mut samples = Vec::new();
    let mut lines = page.lines().zip(1..);
    while let Some((line, number)) = lines.next() {
        if let Some((indent, _)) = line.split_once("```rust")
            && indent.trim().is_empty()
        {
            let rest = lines.by_ref().map(|(line, _)| line);
            let code = rest.take_while(|line| line.trim() != "```");
            let code = code.map(|line| line.strip_prefix(indent).unwrap_or(line));
            samples.push((number, Vec::from_iter(code).join("\n")));
        }
    }
    samples
}

/// Lets the tests call a sample's functions, and make its tuple structs.
fn made_visible(code: &str) -> String {
    let lines = code.lines().map(|line| {
        if line.starts_with("fn ") || line.starts_with("async fn ") {
            format!("pub(crate) {line}\n")
        } else if line.starts_with("struct ") {
            format!("pub(crate) {}\n", line.replacen('(', "(pub(crate) ", 1))
        } else {
            format!("{line}\n")
        }
    });
    lines.collect()
}
