//! An emulator to build on, and ways to look at what a build did.

use std::time::Duration;

use gce_image::{Build, BuildError, Cloud, Event, ImageConfig, Outcome, RetryPolicy};
use gcp_emulator::{Emulator, Guest, ResourceKind};
use gcp_types::Service;
use gcp_types::internal::send_json;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wiremock::http::Method;

/// A builder with the required settings, for the emulator's project.
macro_rules! config {
    () => {
        crate::support::config!(gce_image::Source::family("debian-12").in_project("debian-cloud"))
    };
    ($source:expr) => {
        gce_image::ImageConfig::builder()
            .project("demo-project")
            .zone("us-central1-a")
            .source($source)
    };
}
pub(crate) use config;

/// The same for a build that makes no image.
macro_rules! trial {
    () => {
        crate::support::config!().skip_create_image(true)
    };
}
pub(crate) use trial;

pub(crate) const IMAGE_PATH: &str = "projects/demo-project/global/images/web-1";

pub(crate) async fn recorder() -> Emulator {
    Emulator::builder()
        .guest(Guest::Recorder)
        .start()
        .await
        .unwrap()
}

pub(crate) async fn sandbox() -> Emulator {
    Emulator::builder()
        .guest(Guest::Sandbox)
        .start()
        .await
        .unwrap()
}

/// A policy that retries at once, for as long as `deadline`.
pub(crate) fn hasty(deadline: Duration) -> RetryPolicy {
    let pause = Duration::from_millis(2);
    RetryPolicy::builder()
        .first_pause(pause)
        .longest_pause(pause * 10)
        .deadline(deadline)
        .build()
}

pub(crate) fn cloud(emulator: &Emulator) -> Cloud {
    emulator
        .cloud()
        .with_retry(hasty(Duration::from_secs(60)))
        .unwrap()
}

/// A build that has ended.
pub(crate) struct Run {
    pub(crate) id: String,
    pub(crate) events: Vec<Event>,
    pub(crate) result: Result<Outcome, BuildError>,
}

pub(crate) async fn run(emulator: &Emulator, config: ImageConfig) -> Run {
    Run::of(Build::start(&cloud(emulator), config)).await
}

impl Run {
    pub(crate) async fn of(mut build: Build) -> Self {
        let mut events = Vec::new();
        while let Some(event) = build.next_event().await {
            events.push(event);
        }
        Self {
            id: build.id().to_owned(),
            events,
            result: build.finish().await,
        }
    }

    #[track_caller]
    pub(crate) fn outcome(&self) -> &Outcome {
        self.result.as_ref().unwrap()
    }

    #[track_caller]
    pub(crate) fn error(&self) -> &BuildError {
        self.result.as_ref().unwrap_err()
    }

    /// The error's text, with `ID` for the build's random id.
    #[track_caller]
    pub(crate) fn error_text(&self) -> String {
        self.error().to_string().replace(&self.id, "ID")
    }

    /// The lines that the steps of a successful build printed.
    #[track_caller]
    pub(crate) fn output(&self) -> Vec<&str> {
        self.outcome();
        let lines = self.events.iter().filter_map(|event| match event {
            Event::Output { line, .. } => Some(line.as_str()),
            _ => None,
        });
        lines.collect()
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        let warnings = self.events.iter().filter_map(|event| match event {
            Event::Warning { message, .. } => Some(message.replace(&self.id, "ID")),
            _ => None,
        });
        warnings.collect()
    }

    pub(crate) fn vm_name(&self) -> String {
        format!("gce-image-{}", self.id)
    }
}

/// The paths of all that exists in the emulator, apart from the cluster that it starts with.
pub(crate) fn remains(emulator: &Emulator) -> Vec<String> {
    let mut resources = emulator.resources();
    resources.retain(|resource| resource.kind() != ResourceKind::Cluster);
    resources
        .iter()
        .map(|resource| resource.path().to_owned())
        .collect()
}

#[track_caller]
pub(crate) fn assert_nothing_remains(emulator: &Emulator, run: &Run) {
    assert_eq!(remains(emulator), [""; 0]);
    assert_eq!(run.error().leftovers(), []);
}

/// The body of the first request for `method`.
pub(crate) fn body_of(emulator: &Emulator, method: &str) -> Value {
    let requests = emulator.requests();
    requests
        .iter()
        .find(|request| request.method() == method)
        .unwrap()
        .body()
        .clone()
}

/// Changes `demo-project` as another of its users would, and waits for the operation.
pub(crate) async fn post(emulator: &Emulator, path: &str, body: Value) {
    let cloud = emulator.cloud();
    let send = async |path: &str, body: &Value| {
        let path = format!("/compute/v1/projects/demo-project/{path}");
        let answer = send_json(&cloud, Service::Compute, Method::POST, &path, Some(body));
        answer.await.unwrap()
    };
    let operation = send(path, &body).await;
    let link = operation["selfLink"].as_str().unwrap();
    let wait = format!("{}/wait", link.split_once("demo-project/").unwrap().1);
    let ended = send(&wait, &serde_json::json!({})).await;
    assert_eq!(ended["error"], Value::Null);
}

/// What the API would answer for the resource at `path`.
pub(crate) fn json_of(emulator: &Emulator, path: &str) -> Value {
    let resources = emulator.resources();
    let found = resources.iter().find(|resource| resource.path() == path);
    found.unwrap().as_json().clone()
}

#[track_caller]
pub(crate) fn assert_refuses_another_version<T: Serialize + DeserializeOwned>(value: &T) {
    let mut stored = serde_json::to_value(value).unwrap();
    assert_eq!(stored["format_version"], 1);
    assert!(serde_json::from_value::<T>(stored.clone()).is_ok());
    stored["format_version"] = 2.into();
    let refusal = serde_json::from_value::<T>(stored).err().unwrap();
    assert!(refusal.to_string().contains("reads only 1"), "{refusal}");
}

#[cfg(unix)]
pub(crate) fn make_pipe(path: &std::path::Path) {
    let made = std::process::Command::new("mkfifo").arg(path).status();
    assert!(made.unwrap().success());
}
