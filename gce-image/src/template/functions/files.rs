//! Paths and local files.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Component, MAIN_SEPARATOR, MAIN_SEPARATOR_STR, Path, PathBuf, is_separator};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gcp_types::{Diagnostic, DiagnosticCode, Diagnostics};

use super::{Call, Function, fileset};
use crate::template::eval::{Evaluator, Names};
use crate::template::fault::Fault;
use crate::template::place::{SourceFile, suggestion};
use crate::template::syntax;
use crate::template::value::Value;

/// How many errors of one template file are shown.
const MOST_ERRORS: usize = 10;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("abspath", 1..=1, |call| {
        let path = clean(&call.host.working_dir.join(call.text(0)?));
        Ok(with_slashes(&path).into())
    }),
    Function::new("basename", 1..=1, basename),
    Function::new("dirname", 1..=1, |call| {
        let path = call.text(0)?;
        let folder = path.trim_end_matches(|c| !is_separator(c));
        Ok(clean(folder.as_ref()).display().to_string().into())
    }),
    Function::new("file", 1..=1, |call| {
        Ok(read_text(call, &locate(call)?)?.into())
    }),
    Function::new("filebase64", 1..=1, |call| {
        Ok(STANDARD.encode(call.host.read(locate(call)?)?).into())
    }),
    Function::new("fileexists", 1..=1, fileexists),
    Function::new("fileset", 2..=2, |call| {
        let found = fileset::find(call.host, &locate(call)?, &call.text(1)?)?;
        Value::set(found.iter().map(|path| with_slashes(path).into()))
    }),
    Function::new("pathexpand", 1..=1, |call| Ok(expand_home(call)?.into())),
    Function::new("templatefile", 2..=2, templatefile),
];

/// Resolves `.` and `..` without a look at the disk, as Packer does.
pub(super) fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for part in path.components() {
        match (part, cleaned.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = cleaned.pop(),
            _ => cleaned.push(part),
        }
    }
    match cleaned.as_os_str().is_empty() {
        true => ".".into(),
        false => cleaned,
    }
}

pub(super) fn unreadable(path: &Path, cause: &std::io::Error) -> Fault {
    let message = format!("cannot read {}: {cause}", path.display());
    Fault::new(DiagnosticCode::MissingFile, message)
}

fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

fn basename(call: &Call<'_>) -> Result<Value, Fault> {
    let path = call.text(0)?;
    let name = path.rsplit(is_separator).find(|name| !name.is_empty());
    let nameless = match path.is_empty() {
        true => ".",
        false => MAIN_SEPARATOR_STR,
    };
    Ok(name.unwrap_or(nameless).into())
}

/// The first argument, with the home folder in place of a leading `~`.
fn expand_home(call: &Call<'_>) -> Result<String, Fault> {
    let path = call.text(0)?;
    let Some(rest) = path.strip_prefix('~') else {
        return Ok(path);
    };
    let refuse = |cause| Err(Fault::invalid(format!("cannot expand {path}: {cause}")));
    if rest.starts_with(|c| !is_separator(c)) {
        return refuse("only the current user's home folder is known");
    }
    let home = match call.host.env.get("HOME").filter(|home| !home.is_empty()) {
        Some(home) => home.into(),
        None if call.host.is_restricted() => return refuse("HOME is not set"),
        None => call.host.path("~")?,
    };
    let expanded = home.join(rest.trim_start_matches(is_separator));
    Ok(clean(&expanded).display().to_string())
}

/// The file that the first argument names, as a path for the host to check.
fn locate(call: &Call<'_>) -> Result<PathBuf, Fault> {
    Ok(clean(&call.base_dir.join(expand_home(call)?)))
}

/// Line ends and a byte order mark are content: they may be meant for the guest, or hashed.
fn read_text(call: &Call<'_>, path: &Path) -> Result<String, Fault> {
    String::from_utf8(call.host.read(path)?).map_err(|_| {
        let path = path.display();
        Fault::invalid(format!(
            "{path} is not UTF-8 text; filebase64 reads any file"
        ))
    })
}

