//! Finds and parses a template's files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gcp_types::{Diagnostic, DiagnosticCode, Diagnostics};

use super::json_syntax::Reader;
use super::schema;
use super::tree::Body;
use crate::template::fault::Fault;
use crate::template::host::Host;
use crate::template::place::SourceFile;
use crate::template::{json, syntax};

/// All paths are as the caller would name them.
pub(super) struct Files {
    pub(super) folder: PathBuf,
    pub(super) templates: Vec<PathBuf>,
    pub(super) auto_var_files: Vec<PathBuf>,
}

impl Files {
    pub(super) fn find(host: &Host, path: &Path) -> Result<Self, Fault> {
        let full = host.path(path)?;
        if !full.is_dir() {
            let parent = path.parent().filter(|parent| *parent != Path::new(""));
            return Ok(Self {
                folder: parent.unwrap_or(Path::new(".")).to_owned(),
                templates: vec![path.to_owned()],
                auto_var_files: Vec::new(),
            });
        }
        let missing = |message| Fault::new(DiagnosticCode::MissingFile, message);
        let mut entries = std::fs::read_dir(full)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .map_err(|cause| missing(format!("cannot read {}: {cause}", path.display())))?;
        // A link that leads outside stays to be refused, whatever is there.
        entries.retain(|entry| !host.path(entry.path()).is_ok_and(|path| path.is_dir()));
        let mut names: Vec<_> = entries.iter().map(|entry| entry.file_name()).collect();
        names.sort();
        // Packer reads all files of the native syntax before those in JSON.
        let ending_in = |suffixes: [&str; 2]| {
            let mut found = Vec::new();
            for suffix in suffixes {
                let matching = (names.iter())
                    .filter(|name| name.as_encoded_bytes().ends_with(suffix.as_bytes()));
                found.extend(matching.map(|name| path.join(name)));
            }
            found
        };
        let templates = ending_in([".pkr.hcl", ".pkr.json"]);
        if templates.is_empty() {
            let shown = path.display();
            return Err(missing(format!(
                "{shown} has no *.pkr.hcl or *.pkr.json file"
            )));
        }
        Ok(Self {
            folder: path.to_owned(),
            templates,
            auto_var_files: ending_in([".auto.pkrvars.hcl", ".auto.pkrvars.json"]),
        })
    }

    /// The blocks of all templates, if each of them can be parsed.
    pub(super) fn read(&self, host: &Host, problems: &mut Diagnostics) -> Option<Body> {
        let (mut all, mut is_whole) = (Body::default(), true);
        for path in &self.templates {
            let from_json = |file: &_, root: &_| {
                let problems = &mut *problems;
                Reader { file, problems }.template(root, &schema::FILE)
            };
            match parse(host, path, from_json) {
                Ok(body) => {
                    let body = schema::FILE.conform(body, "a template", problems);
                    all.blocks.extend(body.blocks);
                }
                Err(problem) => {
                    problems.push(problem);
                    is_whole = false;
                }
            }
        }
        is_whole.then_some(all)
    }
}

pub(super) fn read_var_file(host: &Host, path: &Path, problems: &mut Diagnostics) -> Body {
    let from_json = |file: &_, root: &_| {
        let problems = &mut *problems;
        Reader { file, problems }.var_file(root)
    };
    match parse(host, path, from_json) {
        Ok(body) => schema::ASSIGNMENTS.conform(body, "a var file", problems),
        Err(problem) => {
            problems.push(problem);
            Body::default()
        }
    }
}

fn parse(
    host: &Host,
    path: &Path,
    from_json: impl FnOnce(&Arc<SourceFile>, &json::Node) -> Body,
) -> Result<Body, Diagnostic> {
    let file = host
        .read_source(path)
        .map_err(|fault| fault.in_file(path))?;
    // No file of the native syntax starts with a brace.
    let is_json = path.extension().is_some_and(|ending| ending == "json")
        || file.text().trim_start().starts_with('{');
    Ok(match is_json {
        true => from_json(&file, &json::parse(&file)?),
        false => Body::from_native(syntax::parse_body(&file)?, &file),
    })
}
