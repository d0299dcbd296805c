//! The SSH cases against a VM of the emulator.

use gcp_emulator::Emulator;

use crate::cases::test_every_case;
use crate::support::{Server, USER};

test_every_case!(
    #[needs_sandbox::needs_sandbox]
    start_vm()
);

pub(crate) async fn start_vm() -> Server {
    let emulator = Emulator::start().await.unwrap();
    let keys = Server::new_keys().await;
    let lines: Vec<_> = keys
        .iter()
        .map(|key| format!("{USER}:{} test", key.public_key()))
        .collect();
    Server {
        host: emulator.add_vm("vm", &lines.join("\n")).await.unwrap(),
        port: emulator.ssh_port(),
        keys,
        _running: Box::new(emulator),
    }
}