fn fileexists(call: &Call<'_>) -> Result<Value, Fault> {
    let path = locate(call)?;
    match call.host.path(&path)?.metadata() {
        Ok(found) if found.is_file() => Ok(true.into()),
        Ok(_) => Err(Fault::invalid(format!(
            "{} is not a regular file",
            path.display()
        ))),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false.into()),
        Err(cause) => Err(unreadable(&path, &cause)),
    }
}

thread_local! {
    /// Whether this thread is inside `templatefile`.
    static RENDERING: Cell<bool> = const { Cell::new(false) };
}

fn templatefile(call: &Call<'_>) -> Result<Value, Fault> {
    if RENDERING.get() {
        return Err(Fault::invalid("a template file cannot call templatefile"));
    }
    let variables = call.entries(1)?;
    if let Some(name) = variables
        .keys()
        .find(|name| hcl_edit::Ident::try_new(name.as_str()).is_err())
    {
        return Err(Fault::invalid(format!(
            "{name:?} is not a valid variable name"
        )));
    }
    let path = locate(call)?;
    let text = read_text(call, &path)?;
    let file = SourceFile::verbatim(path, text.trim_start_matches('\u{feff}').to_owned());
    let template = syntax::parse_template(&file).map_err(|problem| fault_in(&file, &problem))?;
    let evaluator = Evaluator {
        host: call.host,
        base_dir: call.base_dir,
        file: &file,
        names: &Variables(variables),
    };
    let mut problems = Diagnostics::new();
    RENDERING.set(true);
    let rendered = evaluator.render(&template, &mut problems);
    RENDERING.set(false);
    let mut errors: Vec<&Diagnostic> = problems.iter().collect();
    // The first one's code decides whether `try` may fall back, which a refusal forbids.
    errors.sort_by_key(|error| {
        !matches!(
            error.code(),
            DiagnosticCode::Limit | DiagnosticCode::Unsupported
        )
    });
    let faults = errors.iter().map(|problem| fault_in(&file, problem));
    let all = faults.take(MOST_ERRORS).reduce(|mut all, next| {
        all.message = format!("{}; {}", all.message, next.message);
        all
    });
    all.map_or(Ok(rendered), Err)
}

/// The call has its own place, so the place within the file goes into the message.
fn fault_in(file: &SourceFile, problem: &Diagnostic) -> Fault {
    let line = problem.line().map(|line| format!(":{line}"));
    let (path, line) = (file.path().display(), line.unwrap_or_default());
    Fault::new(
        problem.code(),
        format!("{path}{line}: {}", problem.message()),
    )
}

struct Variables<'a>(&'a BTreeMap<String, Value>);

