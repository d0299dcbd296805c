use super::*;

fn host() -> Host {
    let mut host = Host::new("/here".into(), Default::default(), None);
    host.started = "2024-03-05T17:08:09Z".parse().unwrap();
    host
}

fn strictly(text: &str) -> Result<String, Fault> {
    let host = host();
    let scope = Scope {
        is_strict: true,
        ..Scope::new(&host)
    };
    scope.fill(text)
}

/// Each with what `packer console` prints for it.
const ANSWERS: &[(&str, &str)] = &[
    ("a } { b }}", "a } { b }}"),
    ("a  {{- 1 -}}  b {{-3}}", "a1b -3"),
    ("a {{/* }} */}}b {{- /* c */ -}} c", "a bc"),
    (r#"{{"\x41\101\u00e9\"\\"}}"#, "AAé\"\\"),
    (
        "{{0x1f}} {{010}} {{1_000}} {{1.50}} {{true}}",
        "31 8 1000 1.5 true",
    ),
    ("{{`Ab` | lower | printf `%s-%s` (upper `c`)}}", "C-ab"),
    ("{{if eq 1 2 1}}a{{else}}b{{end}}", "a"),
    ("{{if ``}}a{{else if ne `x` `y`}}b{{else}}c{{end}}", "b"),
    ("{{if 0}}{{if 1}}a{{else}}b{{end}}{{else}}c{{end}}", "c"),
    ("{{if false}}{{split `a` `-` 9}}{{end}}.", "."),
    ("{{if 1 -}} a {{- else -}} b {{- end}}.", "a."),
    (
        "{{or `` `b` (split `a` `-` 9)}} {{and 1 0 2}} {{not ``}}",
        "b 0 true",
    ),
    ("{{lt 1 2}} {{ge `a` `b`}}", "true false"),
    (
        "{{len `é`}} {{index `abc` 1}} {{slice `abcd` 1 3}}",
        "2 98 bc",
    ),
    ("{{print 1 2 `a` 3}}", "1 2a3"),
    (
        "{{printf `%3s|%-3s|%.2s|%q|%x|%%` `a` `b` `cde` `f` `hi`}}",
        "  a|b  |cd|\"f\"|6869|%",
    ),
    (
        "{{printf `%04d|%+d|%X|%.1f|%v|%t` -3 4 255 1.26 1.5 true}}",
        "-003|+4|FF|1.3|1.5|true",
    ),
    (
        "{{split `a-b` `-` 1}}{{split `` `-` 0}}{{split `xy` `` 1}}",
        "by",
    ),
    (
        "{{replace `a` `b` 1 `aaa`}} {{replace `a` `b` -1 `aa`}}",
        "baa bb",
    ),
    ("{{`aaa` | replace_all `a` `c`}}", "ccc"),
];

#[test]
fn actions_give_what_packer_gives() {
    for (text, expected) in ANSWERS {
        assert_eq!(strictly(text).as_deref(), Ok(*expected), "{text}");
    }
    for (text, expected) in [
        (
            "{{timestamp}} {{isotime}}",
            "1709658489 2024-03-05T17:08:09Z",
        ),
        ("{{isotime `060102`}} {{strftime `%H%M`}}", "240305 1708"),
        ("{{`V1.2_é` | clean_resource_name}}", "v1-2---"),
        (r#"{{"{{"}}x{{`}}`}}"#, "{{x}}"),
        ("{{pwd}} {{len uuid}}", "/here 36"),
    ] {
        assert_eq!(strictly(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn fields_are_left_for_their_step() {
    for (text, expected) in [
        (
            "{{ .Vars }} {{lower `A`}} {{.Path}}",
            "{{ .Vars }} a {{.Path}}",
        ),
        ("a {{- .Path -}} b", "a{{.Path}}b"),
        (
            "{{if .A}}{{len `x`}}{{else}}b{{end}}",
            "{{if .A}}1{{else}}b{{end}}",
        ),
        ("{{if 0}}a{{else if .B}}b{{end}}", "{{if .B}}b{{end}}"),
    ] {
        assert_eq!(strictly(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn a_faulty_action_is_explained() {
    for (text, message) in [
        ("{{timestamp", "a {{ lacks its }}"),
        ("{{lower `a}}", "closing `"),
        ("{{}}", "unexpected '}'"),
        ("{{if 1}}a", "lacks its {{end}}"),
        ("{{end}}", "follows no {{if}}"),
        ("{{lower}}", "arguments of lower must be 1; it is 0"),
        ("{{lower 1}}", "argument 1 must be a string"),
        ("{{eq 1 `1`}}", "argument 2 must be a whole number"),
        ("{{split `a-b` `-` 2}}", "no part 2 among 2"),
        ("{{printf `%d` `x`}}", "%d cannot write a string"),
        ("{{printf `%99999999d` 1}}", "a width must be"),
        ("{{range .}}{{end}}", "\"range\" of Go's template language"),
        ("{{consul_key `a`}}", "consul_key: it calls another vendor"),
        (&format!("{{{{{}", "(".repeat(100_000)), "nested more than"),
        (
            &format!("{{{{``{}}}}}", "|lower".repeat(999)),
            "nested more",
        ),
    ] {
        let fault = strictly(text).unwrap_err();
        assert!(fault.message.contains(message), "{}", fault.message);
    }
}

#[test]
fn in_hcl_what_is_meant_for_other_programs_stays() {
    let host = host();
    let fill = |text: &str| fill_in(text, &host, "base", "googlecompute");
    for foreign in [
        "docker inspect -f '{{json .}} {{ .State.Status }}'",
        "{{range .Mounts}} {{- .Source | lower }} {{else}}{{end}}",
        "{{ item.name | default('x') }} {{ user }} {{- x -}} ",
        "{{ build `ID` }} ${{ matrix.os }} {{{ {{",
    ] {
        let filled = fill(&format!("{{{{build_name}}}} {foreign}"));
        assert_eq!(filled, Ok(format!("base {foreign}")));
    }
    assert_eq!(fill("{{{timestamp}}}").unwrap(), "{1709658489}");
    assert!(fill("{{user `a`}}").unwrap_err().message.contains("var."));
    let endless = fill(&"{{- /* ".repeat(50_000)).unwrap_err();
    assert_eq!(endless.code, gcp_types::DiagnosticCode::Limit);
}
