//! Each fixed limit of a template, at its edge and one step past it.

use gce_image::template::Template;
use gce_image::{DiagnosticCode, Diagnostics, Severity};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::support::{folder, one_build, template};

type Loaded = Result<Template, Diagnostics>;

/// What `load` makes of the size `most` is accepted, and of the next is a `limit` that says `cause`.
#[track_caller]
fn assert_edge(most: usize, cause: &str, load: impl Fn(usize) -> Loaded) {
    assert_edge_as(DiagnosticCode::Limit, most, cause, load);
}

#[track_caller]
fn assert_edge_as(code: DiagnosticCode, most: usize, cause: &str, load: impl Fn(usize) -> Loaded) {
    if let Err(problems) = load(most) {
        panic!("{most} is refused: {problems}");
    }
    assert_refused(code, cause, load(most + 1));
}

#[track_caller]
fn assert_refused(code: DiagnosticCode, cause: &str, loaded: Loaded) {
    let problems = loaded.unwrap_err();
    let mut of_code = problems.iter().filter(|one| one.code() == code);
    let is_told = of_code.any(|one| one.message().contains(cause));
    assert!(is_told, "no {code:?} says {cause:?}: {problems}");
}

fn with_local(expression: &str) -> TempDir {
    one_build(&format!("locals {{\nit = {expression}\n}}"), "", "")
}

fn evaluating(expression: &str) -> Loaded {
    template!(with_local(expression)).load()
}

fn builder(name: &str, description: &str) -> Value {
    json!({
        "type": "googlecompute", "name": name, "project_id": "demo-project",
        "zone": "us-central1-a", "source_image_family": "debian-12", "ssh_username": "packer",
        "image_description": description,
    })
}

fn legacy(template: &Value) -> TempDir {
    folder(&[("web.json", &template.to_string())])
}

fn describing_in_legacy(variables: Value, description: &str) -> Loaded {
    let template = json!({"variables": variables, "builders": [builder("web", description)]});
    template!(legacy(&template), "web.json").load()
}

#[test]
fn the_size_of_a_file() {
    const MOST: usize = 16 << 20;
    const CAUSE: &str = "larger than 16 MiB";
    let folder = one_build("", "image_description = file(\"big.hcl\") == \"\"", "");
    let write = |size| std::fs::write(folder.path().join("big.hcl"), " ".repeat(size)).unwrap();
    assert_edge(MOST, CAUSE, |size| {
        write(size);
        template!(folder).load()
    });

    let (big, small) = (folder.path().join("big.hcl"), one_build("", "", ""));
    let as_template = template!(small, &big).load();
    assert_refused(DiagnosticCode::Limit, CAUSE, as_template);
    let as_var_file = template!(small).var_file(&big).load();
    assert_refused(DiagnosticCode::Limit, CAUSE, as_var_file);
}

