//! Gathers what the pure planner needs, for one pool or for many, with no read made twice.

mod hardware;

use gcp_types::Result;

use crate::concurrent::read_each;
use crate::google::Google;
use crate::observe::{self, ListedSizes, Roster};
use crate::{ClusterId, NodePoolSpec, ObservedPool, Plan};

/// A plan, and the pool that it was made from.
struct Draft {
    plan: Plan,
    pool: Option<ObservedPool>,
}

impl Draft {
    fn new(spec: &NodePoolSpec, pool: Option<ObservedPool>) -> Result<Self> {
        let plan = crate::plan(spec, pool.as_ref())?;
        Ok(Self { plan, pool })
    }
}

pub(crate) async fn plan(google: &Google, spec: &NodePoolSpec) -> Result<Plan> {
    let mut draft = Draft::new(spec, observe::find_for(google, spec).await?)?;
    hardware::add_notices(google, vec![&mut draft]).await;
    Ok(draft.plan)
}

pub(crate) async fn plan_all(google: &Google, specs: &[NodePoolSpec]) -> Vec<Result<Plan>> {
    let pools = find_all(google, specs).await;
    let sizes = ListedSizes::read(google, pools.iter().flatten().flatten().collect()).await;
    let mut drafts = Vec::with_capacity(specs.len());
    for (spec, pool) in specs.iter().zip(pools) {
        let pool = pool.and_then(|pool| pool.map(|pool| sizes.add_to(pool)).transpose());
        drafts.push(pool.and_then(|pool| Draft::new(spec, pool)));
    }
    hardware::add_notices(google, drafts.iter_mut().flatten().collect()).await;
    drafts.into_iter().map(|draft| Ok(draft?.plan)).collect()
}

/// One list call. A pool is planned from the version of the API that its plan is applied through.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Listing {
    cluster: ClusterId,
    is_beta: bool,
}

impl Listing {
    fn of(spec: &NodePoolSpec) -> Self {
        Self {
            cluster: spec.id().cluster_id().clone(),
            is_beta: spec.needs_beta(),
        }
    }

    async fn read(self, google: &Google) -> Result<Roster> {
        match self.is_beta {
            true => Roster::read(&google.beta(), &self.cluster).await,
            false => Roster::read(google, &self.cluster).await,
        }
    }
}

/// Each spec's pool, without its node counts.
async fn find_all(google: &Google, specs: &[NodePoolSpec]) -> Vec<Result<Option<ObservedPool>>> {
    let listings = specs.iter().map(Listing::of).collect();
    let rosters = read_each(listings, |listing| listing.read(google)).await;
    let find = |spec| {
        let roster = rosters[&Listing::of(spec)].as_ref().map_err(Clone::clone)?;
        Ok(roster.pool_of(spec)?.cloned())
    };
    specs.iter().map(find).collect()
}
