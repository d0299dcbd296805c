//! WinRM's parsers without a connection.

use tokio::io::AsyncWrite;

use super::ntlm::{self, Claim, Session, multipart};
use super::shell::Received;
use super::soap;
use crate::Result;
use crate::windows::clixml::Readable;

const SESSION_KEY: [u8; 16] = [0x55; 16];

/// Stdout, stderr and the exit code in the reply to a poll whose ID was `uuid:1`.
pub fn read_poll(status: u16, body: &[u8]) -> Result<(Vec<u8>, Vec<u8>, Option<u32>)> {
    let received = Received::of(soap::read_answer(status, body, "uuid:1")?)?;
    Ok((received.stdout, received.stderr, received.exit_code))
}

/// Passes PowerShell's stderr on to `sink`, with CLIXML as text.
pub fn readable_stderr(sink: &mut Vec<u8>) -> impl AsyncWrite + Unpin {
    Readable::new(sink)
}

/// The answer of `ann` to a challenge of the host `guest`. Over TLS there is an `end_point`.
pub fn ntlm_answer(challenge: &[u8], end_point: Option<&[u8]>) -> Result<Vec<u8>> {
    let claim = Claim {
        account: "ann",
        password: "password",
        host: "guest",
        end_point,
    };
    ntlm::authenticate(&claim, challenge).map(|(answer, _)| answer)
}

/// The body of a session's first reply.
pub fn ntlm_seal_as_server(envelope: &[u8]) -> Result<Vec<u8>> {
    multipart::seal(&mut Session::server(&SESSION_KEY)?, envelope)
}

/// Opens the first reply of the same session.
pub fn ntlm_unseal(body: &[u8]) -> Result<Vec<u8>> {
    multipart::unseal(&mut Session::client(&SESSION_KEY)?, body)
}
