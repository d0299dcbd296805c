//! The exported suite passes SSH, and catches communicators that break the trait's promises.

use gcp_comm::conformance;
use gcp_comm::{
    Command, Communicator, Exit, Reader, Result, Streams, Transferred, Writer, async_trait,
};

use crate::emulator::start_vm;

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn ssh_conforms_on_the_emulator() {
    let server = start_vm().await;
    let (guest, folder) = server.connect_with_folder().await;
    conformance::run(&*guest, &folder)
        .await
        .into_result()
        .unwrap();
}

/// Takes every exit for success, and gives every upload one mode.
#[derive(Debug)]
struct Careless(Box<dyn Communicator>);

#[async_trait]
impl Communicator for Careless {
    async fn execute(&self, command: &Command, streams: Streams<'_>) -> Result<Exit> {
        self.0
            .execute(command, streams)
            .await
            .map(|_| Exit::Code(0))
    }

    async fn upload(&self, source: &mut Reader<'_>, remote: &str, _: u32) -> Result<Transferred> {
        self.0.upload(source, remote, 0o644).await
    }

    async fn download(&self, remote: &str, sink: &mut Writer<'_>) -> Result<Transferred> {
        self.0.download(remote, sink).await
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_careless_communicator_fails_the_cases_that_it_should() {
    let server = start_vm().await;
    let (guest, folder) = server.connect_with_folder().await;

    let report = conformance::run(&Careless(guest), &folder).await;

    let failed: Vec<_> = report.failures().map(|(case, _)| case).collect();
    assert_eq!(
        failed,
        [
            "exit_codes_are_data",
            "output_arrives_while_the_command_runs",
            "a_terminal_is_granted_or_refused",
            "modes_are_kept"
        ]
    );
    assert!(
        report
            .into_result()
            .unwrap_err()
            .message()
            .contains("the exit is Code(0), not Code(1)")
    );
}

/// Runs every command without a terminal, whatever it asks for.
#[derive(Debug)]
struct NoTerminals(Box<dyn Communicator>);

#[async_trait]
impl Communicator for NoTerminals {
    async fn execute(&self, command: &Command, streams: Streams<'_>) -> Result<Exit> {
        self.0.execute(&command.clone().pty(false), streams).await
    }

    async fn upload(
        &self,
        source: &mut Reader<'_>,
        remote: &str,
        mode: u32,
    ) -> Result<Transferred> {
        self.0.upload(source, remote, mode).await
    }

    async fn download(&self, remote: &str, sink: &mut Writer<'_>) -> Result<Transferred> {
        self.0.download(remote, sink).await
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_communicator_that_ignores_the_wish_for_a_terminal_is_caught() {
    let server = start_vm().await;
    let (guest, folder) = server.connect_with_folder().await;

    let report = conformance::run(&NoTerminals(guest), &folder).await;

    let failures: Vec<_> = report.failures().map(|(_, e)| e.message()).collect();
    assert_eq!(failures, ["`pty(true)` ran without a terminal"]);
}

mod interop {
    use gcp_comm::{Connector, Ssh, TransferMethod};

    use super::*;
    use crate::interop::sshd::{SFTP, Sshd};

    #[tokio::test]
    #[ignore = "needs sshd: run scripts/interop"]
    async fn ssh_conforms_on_openssh_by_every_transfer_method() {
        let sshd = Sshd::start(SFTP).await;
        let server = &sshd.server;
        for method in [None, Some(TransferMethod::Sftp), Some(TransferMethod::Scp)] {
            let (_, folder) = server.connect_with_folder().await;
            let ssh = Ssh::builder()
                .port(server.port)
                .maybe_transfer(method)
                .build();
            let guest = ssh.connect(&server.target()).await.unwrap();
            conformance::run(&*guest, &folder)
                .await
                .into_result()
                .unwrap();
        }
    }
}
