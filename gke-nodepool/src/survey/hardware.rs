//! Warns of a machine or accelerator type that a zone lacks.
//!
//! This is advice, and GKE has the last word. So a look-up that fails or is slow says nothing.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use gcp_types::{ResourceName, Result, Zone};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::Draft;
use crate::concurrent::read_each;
use crate::google::{Google, Hardware, Place};
use crate::{ClusterId, ObservedPool, json};

/// For all the look-ups together.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// The zones of clusters, where they could be read.
type ClusterZones = HashMap<ClusterId, Option<Value>>;

pub(super) async fn add_notices(google: &Google, mut drafts: Vec<&mut Draft>) {
    drafts.retain(|draft| !draft.plan.is_empty());
    let deadline = Instant::now() + TIME_LIMIT;
    let clusters = drafts
        .iter()
        .filter_map(|draft| draft.cluster_to_ask())
        .collect();
    let cluster_zones = read_each(clusters, |cluster| async move {
        advisory(deadline, google.cluster_zones(&cluster)).await
    })
    .await;

    let demands: Vec<_> = drafts
        .iter()
        .map(|draft| draft.new_demands(&cluster_zones))
        .collect();
    let questions = demands
        .iter()
        .flatten()
        .flat_map(Demand::questions)
        .collect();
    let offered = read_each(questions, |(place, hardware)| async move {
        advisory(deadline, google.offers(&place, &hardware)).await
    })
    .await;

    for (draft, demands) in drafts.into_iter().zip(demands) {
        for demand in demands {
            let lacking: Vec<String> = demand
                .questions()
                .filter(|question| offered.get(question) == Some(&Some(false)))
                .map(|(place, _)| place.zone.to_string())
                .collect();
            if !lacking.is_empty() {
                let (field, message) = notice(&demand.hardware, &lacking.join(", "));
                draft.plan.add_notice(field, message);
            }
        }
    }
}

async fn advisory<T>(deadline: Instant, look_up: impl Future<Output = Result<T>>) -> Option<T> {
    if Instant::now() >= deadline {
        return None;
    }
    let answer = timeout_at(deadline, look_up).await.ok()?;
    answer
        .inspect_err(|error| tracing::debug!("a zone's hardware is not checked: {error}"))
        .ok()
}

fn notice(hardware: &Hardware, zones: &str) -> (&'static str, String) {
    let (field, kind, name) = match hardware {
        Hardware::Machine(name) => ("config.machineType", "machine", name),
        Hardware::Accelerator(name) => ("config.accelerators", "accelerator", name),
    };
    let message =
        format!("{kind} type {name} is not offered in {zones}; choose another type or other zones");
    (field, message)
}

/// A type, and the zones that are to have it and do not run it for this pool yet.
struct Demand {
    hardware: Hardware,
    places: Vec<Place>,
}

impl Demand {
    fn questions(&self) -> impl Iterator<Item = (Place, Hardware)> {
        self.places
            .iter()
            .map(|place| (place.clone(), self.hardware.clone()))
    }
}

impl Draft {
    /// The cluster, if a new pool asks for hardware and takes the cluster's zones.
    fn cluster_to_ask(&self) -> Option<ClusterId> {
        let is_needed = self.pool.is_none()
            && self.eventual("locations").is_null()
            && !hardware(|path| self.eventual(path)).is_empty();
        is_needed.then(|| self.plan.pool().cluster_id().clone())
    }

    fn new_demands(&self, cluster_zones: &ClusterZones) -> Vec<Demand> {
        let id = self.plan.pool();
        let wanted_zones = match (
            self.eventual("locations"),
            cluster_zones.get(id.cluster_id()),
        ) {
            (Value::Null, Some(Some(of_cluster))) => zones(of_cluster),
            (declared, _) => zones(declared),
        };
        let live_hardware = hardware(|path| self.live(path));
        let live_zones: HashSet<Zone> = zones(self.live("locations")).into_iter().collect();
        let demand = |hardware: Hardware| {
            let is_live = live_hardware.contains(&hardware);
            let places = wanted_zones
                .iter()
                .filter(|zone| !(is_live && live_zones.contains(zone)))
                .map(|zone| Place {
                    project: id.project().clone(),
                    zone: zone.clone(),
                })
                .collect();
            Demand { hardware, places }
        };
        hardware(|path| self.eventual(path))
            .into_iter()
            .map(demand)
            .collect()
    }

    /// What the pool has at a path once the plan is applied.
    fn eventual(&self, path: &str) -> &Value {
        match json::at(self.plan.spec().as_json(), path) {
            Value::Null => self.live(path),
            declared => declared,
        }
    }

    fn live(&self, path: &str) -> &Value {
        json::at(
            self.pool
                .as_ref()
                .map_or(&Value::Null, ObservedPool::as_json),
            path,
        )
    }
}

/// The types that a pool names, given a way to read its fields.
fn hardware<'a>(field: impl Fn(&str) -> &'a Value) -> Vec<Hardware> {
    let machine = type_name(field("config.machineType")).map(Hardware::Machine);
    let accelerators = json::items(field("config.accelerators"))
        .iter()
        .filter_map(|cards| type_name(&cards["acceleratorType"]))
        .map(Hardware::Accelerator);
    machine.into_iter().chain(accelerators).collect()
}

/// A type is given by name or by link.
fn type_name(value: &Value) -> Option<ResourceName> {
    json::text(value).rsplit('/').next()?.parse().ok()
}

fn zones(list: &Value) -> Vec<Zone> {
    let names = json::items(list).iter().map(json::text);
    names.filter_map(|name| name.parse().ok()).collect()
}
