use std::time::Duration;

use futures_util::future::try_join_all;
use gcp_comm::{Command, CommunicatorExt, ErrorKind, Exit, Streams};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::support::{Server, assert_fails, breaking_after, content, sh};

pub(crate) async fn exit_codes_and_signals_are_told_apart(server: &Server) {
    let guest = server.connect().await;
    for (line, exit) in [
        ("true", Exit::Code(0)),
        ("exit 3", Exit::Code(3)),
        ("no-such-program", Exit::Code(127)),
        ("exit 255", Exit::Code(255)),
        ("kill -TERM $$", Exit::Signal("TERM".into())),
        ("kill -KILL $$", Exit::Signal("KILL".into())),
    ] {
        let output = guest.output(&Command::raw(line)).await.unwrap();
        assert_eq!(output.exit(), &exit, "{line}");
    }
}

pub(crate) async fn the_two_streams_stay_apart_and_stay_bytes(server: &Server) {
    let command = Command::raw(r"printf 'a\377\r\n\0'; printf 'b\376' >&2");
    let output = server.connect().await.output(&command).await.unwrap();
    assert_eq!(output.stdout(), b"a\xff\r\n\0");
    assert_eq!(output.stderr(), b"b\xfe");
}

pub(crate) async fn arguments_and_variables_arrive_unchanged(server: &Server) {
    let guest = server.connect().await;
    for text in [
        "",
        "a  b",
        "it's",
        "\"$HOME\" `id` $(id)",
        "*",
        "~",
        "a\nb\\",
        "é;&|<>#",
    ] {
        let command = Command::new("printf").args(["[%s]", text]);
        assert_eq!(guest.run(&command).await.unwrap(), format!("[{text}]"));
        let command = Command::raw("true; printenv TEXT").env("TEXT", text);
        assert_eq!(guest.run(&command).await.unwrap(), format!("{text}\n"));
    }
}

pub(crate) async fn a_failed_run_quotes_the_end_of_stderr(server: &Server) {
    let command = Command::new("sh").args(["-c", "seq 9999 >&2; echo no disk >&2; exit 4"]);
    let result = server.connect().await.run(&command).await;
    let error = assert_fails(result, ErrorKind::CommandFailed, "9999\nno disk");
    assert!(error.message().starts_with("`sh` ended with exit code 4: "));
    assert!(error.message().len() < 2100);
}

pub(crate) async fn more_than_a_window_flows_in_and_out_at_once(server: &Server) {
    let (input, mut output) = (content(10 << 20), Vec::new());
    let streams = Streams::new().stdin(&input[..]).stdout(&mut output);
    let guest = server.connect().await;
    let exit = guest.execute(&Command::new("cat"), streams).await;
    assert!(exit.unwrap().success());
    assert!(output == input);
}

pub(crate) async fn output_arrives_while_the_command_runs(server: &Server) {
    let guest = server.connect().await;
    let (ours, theirs) = tokio::io::duplex(64);
    let (stdin, stdout) = tokio::io::split(theirs);
    let command = Command::raw(r#"echo ready; read code; exit "$code""#);
    let run = guest.execute(&command, Streams::new().stdin(stdin).stdout(stdout));
    let mut ours = BufReader::new(ours);
    let answer = async {
        ours.read_line(&mut String::new()).await.unwrap();
        ours.write_all(b"7\n").await.unwrap();
    };
    assert_eq!(tokio::join!(run, answer).0.unwrap(), Exit::Code(7));
}

pub(crate) async fn a_command_may_leave_its_input_unread(server: &Server) {
    let guest = server.connect().await;
    let streams = Streams::new().stdin(tokio::io::repeat(b'x'));
    let exit = guest.execute(&Command::raw("head -c 1"), streams).await;
    assert!(exit.unwrap().success());
    assert_eq!(sh(&*guest, "echo next").await, "next");
}

pub(crate) async fn broken_input_is_never_passed_off_as_complete(server: &Server) {
    let guest = server.connect().await;
    let streams = Streams::new().stdin(breaking_after(b"half"));
    let result = guest.execute(&Command::new("cat"), streams).await;
    assert_fails(
        result,
        ErrorKind::Io,
        "cannot read its input: the source broke",
    );
}

pub(crate) async fn a_slow_reader_holds_the_command_back(server: &Server) {
    const LENGTH: u64 = 64 << 20;
    let (watcher, folder) = server.connect_with_folder().await;
    let guest = server.connect().await;
    let (mut ours, stdout) = tokio::io::duplex(64 << 10);
    let command = Command::raw(format!("head -c {LENGTH} /dev/zero; touch {folder}/done"));
    let run = guest.execute(&command, Streams::new().stdout(stdout));
    let read_late = async {
        ours.read_u8().await.unwrap();
        assert_eq!(sh(&*watcher, &format!("sleep 1; ls {folder}")).await, "");
        1 + tokio::io::copy(&mut ours, &mut tokio::io::sink())
            .await
            .unwrap()
    };
    let (exit, length) = tokio::join!(run, read_late);
    assert_eq!((exit.unwrap(), length), (Exit::Code(0), LENGTH));
}

pub(crate) async fn endless_output_is_not_collected_without_end(server: &Server) {
    let guest = server.connect().await;
    let result = guest.output(&Command::new("yes")).await;
    assert_fails(result, ErrorKind::Io, "over 16 MiB");
    assert_eq!(sh(&*guest, "echo next").await, "next");
}

pub(crate) async fn commands_run_side_by_side_and_free_their_channels(server: &Server) {
    let guest = server.connect().await;
    let commands = ["a", "b", "c", "d"].map(|word| Command::new("printf").arg(word));
    for _ in 0..5 {
        let outputs = try_join_all(commands.iter().map(|command| guest.run(command))).await;
        assert_eq!(outputs.unwrap(), ["a", "b", "c", "d"]);
    }
}

pub(crate) async fn dropping_a_run_kills_the_command(server: &Server) {
    let guest = server.connect().await;
    let (ours, stdout) = tokio::io::duplex(64);
    let (mut ours, mut pid) = (BufReader::new(ours), String::new());
    let command = Command::raw("echo $$; exec sleep 600");
    tokio::select! {
        exit = guest.execute(&command, Streams::new().stdout(stdout)) => panic!("{exit:?}"),
        _ = ours.read_line(&mut pid) => {}
    }
    guest.close().await;

    let watcher = server.connect().await;
    let is_alive = Command::new("kill").args(["-0", pid.trim()]);
    while watcher.output(&is_alive).await.unwrap().exit().success() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