impl Names for Variables<'_> {
    fn lookup(&self, root: &str, attribute: Option<&str>) -> Result<Value, Fault> {
        let entry = |entries: &BTreeMap<String, Value>, owner: &str, name: &str| {
            entries.get(name).cloned().ok_or_else(|| {
                let hint = suggestion(name, entries.keys().map(String::as_str));
                Fault::invalid(format!("{owner} has no {name:?}{hint}"))
            })
        };
        match (entry(self.0, "the map of variables", root)?, attribute) {
            (value, None) => Ok(value),
            (Value::Map(entries), Some(name)) => entry(&entries, root, name),
            (value, Some(name)) => Err(Fault::invalid(format!(
                "{root} has no {name:?}; it is {}",
                value.kind()
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::template::functions::testing::Folder;

    #[test]
    fn files_are_read_as_they_are_from_the_folder_of_the_template() {
        let folder = Folder::new();
        folder.write("a.txt", "\u{feff}e\u{301}\r\n");
        folder.write("binary", [0xff, 0]);
        assert_eq!(folder.text(r#"file("no/../a.txt")"#), "\u{feff}é\r\n");
        assert_eq!(folder.text(r#"filebase64("binary")"#), "/wA=");
        folder.assert_refuses(r#"file("binary")"#, "binary is not UTF-8");
        assert_eq!(folder.text(r#"fileexists("a.txt")"#), "true");
        assert_eq!(folder.text(r#"fileexists("b.txt")"#), "false");
        folder.assert_refuses(r#"fileexists(".")"#, "not a regular file");
    }

    #[test]
    fn abspath_starts_at_the_working_folder() {
        let folder = Folder::new();
        let expected = with_slashes(&folder.host.working_dir.join("b"));
        assert_eq!(folder.text(r#"abspath("a/../b/")"#), expected);
    }

    #[cfg(unix)]
    #[test]
    fn the_home_folder_comes_from_the_given_environment() {
        let mut folder = Folder::restricted();
        folder.assert_refuses(r#"pathexpand("~")"#, "HOME is not set");
        folder.host.env.insert("HOME".into(), "/home/me".into());
        assert_eq!(folder.text(r#"pathexpand("~/a/../b/")"#), "/home/me/b");
    }

    #[cfg(unix)]
    #[test]
    fn restricted_mode_keeps_every_function_below_its_root() {
        let folder = Folder::restricted();
        folder.write("inside.txt", "fine");
        folder.write("../outside/other.txt", "not for the template");
        folder.link("door", "../outside");
        folder.link("other.txt", "../outside/other.txt");
        assert_eq!(folder.text(r#"file("inside.txt")"#), "fine");
        for path in [
            "../outside/other.txt",
            "door/other.txt",
            "other.txt",
            "door/missing",
        ] {
            for expression in [
                format!("file({path:?})"),
                format!("filebase64({path:?})"),
                format!("fileexists({path:?})"),
                format!("templatefile({path:?}, {{}})"),
                format!("fileset({path:?}, \"*\")"),
                format!("fileset(\".\", {path:?})"),
            ] {
                folder.assert_refuses(&expression, "outside the folder");
            }
        }
        for pattern in ["*", "**/none", "d*/*", "../*/*"] {
            folder.assert_refuses(
                &format!("fileset(\".\", {pattern:?})"),
                "outside the folder",
            );
        }
        assert_eq!(
            folder.text(r#"join(",", fileset(".", "in*"))"#),
            "inside.txt"
        );
    }

    #[test]
    fn a_template_file_keeps_its_line_ends_and_may_call_functions() {
        let folder = Folder::new();
        let text = "\u{feff}${abs(a.n)}\\n\r\n%{ for x in b ~}\r\n${x}\r\n%{ endfor ~}\r\n";
        folder.write("t", text);
        let rendered = folder.text(r#"templatefile("t", { a = { n = -7 }, b = [1, 2] })"#);
        assert_eq!(rendered, "7\\n\r\n1\r\n2\r\n");
    }

    #[test]
    fn a_template_file_of_one_interpolation_gives_its_value() {
        let folder = Folder::new();
        folder.write("t", "${a}");
        let found = folder.evaluate(r#"templatefile("t", { a = [true] })"#);
        assert_eq!(found, Ok(Value::list([true.into()])));
    }

    #[test]
    fn errors_in_a_template_file_name_its_lines() {
        let folder = Folder::new();
        folder.write("typos", "\n${nmae}\n${name.first}");
        folder.write("open", "${");
        folder.write("again", r#"${templatefile("again", {})}"#);
        let typos = r#"templatefile("typos", { name = "a" })"#;
        folder.assert_refuses(r#"templatefile("again", {})"#, "cannot call templatefile");
        folder.assert_refuses(
            typos,
            r#"typos:2: the map of variables has no "nmae"; did you"#,
        );
        folder.assert_refuses(typos, r#"typos:3: name has no "first""#);
        folder.assert_refuses(r#"templatefile("open", {})"#, "open:1: ");
        folder.assert_refuses(r#"templatefile("open", { "a b" = 1 })"#, "variable name");
    }
}
