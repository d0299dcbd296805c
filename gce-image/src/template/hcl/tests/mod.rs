//! Templates in temporary folders, loaded and described.

mod builds;
mod definitions;
mod files;
mod variables;

use std::sync::Arc;

use gcp_types::{DiagnosticCode, Diagnostics};
use serde_json::{Value as Json, json};

use crate::template::description::{
    Block, DataValues, Description, Request, Selection, VariableInput,
};
use crate::template::host::Host;

#[derive(Default)]
struct Case {
    files: Vec<(&'static str, String)>,
    path: Option<&'static str>,
    env: Vec<(&'static str, &'static str)>,
    inputs: Vec<VariableInput>,
    selection: Selection,
    data: DataValues,
}

struct Outcome {
    description: Description,
    problems: Diagnostics,
    host: Arc<Host>,
}

fn template(text: impl Into<String>) -> Case {
    Case::default().file("main.pkr.hcl", text)
}

/// `text`, and then one build whose source has the setting `probe`.
fn probing(probe: &str, text: &str) -> Case {
    let build = r#"build { sources = ["googlecompute.a"] }"#;
    let source = format!("source \"googlecompute\" \"a\" {{ probe = {probe} }}");
    template(format!("{text}\n{source}\n{build}\n"))
}

fn glob(pattern: &str) -> globset::GlobMatcher {
    globset::Glob::new(pattern).unwrap().compile_matcher()
}

fn settings(block: &Block) -> Json {
    let settings = block.settings.iter();
    (settings.map(|(name, setting)| (name.clone(), setting.value.to_json()))).collect()
}

impl Case {
    fn file(mut self, name: &'static str, text: impl Into<String>) -> Self {
        self.files.push((name, text.into()));
        self
    }

    fn var(mut self, name: &str, value: &str) -> Self {
        let (name, value) = (name.into(), value.into());
        self.inputs.push(VariableInput::Text { name, value });
        self
    }

    fn var_file(mut self, name: &'static str, text: &str) -> Self {
        self.inputs.push(VariableInput::File(name.into()));
        self.file(name, text)
    }

    fn run(self) -> Outcome {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in &self.files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let env = self.env.into_iter().map(|(k, v)| (k.into(), v.into()));
        let host = Arc::new(Host::new(folder.path().into(), env.collect(), None));
        let request = Request {
            host: Arc::clone(&host),
            path: self.path.unwrap_or(".").into(),
            inputs: self.inputs,
            selection: self.selection,
        };
        let mut problems = Diagnostics::new();
        let format = super::load(request, &mut problems);
        let description = format.map(|format| format.describe(&self.data, &mut problems));
        Outcome {
            description: description.unwrap_or_default(),
            problems,
            host,
        }
    }
}

impl Outcome {
    #[track_caller]
    fn clean(self) -> Description {
        assert!(self.problems.is_empty(), "{}", self.problems);
        self.description
    }

    #[track_caller]
    fn probe(self) -> Json {
        settings(&self.clean().builds[0].source)["probe"].clone()
    }

    /// Exactly these problems, in any order: each a line, or 0, and a part of its message.
    #[track_caller]
    fn has(&self, expected: &[(u64, &str)]) {
        let problems = &self.problems;
        for (line, part) in expected {
            let mut on_line = problems.iter().filter(|p| p.line().unwrap_or(0) == *line);
            let is_there = on_line.any(|problem| problem.message().contains(part));
            assert!(is_there, "no {part:?} on line {line} in {problems}");
        }
        assert_eq!(problems.len(), expected.len(), "{problems}");
    }

    fn codes(&self) -> Vec<DiagnosticCode> {
        self.problems.iter().map(|problem| problem.code()).collect()
    }

    fn secrets(&self) -> Vec<String> {
        let secrets = self.host.secrets();
        let mut secrets: Vec<_> = secrets.iter().map(|it| it.expose().to_owned()).collect();
        secrets.sort();
        secrets
    }
}
