//! Data goes to an emulated VM through gcloud's tunnel and through ours, bare and inside SSH.

use std::net::SocketAddr;
use std::process::Stdio;
use std::time::Duration;

use gcp_emulator::{BootDelays, DEMO_PROJECT, DEMO_ZONE, Emulator, Guest};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, Command};

use super::{Options, USER, tls};
use crate::Result;
use crate::harness::{Figure, Race, Row, Runs, Target, Unit, sh};

const OUR_PORT: u16 = 2300;
const GCLOUD_PORT: u16 = 2301;
const STOCK_GCLOUD_PORT: u16 = 2302;

/// gcloud recommends NumPy for speed, but does not come with it.
const WITH_NUMPY: [(&str, &str); 2] = [
    ("CLOUDSDK_PYTHON", "python3"),
    ("CLOUDSDK_PYTHON_SITEPACKAGES", "1"),
];

pub(super) async fn races(options: &Options) -> Result<Vec<Row>> {
    let emulator = Emulator::builder().guest(Guest::Sandbox).start().await?;
    let relay = tls::start(emulator.endpoint().trim_start_matches("http://").parse()?).await?;
    let tunnels = Tunnels {
        emulator,
        relay,
        rounds: options.rounds,
    };
    let mut rows = Vec::from(tunnels.race_inside_ssh().await?);
    rows.extend(tunnels.race_bare().await?);
    Ok(rows)
}

struct Tunnels {
    emulator: Emulator,
    relay: SocketAddr,
    rounds: usize,
}

impl Tunnels {
    async fn race_inside_ssh(&self) -> Result<[Row; 2]> {
        let key = tokio::fs::read_to_string("key.pub").await?;
        let address = self
            .emulator
            .add_vm("ssh", &format!("{USER}:{key}"))
            .await?;
        let (_ours, dials) = self.ours("ssh").await?;
        let _gcloud = self.gcloud("ssh", GCLOUD_PORT, &WITH_NUMPY).await?;
        let send = |host: &str, port: u16| {
            format!(
                "head -c 256M /dev/zero | timeout 120 ssh -i key -o BatchMode=yes \
                 -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null \
                 -c aes128-gcm@openssh.com,aes256-gcm@openssh.com -p {port} {USER}@{host} wc -c > count"
            )
        };
        let contenders = [
            ("gcp-comm", send("127.0.0.1", OUR_PORT)),
            ("gcloud, NumPy", send("127.0.0.1", GCLOUD_PORT)),
            ("No tunnel", send(&address, self.emulator.ssh_port())),
        ];
        let [ours, gcloud, direct] = self.race(256, contenders).await?;
        let dial = Figure::median("gcp-comm", dials, Unit::Seconds);
        Ok([
            Row::new("256 MiB of ssh through IAP", ours.time())
                .peer(gcloud.time())
                .limit(direct.time())
                .target(Target::times_faster(3.0)),
            Row::new("An IAP dial, from the TCP connect to ready", dial)
                .target(Target::AtMost(0.05)),
        ])
    }

