use gcp_types::DiagnosticCode;
use serde_json::{Value as Json, json};

use super::*;
use crate::template::description::{
    Block, BuildDescription, BuildFacts, Component, DataValues, VariableInput,
};

#[derive(Default)]
struct Case {
    /// `NAME=VALUE`, or the text of a var file.
    inputs: &'static [&'static str],
    only: &'static [&'static str],
    except: &'static [&'static str],
}

struct Loaded {
    host: Arc<Host>,
    builds: Vec<BuildDescription>,
    problems: Diagnostics,
}

impl Case {
    fn load(&self, template: impl ToString) -> Loaded {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("t.json"), template.to_string()).unwrap();
        let input = |(index, input): (usize, &&str)| match input.split_once('=') {
            Some((name, value)) => VariableInput::Text {
                name: name.into(),
                value: value.into(),
            },
            None => {
                let path = format!("{index}.json");
                std::fs::write(dir.path().join(&path), input).unwrap();
                VariableInput::File(path.into())
            }
        };
        let globs = |patterns: &[&str]| {
            let globs = patterns.iter().map(|glob| globset::Glob::new(glob));
            globs.map(|glob| glob.unwrap().compile_matcher()).collect()
        };
        let env = [("WHO".into(), "me".into())].into();
        let host = Arc::new(Host::new(dir.path().into(), env, None));
        let request = Request {
            host: Arc::clone(&host),
            path: "./t.json".into(),
            inputs: self.inputs.iter().enumerate().map(input).collect(),
            selection: Selection {
                only: globs(self.only),
                except: globs(self.except),
            },
        };
        let mut problems = Diagnostics::new();
        let format = load(request, &mut problems);
        let described = format.map(|format| format.describe(&DataValues::new(), &mut problems));
        Loaded {
            host,
            builds: described.unwrap_or_default().builds,
            problems,
        }
    }

    /// A template with one builder, whose setting `x` is `value`.
    fn fill(&self, variables: Json, value: impl Into<Json>) -> Loaded {
        let builder = json!({"type": "googlecompute", "x": value.into()});
        self.load(json!({"variables": variables, "builders": [builder]}))
    }
}

impl Loaded {
    fn x(&self) -> Json {
        assert!(!self.problems.has_errors(), "{}", self.problems);
        settings(&self.builds[0].source)["x"].clone()
    }

    fn messages(&self) -> Vec<&str> {
        self.problems.iter().map(Diagnostic::message).collect()
    }
}

fn settings(block: &Block) -> Json {
    let settings = block.settings.iter();
    settings
        .map(|(name, setting)| (name.clone(), setting.value.to_json()))
        .collect()
}

fn kinds(components: &[Component]) -> Vec<&str> {
    components.iter().map(|c| c.block.kind.as_str()).collect()
}

#[test]
fn variables_use_each_other_and_the_environment_in_any_order() {
    let variables = json!({
        "a": "{{user `z` | upper}}-{{timestamp}}", "z": "{{env `WHO`}}", "run": "sudo {{ .Path }}",
        "n": 1.5, "on": true, "tags": ["a", 2], "id": "{{uuid}}",
    });
    let value = json!([
        "{{user `a`}}",
        "{{user `run`}}",
        "{{user `n`}} {{user `on`}} {{user `tags`}} [{{user `undeclared`}}]",
        {"{{user `z`}}": "{{eq (user `id`) (user `id`)}} {{build_name}} {{build_type}}"},
        "{{template_dir}}",
        7,
    ]);
    let loaded = Case::default().fill(variables, value);
    let expected = json!([
        format!("ME-{}", loaded.host.started.as_second()),
        "sudo {{ .Path }}",
        "1.5 true a,2 []",
        {"me": "true googlecompute googlecompute"},
        loaded.host.working_dir,
        7,
    ]);
    assert_eq!(loaded.x(), expected);
}

#[test]
fn a_var_beats_every_file_and_a_later_file_an_earlier_one() {
    let case = Case {
        inputs: &[
            "a={{env `WHO`}}",
            r#"{"a": "first", "b": "first", "c": "first", "d": "<{{user `a`}}{{user `no`}}>"}"#,
            r#"{"b": "second", "c": null}"#,
        ],
        ..Case::default()
    };
    let value = "{{user `a`}} {{user `b`}} [{{user `c`}}] {{user `d`}}";
    let loaded = case.fill(json!({"a": "default", "c": null}), value);
    assert_eq!(loaded.x(), "me second [] <me>");
}

