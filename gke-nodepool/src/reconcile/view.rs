//! Settles idle pools from reads that a whole cluster shares.

use gcp_types::Result;

use super::decide::{Move, in_motion, lacks_a_group, next_move, report};
use super::pass::{Ending, Goal, Pass};
use super::sweep::{OpenUpgrades, SweepReads};
use super::{DesiredPool, Reason, Reconciled, Status};
use crate::observe::{ListedSizes, Roster};
use crate::{ClusterId, NodePools, ObservedPool, Plan, replace};

/// A cluster's pools and their sizes, as they were a moment ago.
#[derive(Debug)]
pub(crate) struct ClusterView {
    cluster: ClusterId,
    is_beta: bool,
    roster: Roster,
    sizes: ListedSizes,
    open_upgrades: OpenUpgrades,
}

impl ClusterView {
    /// Makes one list call, and lists the zones that `shared` has not. If one of the `claims`
    /// meets its pool for the first time, the same goes for the location's operations.
    pub(crate) async fn read(
        pools: &NodePools,
        cluster: &ClusterId,
        beta: bool,
        claims: &[(&DesiredPool, Option<&Status>)],
        shared: &SweepReads,
    ) -> Result<Self> {
        let google = match beta {
            true => pools.google.beta(),
            false => pools.google.clone(),
        };
        let roster = Roster::read(&google, cluster).await?;
        let sizes =
            ListedSizes::read_shared(&google, roster.pools().collect(), &shared.zones).await;
        let newcomer = claims
            .iter()
            .filter(|(desired, last)| is_first_sight(desired, *last))
            .find_map(|(desired, _)| replace::serving(&desired.spec, &roster).ok().flatten());
        let open_upgrades = match newcomer {
            Some(pool) => shared.open_upgrades_near(&google, pool.id()).await,
            None => None,
        };
        Ok(Self {
            cluster: cluster.clone(),
            is_beta: beta,
            roster,
            sizes,
            open_upgrades,
        })
    }

    /// The result of a pass, if this view alone decides it and it needs no write.
    pub(crate) fn settled(
        &self,
        desired: &DesiredPool,
        last: Option<&Status>,
    ) -> Option<Reconciled> {
        let spec = &desired.spec;
        if *spec.id().cluster_id() != self.cluster || spec.needs_beta() != self.is_beta {
            return None;
        }
        if replace::is_under_way(spec, &self.roster) {
            return None;
        }
        let listed = replace::serving(spec, &self.roster).ok()?.cloned();
        let pool = listed.map(|it| self.sizes.add_to(it)).transpose().ok()?;
        // The zone may have been listed before the group was made.
        if pool.as_ref().is_some_and(lacks_a_group) {
            return None;
        }
        let plan = crate::plan(spec, pool.as_ref()).ok()?;
        let mut pass = Pass::new(Goal::Converge, desired, last);
        if let Some(pool) = &pool {
            let is_clear = || is_first_sight(desired, last) && self.has_no_open_upgrade(pool);
            if desired.observe_only && pass.memory.must_watch(pool, &plan) {
                is_clear().then(|| pass.memory.watch(&[], pool, &plan))?;
            } else if !desired.observe_only && pass.memory.pool.is_none() && !is_clear() {
                return None;
            }
        }
        let ending = match desired.observe_only {
            true => report(&pass.memory, pool.as_ref(), &plan),
            false => pass.rest(pool.as_ref()?, &plan)?,
        };
        pass.show(pool.as_ref());
        pass.plan = Some(plan);
        Some(pass.end(ending))
    }

    fn has_no_open_upgrade(&self, pool: &ObservedPool) -> bool {
        let open = self.open_upgrades.as_deref();
        open.is_some_and(|open| !open.iter().any(|it| it.is_aimed_at(pool.id())))
    }
}

