use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::{
    Subject, breaking_source, content, local_failure, require, require_equal, require_failure,
};
use crate::{CommunicatorExt, ErrorKind, Exit, Result, Streams};

const AWKWARD_TEXTS: [&str; 6] = [
    "a  b",
    "it's",
    r#""$HOME" `id` $(id) %PATH%"#,
    "*",
    "a\nb\\",
    "é;&|<>#",
];

pub(super) async fn exit_codes_are_data(subject: &Subject<'_>) -> Result<()> {
    for code in [0, 1, 127, 255] {
        let output = subject.guest.output(&subject.shell.exit_with(code)).await?;
        require_equal("the exit", output.exit(), &Exit::Code(code))?;
    }
    Ok(())
}

pub(super) async fn the_two_streams_stay_apart(subject: &Subject<'_>) -> Result<()> {
    let output = subject.guest.output(&subject.shell.write_to_both()).await?;
    let streams = [output.stdout(), output.stderr()].map(String::from_utf8_lossy);
    require_equal("stdout and stderr", streams, ["out".into(), "err".into()])
}

pub(super) async fn arguments_arrive_unchanged(subject: &Subject<'_>) -> Result<()> {
    for text in AWKWARD_TEXTS {
        let printed = subject.guest.run(&subject.shell.print(text)).await?;
        require_equal("the argument", printed, format!("{text}\n"))?;
    }
    Ok(())
}

pub(super) async fn variables_arrive_unchanged(subject: &Subject<'_>) -> Result<()> {
    for text in AWKWARD_TEXTS {
        let command = subject.shell.print_variable("TEXT").env("TEXT", text);
        require_equal(
            "the variable",
            subject.guest.run(&command).await?,
            format!("{text}\n"),
        )?;
    }
    Ok(())
}

/// More than any buffer on the way holds, so that writing all before reading would hang.
pub(super) async fn bytes_flow_in_and_out_at_once(subject: &Subject<'_>) -> Result<()> {
    let (input, mut output) = (content(6 << 20), Vec::new());
    let streams = Streams::new().stdin(input.as_slice()).stdout(&mut output);
    let exit = subject
        .guest
        .execute(&subject.shell.copy_input(), streams)
        .await?;
    require_equal("the exit", exit, Exit::Code(0))?;
    require(output == input, "the output differs from the input")
}

pub(super) async fn output_arrives_while_the_command_runs(subject: &Subject<'_>) -> Result<()> {
    let (ours, theirs) = tokio::io::duplex(64);
    let (stdin, stdout) = tokio::io::split(theirs);
    let command = subject.shell.ask_for_exit_code();
    let run = subject
        .guest
        .execute(&command, Streams::new().stdin(stdin).stdout(stdout));
    let mut ours = BufReader::new(ours);
    let answer = async {
        ours.read_line(&mut String::new())
            .await
            .map_err(local_failure)?;
        ours.write_all(b"7\n").await.map_err(local_failure)
    };
    let (exit, ()) = tokio::try_join!(run, answer)?;
    require_equal("the exit", exit, Exit::Code(7))
}

pub(super) async fn broken_input_is_an_error(subject: &Subject<'_>) -> Result<()> {
    let streams = Streams::new().stdin(breaking_source());
    let result = subject
        .guest
        .execute(&subject.shell.copy_input(), streams)
        .await;
    require_failure("a command whose input broke", result, ErrorKind::Io)
}

pub(super) async fn a_time_limit_ends_the_command(subject: &Subject<'_>) -> Result<()> {
    let slow = subject.shell.sleep(20).timeout(Duration::from_millis(200));
    let result = subject.guest.output(&slow).await;
    require_failure("a command over its time limit", result, ErrorKind::Timeout)
}

pub(super) async fn commands_run_side_by_side(subject: &Subject<'_>) -> Result<()> {
    let commands = ["a", "b", "c", "d"].map(|word| subject.shell.print(word));
    let outputs = try_join_all(commands.iter().map(|command| subject.guest.run(command))).await?;
    require_equal("the output", outputs.concat().as_str(), "a\nb\nc\nd\n")
}

/// Running without the terminal that was asked for is the one wrong answer.
pub(super) async fn a_terminal_is_granted_or_refused(subject: &Subject<'_>) -> Result<()> {
    let probe = |wanted| subject.shell.succeed_on_a_terminal().pty(wanted);
    let without = subject.guest.output(&probe(false)).await?;
    require(!without.exit().success(), "`pty(false)` ran on a terminal")?;
    match subject.guest.output(&probe(true)).await {
        Ok(with) => require(with.exit().success(), "`pty(true)` ran without a terminal"),
        Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Permission) => {
            Ok(())
        }
        Err(error) => Err(error),
    }
}