    /// The tunnels alone. This VM's SSH server never starts, and a sink listens in its place.
    async fn race_bare(&self) -> Result<[Row; 2]> {
        let never = Duration::from_secs(86_400);
        self.emulator
            .delay_boot(BootDelays::builder().ssh(never).build());
        let address = self.emulator.add_vm("sink", "").await?;
        let sink = TcpListener::bind((address.as_str(), self.emulator.ssh_port())).await?;
        tokio::spawn(async move {
            while let Ok((client, _)) = sink.accept().await {
                tokio::spawn(count_and_answer(client));
            }
        });
        let _ours = self.ours("sink").await?;
        let _gcloud = self.gcloud("sink", GCLOUD_PORT, &WITH_NUMPY).await?;
        let _stock = self.gcloud("sink", STOCK_GCLOUD_PORT, &[]).await?;
        let send = |mebibytes: u64, port: u16| {
            format!(
                "exec 3<>/dev/tcp/127.0.0.1/{port}; echo {} >&3
                 timeout 120 dd if=/dev/zero bs=1M count={mebibytes} >&3; head -n 1 <&3 > count",
                mebibytes << 20
            )
        };
        let large = [
            ("gcp-comm", send(256, OUR_PORT)),
            ("gcloud, NumPy", send(256, GCLOUD_PORT)),
        ];
        // As it is installed, gcloud would take minutes for the large one.
        let small = [
            ("gcp-comm", send(8, OUR_PORT)),
            ("gcloud", send(8, STOCK_GCLOUD_PORT)),
        ];
        let row = |work, [ours, gcloud]: [Runs; 2]| Row::new(work, ours.time()).peer(gcloud.time());
        Ok([
            row(
                "256 MiB through IAP, without SSH",
                self.race(256, large).await?,
            )
            .target(Target::times_faster(3.0)),
            row("8 MiB of the same", self.race(8, small).await?),
        ])
    }

    async fn race<const N: usize>(
        &self,
        mebibytes: u64,
        contenders: [(&'static str, String); N],
    ) -> Result<[Runs; N]> {
        let race = Race {
            reset: "rm -f count".into(),
            check: format!("test $(cat count) = {}", mebibytes << 20),
            contenders: contenders.map(|(name, line)| (name, line, self.rounds)),
        };
        race.run().await
    }

    /// Also gives the times of its trial dials.
    async fn ours(&self, vm: &str) -> Result<(Child, Vec<f64>)> {
        wait_for_port(OUR_PORT, "!").await?;
        let mut child = Command::new(std::env::current_exe()?)
            .args(["client", "comm", &OUR_PORT.to_string(), "tunnel", vm])
            .arg(format!("https://{}", self.relay))
            .env("SSL_CERT_FILE", tls::CA_FILE)
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let stdout = child.stdout.take().ok_or("no stdout")?;
        let line = BufReader::new(stdout).lines().next_line().await?;
        let dials = serde_json::from_str(&line.ok_or("the tunnel ended")?)?;
        Ok((child, dials))
    }

    async fn gcloud(&self, vm: &str, port: u16, python: &[(&str, &str)]) -> Result<Child> {
        wait_for_port(port, "!").await?;
        let compute = format!("{}/compute/v1/", self.emulator.endpoint());
        let child = Command::new("gcloud")
            .args(["compute", "start-iap-tunnel", vm, "22", "--verbosity=error"])
            .args(["--project", DEMO_PROJECT, "--zone", DEMO_ZONE])
            .arg(format!("--iap-tunnel-url-override=wss://{}/v4", self.relay))
            .arg(format!("--local-host-port=127.0.0.1:{port}"))
            .env("CLOUDSDK_AUTH_ACCESS_TOKEN", "any")
            .env("CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", tls::CA_FILE)
            .env("CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE", compute)
            .envs(python.iter().copied())
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        wait_for_port(port, "").await?;
        Ok(child)
    }
}

/// Waits until something listens on `port`, or with `not` as `!`, until nothing does.
async fn wait_for_port(port: u16, not: &str) -> Result<()> {
    let listens = format!("test -n \"$(ss -Hltn sport = {port})\"");
    let line =
        format!("for try in $(seq 300); do {not} {listens} && exit; sleep 0.1; done; exit 1");
    sh(&line).await.map(drop)
}

/// Reads a length and as many bytes, and answers with the number that came.
async fn count_and_answer(client: TcpStream) -> Result<()> {
    let mut client = BufReader::with_capacity(256 << 10, client);
    let mut length = String::new();
    client.read_line(&mut length).await?;
    let mut content = (&mut client).take(length.trim().parse()?);
    let count = tokio::io::copy_buf(&mut content, &mut tokio::io::sink()).await?;
    Ok(client.write_all(format!("{count}\n").as_bytes()).await?)
}
