//! Small templates that ask for much memory or time.

use gce_image::DiagnosticCode;
use serde_json::json;
use tempfile::TempDir;

use super::support::{folder, one_build, problems, template};

const BUDGET: &str = "expands to more than 256 MiB";
/// `local.s` is a megabyte of spaces. Sharing it uses up all but about 8 MB of the budget at once.
const NEARLY_SPENT: &str = r#"locals {
  s = indent(1000000, "\n")
  spent = [for n in range(257) : local.s]
}"#;

fn describing(expression: &str) -> TempDir {
    let top =
        format!("{NEARLY_SPENT}\nlocals {{ it = local.spent[0] == \"\" ? null : {expression} }}");
    one_build(&top, "image_description = local.it", "")
}

/// Gives the number of problems.
#[track_caller]
fn assert_limit(folder: &TempDir, cause: &str) -> usize {
    let problems = template!(folder).load().unwrap_err();
    let mut limits = problems
        .iter()
        .filter(|one| one.code() == DiagnosticCode::Limit);
    assert!(
        limits.any(|one| one.message().contains(cause)),
        "{problems}"
    );
    problems.iter().count()
}

fn repeated(text: &str, times: usize) -> String {
    format!(r#"replace(format("%{times}s", ""), " ", "{text}")"#)
}

#[test]
fn ordinary_work_fits_in_a_small_part_of_the_budget() {
    for expression in [
        format!(
            r#"length(regexall("\\w+", {}))"#,
            repeated("some word ", 1000)
        ),
        r#"length([for n in range(500) : regex("^v(\\d+)\\.(.*)$", "v${n}.1")])"#.into(),
        r#"length(fileset(".", "**/a/b/*.sh"))"#.into(),
        "length(local.s)".into(),
    ] {
        let folder = describing(&expression);
        template!(folder).load().expect(&expression);
    }
}

#[test]
fn a_pattern_that_is_too_large_is_refused_even_under_can() {
    let groups = format!(r#"regex({}, "aaa")"#, repeated("(a?)", 10_000));
    for call in [&groups, r#"regex("^\\p{L}{1,1000}$", "abc")"#] {
        let folder = one_build("", &format!("image_description = can({call})"), "");
        assert_limit(&folder, "the pattern is too large");
    }
}

#[test]
fn compiling_and_searching_are_paid_for() {
    for expression in [
        r#"regexall(".*[^ ]|a{1000}b{1000}| ", format("%10000s", ""))"#,
        r#"regex_replace(format("%10000s", ""), ".*[^ ]|a{1000}b{1000}| ", "")"#,
        r#"regex(".{100}x", local.s)"#,
        r#"[for n in range(1000) : can(regex("\\pL{20}", ""))]"#,
    ] {
        assert_limit(&describing(&format!("length({expression})")), BUDGET);
    }
}

#[test]
fn dynamic_blocks_stop_when_the_budget_is_spent() {
    let content: String = (0..2000).map(|n| format!("a{n} = 1\n")).collect();
    let each = "setproduct(range(1000), range(5))";
    let dynamic = format!("dynamic \"x\" {{\nfor_each = {each}\ncontent {{\n{content}}}\n}}");
    assert!(assert_limit(&one_build(NEARLY_SPENT, &dynamic, ""), BUDGET) < 5);

    let dynamic = json!({"for_each": format!("${{{each}}}"), "content": {"a": vec![0; 100_000]}});
    let text = json!({
        "source": {"googlecompute": {"web": {"dynamic": {"x": dynamic}}}},
        "build": {"sources": ["source.googlecompute.web"]},
    });
    let files = [
        ("a.pkr.hcl", NEARLY_SPENT),
        ("b.pkr.json", &text.to_string()),
    ];
    assert!(assert_limit(&folder(&files), BUDGET) < 10);
}

#[test]
fn a_very_long_name_gets_no_hint() {
    let long = "a".repeat(101);
    let found = problems(template!(describing(&format!("{{ {long}x = 1 }}.{long}y"))).load());
    assert!(found[0].ends_with("ay\""), "{found:?}");
}

#[test]
fn arguments_that_outweigh_the_budget_are_refused_before_the_call() {
    // The last argument is wrong, so a call that was made would fail with another message.
    let many = "l, ".repeat(20);
    for start in ["join(\"\", ", "concat(", "setunion(", "setintersection("] {
        let expression = format!("[for l in [[local.s]] : {start}{many}null)][0]");
        assert_limit(&describing(&expression), BUDGET);
    }
}

#[test]
fn json_is_paid_for_before_it_is_parsed() {
    let unclosed = r#"jsondecode("[${replace(indent(300000, "\n"), " ", "0,")}")"#;
    assert_limit(&describing(unclosed), BUDGET);
}

#[test]
fn long_paths_are_paid_for_and_longer_ones_refused() {
    let search = format!(r#"fileset(".", "**/${{{}}}x")"#, repeated("a/", 1900));
    let folder = describing(&format!("length({search})"));
    for number in 0..50 {
        std::fs::create_dir(folder.path().join(number.to_string())).unwrap();
    }
    assert_limit(&folder, BUDGET);

    let exists = format!("fileexists({})", repeated("a/", 10_000));
    assert_limit(&describing(&exists), "longer than 4096 bytes");
}

#[test]
fn files_that_a_source_names_are_paid_for() {
    let files = r#"metadata_files = { for n in range(100) : "key${n}" => "big" }"#;
    let folder = one_build(NEARLY_SPENT, files, "");
    std::fs::write(folder.path().join("big"), "a".repeat(200_000)).unwrap();
    assert_limit(&folder, BUDGET);
}

#[test]
fn a_long_key_is_paid_for_at_each_use() {
    let uses = "[for m in [{ (local.s) = 1 }] : [for n in range(1000) : m[local.s]]]";
    assert_limit(&describing(&format!("length({uses})")), BUDGET);
}

#[test]
fn long_names_are_paid_for_at_each_step() {
    let long = "a".repeat(100_000);
    let sources = "dynamic \"source\" {\nfor_each = range(100)\nlabels = [\"googlecompute.web\"]\n\
                   content { name = source.key }\n}\n";
    let steps = "provisioner \"shell\" { inline = [\"true\"] }\n".repeat(100);
    for in_build in [
        format!("{sources}provisioner {long:?} {{}}"),
        format!("name = {long:?}\n{steps}"),
        format!("name = {long:?}\n{sources}"),
    ] {
        assert_limit(&one_build(NEARLY_SPENT, "", &in_build), BUDGET);
    }
}

#[test]
fn a_legacy_template_pays_for_long_names_at_each_step() {
    let long = "a".repeat(1_000_000);
    let builder = |name: String| json!({"type": "googlecompute", "name": name});
    let builders: Vec<_> = (0..40).map(|n| builder(n.to_string())).collect();
    let shell = json!({"type": "shell", "inline": ["true"]});
    for template in [
        json!({"builders": builders, "provisioners": [{"type": long}]}),
        json!({"builders": builders, "provisioners": [{"type": "file", &long: 1}]}),
        json!({"builders": [builder(long.clone())], "provisioners": vec![shell; 40]}),
    ] {
        let folder = folder(&[("web.json", &template.to_string())]);
        let problems = template!(folder, "web.json").load().unwrap_err();
        let first = problems.iter().next().unwrap().message();
        assert!(first.contains(BUDGET), "{first:.100}");
    }
}

#[test]
fn try_catches_a_range_that_is_too_long_for_packer() {
    let folder = describing("length(try(range(2000), []))");
    template!(folder).load().unwrap();
    let again = "length([for n in range(1000) : try(range(2000), [])])";
    assert_limit(&describing(again), BUDGET);
}
