//! Reading clusters and the versions on offer.

use super::{cluster_path, clusters_in, listing};
use crate::gke::version;
use crate::server::{Call, Reply};
use crate::world::World;

pub(super) fn get(call: &Call, world: &mut World) -> Reply {
    Ok(world.gke.cluster(&cluster_path(call))?.show(&world.compute))
}

pub(super) fn list(call: &Call, world: &mut World) -> Reply {
    let clusters = clusters_in(call, &mut world.gke).map(|cluster| cluster.show(&world.compute));
    Ok(listing("clusters", clusters.collect()))
}

pub(super) fn server_config(_: &Call, _: &mut World) -> Reply {
    Ok(version::server_config())
}