#[test]
fn a_default_that_uses_an_unset_variable_is_empty_with_a_warning() {
    let variables = json!({"a": "x{{user `zome`}}", "zone": "z", "own": "{{user `own`}}"});
    let loaded = Case::default().fill(variables, "[{{user `a`}}{{user `own`}}]");
    assert_eq!(loaded.x(), "[]");
    assert_eq!(loaded.problems.len(), 2);
    assert!(loaded.messages()[0].ends_with("empty; did you mean \"zone\"?"));
}

#[test]
fn a_cycle_and_a_missing_value_are_each_reported_once() {
    let variables =
        json!({"a": "{{user `b`}}", "b": "{{user `a`}}", "c": null, "d": "{{user `c`}}"});
    let loaded = Case::default().fill(variables, json!(["{{user `a`}}", "{{user `d`}}"]));
    let expected = [
        "variable \"c\": it is required, and has been given no value",
        "variable \"b\": user: these form a cycle: a -> b -> a",
    ];
    assert_eq!(loaded.messages(), expected);
    assert!(!loaded.builds[0].source.settings["x"].value.is_known());
}

#[test]
fn another_vendors_service_is_refused_only_where_a_build_needs_it() {
    let variables = json!({"key": "{{vault `a` `b`}}", "login": "u:{{user `key`}}"});
    assert_eq!(Case::default().fill(variables.clone(), "y").x(), "y");
    let loaded = Case::default().fill(variables, "{{user `login`}}");
    let problem = loaded.problems.iter().next().unwrap();
    assert_eq!(problem.code(), DiagnosticCode::Unsupported);
    assert!(problem.message().starts_with("variable \"key\": vault: "));
}

#[test]
fn sensitive_variables_are_hidden() {
    let loaded = Case::default().load(json!({
        "variables": {"a": "{{env `WHO`}}\"", "b": "pass{{word}}", "c": "", "d": "plain"},
        "sensitive-variables": ["a", "b", "c"],
        "builders": [{"type": "googlecompute"}],
    }));
    let secrets = loaded.host.secrets();
    let secrets: Vec<_> = secrets.iter().map(|secret| secret.expose()).collect();
    assert_eq!(secrets, ["me\"", "me\\\"", "pass{{word}}"]);
    let message = "variable \"b\": it holds a {{ that begins no valid action";
    assert_eq!(loaded.messages(), [message]);
}

#[test]
fn each_build_gets_its_own_steps() {
    let template = json!({
        "_comment": "x", "description": "y", "min_packer_version": "1.4",
        "variables": {"os": "debian"},
        "builders": [
            {"type": "googlecompute", "name": "{{user `os`}}"},
            {"type": "googlecompute"},
            {"type": "docker", "image": "{{nonsense}}"},
        ],
        "provisioners": [
            {"type": "file", "only": ["{{user `os`}}"]},
            {"type": "shell", "a": "{{build_name}}", "b": 1, "override": {"googlecompute": {"b": 2}}},
            {"type": "other", "a": "{{nonsense}}", "only": ["docker"]},
        ],
        "error-cleanup-provisioner": {"type": "shell", "except": ["googlecompute"]},
        "post-processors": ["a", {"type": "b", "except": ["googlecompute"]},
            ["c", {"type": "d", "name": "upload"}, "e"]],
    });
    let Loaded {
        builds, problems, ..
    } = Case::default().load(&template);
    assert!(problems.is_empty(), "{problems}");
    let names: Vec<_> = builds.iter().map(|build| &build.name).collect();
    assert_eq!(names, ["debian", "googlecompute", "docker"]);
    assert_eq!(kinds(&builds[0].provisioners), ["file", "shell"]);
    let shell = |build: &BuildDescription| settings(&build.provisioners.last().unwrap().block);
    assert_eq!(shell(&builds[0]), json!({"a": "debian", "b": 1}));
    assert_eq!(shell(&builds[1]), json!({"a": "googlecompute", "b": 2}));
    assert!(builds[0].error_cleanup.is_some() && builds[1].error_cleanup.is_none());
    let sequences: Vec<_> = builds[0].post_processors.iter().map(|s| kinds(s)).collect();
    assert_eq!(sequences, [vec!["a"], vec!["b"], vec!["c", "d", "e"]]);

    let case = Case {
        only: &["goo*"],
        except: &["upload", "a"],
        ..Case::default()
    };
    let builds = case.load(&template).builds;
    assert_eq!((builds.len(), builds[0].post_processors.len()), (1, 1));
    assert_eq!(kinds(&builds[0].post_processors[0]), ["c"]);
}

