//! The emulator as the measured process sees it: a `Cloud`, and a pipe for all else.

use std::process::Stdio;
use std::time::{Duration, Instant};

use gcp_types::{Cloud, Credentials, RateLimit, RetryPolicy};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};
use tokio::sync::Mutex;

use crate::child::{self, ANSWER, Order};
use crate::faults::{Effect, Trouble};

const AMPLE: Duration = Duration::from_secs(120);

/// Something that exists in the emulator.
#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct Thing {
    pub(crate) path: String,
    pub(crate) json: Value,
}

pub(crate) struct Site {
    cloud: Cloud,
    pipe: Mutex<Pipe>,
}

struct Pipe {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Pipe {
    async fn answer<T: DeserializeOwned>(&mut self) -> T {
        loop {
            let line = self.answers.next_line().await.unwrap();
            let line = line.expect("the emulator's process has ended");
            if let Some((_, answer)) = line.split_once(ANSWER) {
                return serde_json::from_str(answer).unwrap();
            }
        }
    }
}

impl Site {
    pub(crate) async fn start() -> Self {
        let mut command = child::command();
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut pipe = Pipe { child, answers };
        let (endpoint, ssh_port): (String, u16) = pipe.answer().await;
        let cloud = Cloud::builder()
            .endpoint(endpoint)
            .credentials(Credentials::access_token("soak"))
            .ssh_port(ssh_port)
            .retry(hasty(AMPLE, AMPLE))
            // Never reached, but the pacer's state is soaked too.
            .rate_limit(RateLimit::per_second(100_000));
        Self {
            cloud: cloud.build().await.unwrap(),
            pipe: Mutex::new(pipe),
        }
    }

    /// It outlasts any fault that passes.
    pub(crate) fn cloud(&self) -> &Cloud {
        &self.cloud
    }

    pub(crate) async fn stop_emulator(&self) {
        self.pipe.lock().await.child.kill().await.unwrap();
    }

    pub(crate) async fn add_project(&self, project: &str) {
        self.ask(project, Order::AddProject).await
    }

    pub(crate) async fn add_cluster(&self, project: &str, path: &str) {
        self.ask(project, Order::AddCluster(path.into())).await
    }

    pub(crate) async fn inject(&self, project: &str, troubles: &[Trouble]) {
        self.ask(project, Order::Inject(troubles.to_vec())).await
    }

    /// Lifts the project's faults, and gives the effect of each strike.
    pub(crate) async fn calm(&self, project: &str) -> Vec<Effect> {
        self.ask(project, Order::Calm).await
    }

    pub(crate) async fn preempt(&self, project: &str) {
        self.ask(project, Order::Preempt).await
    }

    /// All but the clusters, in each project whose name contains `project`. A longer part of a path
    /// narrows it further.
    pub(crate) async fn remains(&self, project: &str) -> Vec<Thing> {
        self.ask(project, Order::List).await
    }

    /// Calls the API behind the libraries' backs, and gives whether that was accepted.
    pub(crate) async fn call(&self, verb: &str, path: String, body: Option<Value>) -> bool {
        let verb = verb.to_owned();
        self.ask("", Order::Call { verb, path, body }).await
    }

    async fn ask<T: DeserializeOwned>(&self, project: &str, order: Order) -> T {
        let line = format!("{}\n", json!([project, order]));
        let mut pipe = self.pipe.lock().await;
        let input = pipe.child.stdin.as_mut().unwrap();
        input.write_all(line.as_bytes()).await.unwrap();
        pipe.answer().await
    }
}

pub(crate) fn hasty(deadline: Duration, attempt_timeout: Duration) -> RetryPolicy {
    RetryPolicy::builder()
        .first_pause(Duration::from_millis(2))
        .longest_pause(Duration::from_millis(40))
        .deadline(deadline)
        .attempt_timeout(attempt_timeout)
        .build()
}

/// Paces a loop that waits for something, and fails the test if that never comes.
pub(crate) struct Patience(Instant);

impl Patience {
    pub(crate) fn new() -> Self {
        Self(Instant::now())
    }

    pub(crate) async fn pause(&self, state: impl std::fmt::Debug) {
        let waited = self.0.elapsed();
        assert!(waited < AMPLE, "stuck at {state:?}");
        tokio::time::sleep((waited / 8).max(Duration::from_millis(10))).await;
    }
}
