//! Runs a command on a machine over SSH, or moves a file or a folder to or from it.
//!
//!     cargo run --example remote -- --host 10.0.0.2 --user admin --key ~/.ssh/id_ed25519 run uptime
#![allow(clippy::print_stderr)]

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use gcp_comm::{
    Command, Communicator, CommunicatorExt, Connector, Error, ErrorKind, Exit, HostKeys, Login,
    PrivateKey, Progress, Result, Ssh, Streams, Target, TransferMethod,
};
use indicatif::{ProgressBar, ProgressFinish};
use tokio::io::{stderr, stdin, stdout};

#[derive(Parser)]
struct Arguments {
    #[arg(long)]
    host: String,
    #[arg(long, default_value_t = 22)]
    port: u16,
    #[arg(long)]
    user: String,
    /// The private key's file.
    #[arg(long)]
    key: PathBuf,
    /// The file that has the host's key.
    #[arg(long, default_value = "~/.ssh/known_hosts")]
    known_hosts: PathBuf,
    /// The default is the fastest way that the host has.
    #[arg(long, value_parser = ["scp", "sftp"])]
    transfer: Option<String>,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Hands a line to the host's shell, and exits with its code.
    Run {
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
    /// A folder that ends with a slash gives its contents; one that does not goes in whole.
    Upload {
        source: PathBuf,
        destination: String,
    },
    /// The same in the other direction.
    Download {
        source: String,
        destination: PathBuf,
    },
}

fn main() -> std::io::Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(run(Arguments::parse()));
    // A read of stdin cannot be cancelled, so the runtime must not wait for it.
    runtime.shutdown_background();
    Ok(outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    }))
}

async fn run(arguments: Arguments) -> Result<ExitCode> {
    let login = Login::key(arguments.user, PrivateKey::from_file(arguments.key).await?);
    let target =
        Target::new(arguments.host, login).host_keys(HostKeys::known_hosts(arguments.known_hosts));
    let method = arguments.transfer.map(|name| match name.as_str() {
        "scp" => TransferMethod::Scp,
        _ => TransferMethod::Sftp,
    });
    let ssh = Ssh::builder()
        .port(arguments.port)
        .maybe_transfer(method)
        .build();
    let guest = ssh.connect(&target).await?;

    // Dropping the work kills the remote command, or removes a half-done download.
    let outcome = tokio::select! {
        outcome = act(&*guest, arguments.action) => outcome,
        _ = tokio::signal::ctrl_c() => Err(Error::new(ErrorKind::Cancelled, "cancelled")),
    };
    guest.close().await;
    outcome
}

async fn act(guest: &dyn Communicator, action: Action) -> Result<ExitCode> {
    let (progress, mut events) = Progress::channel();
    let show_progress = async {
        let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
        while let Some(event) = events.next_event().await {
            bar.set_length(event.total_bytes().unwrap_or(event.bytes()));
            bar.set_position(event.bytes());
        }
    };
    let moved = match action {
        Action::Run { command } => return execute(guest, command.join(" ")).await,
        Action::Upload {
            source,
            destination,
        } => {
            tokio::join!(
                guest.upload_path_with(source, &destination, progress),
                show_progress
            )
            .0?
        }
        Action::Download {
            source,
            destination,
        } => {
            tokio::join!(
                guest.download_path_with(&source, destination, progress),
                show_progress
            )
            .0?
        }
    };
    eprintln!("files: {}, bytes: {}", moved.files(), moved.bytes());
    Ok(ExitCode::SUCCESS)
}

async fn execute(guest: &dyn Communicator, line: String) -> Result<ExitCode> {
    let streams = Streams::new()
        .stdin(stdin())
        .stdout(stdout())
        .stderr(stderr());
    match guest.execute(&Command::raw(line), streams).await? {
        Exit::Code(code) => Ok(u8::try_from(code).unwrap_or(u8::MAX).into()),
        other => Err(Error::new(
            ErrorKind::CommandFailed,
            format!("the command ended with {other}"),
        )),
    }
}
