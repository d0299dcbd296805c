//! Node counts. GKE's `NodePool` has none: they are the target sizes of its instance groups.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures_util::future::try_join_all;
use gcp_types::{ErrorKind, Result, Zone};

use crate::ObservedPool;
use crate::concurrent::{SharedReads, read_each};
use crate::google::{Google, Group, Place};

/// Reads one pool's own groups, which is cheaper than listing all those of its zones.
pub(crate) async fn with_counts(google: &Google, pool: ObservedPool) -> Result<ObservedPool> {
    let groups = groups_of(&pool)?;
    let reads: Vec<_> = groups
        .iter()
        .map(|group| google.group_size(group))
        .collect();
    let sizes = try_join_all(reads).await;
    add_counts(pool, groups, sizes)
}

/// The size of each group in a zone, by name.
type Listing = Result<Arc<HashMap<String, u32>>>;

/// Lists each zone of a project at most once, however many ask. A failure is kept too.
///
/// It is for one set of credentials, and for one round of reads: it never looks again.
#[derive(Debug, Default)]
pub(crate) struct ZoneReads(SharedReads<Place, Listing>);

impl ZoneReads {
    async fn list(&self, google: &Google, place: Place) -> Listing {
        let read = async { google.group_sizes(&place).await.map(Arc::new) };
        self.0.get(place.clone(), read).await
    }
}

/// The sizes of all the groups in the zones of many pools.
#[derive(Debug)]
pub(crate) struct ListedSizes(HashMap<Place, Listing>);

impl ListedSizes {
    pub(crate) async fn read(google: &Google, pools: Vec<&ObservedPool>) -> Self {
        Self::read_shared(google, pools, &ZoneReads::default()).await
    }

    pub(crate) async fn read_shared(
        google: &Google,
        pools: Vec<&ObservedPool>,
        zones: &ZoneReads,
    ) -> Self {
        let groups = pools.into_iter().flat_map(groups_of).flatten();
        let places = groups.map(|group| group.place).collect();
        Self(read_each(places, |place| zones.list(google, place)).await)
    }

    /// Gives its counts to one of the pools that this was read for.
    pub(crate) fn add_to(&self, pool: ObservedPool) -> Result<ObservedPool> {
        let groups = groups_of(&pool)?;
        let sizes = groups.iter().map(|group| self.size_of(group)).collect();
        add_counts(pool, groups, sizes)
    }

    fn size_of(&self, group: &Group) -> Result<Option<u32>> {
        match self.0.get(&group.place) {
            Some(Ok(sizes)) => Ok(sizes.get(&group.name).copied()),
            Some(Err(error)) => Err(error.clone()),
            None => Ok(None),
        }
    }
}

fn groups_of(pool: &ObservedPool) -> Result<Vec<Group>> {
    pool.instance_group_urls()
        .into_iter()
        .map(Group::from_url)
        .collect()
}

/// `sizes` has an entry for each group, which is `None` if the group is gone.
fn add_counts(
    pool: ObservedPool,
    groups: Vec<Group>,
    sizes: Result<Vec<Option<u32>>>,
) -> Result<ObservedPool> {
    let sizes = match sizes {
        Err(error) if error.kind() == ErrorKind::Permission => return Ok(pool),
        sizes => sizes?,
    };
    let mut counts = BTreeMap::<Zone, u32>::new();
    for (group, size) in groups.into_iter().zip(sizes) {
        if let Some(size) = size {
            let count = counts.entry(group.place.zone).or_default();
            *count = count.saturating_add(size);
        }
    }
    Ok(pool.with_node_counts(counts))
}
