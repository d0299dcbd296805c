//! Compares our expressions and functions with Packer's.
//!
//! Each `cases/NAME.txt` has one expression a line, among empty lines and `#` comments.
//! `cases/NAME.answers` has a line for each: the JSON of what `packer console` makes of it in that
//! folder, or `error`. The `interop` test asks Packer again, and rewrites what is out of date.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use gcp_types::{DiagnosticCode, Diagnostics};

use super::encoding::to_json;
use crate::template::eval::{Evaluator, Names};
use crate::template::fault::Fault;
use crate::template::host::Host;
use crate::template::place::SourceFile;
use crate::template::syntax;
use crate::template::value::Value;

const ERROR: &str = "error";
/// Functions that have no case with a result, and why.
const NOT_COMPARABLE: &[(&str, &str)] = &[
    ("rsadecrypt", "no private key is kept in the repository"),
    ("env", "Packer has it only in a variable's default"),
];

fn folder() -> PathBuf {
    fs::canonicalize("src/template/functions/cases").unwrap()
}

struct Family {
    cases: Vec<String>,
    answers: Vec<String>,
    answers_file: PathBuf,
}

fn families() -> Vec<Family> {
    let files = fs::read_dir(folder()).unwrap();
    let files = files.map(|entry| entry.unwrap().path());
    let family = |file: PathBuf| {
        let answers_file = file.with_extension("answers");
        let answers = fs::read_to_string(&answers_file).unwrap_or_default();
        let cases = fs::read_to_string(file).unwrap();
        let is_case = |line: &&str| !line.is_empty() && !line.starts_with('#');
        Family {
            cases: cases.lines().filter(is_case).map(String::from).collect(),
            answers: answers.lines().map(String::from).collect(),
            answers_file,
        }
    };
    let lists_cases = |file: &PathBuf| file.extension().is_some_and(|end| end == "txt");
    files.filter(lists_cases).map(family).collect()
}

struct NoNames;

impl Names for NoNames {
    fn lookup(&self, root: &str, _: Option<&str>) -> Result<Value, Fault> {
        Err(Fault::invalid(format!("there is no {root}")))
    }
}

/// As JSON.
fn evaluate(case: &str) -> Result<String, Fault> {
    let fault = |problem: &gcp_types::Diagnostic| Fault::new(problem.code(), problem.message());
    let (file, folder) = (SourceFile::new("case", case), folder());
    let expression = syntax::parse_expression(&file).map_err(|problem| fault(&problem))?;
    let env = BTreeMap::from([("STAGE".into(), "test".into())]);
    let evaluator = Evaluator {
        host: &Host::new(folder.clone(), env, None),
        base_dir: &folder,
        file: &file,
        names: &NoNames,
    };
    let mut problems = Diagnostics::new();
    let value = evaluator.evaluate(&expression, &mut problems);
    let first = problems.iter().next().map(fault);
    first.map_or_else(|| Ok(to_json(&value)), Err)
}

#[test]
fn every_case_gives_what_packer_gave() {
    let mut differences = String::new();
    for family in families() {
        if family.cases.len() != family.answers.len() {
            differences += &format!("{} is out of date\n", family.answers_file.display());
            continue;
        }
        for (case, answer) in family.cases.iter().zip(&family.answers) {
            let ours = evaluate(case).map_err(|fault| fault.message);
            if ours.as_deref().unwrap_or(ERROR) != answer {
                let ours = ours.unwrap_or_else(|message| format!("{ERROR}: {message}"));
                differences += &format!("{case}\n  Packer: {answer}\n  we:     {ours}\n");
            }
        }
    }
    assert!(differences.is_empty(), "\n{differences}");
}

