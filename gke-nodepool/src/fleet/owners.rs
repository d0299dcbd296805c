//! Which claim has which pools, so that no two ever write to one.

use std::collections::{BTreeMap, HashMap};

use gcp_types::{Error, ErrorKind, Result};

use super::claim::{Claim, Name};
use crate::replace::interim_name;
use crate::spec::{name_from, stem};
use crate::{ClusterId, PoolId};

#[derive(Default)]
pub(super) struct Owners {
    pools: BTreeMap<PoolId, Name>,
    /// Each stands for all the names that can be made from it.
    prefixes: HashMap<(ClusterId, String), Name>,
}

impl Owners {
    pub(super) fn add(&mut self, claim: &Claim) -> Result<()> {
        let (pools, prefix) = (pools_of(claim), prefix_of(claim));
        let taken = prefix.as_ref().and_then(|it| self.first_made_from(it));
        for pool in pools.iter().chain(taken) {
            self.require_no_rival(&claim.name, pool)?;
        }
        let name = || claim.name.clone();
        self.pools.extend(pools.into_iter().map(|it| (it, name())));
        self.prefixes.extend(prefix.map(|it| (it, name())));
        Ok(())
    }

    pub(super) fn remove(&mut self, claim: &Claim) {
        for pool in pools_of(claim) {
            self.pools.remove(&pool);
        }
        if let Some(prefix) = prefix_of(claim) {
            self.prefixes.remove(&prefix);
        }
    }

    /// The rival goes unnamed, since the message may be shown to another tenant.
    pub(super) fn require_no_rival(&self, claim: &Name, pool: &PoolId) -> Result<()> {
        let by_prefix = || {
            let prefix = (
                pool.cluster_id().clone(),
                stem(pool.name().as_str())?.to_owned(),
            );
            self.prefixes.get(&prefix)
        };
        match self.pools.get(pool).or_else(by_prefix) {
            Some(owner) if owner != claim => {
                let message = format!("claim {claim:?} needs {pool}, which another claim has");
                let advice = "use another name, or forget the other claim first";
                Err(Error::new(ErrorKind::Conflict, message).with_advice(advice))
            }
            _ => Ok(()),
        }
    }

    fn first_made_from(&self, (cluster, prefix): &(ClusterId, String)) -> Option<&PoolId> {
        let ending_in = |suffix| name_from(prefix, suffix).ok().map(|it| cluster.pool(it));
        let between = self.pools.range(ending_in(0)?..=ending_in(u32::MAX)?);
        between
            .map(|(pool, _)| pool)
            .find(|pool| stem(pool.name().as_str()) == Some(prefix))
    }
}

/// The claim's pool, and any that stands in for it during a replacement.
fn pools_of(claim: &Claim) -> Vec<PoolId> {
    let (pool, spec) = (claim.pool(), &claim.desired.spec);
    let interim = interim_name(pool.name())
        .ok()
        .filter(|_| spec.name_prefix().is_none());
    let interim = interim.map(|name| pool.cluster_id().pool(name));
    std::iter::once(pool.clone()).chain(interim).collect()
}

fn prefix_of(claim: &Claim) -> Option<(ClusterId, String)> {
    let prefix = claim.desired.spec.name_prefix()?;
    Some((claim.pool().cluster_id().clone(), prefix.to_owned()))
}
