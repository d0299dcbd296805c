//! A hundred shell steps on OpenSSH's server, beside its client and Packer.
//!
//! Ours is a whole build, whose VM the emulator makes and deletes. The peers only log in.

use std::num::NonZeroUsize;
use std::time::Duration;

use gcp_emulator::Guest;

use super::site::Site;
use crate::Result;
use crate::harness::{CLIENT, Race, Row, Runs, Target};
use crate::sshd::{self, HOME, OPENSSH, PACKER, PORT, USER};

const STEPS: u32 = 100;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How often each program runs. The median counts.
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
    /// The same for Packer, which is slow and takes gigabytes.
    #[arg(long, default_value_t = 1)]
    packer_rounds: usize,
}

pub(super) fn scripts() -> impl Iterator<Item = String> {
    (1..=STEPS).map(|step| format!("echo {step} >> {HOME}/journal"))
}

pub(crate) async fn run(options: Options) -> Result<Vec<Row>> {
    let far_port = sshd::start().await?;
    let mut rows = Vec::new();
    for (work, port) in [
        ("100 shell steps", PORT),
        ("100 shell steps, 20 ms round trip", far_port),
    ] {
        let [ours, ssh, packer] = race(&options, port).await?;
        let time = Row::new(work, ours.time()).peer(ssh.time());
        rows.push(time.target(Target::OfPeer(1.0)));
        let mut memory = Row::new("Their memory", ours.memory()).target(Target::AtMost(30.0));
        if !packer.is_empty() {
            rows.push(Row::new("The same", ours.time()).peer(packer.time()));
            memory = memory.peer(packer.memory());
        }
        rows.push(memory);
    }
    Ok(rows)
}

async fn race(options: &Options, port: u16) -> Result<[Runs; 3]> {
    let rounds = options.rounds.get();
    let site = Site::with_operations_of(Duration::ZERO, Guest::Recorder).await?;
    let ours = format!("{CLIENT} image {} {port} steps", site.emulator.endpoint());
    let step = |script| format!("inline = [\"{script}\"]\nremote_folder = \"{HOME}\"");
    let packer = sshd::packer("steps", port, "shell", scripts().map(step)).await?;
    let race = Race {
        reset: format!("rm -rf {HOME}/*"),
        check: format!("seq {STEPS} | cmp - {HOME}/journal; test \"$(ls {HOME})\" = journal"),
        contenders: [
            ("gce-image", ours, rounds),
            ("ssh", over_one_connection(port), rounds),
            (PACKER, packer, options.packer_rounds),
        ],
    };
    let runs = race.run().await?;
    site.expect(rounds, &[""; 0], 0)?;
    Ok(runs)
}

/// An `ssh` for each script, which it sends as the input of a shell.
fn over_one_connection(port: u16) -> String {
    let ssh = format!("ssh {OPENSSH} -p {port} -S shared {USER}@127.0.0.1");
    let steps = scripts().map(|script| format!("{ssh} sh -e <<< '{script}'\n"));
    format!(
        "{ssh} -M -N -f &> master.log\n{}{ssh} -O exit",
        String::from_iter(steps)
    )
}
