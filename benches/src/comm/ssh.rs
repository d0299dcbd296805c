//! A large file, many small ones and much output, against OpenSSH's server.

use super::{Options, client};
use crate::Result;
use crate::harness::{CLIENT, Race, Row, Runs, TOUCH_MEMORY, Target, sh};
use crate::sshd::{self, HOME, OPENSSH, PACKER, PORT, USER};

pub(super) async fn races(options: &Options) -> Result<Vec<Row>> {
    let far_port = sshd::start().await?;
    let mut rows = Vec::new();
    if options.wants("upload") {
        rows.extend(upload(options).await?);
    }
    if options.wants("folder") {
        rows.extend(folder(options, far_port).await?);
    }
    if options.wants("output") {
        // Packer takes minutes for 100 MB, so it runs only in the small race.
        let [ours, ssh, _] = output(1_000_000, options.rounds, 0).await?;
        rows.push(beside("100 MB of output", &ours, &ssh).target(Target::OfPeer(1.5)));
        let [ours, ssh, packer] = output(20_000, options.rounds, options.packer_rounds).await?;
        rows.push(beside("2 MB of output", &ours, &ssh));
        rows.extend(beside_packer(&ours, &packer));
    }
    Ok(rows)
}

fn beside(work: &str, ours: &Runs, peer: &Runs) -> Row {
    Row::new(work, ours.time()).peer(peer.time())
}

/// Packer may be given no rounds.
fn beside_packer(ours: &Runs, packer: &Runs) -> Option<Row> {
    (!packer.is_empty()).then(|| beside("The same", ours, packer))
}

async fn upload(options: &Options) -> Result<Vec<Row>> {
    sh("head -c 512M /dev/urandom > large").await?;
    let ours = format!("{CLIENT} comm {PORT} upload large {HOME}/large");
    let scp = |flag| format!("scp {flag} {OPENSSH} -P {PORT} large {USER}@127.0.0.1:large");
    let step = format!("source = \"large\"\ndestination = \"{HOME}/large\"");
    let packer = packer("upload", PORT, "file", &step).await?;
    let race = Race {
        reset: format!("rm -rf {HOME}/*; {TOUCH_MEMORY}"),
        check: format!("cmp large {HOME}/large"),
        contenders: [
            ("gcp-comm", ours, options.rounds),
            ("scp", scp(""), options.rounds),
            ("scp -O", scp("-O"), options.rounds),
            (PACKER, packer, options.packer_rounds),
        ],
    };
    let [ours, scp, old_scp, packer] = race.run().await?;
    sh(&format!("rm -rf large {HOME}/*")).await?;

    let mut rows = vec![
        beside("512 MiB upload", &ours, &scp).target(Target::OfPeer(1.1)),
        beside("The same", &ours, &old_scp).target(Target::OfPeer(1.1)),
    ];
    rows.extend(beside_packer(&ours, &packer));
    let memory = client::peak_memory().await?;
    rows.push(Row::new("Its memory", memory).target(Target::AtMost(50.0)));
    Ok(rows)
}

async fn folder(options: &Options, port: u16) -> Result<Vec<Row>> {
    sh("mkdir small; head -c 2000K /dev/urandom | split -b 1K -a 3 - small/").await?;
    let ours = format!("{CLIENT} comm {port} upload small {HOME}");
    let tar = format!("tar c small | ssh {OPENSSH} -p {port} {USER}@127.0.0.1 tar x");
    let step = format!("source = \"small\"\ndestination = \"{HOME}\"");
    let packer = packer("folder", port, "file", &step).await?;
    let race = Race {
        reset: format!("rm -rf {HOME}/*"),
        check: format!("diff -r small {HOME}/small"),
        contenders: [
            ("gcp-comm", ours, options.rounds),
            ("tar over ssh", tar, options.rounds),
            (PACKER, packer, options.packer_rounds),
        ],
    };
    let [ours, tar, packer] = race.run().await?;
    let work = "2,000 files of 1 KiB, 20 ms round trip";
    let mut rows = vec![beside(work, &ours, &tar).target(Target::OfPeer(1.5))];
    rows.extend(beside_packer(&ours, &packer));
    Ok(rows)
}

async fn output(lines: usize, rounds: usize, packer_rounds: usize) -> Result<[Runs; 3]> {
    let text = "x".repeat(99);
    let print = format!("yes {text} | head -n {lines}");
    let ours = format!("{CLIENT} comm {PORT} run '{print}' > output");
    let ssh = format!("ssh {OPENSSH} -p {PORT} {USER}@127.0.0.1 '{print}' > output");
    let step = format!("inline = [\"{print}\"]\nremote_folder = \"{HOME}\"");
    let packer = packer("output", PORT, "shell", &step).await? + " > output";
    let race = Race {
        reset: "rm -f output".into(),
        check: format!("test $(grep -c {text} output) = {lines}"),
        contenders: [
            ("gcp-comm", ours, rounds),
            ("ssh", ssh, rounds),
            (PACKER, packer, packer_rounds),
        ],
    };
    race.run().await
}

async fn packer(name: &str, port: u16, kind: &str, settings: &str) -> Result<String> {
    sshd::packer(name, port, kind, [settings.to_owned()]).await
}
