//! How a build reaches its VM, logs in and leaves.

mod host_keys;
mod leaving;
mod logins;
mod mistakes;
mod os_login;
mod routes;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gce_image::{
    Access, Communicator, Connector, Event, Protocol, Result, Shell, Ssh, Target, Timeouts,
    async_trait,
};
use gcp_emulator::{Emulator, Request};
use serde_json::Value;

use crate::support::{Run, body_of, run, trial};

pub(crate) const NEVER: Duration = Duration::from_secs(86_400);

/// Runs one step with `access`, and makes no image.
async fn try_access(emulator: &Emulator, access: Access) -> Run {
    try_access_for(emulator, access, "1m").await
}

async fn try_access_for(emulator: &Emulator, access: Access, timeout: &str) -> Run {
    let config = trial!()
        .access(access)
        .timeouts(Timeouts::builder().connect(timeout).build())
        .provision(Shell::inline(["true"]));
    run(emulator, config.build().unwrap()).await
}

pub(crate) fn calls(emulator: &Emulator, method: &str) -> Vec<Request> {
    let mut requests = emulator.requests();
    requests.retain(|request| request.method() == method);
    requests
}

pub(crate) fn items(metadata: &Value) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let items = metadata["items"].as_array().into_iter().flatten();
    items
        .map(|item| (text(&item["key"]), text(&item["value"])))
        .collect()
}

/// The metadata with which the VM was made.
pub(crate) fn metadata(emulator: &Emulator) -> BTreeMap<String, String> {
    items(&body_of(emulator, "compute.instances.insert")["metadata"])
}

/// The user, the host and the port of the `Connecting` event.
pub(crate) fn destination(run: &Run) -> (&str, &str, u16) {
    let found = run.events.iter().find_map(|event| match event {
        Event::Connecting {
            user, host, port, ..
        } => Some((user.as_str(), host.as_str(), *port)),
        _ => None,
    });
    found.unwrap()
}

#[track_caller]
pub(crate) fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

/// A connector of the caller's own, which notes when it logs in.
#[derive(Debug)]
struct NotingSsh {
    ssh: Ssh,
    logins: Mutex<Vec<std::time::Instant>>,
}

impl NotingSsh {
    fn new(emulator: &Emulator) -> Arc<Self> {
        Arc::new(Self {
            ssh: Ssh::builder().port(emulator.ssh_port()).build(),
            logins: Mutex::default(),
        })
    }

    fn protocol(self: &Arc<Self>) -> Protocol {
        Protocol::custom(self.clone(), self.ssh.port())
    }
}

#[async_trait]
impl Connector for NotingSsh {
    async fn connect(&self, target: &Target) -> Result<Box<dyn Communicator>> {
        let communicator = self.ssh.connect(target).await?;
        self.logins.lock().unwrap().push(std::time::Instant::now());
        Ok(communicator)
    }
}
