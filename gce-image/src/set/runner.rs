//! Starts each build when its source is there and a place is free.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use gcp_types::internal::EventSender;
use gcp_types::{CancelHandle, Cloud, Error, ErrorKind, ResourceName};

use super::graph::Member;
use super::report::{BuildResult, SetReport};
use crate::{Build, Event, Outcome, SetEvent};

pub(super) struct Runner {
    pub(super) cloud: Cloud,
    pub(super) limit: usize,
    pub(super) fail_fast: bool,
    pub(super) events: EventSender<SetEvent>,
    /// Events that a build dropped before they could be passed on.
    pub(super) missed: Arc<AtomicU64>,
    /// Fires when the set is cancelled, or fails fast.
    pub(super) stop: CancelHandle,
    pub(super) first_failure: OnceLock<ResourceName>,
}

/// A build that has ended or was skipped, with its position in the set.
type Ending = (usize, ResourceName, BuildResult);

impl Runner {
    pub(super) async fn run(self, members: Vec<Member>) -> SetReport {
        let mut ready = BTreeMap::new();
        let mut children: BTreeMap<usize, Vec<_>> = BTreeMap::new();
        for (index, member) in members.into_iter().enumerate() {
            match member.parent {
                Some(parent) => children.entry(parent).or_default().push((index, member)),
                None => drop(ready.insert(index, member)),
            }
        }

        let mut running = FuturesUnordered::new();
        let mut skipped = VecDeque::new();
        let mut results = BTreeMap::new();
        loop {
            while running.len() < self.limit
                && let Some((index, member)) = ready.pop_first()
            {
                match self.reason_to_stop() {
                    Some(reason) => skipped.push_back(self.skip(index, member.name, reason)),
                    None => running.push(self.start(index, member)),
                }
            }
            let ending = match skipped.pop_front() {
                Some(ending) => Some(ending),
                None => running.next().await,
            };
            let Some((index, name, result)) = ending else {
                break;
            };
            let image = result.as_ref().ok().and_then(Outcome::image);
            for (index, mut child) in children.remove(&index).unwrap_or_default() {
                if let Some(image) = image {
                    child.config.source = image.into();
                    ready.insert(index, child);
                } else {
                    let reason = self.reason_to_stop().unwrap_or_else(|| {
                        let message = format!("build {name} gave no image to start from");
                        Error::new(ErrorKind::MissingDependency, message)
                    });
                    skipped.push_back(self.skip(index, child.name, reason));
                }
            }
            results.insert(index, (name, result));
        }
        let first_failure = self.first_failure.get().cloned();
        SetReport::new(results.into_values().collect(), first_failure)
    }

    /// Starts the build at once. The future passes its events on and gives its result.
    fn start(&self, index: usize, member: Member) -> impl Future<Output = Ending> {
        let Member { name, config, .. } = member;
        let mut build = Build::start_cancelled_by(&self.cloud, config, &self.stop);
        self.events.send(SetEvent::Started {
            build: name.clone(),
            id: build.id().to_owned(),
        });
        async move {
            while let Some(event) = build.next_event().await {
                // The others should not run on for as long as this one's clean-up takes.
                if matches!(event, Event::Failed { .. }) {
                    self.note_failure(&name);
                }
                let build = name.clone();
                self.events.send(SetEvent::Progress { build, event });
            }
            self.missed
                .fetch_add(build.missed_events(), Ordering::Relaxed);
            let result = build.finish().await;
            if result.is_err() {
                self.note_failure(&name);
            }
            self.events.send(SetEvent::ended(name.clone(), &result));
            (index, name, result)
        }
    }

    fn note_failure(&self, name: &ResourceName) {
        if self.stop.is_cancelled() {
            return;
        }
        self.first_failure.get_or_init(|| name.clone());
        if self.fail_fast {
            self.stop.cancel();
        }
    }

    fn reason_to_stop(&self) -> Option<Error> {
        self.stop.is_cancelled().then(|| {
            let message = match self.first_failure.get().filter(|_| self.fail_fast) {
                Some(culprit) => format!("build {culprit} failed"),
                None => "the set was cancelled".to_owned(),
            };
            Error::new(ErrorKind::Cancelled, message)
        })
    }

    fn skip(&self, index: usize, name: ResourceName, reason: Error) -> Ending {
        self.events.send(SetEvent::Skipped {
            build: name.clone(),
            reason: reason.message().to_owned(),
        });
        (index, name, Err(reason.context("not started").into()))
    }
}
