//! GKE v1.

use crate::Resource;
use crate::server::Routes;
use crate::world::Shared;

#[derive(Debug, Default)]
pub(crate) struct State;

pub(crate) fn register(_routes: &mut Routes) {}

pub(crate) fn seed(_shared: &Shared) {}

impl State {
    pub(crate) fn resources(&self) -> Vec<Resource> {
        Vec::new()
    }
}
