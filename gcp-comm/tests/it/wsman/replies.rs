//! What goes into requests, and what is made of replies.

use gcp_comm::{Command, CommunicatorExt, ErrorKind, Exit, Output, Result, Streams};
use wiremock::ResponseTemplate;

use super::scripted::*;

async fn output_after(polls: impl IntoIterator<Item = ResponseTemplate>) -> Result<Output> {
    let replies = polls.into_iter().map(|reply| ("Receive", reply));
    let server = Scripted::start(replies.collect()).await;
    let output = server.guest.output(&Command::new("tool")).await;
    let [created, _, deleted] = server.close().await;
    assert_eq!([created, deleted], [1, 1]);
    output
}

#[tokio::test]
async fn a_poll_that_times_out_is_asked_again() {
    let (first, second) = "é".as_bytes().split_at(1);
    let polls = [
        fault(TIMED_OUT),
        received(&stream("stdout", first)),
        fault(TIMED_OUT),
        received(&(stream("stdout", second) + &stream("stdout", b"<&>"))),
        done("3"),
    ];
    let output = output_after(polls).await.unwrap();
    assert_eq!(output.stdout(), "é<&>".as_bytes());
    assert_eq!(output.exit(), &Exit::Code(3));
}

#[tokio::test]
async fn exit_codes_have_32_bits_with_or_without_a_sign() {
    for (text, code) in [
        ("3010", 3010),
        ("-1", u32::MAX),
        ("4294967295", u32::MAX),
        ("-1073741510", 0xc000_013a),
        ("3221225786", 0xc000_013a),
    ] {
        let output = output_after([done(text)]).await.unwrap();
        assert_eq!(output.exit(), &Exit::Code(code));
    }
}

#[tokio::test]
async fn clixml_errors_are_readable() {
    let pieces = [
        "#< CLIXML\r\n<Objs Version=\"1.1.0.1\"><S S=\"Err",
        "or\">no &lt;file&gt;_x000D__x000A_</S></Objs>",
    ];
    let [first, second] = pieces.map(|text| received(&stream("stderr", text.as_bytes())));
    let output = output_after([first, second, done("1")]).await.unwrap();
    assert_eq!(output.stderr(), b"no <file>\r\n");
}

#[tokio::test]
async fn a_bad_reply_is_an_error_that_says_what_is_wrong() {
    let deep = "<a>".repeat(10_000) + &"</a>".repeat(10_000);
    let entities = format!(r#"<!DOCTYPE a [<!ENTITY b "c">]>{}"#, envelope("&b;"));
    let bad_stream = r#"<r:Stream Name="stdout">*</r:Stream>"#;
    for (bad, why) in [
        (raw(200, ""), "not a SOAP envelope"),
        (raw(200, "<html>Hello</html>"), "not a SOAP envelope"),
        (raw(200, *b"\xff\xfe<"), "not UTF-8"),
        (raw(200, "<Envelope><Body>"), "malformed"),
        (raw(200, entities), "document type"),
        (raw(500, "Oops"), "HTTP 500"),
        (reply("<a></b>"), "not XML"),
        (reply("&b;"), "not XML"),
        (reply(&deep), "nested too deeply"),
        (reply(&" ".repeat(8 << 20)), "bytes"),
        (reply(""), "neither output nor a state"),
        (reply("<RelatesTo>uuid:1</RelatesTo>"), "another request"),
        (received(bad_stream), "not base64"),
        (received(&stream("other", b"a")), "not asked for"),
        (done(""), "exit code"),
        (done("4294967296"), "exit code"),
        (done("-2147483649"), "exit code"),
    ] {
        let error = output_after([bad]).await.unwrap_err();
        assert!(format!("{error:#}").contains(why), "{why}: {error:#}");
        assert!(error.outcome_is_unknown(), "{error:#}");
    }
}

#[tokio::test]
async fn special_and_non_ascii_text_is_escaped_and_no_more() {
    let server = Scripted::start(Vec::new()).await;
    let command = Command::raw("echo <é> & ]]> 😀 &amp;");
    server.guest.run(&command).await.unwrap();
    let request = &server.requests("Command")[0];
    let line = text_before("</rsp:Command>", request);
    assert_eq!(line, "echo &lt;é&gt; &amp; ]]&gt; 😀 &amp;amp;");
    assert_eq!(text_before("</w:Selector>", request), "S&amp;1");
}

#[tokio::test]
async fn what_winrm_cannot_do_is_refused_before_a_shell_is_made() {
    let server = Scripted::start(Vec::new()).await;
    for (command, kind) in [
        (Command::raw("echo \x1b"), ErrorKind::InvalidInput),
        (Command::raw("echo").pty(true), ErrorKind::Unsupported),
    ] {
        assert_eq!(server.guest.run(&command).await.unwrap_err().kind(), kind);
    }
    assert_eq!(server.close().await, [0, 0, 0]);
}

#[tokio::test]
async fn input_fills_its_envelopes() {
    let server = Scripted::start(Vec::new()).await;
    let input: Vec<u8> = (0..=250).cycle().take(1_100_000).collect();
    let streams = Streams::new().stdin(input.as_slice());
    let exit = server.guest.execute(&Command::new("tool"), streams).await;
    assert!(exit.unwrap().success());
    assert!(server.input().concat() == input);
    let sends = server.requests("Send");
    assert_eq!(sends.len(), 10);
    assert!(sends.iter().all(|send| send.len() <= 153_600));
}

#[tokio::test]
async fn input_is_sent_again_if_the_server_was_busy_but_not_if_it_was_slow() {
    let server = Scripted::start(vec![("Send", fault(TIMED_OUT)), ("Send", fault(170))]).await;
    let input: Vec<u8> = (0..=250).cycle().take(300_000).collect();
    let streams = Streams::new().stdin(input.as_slice());
    let exit = server.guest.execute(&Command::new("tool"), streams).await;
    assert!(exit.unwrap().success());
    let mut sent = server.input();
    sent.remove(1);
    assert!(sent.concat() == input);
}

#[tokio::test]
async fn a_command_may_end_without_reading_its_input() {
    let polls = [fault(TIMED_OUT), fault(TIMED_OUT), done("4")].map(|reply| ("Receive", reply));
    let replies = polls.into_iter().chain([("Send", fault(232))]);
    let server = Scripted::start(replies.collect()).await;
    let streams = Streams::new().stdin(tokio::io::repeat(0));
    let exit = server.guest.execute(&Command::new("tool"), streams).await;
    assert_eq!(exit.unwrap(), Exit::Code(4));
    assert!(server.input().len() <= 1);
}
