//! Formats, encodings, folders and limits.

use std::fs;

use gke_nodepool::DiagnosticCode::{InvalidValue, Limit, MissingFile, MissingValue, Syntax};
use gke_nodepool::DiagnosticCode::{UnknownField, Unsupported};
use gke_nodepool::NodePools;
use gke_nodepool::manifest::{Manifest, Manifests};
use serde_json::json;

use super::{WEB, errors, load, refused, spec, with_metadata};

fn names(manifests: &Manifests) -> Vec<String> {
    let specs = manifests.specs();
    specs.iter().map(|s| s.id().name().to_string()).collect()
}

#[test]
fn a_file_as_editors_save_it_reads_like_a_clean_one() {
    let marked = format!("\u{feff}{}", WEB.replace('\n', "\r\n"));
    let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let framed = format!("# licence\n---\n---\n{marked}...\n---\n# the end");
    for bytes in [marked.as_bytes(), &little, &big, framed.as_bytes()] {
        assert_eq!(spec(bytes), spec(WEB));
    }
    let unmarked = load(&little[2..]).unwrap_err().to_string();
    assert!(unmarked.contains("UTF-16"), "{unmarked}");
    refused(
        marked.replace("e2-medium", "[]"),
        10,
        InvalidValue,
        "machineType",
    );
}

#[test]
fn json_reads_like_yaml_and_has_lines_too() {
    let object = Manifest::from(spec(WEB)).to_json();
    let tabbed = format!("{object:#}").replace("  ", "\t");
    assert_eq!(spec(object.to_string()), spec(WEB));
    assert_eq!(spec(&tabbed), spec(WEB));
    assert_eq!(spec(json!([object]).to_string()), spec(WEB));

    let line = tabbed
        .lines()
        .position(|l| l.contains("machineType"))
        .unwrap() as u64
        + 1;
    refused(
        tabbed.replace("machineType", "machinType"),
        line,
        UnknownField,
        "machineType",
    );
}

#[test]
fn documents_and_lists_give_their_pools_in_order() {
    let item = |name: &str| format!("- {}\n", WEB.replace("web", name).replace('\n', "\n  "));
    let list = format!(
        "apiVersion: v1\nkind: List\nitems:\n{}{}",
        item("b"),
        item("a")
    );
    let text = format!("{list}---\nkind: ConfigMap\ndata: {{a: '{{{{ b }}}}'}}\n---\n{WEB}");
    let manifests = load(text).unwrap();
    assert_eq!(names(&manifests), ["b", "a", "web"]);
    assert_eq!(manifests.pools()[1].line(), Some(15));
    assert!(manifests.warnings().is_empty());
    refused(
        list.replacen("us-central1-a", "x", 1),
        9,
        InvalidValue,
        "spec.location",
    );
}

#[test]
fn a_mappings_own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let text = format!(
        "{WEB}    resourceLabels: &a {{x: a, y: a}}\n    metadata: &b {{y: b, z: b}}\n    \
         labels:\n      x: own\n      <<: [*a, *b]\n"
    );
    let labels = &spec(text).as_json()["config"]["labels"].clone();
    assert_eq!(labels, &json!({"x": "own", "y": "a", "z": "b"}));
    refused(format!("{WEB}    <<: text\n"), 11, Syntax, "merge key");
}

#[test]
fn text_keeps_its_spelling_and_booleans_take_kubectls() {
    let text = format!(
        "{WEB}    spot: yes\n    labels: {{a: no, b: 1.30, c: 010, d: True, e: !!str 1, 5: 1e3}}\n"
    );
    let config = spec(text).as_json()["config"].clone();
    assert_eq!(config["spot"], true);
    assert_eq!(
        config["labels"],
        json!({"a": "no", "b": "1.30", "c": "010", "d": "True", "e": "1", "5": "1e3"})
    );
}

#[test]
fn a_duplicate_key_names_both_lines() {
    let text = format!("{WEB}    machineType: e2-small\n");
    let words =
        "spec.nodeConfig.machineType: duplicate key: \"machineType\" is also set on line 10";
    refused(text, 11, Syntax, words);
    assert!(errors(WEB.repeat(2))[0].message().contains("---"));
}

#[test]
fn mistakes_around_the_spec_are_named() {
    refused(
        with_metadata("  namspace: a"),
        5,
        UnknownField,
        "did you mean namespace?",
    );
    refused(
        format!("{WEB}nodeCount: 1\n"),
        11,
        UnknownField,
        "nodeCount",
    );
    refused(
        WEB.replace("NodePool", "Nodepool"),
        2,
        InvalidValue,
        "ContainerNodePool?",
    );
    refused(
        WEB.replace("kind", "Kind"),
        2,
        UnknownField,
        "did you mean kind?",
    );
    refused(WEB.replace("v1beta1", "v1"), 1, InvalidValue, "/v1beta1");
    refused(WEB.replace("web", "!Ref web"), 4, Unsupported, "!Ref");
    refused(WEB.replace("  location", "\tlocation"), 6, Syntax, "tab");
    refused("just some text", 1, Syntax, "not a Kubernetes object");
}

