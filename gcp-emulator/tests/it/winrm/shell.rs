use gcp_emulator::Guest;

use super::client::{BASIC, PASSWORD, SHELL, UNENCRYPTED, USER, Vm, create, envelope, text_of};

struct Command<'a> {
    vm: &'a Vm,
    shell: String,
    id: String,
}

impl<'a> Command<'a> {
    async fn start(vm: &'a Vm, line: &str) -> Self {
        Self::start_with(vm, line, "437", "FALSE").await
    }

    async fn start_with(vm: &'a Vm, line: &str, code_page: &str, console: &str) -> Self {
        let created = vm.post(with_option(&create(), "WINRS_CODEPAGE", code_page));
        let shell = text_of(&created.await.unwrap(), "rsp:ShellId");
        let body = format!("<sh:CommandLine>{line}</sh:CommandLine>");
        let request = envelope("Command", Some(&shell), &body);
        let request = with_option(&request, "WINRS_CONSOLEMODE_STDIN", console);
        let reply = vm.post(request).await;
        let id = text_of(&reply.unwrap(), "rsp:CommandId");
        Self { vm, shell, id }
    }

    async fn post(&self, operation: &str, body: &str) -> Result<String, String> {
        self.vm
            .post(envelope(operation, Some(&self.shell), body))
            .await
    }

    async fn send(&self, attributes: &str, text: &str) -> Result<String, String> {
        let stream = format!(
            r#"<sh:Stream CommandId="{}" {attributes}>{text}</sh:Stream>"#,
            self.id
        );
        self.post("Send", &format!("<sh:Send>{stream}</sh:Send>"))
            .await
    }

    async fn receive(&self, streams: &str, timeout: &str) -> Result<String, String> {
        let body = format!(
            r#"<sh:Receive><sh:DesiredStream CommandId="{}">{streams}</sh:DesiredStream></sh:Receive>"#,
            self.id
        );
        let request = envelope("Receive", Some(&self.shell), &body);
        self.vm.post(request.replace("PT20.000S", timeout)).await
    }

