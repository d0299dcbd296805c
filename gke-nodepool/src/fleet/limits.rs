//! GKE's limits: operations at once in a cluster, and writes a minute in a project.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use gcp_types::{Error, ErrorKind, ProjectId, Result};
use tokio::time::Instant;

use super::claim::Name;
use crate::ClusterId;

/// A second longer than Google's, which counts a write when it arrives.
const WINDOW: Duration = Duration::from_secs(61);

/// Turns come a little slower than allowed, or one that is a moment early would go to the back.
const ROUND: Duration = Duration::from_secs(63);

/// Why a write has to wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Full {
    Cluster,
    Project { turn: Instant },
}

pub(super) struct Limits {
    operations_per_cluster: usize,
    writes_per_minute: u32,
    clusters: HashMap<ClusterId, Operations>,
    projects: HashMap<ProjectId, Writes>,
}

#[derive(Default)]
struct Operations {
    running: HashSet<Name>,
    waiting: VecDeque<Name>,
}

#[derive(Default)]
struct Writes {
    sent: VecDeque<Instant>,
    last_turn: Option<Instant>,
}

impl Limits {
    pub(super) fn new(operations_per_cluster: usize, writes_per_minute: u32) -> Result<Self> {
        let zero = |limit| {
            let message = format!("{limit} is 0, so nothing could ever be written");
            Err(Error::new(ErrorKind::InvalidInput, message)
                .with_advice("to only watch a pool, set its observe_only"))
        };
        match (operations_per_cluster, writes_per_minute) {
            (0, _) => zero("operations_per_cluster"),
            (_, 0) => zero("writes_per_minute"),
            _ => Ok(Self {
                operations_per_cluster,
                writes_per_minute,
                clusters: HashMap::new(),
                projects: HashMap::new(),
            }),
        }
    }

    /// Counts a write, and the operation that it begins, if there is room for both.
    pub(super) fn admit(
        &mut self,
        name: &Name,
        cluster: &ClusterId,
        now: Instant,
    ) -> Result<(), Full> {
        if self.room_in(cluster) == 0 && !self.holds(name, cluster) {
            return Err(Full::Cluster);
        }
        let is_recent = |sent: &Instant| *sent + WINDOW > now;
        self.projects
            .retain(|_, writes| writes.sent.back().is_some_and(is_recent));
        let writes = self.projects.entry(cluster.project().clone()).or_default();
        writes.admit(self.writes_per_minute, now)?;
        self.hold(name, cluster);
        Ok(())
    }

    /// Notes that the claim's pool has an operation, whoever began it.
    pub(super) fn hold(&mut self, name: &Name, cluster: &ClusterId) {
        let operations = self.clusters.entry(cluster.clone()).or_default();
        operations.waiting.retain(|waiting| waiting != name);
        operations.running.insert(name.clone());
    }

    /// Notes that the claim has no operation, and whether it waits for room to begin one.
    ///
    /// Returns the waiting claim whose turn has come. When its pass ends it calls the next.
    pub(super) fn release(
        &mut self,
        name: &Name,
        cluster: &ClusterId,
        waits: bool,
    ) -> Option<Name> {
        let operations = self.clusters.entry(cluster.clone()).or_default();
        operations.running.remove(name);
        if !waits {
            operations.waiting.retain(|waiting| waiting != name);
        } else if !operations.waiting.contains(name) {
            operations.waiting.push_back(name.clone());
        }
        self.call_next(cluster)
    }

    /// The claim that has waited longest, if there is room for it.
    pub(super) fn call_next(&mut self, cluster: &ClusterId) -> Option<Name> {
        let has_room = self.room_in(cluster) > 0;
        let operations = self.clusters.get_mut(cluster)?;
        let next = has_room.then(|| operations.waiting.pop_front()).flatten();
        if operations.running.is_empty() && operations.waiting.is_empty() {
            self.clusters.remove(cluster);
        }
        next
    }

    fn holds(&self, name: &Name, cluster: &ClusterId) -> bool {
        let operations = self.clusters.get(cluster);
        operations.is_some_and(|operations| operations.running.contains(name))
    }

    fn room_in(&self, cluster: &ClusterId) -> usize {
        let operations = self.clusters.get(cluster);
        let running = operations.map_or(0, |operations| operations.running.len());
        self.operations_per_cluster.saturating_sub(running)
    }
}

impl Writes {
    /// Those who are refused get turns at the allowed pace, so that they do not all return at once.
    fn admit(&mut self, limit: u32, now: Instant) -> Result<(), Full> {
        while self.sent.front().is_some_and(|sent| *sent + WINDOW <= now) {
            self.sent.pop_front();
        }
        if let Some(oldest) = self.sent.front()
            && self.sent.len() >= limit as usize
        {
            let after_the_others = self.last_turn.map_or(now, |turn| turn + ROUND / limit);
            let turn = after_the_others.max(*oldest + WINDOW);
            self.last_turn = Some(turn);
            return Err(Full::Project { turn });
        }
        self.sent.push_back(now);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn cluster(project: &str, name: &str) -> ClusterId {
        let id = format!("projects/{project}/locations/us-central1/clusters/{name}");
        id.parse().unwrap()
    }

    #[test]
    fn a_burst_is_spread_over_the_minutes_with_few_refusals() {
        let (mut limits, start) = (Limits::new(usize::MAX, 600).unwrap(), Instant::now());
        let cluster = cluster("project-a", "one");
        let mut due: BTreeSet<_> = (0..3_000).map(|pool| (start, pool)).collect();
        let (mut sent, mut refusals) = (Vec::new(), 0);
        while let Some((now, pool)) = due.pop_first() {
            match limits.admit(&pool.to_string().into(), &cluster, now) {
                Ok(()) => sent.push(now),
                Err(Full::Project { turn }) => {
                    refusals += 1;
                    due.insert((turn, pool));
                }
                Err(Full::Cluster) => panic!("the cluster has room"),
            }
        }
        assert!(sent.windows(601).all(|run| run[600] - run[0] >= WINDOW));
        assert!(sent[2_999] - start < 6 * WINDOW);
        assert!(refusals < 3_000, "{refusals}");
    }

    #[test]
    fn each_project_and_cluster_has_its_own_limit() {
        let (mut limits, now) = (Limits::new(1, 2).unwrap(), Instant::now());
        let mut admit =
            |name: &str, project, id| limits.admit(&name.into(), &cluster(project, id), now);
        assert_eq!(admit("a", "project-a", "one"), Ok(()));
        assert_eq!(admit("b", "project-a", "one"), Err(Full::Cluster));
        assert_eq!(admit("c", "project-a", "two"), Ok(()));
        let turn = now + WINDOW;
        assert_eq!(admit("d", "project-a", "six"), Err(Full::Project { turn }));
        assert_eq!(admit("e", "project-b", "one"), Ok(()));
    }

    #[test]
    fn room_goes_to_the_claim_that_has_waited_longest() {
        let (mut limits, one) = (Limits::new(1, 9).unwrap(), cluster("project-a", "one"));
        let [a, b, c] = ["a", "b", "c"].map(Name::from);
        limits.hold(&a, &one);
        for waiting in [&c, &b, &c] {
            assert_eq!(limits.release(waiting, &one, true), None);
        }
        assert_eq!(limits.release(&a, &one, false), Some(c.clone()));
        assert_eq!(limits.release(&c, &one, false), Some(b));
        assert!(limits.clusters.is_empty());
    }
}
