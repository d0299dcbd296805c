//! `communicator = "none"`, under which the steps that need no guest still run.

use std::sync::Arc;

use gcp_comm::{Reader, Transferred, Writer};

use crate::provision::PROBE;
use crate::{
    Access, Command, Communicator, Connector, Error, ErrorKind, Exit, HostKeys, Login, Protocol,
    Result, Streams, Target, async_trait,
};

pub(super) fn access(has_steps: bool) -> Access {
    if !has_steps {
        return Access::none();
    }
    Access::builder()
        .protocol(Protocol::custom(Arc::new(Absent), 22))
        .login(Login::new("nobody"))
        .host_keys(HostKeys::pinned([]))
        // Nothing is dialled, so the VM needs no external address.
        .internal_ip(true)
        .build()
}

/// Reaches nothing, and fails whatever needs the guest.
#[derive(Debug)]
struct Absent;

fn refusal() -> Error {
    let message = r#"the guest cannot be reached with communicator = "none""#;
    Error::new(ErrorKind::Unsupported, message)
}

#[async_trait]
impl Connector for Absent {
    async fn connect(&self, _: &Target) -> Result<Box<dyn Communicator>> {
        Ok(Box::new(Self))
    }
}

#[async_trait]
impl Communicator for Absent {
    async fn execute(&self, command: &Command, _: Streams<'_>) -> Result<Exit> {
        // The link is tested after a pause or a failed step, and here there is none to lose.
        match command.posix_line()? == PROBE {
            true => Ok(Exit::Code(0)),
            false => Err(refusal()),
        }
    }

    async fn upload(&self, _: &mut Reader<'_>, _: &str, _: u32) -> Result<Transferred> {
        Err(refusal())
    }

    async fn download(&self, _: &str, _: &mut Writer<'_>) -> Result<Transferred> {
        Err(refusal())
    }
}
