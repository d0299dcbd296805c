use super::*;
use crate::template::value::Value;

const CHAINED_DATA: &str = r#"
    data "amazon-ami" "unused" { name = local.foreign }
    data "googlecompute-image" "base" { project_id = local.project }
    data "googlecompute-secretsmanager" "project" { name = "p" }
    locals {
      project = data.googlecompute-secretsmanager.project.value
      image   = data.googlecompute-image.base.name
      ami     = data.amazon-ami.unused.id
      foreign = file("only-for-aws.txt")
    }"#;

fn locals(count: usize, first: &str, next: impl Fn(String) -> String) -> String {
    let line = |n| format!("n{n} = {}\n", next(format!("local.n{}", n - 1)));
    let lines: String = (1..=count).rev().map(line).collect();
    format!("locals {{\n{lines}n0 = {first}\n}}")
}

#[test]
fn locals_come_in_any_order_and_from_any_file() {
    let case = probing("local.a", "locals { a = local[\"b\"] + 1 }").file(
        "z.pkr.hcl",
        "local \"b\" { expression = local.c * 2 }\nlocals { c = 3 }",
    );
    assert_eq!(case.run().probe(), json!(7));
}

#[test]
fn a_random_local_has_one_value() {
    let pair = probing("[local.id, local.id]", "locals { id = uuidv4() }")
        .run()
        .probe();
    assert_eq!(pair[0], pair[1]);
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let chain = locals(5000, "0", |last| format!("{last} + 1"));
    assert_eq!(probing("local.n5000", &chain).run().probe(), json!(5000));
}

#[test]
fn a_chain_cannot_nest_without_end() {
    let chain = locals(300, "0", |last| format!("[{last}]"));
    let codes = probing("1", &chain).run().codes();
    assert!(!codes.is_empty() && codes.iter().all(|code| *code == DiagnosticCode::Limit));
}

#[test]
fn a_cycle_is_named_in_full() {
    let text = r#"locals {
          a  = local.b
          b  = data.t.n.id
          me = "${local.me}!"
        }
        data "t" "n" { x = local.a }"#;
    probing("local.a", text).run().has(&[
        (2, "local.a -> local.b -> data.t.n -> local.a"),
        (4, "local.me -> local.me"),
    ]);
}

#[test]
fn a_mistake_in_an_unused_local_is_reported() {
    let outcome = probing("1", "locals {\nname = 1\nb = local.nmae\n}").run();
    outcome.has(&[(3, "did you mean \"name\"?")]);
}

#[test]
fn only_the_needed_data_sources_are_described() {
    let described = probing("local.image", CHAINED_DATA).run().clean();
    let sources = described.data_sources.iter();
    let sources: Vec<_> = sources
        .map(|(name, it)| json!([name, settings(it)]))
        .collect();
    let expected = json!([["project", {"name": "p"}], ["base", {"project_id": "<unknown>"}]]);
    assert_eq!(json!(sources), expected);
    assert!(
        !described.builds[0].source.settings["probe"]
            .value
            .is_known()
    );
}

#[test]
fn a_data_source_that_was_read_feeds_the_next() {
    let mut case = probing("local.image", CHAINED_DATA);
    let key = ("googlecompute-secretsmanager".into(), "project".into());
    case.data
        .insert(key, Value::map([("value", "mine".into())]));
    let sources = case.run().clean().data_sources;
    assert_eq!(sources.len(), 1);
    assert_eq!(settings(&sources[0].1), json!({"project_id": "mine"}));
}

#[test]
fn a_missing_file_matters_once_its_local_is_needed() {
    let outcome = probing("local.ami", CHAINED_DATA).run();
    assert_eq!(outcome.codes(), [DiagnosticCode::MissingFile]);
}