/// Whether no earlier pass has seen the pool, or found an observed one to differ.
fn is_first_sight(desired: &DesiredPool, last: Option<&Status>) -> bool {
    last.is_none_or(|last| {
        let is_watched =
            last.memory.watched.is_some() || last.condition().reason() == Reason::Unmanaged;
        last.memory.pool.is_none() && !(desired.observe_only && is_watched)
    })
}

impl Pass<'_> {
    /// The end of a pass that needs neither a write nor the pool's operations.
    pub(super) fn rest(&mut self, pool: &ObservedPool, plan: &Plan) -> Option<Ending> {
        let (desired, memory) = (self.desired, &self.memory);
        let is_first_sight = memory.pool.is_none();
        if !(is_first_sight || memory.is_current(pool))
            || memory.sent.is_some()
            || memory.making.is_some()
            || memory.expects_successor
            || memory.replacing.is_some()
            || memory.other_pool(&desired.spec).is_some()
            || in_motion(pool).is_some()
        {
            return None;
        }
        let mut memory = memory.clone();
        memory.meet(&desired.spec, pool, plan);
        memory.etag = pool.etag().map(str::to_owned);
        memory.prune(desired, plan);
        let Move::Rest(ending) = next_move(desired, &memory, pool, plan) else {
            return None;
        };
        self.memory = memory;
        Some(ending)
    }
}

#[cfg(test)]
mod tests {
    use gcp_emulator::Emulator;
    use serde_json::json;

    use super::*;
    use crate::NodePoolSpec;

    fn web(nodes: u32) -> DesiredPool {
        let spec = NodePoolSpec::builder()
            .project("demo-project")
            .location("us-central1-a")
            .cluster("demo")
            .name("web");
        spec.node_count(nodes).build().unwrap().into()
    }

    async fn view(emulator: &Emulator) -> ClusterView {
        let (pools, shared) = (NodePools::new(&emulator.cloud()), SweepReads::default());
        let desired = web(0);
        let (cluster, claims) = (desired.spec.id().cluster_id(), [(&desired, None)]);
        let read = ClusterView::read(&pools, cluster, false, &claims, &shared);
        read.await.unwrap()
    }

    #[tokio::test]
    async fn a_view_settles_only_a_pool_that_needs_no_write_and_has_not_moved() {
        let emulator = Emulator::start().await.unwrap();
        assert!(view(&emulator).await.settled(&web(2), None).is_none());

        let id = web(2).spec.id().to_string();
        let put = || emulator.put_node_pool(&id, json!({"initialNodeCount": 2}));
        put().unwrap();
        let idle = view(&emulator).await;
        let ready = idle.settled(&web(2), None).unwrap().into_status();
        let pools = NodePools::new(&emulator.cloud());
        assert!(ready.is_ready());
        assert_eq!(
            *pools.reconcile(&web(2), Some(&ready)).await.status(),
            ready
        );
        let held = idle.settled(&web(1), Some(&ready)).unwrap().into_status();
        assert_eq!(held.condition().reason(), Reason::UpdateFailed);
        assert!(idle.settled(&web(3), Some(&ready)).is_none());

        put().unwrap();
        let moved = view(&emulator).await;
        assert!(moved.settled(&web(2), Some(&ready)).is_none());
    }

    #[tokio::test]
    async fn a_view_settles_nothing_while_a_replacement_is_under_way() {
        let emulator = Emulator::start().await.unwrap();
        let (id, spot) = (web(2).spec.id().to_string(), json!({"spot": true}));
        let old = json!({"initialNodeCount": 2, "config": spot});
        emulator.put_node_pool(&id, old).unwrap();
        assert!(view(&emulator).await.settled(&web(2), None).is_some());

        let mut on_demand = json!(web(2).spec);
        on_demand["config"] = json!({"spot": false});
        let on_demand = serde_json::from_value(on_demand).unwrap();
        let google = NodePools::new(&emulator.cloud()).google;
        replace::advance(&google, &on_demand, |_| false)
            .await
            .unwrap();
        assert!(view(&emulator).await.settled(&web(2), None).is_none());
    }
}
