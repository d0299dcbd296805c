//! Joins a session channel to the process that it asks for.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use russh::server::{Handle, Msg};
use russh::{Channel, ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Sig};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::timeout;

use super::{Server, sftp};
use crate::guest::system::{Exit, Process, Signals};

const STDERR: u32 = 1;
const PACKET_BYTES: usize = 32 * 1024;
/// How many packets of input may wait for a process before its client is slowed down.
const INPUT_BACKLOG: usize = 64;
/// russh stops the whole connection while a channel takes no input: its output, its signals and
/// the other channels too. So a full backlog holds each packet up only this long.
const INPUT_BRAKE: Duration = Duration::from_millis(5);
/// How long a command's output may stay open before its exit is reported regardless.
const LAST_OUTPUT: Duration = Duration::from_millis(500);
/// A shell's status for a command that it cannot execute.
const CANNOT_EXECUTE: u32 = 126;

pub(super) enum Program {
    Command(String),
    Sftp,
}

type Input = (Bytes, Option<OwnedSemaphorePermit>);

/// Ends when the process has ended or the client has gone, which does not end the process.
pub(super) async fn serve(
    server: Server,
    user: String,
    channel: Channel<Msg>,
    session: Handle,
    program: oneshot::Receiver<Program>,
) {
    let (incoming, outgoing) = channel.split();
    let (input, queued_input) = mpsc::unbounded_channel();
    let (signals, queued_signals) = mpsc::unbounded_channel();
    let run = async {
        let process = match program.await {
            Ok(Program::Command(line)) => server.system.spawn(&user, &line).await,
            Ok(Program::Sftp) => Ok(sftp::start(server.system.files(), &user).await),
            Err(_) => return,
        };
        let unreported = match process {
            Ok(mut process) => {
                let can_have_children = process.signals.is_some();
                // A task of its own, so that a signal sent just before a close still arrives.
                let forward = forward_signals(queued_signals, process.signals.take());
                server.tasks.spawn(forward);
                attend(
                    process,
                    can_have_children,
                    queued_input,
                    &outgoing,
                    &session,
                )
                .await
            }
            Err(error) => {
                let complaint = format!("cannot start the command: {error}\n");
                send_output(complaint.as_bytes(), outgoing.make_writer_ext(Some(STDERR))).await;
                Some(Exit::Status(CANNOT_EXECUTE))
            }
        };
        // These fail only when the client has gone, and then there is nobody to tell.
        outgoing.eof().await.ok();
        if let Some(exit) = unreported {
            report(exit, &outgoing, &session).await;
        }
        outgoing.close().await.ok();
    };
    tokio::select! {
        () = receive(incoming, input, signals) => {}
        () = run => {}
    }
}

async fn receive(
    mut incoming: ChannelReadHalf,
    input: mpsc::UnboundedSender<Input>,
    signals: mpsc::UnboundedSender<Sig>,
) {
    let backlog = Arc::new(Semaphore::new(INPUT_BACKLOG));
    let mut input = Some(input);
    while let Some(message) = incoming.wait().await {
        match (message, &input) {
            (ChannelMsg::Data { data }, Some(input)) => {
                let room = timeout(INPUT_BRAKE, Arc::clone(&backlog).acquire_owned());
                // A process that has closed its input does not want the rest.
                input
                    .send((data, room.await.ok().and_then(Result::ok)))
                    .ok();
            }
            (ChannelMsg::Signal { signal }, _) => drop(signals.send(signal)),
            (ChannelMsg::Eof, _) => input = None,
            (ChannelMsg::Close, _) => return,
            _ => {}
        }
    }
}

/// Returns the exit, unless it has been reported: as OpenSSH does, we tell of it even while a
/// background child holds the output open.
async fn attend(
    process: Process,
    can_have_children: bool,
    input: mpsc::UnboundedReceiver<Input>,
    outgoing: &ChannelWriteHalf<Msg>,
    session: &Handle,
) -> Option<Exit> {
    let inward = async {
        let _ = feed(input, process.stdin).await;
        std::future::pending().await
    };
    let output_ended = Notify::new();
    let output = async {
        tokio::join!(
            send_output(process.stdout, outgoing.make_writer()),
            send_output(process.stderr, outgoing.make_writer_ext(Some(STDERR))),
        );
        output_ended.notify_one();
    };
    let exit = async {
        let exit = process.exit.await;
        if !can_have_children || timeout(LAST_OUTPUT, output_ended.notified()).await.is_ok() {
            return Some(exit);
        }
        report(exit, outgoing, session).await;
        None
    };
    let outward = async { tokio::join!(output, exit) };
    tokio::select! {
        never = inward => never,
        ((), exit) = outward => exit,
    }
}

async fn feed(
    mut input: mpsc::UnboundedReceiver<Input>,
    mut stdin: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    while let Some((data, _room)) = input.recv().await {
        stdin.write_all(&data).await?;
    }
    stdin.shutdown().await
}

async fn forward_signals(mut signals: mpsc::UnboundedReceiver<Sig>, to: Option<Box<dyn Signals>>) {
    let Some(process) = to else { return };
    while let Some(signal) = signals.recv().await {
        match signal {
            Sig::Custom(name) => process.send(&name).await,
            named => process.send(&format!("{named:?}")).await,
        }
    }
}

/// Reads no faster than the client's window allows.
async fn send_output(mut output: impl AsyncRead + Unpin, client: impl AsyncWrite) {
    let mut client = std::pin::pin!(client);
    let mut packet = Vec::with_capacity(PACKET_BYTES);
    while let Ok(1..) = output.read_buf(&mut packet).await
        && client.write_all(&packet).await.is_ok()
    {
        packet.clear();
    }
}

async fn report(exit: Exit, outgoing: &ChannelWriteHalf<Msg>, session: &Handle) {
    match exit {
        Exit::Status(status) => outgoing.exit_status(status).await.ok(),
        Exit::Signal(name) => {
            let (signal, none) = (Sig::Custom(name.to_owned()), String::new);
            let told = session.exit_signal_request(outgoing.id(), signal, false, none(), none());
            told.await.ok()
        }
    };
}
