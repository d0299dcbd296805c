//! A communicator of your own: this one does everything as root, through another communicator.
//! It is then held to the conformance suite, on a VM of the emulator.
//!
//!     cargo run --example custom_communicator
#![allow(clippy::print_stdout)]

use gcp_comm::conformance;
use gcp_comm::{
    Command, Communicator, CommunicatorExt, ConnectorExt, Error, ErrorKind, Exit, HostKeys,
    KeyKind, Login, Patience, PrivateKey, Reader, Result, Ssh, Streams, Target, Transferred,
    Writer, async_trait,
};
use gcp_emulator::{Emulator, Guest};

#[derive(Debug)]
struct AsRoot(Box<dyn Communicator>);

impl AsRoot {
    /// Runs `command`, which prints or reads the file `path` and must succeed.
    async fn stream(
        &self,
        command: Command,
        streams: Streams<'_>,
        path: &str,
    ) -> Result<Transferred> {
        let exit = self.execute(&command, streams).await?;
        if !exit.success() {
            return Err(Error::new(
                ErrorKind::Io,
                format!("copying {path} ended with {exit}"),
            ));
        }
        let size = self
            .run(&Command::new("stat").args(["-c", "%s", "--", path]))
            .await?;
        let size = size.trim().parse().map_err(|cause| {
            Error::new(ErrorKind::Io, format!("cannot tell the size of {path}")).with_source(cause)
        })?;
        Ok(Transferred::new(size))
    }
}

// These three are all that is required: `run`, `upload_path`, folders and the rest build on them.
#[async_trait]
impl Communicator for AsRoot {
    async fn execute(&self, command: &Command, streams: Streams<'_>) -> Result<Exit> {
        let mut elevated = Command::new("sudo").args(["sh", "-c", &command.posix_line()?]);
        if let Some(pty) = command.wants_pty() {
            elevated = elevated.pty(pty);
        }
        if let Some(limit) = command.time_limit() {
            elevated = elevated.timeout(limit);
        }
        self.0.execute(&elevated, streams).await
    }

    async fn upload(
        &self,
        source: &mut Reader<'_>,
        remote: &str,
        mode: u32,
    ) -> Result<Transferred> {
        let script = r#"umask 077; cat > "$1" && chmod -- "$2" "$1""#;
        let write = Command::new("sh").args(["-c", script, "sh", remote, &format!("{mode:o}")]);
        self.stream(write, Streams::new().stdin(source), remote)
            .await
    }

    async fn download(&self, remote: &str, sink: &mut Writer<'_>) -> Result<Transferred> {
        let exists = self
            .output(&Command::new("test").args(["-e", remote]))
            .await?;
        if !exists.exit().success() {
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("{remote} does not exist"),
            ));
        }
        let read = Command::new("cat").args(["--", remote]);
        self.stream(read, Streams::new().stdout(sink), remote).await
    }

    async fn close(&self) {
        self.0.close().await;
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let emulator = Emulator::builder().guest(Guest::Sandbox).start().await?;
    let key = PrivateKey::generate(KeyKind::default()).await?;
    let address = emulator
        .add_vm("web", &format!("admin:{}", key.public_key()))
        .await?;
    let target =
        Target::new(address, Login::key("admin", key)).host_keys(HostKeys::trust_on_first_use());
    let ssh = Ssh::builder().port(emulator.ssh_port()).build();

    let root = AsRoot(
        ssh.connect_when_ready(&target, &Patience::default())
            .await?,
    );
    let report = conformance::run(&root, "/tmp").await;
    root.close().await;

    print!("{report}");
    report.into_result()
}
