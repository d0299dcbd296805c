//! A node pool, and what each kind of work does to it.

use std::mem;

use serde_json::{Value, json};

use super::groups::Groups;
use super::json::{integer, items, set, text};
use super::operation::{Ending, Work};
use super::path::ClusterPath;
use crate::compute;

/// Fields that GKE ignores in a request.
pub(super) const OUTPUT_ONLY: [&str; 8] = [
    "conditions",
    "etag",
    "instanceGroupUrls",
    "kubeletCertInfo",
    "selfLink",
    "status",
    "statusMessage",
    "updateInfo",
];

#[derive(Debug)]
pub(super) struct Pool {
    /// The API's `NodePool`, without what follows from the groups or a running operation.
    pub(super) resource: Value,
    pub(super) groups: Groups,
    /// The new nodes of a blue-green rollout that is running or was cancelled.
    pub(super) green: Option<Groups>,
    /// The pool as it was before a cancelled rollout.
    before_rollout: Option<Value>,
    pub(super) recreations: u32,
}

impl Pool {
    pub(super) fn new(cluster: &ClusterPath, name: &str) -> Self {
        Self {
            resource: Value::Null,
            groups: Groups::new(cluster, name),
            green: None,
            before_rollout: None,
            recreations: 0,
        }
    }

    pub(super) fn name(&self) -> &str {
        text(&self.resource["name"])
    }

    /// Takes `resource` as the pool, adding and removing groups to match its zones.
    pub(super) fn store(&mut self, resource: Value, compute: &mut compute::State) {
        let zones: Vec<_> = items(&resource["locations"]).iter().map(text).collect();
        let size = u64::try_from(integer(&resource["initialNodeCount"])).unwrap_or_default();
        for groups in self.all_groups() {
            groups.spread(compute, &zones, size);
        }
        self.resource = resource;
        self.renew_etag();
    }

    pub(super) fn begin(&mut self, work: &Work, compute: &mut compute::State) {
        let is_blue_green = self.resource["upgradeSettings"]["strategy"] == "BLUE_GREEN";
        if matches!(work, Work::Rollout(_)) && is_blue_green && self.green.is_none() {
            self.green = Some(self.groups.duplicate(compute));
        }
        match work {
            Work::Create => self.groups.change(compute, |_, group| group.set_started(0)),
            Work::Delete => self.set_draining(true, compute),
            _ => {}
        }
        self.renew_etag();
    }

    /// Gives `work` its effect, except a finished deletion, which is the cluster's to do.
    pub(super) fn end(&mut self, work: Work, ending: &Ending, compute: &mut compute::State) {
        match (work, ending) {
            (Work::Create, Ending::Done) => self.groups.start(compute),
            (Work::Delete, _) => self.set_draining(false, compute),
            (Work::Create, Ending::Failed(_)) => {
                self.resource["status"] = "ERROR".into();
                self.resource["conditions"] = json!([ending.condition()]);
                self.resource["statusMessage"] = ending.condition()["message"].take();
            }
            (Work::Change(wanted), Ending::Done) => self.store(wanted, compute),
            (Work::Resize(size), Ending::Done) => {
                for groups in self.all_groups() {
                    for zone in groups.sizes(compute).keys() {
                        groups.resize(compute, zone, size);
                    }
                }
                set(
                    &mut self.resource,
                    "initialNodeCount",
                    json!((size > 0).then_some(size)),
                );
            }
            (Work::Rollout(wanted), Ending::Done) => {
                if let Some(green) = self.green.take() {
                    mem::replace(&mut self.groups, green).delete(compute);
                }
                self.before_rollout = None;
                self.recreations += 1;
                self.store(wanted, compute);
            }
            (Work::Rollout(wanted), Ending::Cancelled) => {
                let before = mem::replace(&mut self.resource, wanted);
                self.before_rollout.get_or_insert(before);
            }
            (Work::Rollout(_), Ending::Failed(_)) if self.before_rollout.is_none() => {
                self.delete_green(compute)
            }
            (Work::Rollback, Ending::Done) => self.roll_back(compute),
            _ => {}
        }
        self.renew_etag();
    }

    pub(super) fn delete(mut self, compute: &mut compute::State) {
        self.delete_green(compute);
        self.groups.delete(compute);
    }

    fn set_draining(&mut self, is_draining: bool, compute: &mut compute::State) {
        for groups in self.all_groups() {
            groups.change(compute, |_, group| group.set_draining(is_draining));
        }
    }

    fn roll_back(&mut self, compute: &mut compute::State) {
        self.delete_green(compute);
        if let Some(mut before) = self.before_rollout.take() {
            // These reach running nodes, so a change to them since the rollout stays.
            for key in ["labels", "taints", "tags", "resourceManagerTags"] {
                set(
                    &mut before["config"],
                    key,
                    self.resource["config"][key].clone(),
                );
            }
            for key in ["version", "config", "networkConfig", "queuedProvisioning"] {
                set(&mut self.resource, key, before[key].take());
            }
        }
    }

    fn delete_green(&mut self, compute: &mut compute::State) {
        if let Some(green) = self.green.take() {
            green.delete(compute);
        }
    }

    pub(super) fn all_groups(&mut self) -> impl Iterator<Item = &mut Groups> {
        [&mut self.groups].into_iter().chain(&mut self.green)
    }

    fn renew_etag(&mut self) {
        self.resource["etag"] = uuid::Uuid::new_v4().to_string().into();
    }
}