#[test]
fn names_need_be_unique_only_among_the_selected_builds() {
    let template = json!({"builders": [{"type": "a"}, {"type": "a"}, {"type": "googlecompute"}]});
    let loaded = Case::default().load(&template);
    assert!(loaded.messages()[0].starts_with("two builders are named \"a\""));
    let case = Case {
        except: &["a"],
        ..Case::default()
    };
    assert!(case.load(&template).problems.is_empty());
}

#[test]
fn a_step_that_asks_for_the_builds_facts_is_late() {
    let loaded = Case::default().load(json!({
        "variables": {"from": "{{.SourceImageName}}"},
        "builders": [{"type": "googlecompute"}],
        "provisioners": [
            {"type": "shell", "a": "{{.Path}}", "b": ["{{user `from`}}"],
             "c": "{{build `ID` | printf `%s/%s` build_name | upper}}"},
            {"type": "ansible", "inventory_file_template": "{{ .Host }}"},
        ],
    }));
    let [shell, ansible] = &loaded.builds[0].provisioners[..] else {
        unreachable!()
    };
    assert!(ansible.late.is_none());
    let early = json!({"a": "{{.Path}}", "b": ["<unknown>"], "c": "<unknown>"});
    assert_eq!(settings(&shell.block), early);

    let late = shell.late.as_ref().unwrap();
    let facts = [("ID", "vm"), ("SourceImageName", "debian")];
    let facts = facts.map(|(name, fact)| (name.into(), fact.into())).into();
    let mut problems = Diagnostics::new();
    let expected = json!({"a": "{{.Path}}", "b": ["debian"], "c": "GOOGLECOMPUTE/VM"});
    assert_eq!(settings(&late.evaluate(&facts, &mut problems)), expected);
    late.evaluate(&BuildFacts::new(), &mut problems);
    assert_eq!(problems.len(), 2);
}

#[test]
fn all_mistakes_come_in_one_pass_with_their_lines() {
    let loaded = Case::default().load(
        r#"{"provisoners": [],
        "min_packer_version": "2.0",
        "push": {},
        "builders": [{"type": "googlecompute", "name": "base", "tags": [
            "{{timestmap}}",
            "{{env `WHO`}}"]},
            {"name": "typeless"}],
        "provisioners": [{"type": "shell", "only": ["bsae"]},
            {"type": "shell", "a": 1, "a": 2},
            {"type": "shell", "a": "{{build `Hots`}}"},
            "shell"]}"#,
    );
    let expected = [
        "did you mean \"provisioners\"?",
        "is newer than",
        "push has no effect",
        "tags: there is no function \"timestmap\"; did you mean \"timestamp\"?",
        "env: it is not available outside the value of a variable",
        "a builder needs a \"type\"",
        "only: there is no builder \"bsae\"; did you mean \"base\"?",
        "the key \"a\" is given twice",
        "did you mean \"Host\"?",
        "a provisioner must be an object, not a string",
    ];
    let mut problems: Vec<_> = loaded.problems.iter().collect();
    problems.sort_by_key(|problem| problem.line());
    let lines: Vec<_> = problems.iter().filter_map(|p| p.line()).collect();
    assert_eq!(lines, [1, 2, 3, 5, 6, 7, 8, 9, 10, 11]);
    for (problem, expected) in problems.iter().zip(expected) {
        assert!(problem.message().contains(expected), "{problem}");
    }
}

#[test]
fn a_template_that_expands_or_nests_without_end_is_refused_once() {
    let refuses = |length: usize, link: &str, message: &str| {
        let name = |at: usize| format!("v{at:03}");
        let link = |at| (name(at), link.replace("NEXT", &name(at + 1)));
        let last = (name(length), "x".repeat(1000));
        let variables = (0..length).map(link).chain([last]).collect();
        let loaded = Case::default().fill(variables, "{{user `v000`}}");
        assert!(matches!(loaded.messages()[..], [only] if only.contains(message)));
    };
    // The stack that loading has.
    let thread = std::thread::Builder::new().stack_size(64 << 20);
    let thread = thread.spawn(move || {
        refuses(60, "{{user `NEXT`}}{{user `NEXT`}}", "expands");
        let deepest = format!("{{{{user `NEXT`{}}}}}", "|lower".repeat(100));
        refuses(150, &deepest, "wait for each other");
    });
    thread.unwrap().join().unwrap();
}

#[test]
fn a_legacy_template_is_known_by_its_builders() {
    let is_legacy = |text| is_legacy(&SourceFile::new("a.pkr.json", text));
    assert!(is_legacy(r#"{"builders": []}"#) && is_legacy(r#"{"builders": [],}"#));
    assert!(!is_legacy(r#"{"locals": {"builders": 1}}"#) && !is_legacy(r#"a = "builders""#));
}