#[test]
fn every_files_problems_come_in_one_pass() {
    let problems = Manifests::builder()
        .project("demo-project")
        .path("no/such/file.yaml")
        .text("a.yaml", "a: [")
        .text(
            "b.yaml",
            format!("{WEB}    labels:\n      a.io/b.c: '!'\n    spott: true\nextra: 1"),
        )
        .load()
        .unwrap_err();
    let places: Vec<_> = problems
        .iter()
        .map(|p| (p.file().unwrap().to_str().unwrap(), p.line(), p.code()))
        .collect();
    let expected = [
        ("no/such/file.yaml", None, MissingFile),
        ("a.yaml", Some(1), Syntax),
        ("b.yaml", Some(12), InvalidValue),
        ("b.yaml", Some(13), UnknownField),
        ("b.yaml", Some(14), UnknownField),
    ];
    assert_eq!(places, expected, "{problems}");
}

#[test]
fn what_a_paste_brings_along_is_named() {
    refused(format!("```yaml\n{WEB}```\n"), 1, Syntax, "Markdown fence");
    refused(
        WEB.replacen(": ", ":\u{a0}", 1),
        1,
        Syntax,
        "no-break space",
    );
    refused(
        "// pools\n{\n  \"kind\": \"List\"\n}",
        1,
        Syntax,
        "starts with #",
    );
}

#[test]
fn files_without_a_pool_are_an_error() {
    assert!(errors("")[0].to_string().starts_with("pool.yaml: found no"));
    assert_eq!(errors("")[0].code(), MissingValue);
    assert!(errors("kind: Secret")[0].message().ends_with("only Secret"));
}

#[test]
fn two_manifests_for_one_pool_are_refused() {
    let other = WEB.replace("web", "other") + "  resourceID: web\n";
    refused(
        format!("{WEB}---\n{other}"),
        15,
        InvalidValue,
        "manifest at pool.yaml:4",
    );
}

#[test]
fn a_folder_is_read_by_name_at_any_depth_and_each_file_once() {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: &str, text: &str| {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    write("b.YML", &WEB.replace("web", "b"));
    write("a/deep/a.yaml", &WEB.replace("web", "a"));
    write(".git/c.yaml", "[");
    write("README.md", "[");
    write("settings.json", "{}");
    write("kustomization.yaml", "resources: [b.YML]");
    #[cfg(unix)]
    std::os::unix::fs::symlink(folder.path(), folder.path().join("a/loop")).unwrap();

    let load = || {
        let paths = [folder.path().to_owned(), folder.path().join("b.YML")];
        Manifests::builder()
            .project("demo-project")
            .paths(paths)
            .load()
    };
    let manifests = load().unwrap();
    assert_eq!(names(&manifests), ["a", "b"]);
    assert!(manifests.pools()[1].file().unwrap().ends_with("b.YML"));
    assert!(
        manifests
            .warnings()
            .to_string()
            .contains("settings.json:1: warning: skipped")
    );

    write("kustomization.yaml", "resources: [b.YML]\nnamePrefix: dev-");
    assert!(load().unwrap_err().to_string().contains("kustomize build"));
}

#[test]
fn size_depth_and_alias_expansion_are_limited() {
    assert_eq!(errors(vec![b' '; (16 << 20) + 1])[0].code(), Limit);
    refused("[".repeat(100) + &"]".repeat(100), 1, Limit, "64 deep");
    refused("[".repeat(100_000), 1, Limit, "64 deep");
    refused("a: &a [*a]", 1, Syntax, "contains it");

    let chain = |copies: usize| {
        let level =
            |n: usize| format!("k{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(copies));
        "k0: &a0 x\n".to_owned() + &(1..100).map(level).collect::<String>()
    };
    refused(chain(10), 7, Limit, "16 MiB");
    refused(chain(1), 65, Limit, "64 deep");
}

#[test]
fn a_file_on_disk_may_have_16_mib_and_no_more() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let load_of = |size: usize| {
        fs::write(&file, format!("{WEB}#{}", "x".repeat(size - WEB.len() - 1))).unwrap();
        let manifests = Manifests::builder().project("demo-project");
        manifests.path(file.path()).load()
    };
    assert_eq!(load_of(16 << 20).unwrap().specs(), [spec(WEB)]);
    let problems = load_of((16 << 20) + 1).unwrap_err();
    assert_eq!(Vec::from_iter(problems.iter().map(|it| it.code())), [Limit]);
}

#[test]
fn a_value_may_lie_64_deep_and_no_more() {
    let nested = |depth: usize| {
        let lists = depth - 1;
        format!("{WEB}status: {}x{}", "[".repeat(lists), "]".repeat(lists))
    };
    assert_eq!(spec(nested(64)), spec(WEB));
    refused(nested(65), 11, Limit, "64 deep");
}

#[tokio::test]
async fn an_exported_pool_loads_and_plans_no_change() {
    let emulator = gcp_emulator::Emulator::start().await.unwrap();
    let pools = NodePools::new(&emulator.cloud());
    let wanted = spec(format!("{WEB}    labels: {{'on': 'no'}}\n  nodeCount: 2\n"));
    let plan = pools.plan(&wanted).await.unwrap();
    pools.apply(plan, Default::default()).await.unwrap();

    let yaml = pools.export(wanted.id()).await.unwrap().to_yaml();
    assert!(yaml.contains("\"on\": \"no\""), "{yaml}");
    let exported = Manifests::builder().text("export", yaml).load().unwrap();
    assert!(exported.warnings().is_empty(), "{}", exported.warnings());
    assert!(pools.plan(&exported.specs()[0]).await.unwrap().is_empty());
}
