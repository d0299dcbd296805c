//! The calls of a replacement, and faults aimed at one of them.

use gcp_emulator::{Fault, Request};

use super::case::Case;
use super::stage::{Driver, Stage};

pub(super) const CREATE: &str = "container.nodePools.create";
pub(super) const DELETE: &str = "container.nodePools.delete";
pub(super) const INSTANCES: &str = "compute.instanceGroupManagers.listManagedInstances";

pub(super) fn is_write(request: &Request) -> bool {
    request.verb() != "GET" && request.method() != INSTANCES
}

/// The calls of a replacement that nothing disturbs.
pub(super) async fn rehearse(case: Case, driver: Driver) -> Vec<Request> {
    let stage = Stage::set(case, driver).await;
    let earlier = stage.emulator.requests().len();
    stage.finish(&case.spot()).await;
    let calls = stage.emulator.requests().split_off(earlier);
    stage.assert_replaced().await;
    calls
}

/// Makes `fault` strike the last of `calls`, when they are made again.
pub(super) fn at_last_of(calls: &[Request], fault: fn(String) -> Fault) -> Fault {
    let method = calls.last().unwrap().method();
    let nth = calls.iter().filter(|call| call.method() == method).count();
    fault(method.to_owned()).nth(nth)
}

/// Each start of `calls` that ends with a write.
pub(super) fn up_to_each_write(calls: &[Request]) -> impl Iterator<Item = &[Request]> {
    let writes = (0..calls.len()).filter(|index| is_write(&calls[*index]));
    writes.map(|index| &calls[..=index])
}
