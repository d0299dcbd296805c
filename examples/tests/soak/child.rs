//! The emulator's process: this program again, which answers each line of its input with a line.

use std::collections::HashMap;
use std::time::Duration;

use gcp_emulator::{Emulator, Guest, InjectedFault, Resource, ResourceKind};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::task::JoinHandle;

use crate::faults::{Effect, Trouble};

const MARK: &str = "SOAK_EMULATOR";
/// The test that calls [`serve`].
const ENTRANCE: &str = "a_short_soak_leaves_nothing_behind";
/// Tells an answer from what the test harness prints.
pub(crate) const ANSWER: &str = "answer: ";

/// Each is about one project, which is sent with it.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    AddProject,
    AddCluster(String),
    Inject(Vec<Trouble>),
    /// Lifts the faults, and gives the effect of each strike.
    Calm,
    Preempt,
    /// Gives all but the clusters.
    List,
    /// Calls the API as someone else, and gives whether that was accepted.
    Call {
        verb: String,
        path: String,
        body: Option<Value>,
    },
}

pub(crate) fn command() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", ENTRANCE, "--nocapture"]);
    command.env(MARK, "1");
    command
}

pub(crate) fn is_this_process() -> bool {
    std::env::var_os(MARK).is_some()
}

/// Gives the endpoint and the SSH port, and serves until its input ends.
pub(crate) fn serve() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build().unwrap().block_on(async {
        // Operations take a moment, so that each is waited for.
        let emulator = Emulator::builder()
            .guest(Guest::Recorder)
            .operation_time(Duration::from_millis(2))
            .record_requests(false);
        let emulator = emulator.start().await.unwrap();
        answer(&json!([emulator.endpoint(), emulator.ssh_port()]));
        let mut stage = Stage {
            emulator,
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            in_force: HashMap::new(),
        };
        let mut lines = BufReader::new(tokio::io::stdin()).lines();
        while let Some(line) = lines.next_line().await.unwrap() {
            let (project, order): (String, Order) = serde_json::from_str(&line).unwrap();
            answer(&stage.obey(&project, order).await);
        }
    });
}

fn answer(value: &Value) {
    println!("{ANSWER}{value}");
}

struct Stage {
    emulator: Emulator,
    http: reqwest::Client,
    in_force: HashMap<String, Vec<InForce>>,
}

struct InForce {
    effect: Effect,
    fault: InjectedFault,
    /// Ends a stall in time.
    timer: Option<JoinHandle<()>>,
}

impl Stage {
    async fn obey(&mut self, project: &str, order: Order) -> Value {
        match order {
            Order::AddProject => self.emulator.add_project(project).unwrap(),
            Order::AddCluster(path) => self.emulator.put_cluster(&path, json!({})).unwrap(),
            Order::Inject(troubles) => {
                for trouble in &troubles {
                    self.inject(project, trouble);
                }
            }
            Order::Calm => return json!(self.calm(project)),
            Order::Preempt => self.preempt(project).await,
            Order::List => return json!(self.list(project)),
            Order::Call { verb, path, body } => return json!(self.call(&verb, &path, body).await),
        }
        Value::Null
    }

    fn inject(&mut self, project: &str, trouble: &Trouble) {
        let fault = self.emulator.inject(trouble.to_fault(project)).unwrap();
        let (effect, hold, held) = (trouble.effect, trouble.hold, fault.clone());
        let timer = effect.is_stall().then(|| {
            tokio::spawn(async move {
                held.struck().await;
                tokio::time::sleep(hold).await;
                held.lift();
            })
        });
        let in_force = self.in_force.entry(project.to_owned()).or_default();
        in_force.push(InForce {
            effect,
            fault,
            timer,
        });
    }

    fn calm(&mut self, project: &str) -> Vec<Effect> {
        let mut strikes = Vec::new();
        for each in self.in_force.remove(project).unwrap_or_default() {
            each.fault.lift();
            if let Some(timer) = each.timer {
                timer.abort();
            }
            strikes.extend(vec![each.effect; each.fault.strikes()]);
        }
        strikes
    }

    async fn preempt(&self, project: &str) {
        let mut resources = self.list(project).into_iter();
        let vm = resources.find(|resource| resource.kind() == ResourceKind::Instance);
        self.emulator.preempt(vm.unwrap().path()).await.unwrap();
    }

    fn list(&self, project: &str) -> Vec<Resource> {
        let mut resources = self.emulator.resources();
        resources.retain(|resource| match resource.kind() {
            ResourceKind::Cluster => false,
            // A key is in the account's profile, and its comment names the project.
            ResourceKind::LoginKey => resource.as_json()["key"]
                .as_str()
                .unwrap()
                .contains(project),
            _ => resource.path().contains(project),
        });
        resources
    }

    async fn call(&self, verb: &str, path: &str, body: Option<Value>) -> bool {
        let url = format!("{}/{path}", self.emulator.endpoint());
        let mut request = self.http.request(verb.parse().unwrap(), url);
        if let Some(body) = body {
            request = request.json(&body);
        }
        let answer = request.bearer_auth("outsider").send().await;
        answer.unwrap().status().is_success()
    }
}