#[test]
fn the_length_of_a_pattern_of_files() {
    assert_edge(4096, "pattern is longer than 4096 bytes", |length| {
        evaluating(&format!(r#"fileset(".", "{:/>length$}")"#, "*"))
    });
}

#[cfg(unix)]
#[test]
fn the_entries_that_fileset_looks_at() {
    let folder = with_local(r#"fileset("links", "*/none*")"#);
    let [files, links] = ["files", "links"].map(|name| folder.path().join(name));
    for made in [&files, &links] {
        std::fs::create_dir(made).unwrap();
    }
    // Each link is one entry, and leads to 999 more.
    for number in 0..999 {
        std::fs::write(files.join(number.to_string()), "").unwrap();
    }
    for number in 0..100 {
        std::os::unix::fs::symlink(&files, links.join(number.to_string())).unwrap();
    }
    assert_edge(100_000, "more than 100000 files", |entries| {
        if entries > 100_000 {
            std::fs::write(links.join("one more"), "").unwrap();
        }
        template!(folder).load()
    });
}

#[test]
fn the_length_of_a_regular_expression() {
    assert_edge(64 << 10, "over 64 KiB", |length| {
        // Empty quotations compile to nothing.
        let pattern = r"\\Q\\E".repeat(length / 4) + &"a".repeat(length % 4);
        evaluating(&format!(r#"regexall("{pattern}", "")"#))
    });
}

#[test]
fn a_count_in_a_regular_expression() {
    let code = DiagnosticCode::InvalidValue;
    assert_edge_as(code, 1000, "at most 1000", |count| {
        evaluating(&format!(r#"regexall("a{{{count}}}", "")"#))
    });
}

#[test]
fn the_matches_in_a_long_text() {
    let matching = |words: usize| {
        let text = "some-word ".repeat(words);
        evaluating(&format!(r#"regexall("[^ ]+", "{text}")"#))
    };
    matching(10_000).unwrap();
    assert_refused(DiagnosticCode::Limit, "256 MiB", matching(100_000));
}

#[test]
fn the_blocks_that_dynamic_makes() {
    // The source counts three times, and the build and the dynamic block once each.
    assert_edge(100_000, "more than 100000 blocks", |blocks| {
        let each = format!(
            "slice(setproduct(range(1000), range(100)), 0, {})",
            blocks - 5
        );
        let dynamic = format!("dynamic \"labels\" {{\nfor_each = {each}\ncontent {{}}\n}}");
        template!(one_build("", &dynamic, "")).load()
    });
}

#[test]
fn the_blocks_that_are_repeated_for_each_source() {
    const CAUSE: &str = "more than 100000 blocks";
    let sources = "dynamic \"source\" {\nfor_each = range(101)\nlabels = [\"googlecompute.web\"]\n\
                   content { name = source.key }\n}\n";
    let steps = "provisioner \"file\" { only = [\"none\"] }\n".repeat(1000);
    let folder = one_build("", "", &format!("{sources}{steps}"));
    assert_refused(DiagnosticCode::Limit, CAUSE, template!(folder).load());

    // Each builder is one block, and has 999 more.
    assert_edge(100, CAUSE, |builders| {
        let builders: Vec<_> = (0..builders).map(|n| builder(&n.to_string(), "")).collect();
        let step = json!({"type": "file", "content": "a", "destination": "/a", "only": ["0"]});
        let template = json!({"builders": builders, "provisioners": vec![step; 999]});
        template!(legacy(&template), "web.json").load()
    });
}

#[test]
fn the_nesting_of_hcl() {
    // The block of locals is one level.
    assert_edge(64, "at most 64", |levels| {
        evaluating(&("[".repeat(levels - 1) + &"]".repeat(levels - 1)))
    });
}

#[test]
fn the_nesting_of_json_and_yaml() {
    const CAUSE: &str = "nested more than 100 deep";
    let nested = |levels| format!("{}1{}", "[".repeat(levels), "]".repeat(levels));
    for function in ["jsondecode", "yamldecode"] {
        assert_edge(100, CAUSE, |levels| {
            evaluating(&format!("{function}({:?})", nested(levels)))
        });
    }
    // The file's object and that of its locals are two levels.
    assert_edge(100, CAUSE, |levels| {
        let folder = one_build("", "", "");
        let text = format!(r#"{{"locals": {{"it": {}}}}}"#, nested(levels - 2));
        std::fs::write(folder.path().join("more.pkr.json"), text).unwrap();
        template!(folder).load()
    });
}

#[test]
fn the_nesting_of_a_value() {
    const CAUSE: &str = "at most 128 deep";
    assert_edge(128, CAUSE, |levels| {
        let lines = (0..levels).map(|n| format!("n{} = [local.n{n}]\n", n + 1));
        let top = format!("locals {{\nn0 = 0\n{}}}", lines.collect::<String>());
        template!(one_build(&top, "", "")).load()
    });
    assert_edge(128, CAUSE, |levels| {
        let local = |n| (format!("n{}", n + 1), json!([format!("${{local.n{n}}}")]));
        let text = json!({"locals": (0..levels).map(local).collect::<Value>()}).to_string();
        let folder = one_build("locals { n0 = 0 }", "", "");
        std::fs::write(folder.path().join("more.pkr.json"), text).unwrap();
        template!(folder).load()
    });
}

#[test]
fn chained_operators_and_indexes() {
    assert_edge(128, "at most 128 chained", |operators| {
        evaluating(&format!("1{}", " + 1".repeat(operators)))
    });
    assert_edge(128, "at most 128 attributes and indexes", |indexes| {
        evaluating(&format!("[]{}", "[*]".repeat(indexes)))
    });
}

#[test]
fn the_entries_of_a_written_map() {
    assert_edge(4096, "at most 4096 entries", |entries| {
        let entries: String = (0..entries).map(|n| format!("k{n} = 1\n")).collect();
        evaluating(&format!("{{\n{entries}}}"))
    });
}

#[test]
fn the_digits_of_a_number() {
    const CAUSE: &str = "at most 1000 digits";
    assert_edge(1000, CAUSE, |digits| {
        evaluating(&format!("2e300 * 1e300 * 1e300 * 1e{}", digits - 901))
    });
    assert_edge(1000, CAUSE, |places| {
        evaluating(&format!("2e-300 * 1e-300 * 1e-300 * 1e-{}", places - 900))
    });
    assert_edge(512, "more than 512 digits", |digits| {
        evaluating(&format!("parseint({:?}, 10)", "1".repeat(digits)))
    });
}

#[test]
fn the_results_of_setproduct() {
    assert_edge(100, "more than 100000 combinations", |thousands| {
        evaluating(&format!("setproduct(range(1000), range({thousands}))"))
    });
}

#[test]
fn a_width_or_precision() {
    for dot in ["", "."] {
        assert_edge(10_000, "at most 10000", |size| {
            evaluating(&format!(r#"format("%{dot}{size}d", 1)"#))
        });
        assert_edge(10_000, "from 0 to 10000", |size| {
            let action = format!("{{{{printf `%{dot}{size}d` 1 | len}}}}");
            describing_in_legacy(json!({}), &action)
        });
    }
}

#[test]
fn the_cost_and_the_password_of_bcrypt() {
    let costly = evaluating(r#"bcrypt("a", 15)"#);
    assert_refused(DiagnosticCode::Limit, "at most 14", costly);
    assert_edge_as(DiagnosticCode::InvalidValue, 72, "72 bytes", |length| {
        evaluating(&format!("bcrypt({:?}, 4)", "a".repeat(length)))
    });
}

#[test]
fn the_numbers_of_a_range() {
    assert_edge_as(
        DiagnosticCode::InvalidValue,
        1024,
        "1024 numbers",
        |count| evaluating(&format!("range({count})")),
    );
}

#[test]
fn legacy_variables_that_wait_on_each_other() {
    assert_edge(100, "more than 100 variables", |length| {
        let waiting = |n| (format!("v{:03}", n - 1), format!("{{{{user `v{n:03}`}}}}"));
        let last = (format!("v{:03}", length - 1), "end".to_owned());
        let variables = (1..length).map(waiting).chain([last]).collect();
        describing_in_legacy(variables, "{{user `v000`}}")
    });
}

#[test]
fn the_parentheses_and_pipes_of_an_action() {
    for (before, after) in [("(", ")"), ("", "|lower")] {
        assert_edge(100, "nested more than 100 deep", |count| {
            let action = format!("{{{{{}`a`{}}}}}", before.repeat(count), after.repeat(count));
            describing_in_legacy(json!({}), &action)
        });
    }
}

#[test]
fn version_constraints() {
    assert_edge(100, "more than 100 constraints", |count| {
        let constraints = vec![">= 1.7"; count].join(", ");
        let top = format!("packer {{ required_version = {constraints:?} }}");
        template!(one_build(&top, "", "")).load()
    });
}

#[test]
fn the_problems_that_are_shown() {
    for (mistakes, rest) in [(200, None), (203, Some("3 more problems are not shown"))] {
        let settings: String = (0..mistakes).map(|n| format!("wrong{n} = 1\n")).collect();
        let problems = template!(one_build("", &settings, "")).load().unwrap_err();
        let (errors, others): (Vec<_>, Vec<_>) =
            (problems.iter()).partition(|one| one.severity() == Severity::Error);
        assert_eq!(errors.len(), 200);
        assert_eq!(others.first().map(|one| one.message()), rest);
    }
}