    async fn signal(&self, code: &str) -> Result<String, String> {
        let code = format!("<sh:Code>{SHELL}/signal/{code}</sh:Code>");
        let body = format!(r#"<sh:Signal CommandId="{}">{code}</sh:Signal>"#, self.id);
        self.post("Signal", &body).await
    }
}

fn with_option(envelope: &str, name: &str, value: &str) -> String {
    let set = format!(r#"<m:OptionSet><m:Option Name="{name}">{value}</m:Option></m:OptionSet>"#);
    envelope.replace("</e:Header>", &format!("{set}</e:Header>"))
}

#[track_caller]
fn assert_fault(reply: Result<String, String>, part: &str) {
    let fault = reply.expect_err(part);
    assert!(fault.contains(part), "no {part} in {fault}");
}

#[tokio::test]
async fn a_command_gets_its_line_and_its_input_and_reports_its_end() {
    let vm = Vm::open().await;
    let line = "<sh:Command>tool &quot;a&#32;b&quot; &amp; <![CDATA[<ü>]]></sh:Command>\
                <sh:Arguments>c</sh:Arguments>";
    let command = Command::start(&vm, line).await;
    command.send(r#"Name="stdin""#, "YQ==").await.unwrap();
    let early = command.receive("stdout", "PT0.01S").await;
    assert_fault(early, r#"Code="2150858793""#);
    command
        .send(r#"Name="stdin" End="true""#, "Ym\nM=")
        .await
        .unwrap();
    let reply = command.receive("stdout", "PT20S").await.unwrap();
    assert_eq!(text_of(&reply, "rsp:ExitCode"), "0");
    assert_eq!(text_of(&reply, "a:RelatesTo"), "uuid:7");
    assert_fault(
        command.send(r#"Name="stdin""#, "YQ==").await,
        r#"Code="232""#,
    );

    let activity = vm.activity();
    let ran = activity.commands().last().unwrap();
    assert_eq!((ran.user(), ran.line()), (USER, r#"tool "a b" & <ü> c"#));
    assert_eq!(ran.stdin(), b"abc");
}

#[tokio::test]
async fn a_faulty_envelope_is_refused_with_the_fault_that_fits() {
    let vm = Vm::open().await;
    let option = r#"<m:OptionSet><m:Option Name="X" MustComply="true"/></m:OptionSet></e:Header>"#;
    let deep = format!("{}{}<sh:Shell>", "<a>".repeat(99), "</a>".repeat(99));
    for (right, wrong, fault) in [
        ("</e:Envelope>", "", "not well-formed"),
        ("<e:Envelope", "<!DOCTYPE a><e:Envelope", "no DTD"),
        ("<sh:Shell>", deep.as_str(), "nested too deeply"),
        ("uuid:7", "&unknown;", "not well-formed"),
        ("uuid:7", "\x1b", "control character"),
        ("xmlns:sh=", "xmlns:other=", "prefix sh is not declared"),
        ("2003/05/soap-envelope", "other", "w:SchemaValidationError"),
        ("ad:MessageID", "ad:Other", "no MessageID header"),
        ("ad:To", "m:To", "no To header"),
        ("ad:ReplyTo", "ad:Other", "no ReplyTo header"),
        ("m:MaxEnvelopeSize", "m:Other", "s:MustUnderstand"),
        ("</e:Header>", option, "w:InvalidOptions"),
        ("/cmd<", "/bash<", "a:DestinationUnreachable"),
        ("/Create<", "/Make<", "a:ActionNotSupported"),
        ("153600", "8191", "w:EncodingLimit"),
        ("PT20.000S", "20s", "not a duration"),
        (
            "stdout stderr",
            "stdout stdlog",
            "no output stream named stdlog",
        ),
        (
            "sh:InputStreams",
            "sh:WorkingDirectory",
            "w:UnsupportedFeature",
        ),
    ] {
        assert_fault(vm.post(create().replace(right, wrong)).await, fault);
    }
    vm.post(create().replace("m:OperationTimeout", "m:Optional"))
        .await
        .unwrap();
}

#[tokio::test]
async fn a_shell_answers_only_to_its_selector_and_its_owner_until_it_is_deleted() {
    let other = format!("net user other \"{PASSWORD}\" /add");
    let vm = Vm::start(Guest::Recorder, &[BASIC, UNENCRYPTED, &other]).await;
    let shell = vm.create_shell().await;
    let delete = envelope("Delete", Some(&shell), "");
    assert_fault(
        vm.post(envelope("Delete", None, "")).await,
        "w:InvalidSelectors",
    );
    assert_fault(
        vm.post(delete.replace("ShellId", "Id")).await,
        "w:InvalidSelectors",
    );
    assert_fault(vm.post_as("other", delete.clone()).await, "w:AccessDenied");
    vm.post(delete.clone()).await.unwrap();
    assert_fault(vm.post(delete).await, r#"Code="2150858843""#);
}

#[tokio::test]
async fn a_command_takes_only_known_streams_and_signals_until_it_is_terminated() {
    let vm = Vm::open().await;
    let command = Command::start(&vm, "<sh:Command>tool</sh:Command>").await;
    assert_fault(
        command.send(r#"Name="stdout""#, "YQ==").await,
        "no input stream",
    );
    assert_fault(
        command.send(r#"Name="stdin""#, "YQ==YQ==").await,
        "not base64",
    );
    assert_fault(command.signal("hang_up").await, "is not known");
    command.signal("Terminate").await.unwrap();
    assert_fault(
        command.receive("stdout", "PT20S").await,
        "no command with the id",
    );
}

#[tokio::test]
async fn an_option_that_is_not_implemented_is_refused() {
    let vm = Vm::open().await;
    let body = "<sh:CommandLine><sh:Command>tool</sh:Command></sh:CommandLine>";
    let start = envelope("Command", Some(&vm.create_shell().await), body);
    for (request, name, right, wrong) in [
        (&create(), "WINRS_CODEPAGE", "65001", "850"),
        (&create(), "WINRS_NOPROFILE", "FALSE", "TRUE"),
        (&start, "WINRS_SKIP_CMD_SHELL", "false", "TRUE"),
        (&start, "WINRS_CONSOLEMODE_STDIN", "TRUE", "YES"),
    ] {
        vm.post(with_option(request, name, right)).await.unwrap();
        let refused = vm.post(with_option(request, name, wrong)).await;
        assert_fault(refused, &format!("{name}={wrong}"));
    }
    let misplaced = with_option(&start, "WINRS_CODEPAGE", "65001");
    assert_fault(vm.post(misplaced).await, "w:InvalidOptions");
    vm.post(with_option(&start, "ADVICE", "1")).await.unwrap();
}

#[tokio::test]
async fn input_that_a_code_page_or_a_console_would_change_is_refused() {
    let vm = Vm::open().await;
    let (plain_line, e_acute, ctrl_z) = ("YQ0K", "w6k=", "Gg==");
    for (code_page, console, input, advice) in [
        ("437", "TRUE", plain_line, None),
        ("437", "FALSE", e_acute, Some("WINRS_CODEPAGE=65001")),
        ("65001", "TRUE", ctrl_z, Some("STDIN=FALSE")),
        ("65001", "FALSE", e_acute, None),
        ("65001", "FALSE", ctrl_z, None),
    ] {
        let line = "<sh:Command>tool</sh:Command>";
        let command = Command::start_with(&vm, line, code_page, console).await;
        let reply = command.send(r#"Name="stdin""#, input).await;
        match advice {
            Some(advice) => assert_fault(reply, advice),
            None => assert!(reply.unwrap().contains("SendResponse")),
        }
    }
}
