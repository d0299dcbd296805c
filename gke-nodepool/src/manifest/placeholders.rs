//! Manifests that are not finished: Helm templates, variables, stand-ins and kpt setters.

use gcp_types::{Diagnostic, DiagnosticCode, Diagnostics, Severity};

use super::object::{Object, walk};
use super::yaml::Problem;

const HELM_ADVICE: &str = "render it first, as with `helm template`";

/// How the paths end whose values never have capitals.
const LOWER_CASE_NAMES: &[&str] = &[
    "metadata.name",
    "metadata.namespace",
    "/project-id",
    "spec.resourceID",
    "spec.namePrefix",
    "Ref.name",
    "Ref.namespace",
    "clusterRef.external",
    "serviceAccountRef.external",
];

/// The same, but their real values have digits, which tells `ZONE` from a shouted `US-EAST1-B`.
const LOWER_CASE_CHOICES: &[&str] = &[
    "spec.location",
    "spec.nodeLocations",
    "spec.version",
    "spec.nodeConfig.machineType",
];

/// Reports each placeholder in the parts of a pool's manifest that are used.
pub(super) fn check(object: &Object, problems: &mut Diagnostics) {
    walk(&object.value, "", &mut |path, value| {
        let is_used = path.starts_with("spec.")
            || ["metadata.name", "metadata.namespace"].contains(&path)
            || super::annotations::is_known_path(path);
        let Some(text) = value.as_str().filter(|_| is_used) else {
            return;
        };
        let setter = object.setter_of(path);
        if let Some(action) = helm_action(path, text) {
            let message = format!("{action} is an unrendered Helm template; {HELM_ADVICE}");
            problems.error(path, DiagnosticCode::Unsupported, message);
        } else if let Some(found) = variable(path, text).or_else(|| stand_in(path, text)) {
            let how = setter.map_or("put the real value in its place".to_owned(), |setter| {
                format!("fill in its kpt setter {setter}")
            });
            problems.invalid(path, format!("{found} is a placeholder; {how}"));
        } else if let Some(setter) = setter.filter(|setter| *setter == format!("${{{text}}}")) {
            let message = format!("{text:?} looks like the placeholder of the kpt setter {setter}");
            problems.warning(path, DiagnosticCode::InvalidValue, message);
        }
    });
}

/// A bad value on a line with a setter is most likely the package's sample value.
pub(super) fn blame_setter(object: &Object, problem: Diagnostic) -> Diagnostic {
    let (severity, code) = (problem.severity(), problem.code());
    let is_bad_value = (severity, code) == (Severity::Error, DiagnosticCode::InvalidValue);
    match object.setter_of(problem.path()).filter(|_| is_bad_value) {
        Some(setter) => {
            let cause = problem.message();
            let message =
                format!("{cause}; if it is a placeholder, fill in its kpt setter {setter}");
            Diagnostic::new(severity, code, problem.path(), message)
        }
        None => problem,
    }
}

/// Names the template or variable that kept a file from parsing, if there is one.
pub(super) fn explain_failure(text: &str, failure: Problem) -> Problem {
    if failure.code != DiagnosticCode::Syntax {
        return failure;
    }
    // The parser may notice only on the next line of code.
    let code = (1..=failure.line).zip(text.lines());
    let code = code.filter(|(_, line)| !line.trim().is_empty() && !line.trim().starts_with('#'));
    let code: Vec<(u64, &str)> = code.collect();
    let explained = code.iter().rev().take(2).find_map(|&(line, source)| {
        let (code, message) = if let Some((_, rest)) = source.split_once("{{") {
            let action = rest.split_inclusive("}}").next().unwrap_or_default();
            let message = format!("{{{{{action} is an unrendered Helm template; {HELM_ADVICE}");
            (DiagnosticCode::Unsupported, message)
        } else {
            let before_comment = source.split(" #").next().filter(|_| line == failure.line)?;
            let found = between(before_comment, "${", "}")?;
            let message = format!("{found} is a placeholder; put the real value in its place");
            (DiagnosticCode::InvalidValue, message)
        };
        Some(Problem {
            code,
            line,
            path: failure.path.clone(),
            message,
        })
    });
    explained.unwrap_or(failure)
}

/// The setter in a line's comment, in any of the three forms that kpt has had.
pub(super) fn setter_in(line: &str) -> Option<String> {
    let (_, comment) = line.rsplit_once(" # ")?;
    if let Some(pattern) = comment.strip_prefix("kpt-set:") {
        return Some(pattern.trim().to_owned());
    }
    let comment: serde_json::Value = serde_json::from_str(comment).ok()?;
    let reference = || {
        comment["$ref"]
            .as_str()?
            .strip_prefix("#/definitions/io.k8s.cli.")
    };
    let name = match comment["$kpt-set"].as_str() {
        Some(name) => name,
        None => reference()?.split_once('.')?.1,
    };
    Some(format!("${{{name}}}"))
}

/// Instance metadata holds scripts, in which braces and dollars are the script's own.
fn is_free_text(path: &str) -> bool {
    path.starts_with("spec.nodeConfig.metadata.")
}

fn helm_action<'a>(path: &str, text: &'a str) -> Option<&'a str> {
    let is_helms = |action: &&str| {
        [".Values", ".Release", ".Chart"]
            .iter()
            .any(|w| action.contains(w))
    };
    between(text, "{{", "}}").filter(|action| !is_free_text(path) || is_helms(action))
}

fn variable<'a>(path: &str, text: &'a str) -> Option<&'a str> {
    if is_free_text(path) {
        return between(text, "${", "}").filter(|found| *found == text);
    }
    let forms = [("${", "}"), ("$(", ")"), ("<", ">")];
    let bare = text.starts_with('$').then_some(text);
    let enclosed = forms
        .iter()
        .find_map(|(open, close)| between(text, open, close));
    enclosed.or(bare)
}

/// A word in capitals, such as `PROJECT_ID`, where only lower case is valid.
fn stand_in<'a>(path: &str, text: &'a str) -> Option<&'a str> {
    let field = path.split('[').next().unwrap_or(path);
    let is_name = !is_free_text(path)
        && !path.contains("abels.")
        && LOWER_CASE_NAMES.iter().any(|end| path.ends_with(end));
    let is_choice =
        LOWER_CASE_CHOICES.contains(&field) && !text.contains(|c: char| c.is_ascii_digit());
    let suspect = if is_name || is_choice {
        text
    } else if path.ends_with("Ref.external") {
        text.split_once("projects/")?.1.split('/').next()?
    } else {
        return None;
    };
    let is_shouted = |word: &&str| {
        let word = word.trim_matches('-');
        word.matches(|c: char| c.is_ascii_uppercase()).count() > 2
            && word.starts_with(|c: char| c.is_ascii_uppercase() || c == '_')
    };
    // A capital beside a lower-case letter is camel case, which is a mistake of another kind.
    let is_camel_case = suspect.as_bytes().windows(2).any(|pair| {
        pair.iter().any(u8::is_ascii_lowercase) && pair.iter().any(u8::is_ascii_uppercase)
    });
    let mut words = suspect.split(|c: char| !(c.is_ascii_uppercase() || "_-".contains(c)));
    let word = words.find(is_shouted).filter(|_| !is_camel_case)?;
    Some(word.trim_matches('-'))
}

fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    let rest = text.get(text.find(open)?..)?;
    rest.get(..rest.find(close)? + close.len())
}