#[test]
fn every_function_has_a_case_with_a_result() {
    let families = families();
    let cases = families
        .iter()
        .flat_map(|it| it.cases.iter().zip(&it.answers));
    let called: Vec<&str> = cases
        .filter(|(_, answer)| *answer != ERROR)
        .flat_map(|(case, _)| case.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_'))
        .filter_map(|word| word.strip_suffix('('))
        .chain(NOT_COMPARABLE.iter().map(|(name, _)| *name))
        .collect();
    let names = super::all().map(|function| function.name);
    let missing: Vec<_> = names.filter(|name| !called.contains(name)).collect();
    assert!(missing.is_empty(), "no case calls {missing:?}");
}

#[test]
fn env_reads_the_hosts_variables() {
    let found = evaluate(r#"[env("STAGE"), env("PATH")]"#);
    assert_eq!(found.unwrap(), r#"["test",""]"#);
}

/// Packer's console gives `<unknown>` for these, so they have no recorded answer.
#[test]
fn a_yaml_document_that_is_null_decodes_to_null() {
    for document in ["null", "~", "---"] {
        let found = evaluate(&format!("yamldecode({document:?})"));
        assert_eq!(found.unwrap(), "null");
    }
}

#[test]
fn text_functions_stop_before_they_fill_the_memory() {
    let long = r#"indent(20000, "\n")"#;
    let aliases = (1..60).map(|n| format!(r"a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let aliases: String = aliases.collect();
    for case in [
        r#"indent(1e15, "\n")"#.to_owned(),
        r#"format("%99999999999999999999d", 1)"#.to_owned(),
        format!(r#"replace({long}, "", {long})"#),
        format!(r#"join({long}, split("", {long}))"#),
        format!(r#"regex_replace({long}, "", {long})"#),
        format!(r#"yamldecode("a0: &a0 x${{trimprefix({long}, "\n")}}x\n{aliases}")"#),
        format!(r#"yamldecode("{}x")"#, "- ".repeat(120)),
    ] {
        let fault = evaluate(&case).unwrap_err();
        assert_eq!(fault.code, DiagnosticCode::Limit, "{case}: {fault:?}");
    }
}

#[test]
fn errors_in_text_name_the_line_and_the_cause() {
    for (case, expected) in [
        (r#"jsondecode("[\n1,]")"#, "line 2 of the JSON"),
        (
            r#"yamldecode("a: 1\nb: !x 2")"#,
            "line 2 of the YAML: the tag !x",
        ),
        (
            r#"csvdecode("a,b\n\n1\n")"#,
            "line 3 of the CSV: expected 2 fields",
        ),
        (r#"regex("(a", "")"#, "regular expression: unclosed group"),
    ] {
        let message = evaluate(case).unwrap_err().message;
        assert!(message.contains(expected), "{case}: {message}");
    }
}

mod interop {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;

    /// The console reads no line longer than 64 KiB.
    const BATCH: usize = 100;

    /// A syntax error spoils its whole batch, which is then halved.
    fn ask(cases: &[String]) -> Vec<String> {
        let guarded = |case| format!("try(jsonencode({case}), {ERROR:?}),");
        let list: String = cases.iter().map(guarded).collect();
        let mut console = Command::new("packer")
            .args(["console", "-config-type=hcl2"])
            .current_dir(folder())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        writeln!(console.stdin.take().unwrap(), "jsonencode([{list}])").unwrap();
        let output = console.wait_with_output().unwrap();
        match (serde_json::from_slice(&output.stdout), cases) {
            (Ok(answers), _) => answers,
            (_, [case]) if output.status.success() => panic!("Packer has no value for {case}"),
            (_, [_]) => vec![ERROR.into()],
            _ => cases.chunks(cases.len() / 2).flat_map(ask).collect(),
        }
    }

    #[test]
    #[ignore = "needs Packer: run scripts/interop"]
    fn the_recorded_answers_are_packers() {
        let mut rewritten = Vec::new();
        for family in families() {
            let answers: Vec<_> = family.cases.chunks(BATCH).flat_map(ask).collect();
            if answers != family.answers {
                fs::write(&family.answers_file, answers.join("\n") + "\n").unwrap();
                rewritten.push(family.answers_file);
            }
        }
        assert!(rewritten.is_empty(), "review and commit {rewritten:?}");
    }
}
