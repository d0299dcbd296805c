//! Gathers what the pure planner needs, for one pool or for many, with no read made twice.

mod hardware;

use gcp_types::Result;

use crate::concurrent::read_each;
use crate::google::Google;
use crate::observe::{ListedSizes, Roster};
use crate::{ClusterId, NodePoolSpec, ObservedPool, Plan, replace};

/// A plan, and the pool that it was made from.
struct Draft {
    plan: Plan,
    pool: Option<ObservedPool>,
}

impl Draft {
    fn new(spec: &NodePoolSpec, pool: Option<ObservedPool>, is_under_way: bool) -> Result<Self> {
        let plan = crate::plan::plan_amid(spec, pool.as_ref(), is_under_way)?;
        Ok(Self { plan, pool })
    }
}

pub(crate) async fn plan(google: &Google, spec: &NodePoolSpec) -> Result<Plan> {
    // Only the list shows a successor beside the pool.
    let roster = Listing::of(spec).read(google).await?;
    let (pool, plan) = replace::survey(google, spec, &roster).await?;
    let mut draft = Draft { plan, pool };
    hardware::add_notices(google, vec![&mut draft]).await;
    Ok(draft.plan)
}

pub(crate) async fn plan_all(google: &Google, specs: &[NodePoolSpec]) -> Vec<Result<Plan>> {
    let pools = find_all(google, specs).await;
    let found = pools.iter().flatten().flat_map(|(pool, _)| pool);
    let sizes = ListedSizes::read(google, found.collect()).await;
    let mut drafts = Vec::with_capacity(specs.len());
    for (spec, pool) in specs.iter().zip(pools) {
        drafts.push(pool.and_then(|(pool, is_under_way)| {
            let pool = pool.map(|pool| sizes.add_to(pool)).transpose()?;
            Draft::new(spec, pool, is_under_way)
        }));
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

/// Each spec's pool, without its node counts, and whether it is being replaced.
async fn find_all(
    google: &Google,
    specs: &[NodePoolSpec],
) -> Vec<Result<(Option<ObservedPool>, bool)>> {
    let listings = specs.iter().map(Listing::of).collect();
    let rosters = read_each(listings, |listing| listing.read(google)).await;
    let find = |spec| {
        let roster = rosters[&Listing::of(spec)].as_ref().map_err(Clone::clone)?;
        let pool = replace::serving(spec, roster)?.cloned();
        Ok((pool, replace::is_under_way(spec, roster)))
    };
    specs.iter().map(find).collect()
}
