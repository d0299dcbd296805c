//! What a script step runs: lines, or files.

use std::path::{Path, PathBuf};

use gcp_types::internal::read_file;
use gcp_types::{DiagnosticCode, Diagnostics, InvalidValue};

use super::check_local;
use super::script::{LARGEST_SCRIPT, Script};

#[derive(Clone, Debug)]
pub(super) enum Code {
    Inline(Vec<String>),
    Files(Vec<PathBuf>),
}

impl Code {
    /// The first command, or the files' names.
    pub(super) fn summary(&self) -> String {
        match self {
            Self::Inline(lines) => {
                let mut lines = lines.iter().flat_map(|text| text.lines()).map(str::trim);
                let is_command = |line: &&str| !line.is_empty() && !line.starts_with('#');
                lines.find(is_command).unwrap_or_default().to_owned()
            }
            Self::Files(paths) => {
                let names = paths.iter().filter_map(|path| path.file_name());
                names
                    .map(|name| name.to_string_lossy())
                    .collect::<Vec<_>>()
                    .join(", ")
            }
        }
    }

    pub(super) fn check(&self, inline_shebang: Option<&str>, problems: &mut Diagnostics) {
        let missing = DiagnosticCode::MissingValue;
        match self {
            Self::Inline(lines) if lines.is_empty() => {
                problems.error("inline", missing, "there is no line to run");
            }
            Self::Files(paths) if paths.is_empty() => {
                problems.error("scripts", missing, "there is no script to run");
            }
            _ => {}
        }
        let Some(shebang) = inline_shebang else {
            return;
        };
        if matches!(self, Self::Files(_)) {
            problems.invalid("inline_shebang", "a script file has its own #! line");
        } else if shebang.trim_start_matches("#!").trim().is_empty()
            || shebang.contains(['\0', '\r', '\n'])
        {
            let rule = "name a program, on one line";
            problems.invalid(
                "inline_shebang",
                InvalidValue::new("#! line", shebang, rule),
            );
        }
    }

    /// Reports each file that could not be sent to the guest.
    pub(super) fn check_files(&self, is_binary: bool, problems: &mut Diagnostics) {
        let Self::Files(paths) = self else { return };
        for (index, path) in paths.iter().enumerate() {
            let field = format!("scripts[{index}]");
            let read = |full: &Path| read_file(full, LARGEST_SCRIPT);
            if let Some(bytes) = check_local(&field, path, problems, read)
                && let Err(not_text) = Script::from_file(path, bytes, is_binary)
            {
                let advice = not_text.advice().unwrap_or_default();
                problems.invalid(&field, format!("{}; {advice}", not_text.message()));
            }
        }
    }
}
