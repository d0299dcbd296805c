//! From paths and texts to the files that are read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use gcp_types::internal::{read_file, read_text};
use gcp_types::{Diagnostic, DiagnosticCode, Diagnostics, Severity};

const MAX_FILE_MIB: u64 = 16;
const EXTENSIONS: &[&str] = &["yaml", "yml", "json"];

pub(super) enum Source {
    Path(PathBuf),
    Text { name: PathBuf, bytes: Vec<u8> },
}

pub(super) struct File {
    pub(super) name: PathBuf,
    pub(super) text: String,
    /// A folder may hold YAML that is no manifest, whereas a file that was named must be one.
    pub(super) is_from_folder: bool,
}

pub(super) fn read(sources: Vec<Source>, problems: &mut Diagnostics) -> Vec<File> {
    let mut reader = Reader {
        files: Vec::new(),
        seen: BTreeSet::new(),
        problems,
    };
    for source in sources {
        match source {
            Source::Path(path) => reader.visit(&path, false),
            Source::Text { name, bytes } => reader.decode(&name, &bytes, false),
        }
    }
    reader.files
}

struct Reader<'a> {
    files: Vec<File>,
    seen: BTreeSet<PathBuf>,
    problems: &'a mut Diagnostics,
}

impl Reader<'_> {
    fn visit(&mut self, path: &Path, is_from_folder: bool) {
        // A file that is reached twice is one manifest, and a link back to a parent folder ends here.
        let real_path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        if !self.seen.insert(real_path) {
            return;
        }
        let outcome = if path.is_dir() {
            entries(path).map(|all| all.iter().for_each(|entry| self.visit(entry, true)))
        } else {
            read_file(path, MAX_FILE_MIB << 20)
                .map(|bytes| self.decode(path, &bytes, is_from_folder))
        };
        match outcome {
            Ok(()) => {}
            Err(cause) if cause.kind() == io::ErrorKind::FileTooLarge => self.refuse_size(path),
            Err(cause) => {
                let message = format!("cannot be read: {cause}");
                self.refuse(path, DiagnosticCode::MissingFile, message);
            }
        }
    }

    fn decode(&mut self, name: &Path, bytes: &[u8], is_from_folder: bool) {
        if bytes.len() as u64 > MAX_FILE_MIB << 20 {
            return self.refuse_size(name);
        }
        let cause = match read_text(bytes) {
            Ok(text) if text.contains('\0') => {
                "the text has NUL bytes, as UTF-16 without a byte order mark does".to_owned()
            }
            Ok(text) => {
                return self.files.push(File {
                    name: name.to_owned(),
                    // Files that were joined with `cat` keep their byte order marks.
                    text: text.replace("\n\u{feff}", "\n"),
                    is_from_folder,
                });
            }
            Err(error) => error.message().to_owned(),
        };
        let message = format!("{cause}; save the file as UTF-8");
        self.refuse(name, DiagnosticCode::Syntax, message);
    }

    fn refuse_size(&mut self, file: &Path) {
        let message = format!("the file is larger than {MAX_FILE_MIB} MiB");
        self.refuse(file, DiagnosticCode::Limit, message);
    }

    fn refuse(&mut self, file: &Path, code: DiagnosticCode, message: String) {
        let problem = Diagnostic::new(Severity::Error, code, "", message);
        self.problems.push(problem.in_file(file, None));
    }
}

/// A folder's subfolders and manifest files by name, without the hidden ones.
fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let extension = path.extension().unwrap_or_default();
        let is_manifest = EXTENSIONS.iter().any(|e| extension.eq_ignore_ascii_case(e));
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && (is_manifest || path.is_dir()) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}
