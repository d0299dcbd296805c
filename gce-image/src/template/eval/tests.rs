//! What one-line cases cannot show: several lines, messages, unknowns and limits.

use std::collections::BTreeMap;

use gcp_types::{Diagnostic, DiagnosticCode};
use serde_json::json;

use super::*;
use crate::template::syntax::{parse_body, parse_expression, parse_template};

struct Fixed;

impl Names for Fixed {
    fn lookup(&self, root: &str, attribute: Option<&str>) -> Result<Value, Fault> {
        match (root, attribute) {
            ("later", _) => Ok(Value::Unknown),
            ("var", Some("zones")) => Ok(Value::from(&json!({"europe": 1}))),
            ("var", Some("deep")) => {
                Ok((1..DEEPEST_VALUE).fold(Value::Null, |v, _| Value::list([v])))
            }
            _ => Err(Fault::invalid(format!("no {root}"))),
        }
    }
}

/// Runs on as large a stack as loading has, with only 1 MiB of the budget left.
fn outcome(text: &str) -> Result<Value, Vec<Diagnostic>> {
    let work = || {
        let file = SourceFile::new("test.pkr.hcl", text);
        let host = Host::new("/".into(), BTreeMap::new(), None);
        host.spend(255 << 20).unwrap();
        let evaluator = Evaluator {
            host: &host,
            base_dir: Path::new("/"),
            file: &file,
            names: &Fixed,
        };
        let mut problems = Diagnostics::new();
        let expression = parse_expression(&file).map_err(|problem| vec![problem])?;
        let value = evaluator.evaluate(&expression, &mut problems);
        match problems.is_empty() {
            true => Ok(value),
            false => Err(problems.iter().cloned().collect()),
        }
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(64 << 20);
        thread.spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}

fn value(text: &str) -> serde_json::Value {
    outcome(text).unwrap().to_json()
}

fn problems(text: &str) -> Vec<Diagnostic> {
    outcome(text).unwrap_err()
}

#[test]
fn heredocs_read_as_in_packer() {
    for (text, expected) in [
        ("<<E\n a\\n \"$${b}\" # c\nE\n", " a\\n \"${b}\" # c\n"),
        ("<<E\nE\n", ""),
        ("<<E\n\nE\n", "\n"),
        ("<<E\n${1}\nE\n", "1\n"),
        ("<<E\nE is here\nE)\n  E\n", "E is here\nE)\n"),
        ("<<-E\n    a\n\n  ${1}\n   c\n  E\n", "  a\n\n1\n c\n"),
        ("<<-E\n  a\n${1}\n  E\n", "  a\n1\n"),
        ("<<-E\n  %{if true}\n    a\n  %{endif}\n  E\n", "\n  a\n\n"),
        (
            "<<E\n%{for x in [1, 2]~}\n  ${x}\n%{endfor~}\nE\n",
            "  1\n  2\n",
        ),
        (
            "<<-E\n  %{for x in [1]~}\n  ${x}\n  %{endfor~}\n  E\n",
            "  1\n",
        ),
        ("<<E\na\n  ${~1}\nE\n", "a\n1\n"),
    ] {
        assert_eq!(value(text), expected, "{text}");
    }
}

#[test]
fn line_breaks_and_comments_may_stand_wherever_packer_takes_them() {
    let text = "\n # a\n{for k in [1] : k =>\n k > 0 // b\n ? !\n true\n : true}\n";
    assert_eq!(value(text), json!({"1": false}));
    let text = "{\n a = 1 /* x\n y */\n b = <<E\nz\nE\n a = 2 # c\n}";
    assert_eq!(value(text), json!({"a": 2, "b": "z\n"}));
    let body = "a \"b\" {\n c { d = {e = 1, e = 2} }\n f = [\n 1,\n ] # g\n}";
    assert_eq!(parse_body(&SourceFile::new("a", body)).unwrap().len(), 1);
}

#[test]
fn a_template_file_keeps_quotes_and_backslashes() {
    let file = SourceFile::new("a.tpl", "%{ if true ~}\n\"\\n$${a}%{ endif }");
    let evaluator = Evaluator {
        host: &Host::new("/".into(), BTreeMap::new(), None),
        base_dir: Path::new("/"),
        file: &file,
        names: &Fixed,
    };
    let text = evaluator.render(&parse_template(&file).unwrap(), &mut Diagnostics::new());
    assert_eq!(text, "\"\\n${a}".into());
}

#[test]
fn each_mistake_is_reported_once_on_its_line() {
    let text = "[\n var.zones.eurpe + 1,\n \"a${tyr(1)}\",\n [for zone in [1, 2] : zoen],\n]";
    let found = problems(text);
    let found: Vec<_> = found
        .iter()
        .map(|it| (it.line().unwrap(), it.message()))
        .collect();
    let expected = [
        (2, r#"the map has no key "eurpe"; did you mean "europe"?"#),
        (3, r#"there is no function "tyr"; did you mean "try"?"#),
        (4, r#"no zoen; did you mean "zone"?"#),
    ];
    assert_eq!(found, expected);
}

#[test]
fn syntax_errors_name_the_line_and_the_cause() {
    for (text, line, cause) in [
        ("[\n\"a\n\"]", 2, "no closing quote"),
        ("[\n(1]", 2, "expected ) before this ]"),
        ("[1,\n2", 1, "closing ] is missing"),
        ("[\n<<E\na\n]", 2, "no line with only E"),
        ("\n\"%{for a in b}\"", 2, "has no %{endfor}"),
        ("\n\"curl -w %{http_code}\"", 2, "write %%{"),
        ("[\n\n1 + * 2]", 3, "expected an expression"),
    ] {
        let problem = &problems(text)[0];
        assert_eq!(problem.code(), DiagnosticCode::Syntax, "{text}");
        assert_eq!(problem.line(), Some(line), "{text}");
        assert!(problem.message().contains(cause), "{problem}");
    }
}

#[test]
fn a_mistake_deep_inside_operators_is_found_without_doubling_the_time() {
    let text = format!("{}1 & 2{}", "1 + 1 + (".repeat(50), ")".repeat(50));
    assert_eq!(problems(&text)[0].code(), DiagnosticCode::Syntax);
}

#[test]
fn other_vendors_functions_are_unsupported_even_inside_try() {
    for text in [
        "vault(1)",
        "try(aws_secretsmanager(1), 2)",
        "can(consul_key(1))",
    ] {
        assert_eq!(problems(text)[0].code(), DiagnosticCode::Unsupported);
    }
    assert_eq!(value("true ? 1 : vault(1)"), 1);
}

#[test]
fn what_depends_on_an_unknown_is_unknown() {
    for text in [
        "-later + 1",
        "later.a.b[0][*].c",
        "[1][later]",
        "[later] == [1]",
        "true && later",
        "later ? 1 : 2",
        "\"a${later}\"",
        "\"%{if later}a%{endif}\"",
        "[for x in later : x]",
        "[for x in [1] : x if later]",
        "{(later) = 1}",
        "try([later], 1)",
        "can(later)",
        "convert([later], set(string))",
    ] {
        assert_eq!(value(text), "<unknown>", "{text}");
    }
    let text = "[[later, 1][1], later && false, true ? 2 : later, {a = later}]";
    assert_eq!(value(text), json!([1, false, 2, {"a": "<unknown>"}]));
}

#[test]
fn past_a_limit_there_is_one_refusal() {
    let many = 100_000;
    let entries: String = (0..5000).map(|n| format!("k{n} = 1,")).collect();
    let loops = "[for x in [1, 2, 3, 4] : ".repeat(30) + "1" + &"]".repeat(30);
    let doubled = (0..40).fold("[1]".to_owned(), |list, _| {
        format!("[for x in {list} : [x, x]]")
    });
    for text in [
        "[".repeat(many),
        "\"${".repeat(many),
        "!".repeat(many) + "true",
        "1 + ".repeat(many) + "1",
        "true ? 1 : ".repeat(many) + "1",
        format!("\"{}{}\"", "%{if true}".repeat(999), "%{endif}".repeat(999)),
        "[1]".to_owned() + &"[*]".repeat(999),
        format!("{{{entries}}}"),
        "[[var.deep]]".to_owned(),
        "1e300 * 1e300 * 1e300 * 1e300".to_owned(),
        "1e-999999999999".to_owned(),
        format!("try({loops}, 1)"),
        doubled,
    ] {
        let codes: Vec<_> = problems(&text).iter().map(Diagnostic::code).collect();
        assert_eq!(codes, [DiagnosticCode::Limit], "{text:.40}");
    }
    let blocks = SourceFile::new("a", &"a {\n".repeat(many));
    assert_eq!(
        parse_body(&blocks).unwrap_err().code(),
        DiagnosticCode::Limit
    );
}

#[test]
fn references_leave_out_loop_variables_keys_and_types() {
    let text = r#"[for x in local.a[var.i].b : {k = convert(x, string), (data.t.n.id) = "%{for y in x}${y}${local["c"]}%{endfor}"}]"#;
    let found = references(&parse_expression(&SourceFile::new("a", text)).unwrap());
    let found: Vec<_> = found.iter().map(|path| path.join(".")).collect();
    assert_eq!(found, ["local.a", "var.i", "data.t.n.id", "local.c"]);
}
