use super::*;

#[test]
fn values_follow_packers_precedence() {
    let declared = "variables {\na = \"d\"\nb = \"d\"\nc = \"d\"\nd = \"d\"\ne = \"d\"\n}";
    let mut case = probing("[var.a, var.b, var.c, var.d, var.e]", declared)
        .file("z.auto.pkrvars.hcl", "c = \"early\"\nd = \"auto\"")
        .file("a.auto.pkrvars.json", r#"{"c": "${auto}"}"#)
        .var("e", "flag")
        .var_file("one.json", r#"{"d": "early", "//": "a comment"}"#)
        .var_file("two.pkrvars.hcl", "d = \"file\"\ne = \"file\"");
    case.env = vec![
        ("PKR_VAR_b", "env"),
        ("PKR_VAR_c", "env"),
        ("PKR_VAR_x", ""),
    ];
    assert_eq!(
        case.run().probe(),
        json!(["d", "env", "${auto}", "file", "flag"])
    );
}

#[test]
fn a_given_text_is_an_expression_only_for_a_complex_type() {
    let declared = r#"
        variable "plain" {}
        variable "count" { default = 1 }
        variable "flag" { type = bool }
        variable "names" { type = list(string) }
        variable "inferred" { default = ["a"] }
        variable "home" { default = env("HOME") }
        variable "nothing" { default = null }"#;
    let mut case = probing("var", declared)
        .var("plain", "[1]")
        .var("count", "02")
        .var("flag", "true")
        .var("names", "[\"a\", 1]")
        .var("inferred", "[\"b\", \"c\"]");
    case.env = vec![("HOME", "/home/me")];
    let expected = json!({
        "plain": "[1]", "count": 2, "flag": true, "names": ["a", "1"],
        "inferred": ["b", "c"], "home": "/home/me", "nothing": null,
    });
    assert_eq!(case.run().probe(), expected);
}

#[test]
fn every_wrong_variable_is_reported_once() {
    let declared = r#"variable "unset" {}
        variable "size" { type = number }
        variable "size" {}
        variable "zone" {
          defualt = "x"
          default = "mars"
          validation {
            condition     = var.zone != "mars"
            error_message = "Too far."
          }
        }"#;
    let outcome = probing("\"${var.unset}${var.size + 1}${var.zoen}\"", declared)
        .var("size", "big")
        .var("sise", "1")
        .run();
    outcome.has(&[
        (1, "var.unset has no default"),
        (2, "var.size: the given value"),
        (3, "var.size is already defined at ./main.pkr.hcl:2"),
        (5, "did you mean \"default\"?"),
        (8, "var.zone: Too far."),
        (12, "var.zoen is not defined; did you mean \"zone\"?"),
        (0, "did you mean \"size\"?"),
    ]);
    assert!(outcome.codes().contains(&DiagnosticCode::MissingValue));
}

#[test]
fn an_undeclared_name_in_a_var_file_is_only_a_warning() {
    let outcome = probing("1", "").var_file("v.hcl", "\nextra = 1").run();
    outcome.has(&[(2, "no such variable is declared")]);
    assert!(!outcome.problems.has_errors());
}

#[test]
fn each_string_of_a_sensitive_value_is_hidden_even_if_overridden() {
    let declared = r#"
        variable "keys" {
          type      = map(list(string))
          default   = { a = ["old", ""] }
          sensitive = true
        }
        local "derived" {
          expression = "${var.keys.a[0]}-more"
          sensitive  = true
        }"#;
    let outcome = probing("1", declared)
        .var("keys", "{a = [\"new\", 42]}")
        .run();
    assert_eq!(outcome.secrets(), ["42", "new", "new-more", "old"]);
}

#[test]
fn a_malformed_secret_is_not_quoted() {
    let declared = "variable \"key\" {\ntype = list(string)\nsensitive = true\n}";
    let outcome = probing("1", declared)
        .var("key", "hunter2")
        .var_file("broken.hcl", "key = [\"hunter2")
        .var_file("misspelt.hcl", "kye = [\"hunter2\"]")
        .run();
    assert_eq!(outcome.problems.len(), 3, "{}", outcome.problems);
    let all = serde_json::to_string(&outcome.problems.iter().collect::<Vec<_>>()).unwrap();
    assert!(!all.contains("hunter2"), "{all}");
}
