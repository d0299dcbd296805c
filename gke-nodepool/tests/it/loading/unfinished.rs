//! Templates, placeholders, patches and embedded pools.

use gke_nodepool::DiagnosticCode::{InvalidValue, MissingValue, Unsupported};

use super::{WEB, annotated, load, refused, spec, with_metadata};

#[test]
fn a_helm_template_is_named_wherever_its_action_stands() {
    for name in [
        "{{ .Release.Name }}",
        "{{ .Release.Name }}-pool",
        "pool-{{ .Release.Name }}",
        "\"{{ .Release.Name }}\"",
        "{{ include \"chart.name\" . | quote }}",
    ] {
        refused(WEB.replace("web", name), 4, Unsupported, "Helm template");
    }
    refused(
        format!("{{{{- if .Values.on }}}}\n{WEB}{{{{- end }}}}\n"),
        1,
        Unsupported,
        "Helm",
    );
    let labels = format!("{WEB}    labels:\n      {{{{- toYaml .Values.labels | nindent 6 }}}}\n");
    refused(labels, 12, Unsupported, "Helm template");
}

#[test]
fn a_placeholder_is_named_once() {
    for (value, placeholder, line, found) in [
        ("web", "${name}-pool", 4, "${name}"),
        ("web", "KUBEFLOW-NAME-pool", 4, "KUBEFLOW-NAME"),
        ("web", "<pool name>", 4, "<pool name>"),
        ("us-central1-a", "ZONE", 6, "ZONE"),
        ("us-central1-a", "$(ZONE)", 6, "$(ZONE)"),
        ("demo", "CLUSTER_NAME", 8, "CLUSTER_NAME"),
        ("e2-medium", "$TYPE", 10, "$TYPE"),
        (
            "e2-medium",
            "e2-medium\n    diskSizeGb: ${SIZE}",
            11,
            "${SIZE}",
        ),
        ("e2-medium", "e2-medium\n    tags: [${TAG}]", 11, "${TAG}"),
    ] {
        let words = format!("{found} is a placeholder");
        refused(WEB.replace(value, placeholder), line, InvalidValue, &words);
    }
    refused(
        with_metadata("  namespace: PROJECT_ID"),
        5,
        InvalidValue,
        "PROJECT_ID is a placeholder",
    );
    refused(
        annotated("project-id: ${PROJECT_ID?}"),
        6,
        InvalidValue,
        "is a placeholder",
    );
}

#[test]
fn a_kpt_setter_is_a_comment_until_its_value_is_wrong() {
    for comment in [
        "kpt-set: ${zone}",
        r#"{"$kpt-set":"zone"}"#,
        r##"{"$ref":"#/definitions/io.k8s.cli.setters.zone"}"##,
    ] {
        let located = |value| WEB.replace("us-central1-a", &format!("{value} # {comment}"));
        assert_eq!(spec(located("us-central1-a")), spec(WEB));
        refused(located("ZONE"), 6, InvalidValue, "kpt setter ${zone}");
        refused(located("example"), 6, InvalidValue, "kpt setter ${zone}");
    }
    let sample = load(annotated("project-id: project-id # kpt-set: ${project-id}")).unwrap();
    assert!(sample.warnings().to_string().contains("placeholder"));
}

#[test]
fn scripts_and_capitals_that_are_real_values_pass() {
    let text = format!(
        "{WEB}    labels: {{TIER: WEB}}\n    metadata:\n      note: 'echo ${{HOME}} {{{{ ds.id }}}}'\n"
    );
    let config = spec(text).as_json()["config"].clone();
    assert_eq!(config["metadata"]["note"], "echo ${HOME} {{ ds.id }}");
    assert_eq!(config["labels"]["TIER"], "WEB");
}

#[test]
fn a_patch_is_named() {
    let partial = WEB.replace("  clusterRef:\n    external: demo\n", "");
    refused(partial, 5, MissingValue, "looks like a patch");
    refused(
        format!("{WEB}    $patch: replace\n"),
        11,
        Unsupported,
        "is a patch",
    );
    refused(
        "- op: remove\n  path: /spec/version\n",
        1,
        Unsupported,
        "JSON patch",
    );
}

#[test]
fn a_pool_inside_another_kind_is_named_and_a_mere_mention_is_not() {
    let inner = WEB.replace('\n', "\n    ");
    let text = format!("kind: Composition\nresources:\n- base:\n    {inner}");
    refused(
        text,
        3,
        Unsupported,
        "resources[0].base: this ContainerNodePool is embedded in a Composition",
    );

    let mention = "kind: Policy\ntarget: {kind: ContainerNodePool, name: web}";
    assert_eq!(spec(format!("{WEB}---\n{mention}")), spec(WEB));
}
