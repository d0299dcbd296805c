//! What a guest tells the outside without a login: its serial ports and its guest attributes.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use crate::Policy;
use crate::compute::errors::{bad_request, not_found, not_ready};
use crate::compute::rules::query_number;
use crate::compute::scope::{Scope, link};
use crate::compute::stamps::overlay;
use crate::guest::GuestAttribute;
use crate::server::{ApiError, Call, Reply, Routes};

const QUERIES_PER_MINUTE: usize = 10;

/// When a VM's guest attributes were read in the last minute.
#[derive(Debug, Default)]
pub(super) struct QueryWindow(VecDeque<Instant>);

impl QueryWindow {
    fn admit(&mut self) -> Result<(), ApiError> {
        self.0
            .retain(|query| query.elapsed() < Duration::from_secs(60));
        if self.0.len() == QUERIES_PER_MINUTE {
            let message = format!(
                "Rate Limit Exceeded: {QUERIES_PER_MINUTE} guest attribute queries a minute for each VM."
            );
            return Err(ApiError::new(403, "rateLimitExceeded", message));
        }
        self.0.push_back(Instant::now());
        Ok(())
    }
}

pub(super) fn register(routes: &mut Routes) {
    routes.add(
        "compute.instances.getSerialPortOutput",
        zonal!("GET", "instances/{name}/serialPort"),
        serial_port_output,
    );
    routes.add(
        "compute.instances.getGuestAttributes",
        zonal!("GET", "instances/{name}/getGuestAttributes"),
        guest_attributes,
    );
}

async fn serial_port_output(call: Call) -> Reply {
    call.accept_query(&["port", "start"])?;
    let port = query_number(&call, "port", 1..=4)?.unwrap_or(1);
    let start = query_number(&call, "start", i64::MIN..=i64::MAX)?.unwrap_or_default();
    let state = &mut call.shared.world().compute;
    let scope = Scope::of(&call, state)?;
    state.check_policy(Policy::NoSerialPort, &scope.project)?;
    let instance = state.made_instance(&call, &scope)?;
    if !instance.is_on {
        return Err(not_ready(&instance.path()));
    }
    let output = instance.machine()?.serial_output(port, start);
    Ok(json!({
        "kind": "compute#serialPortOutput",
        "contents": output.contents,
        "start": output.start.to_string(),
        "next": output.next.to_string(),
        "selfLink": link(&format!("{}/serialPortOutput", instance.path())),
    }))
}

async fn guest_attributes(call: Call) -> Reply {
    call.accept_query(&["queryPath", "variableKey"])?;
    let state = &mut call.shared.world().compute;
    let scope = Scope::of(&call, state)?;
    state.check_policy(Policy::NoGuestAttributes, &scope.project)?;
    let instance = state.made_instance(&call, &scope)?;
    instance.attribute_queries.admit()?;
    let attributes = instance.machine()?.guest_attributes();
    let attributes =
        attributes.ok_or_else(|| bad_request("Guest attributes endpoint access is disabled."))?;

    let (wanted, found) = match (call.query("variableKey"), call.query("queryPath")) {
        (Some(_), Some(_)) => return Err(bad_request("Specify either variableKey or queryPath.")),
        (Some(key), None) => (key, variable(&attributes, key)),
        (None, path) => (
            path.unwrap_or_default(),
            query(&attributes, path.unwrap_or_default()),
        ),
    };
    let path = format!("{}/guestAttributes/{wanted}", instance.path());
    let mut answer = found.ok_or_else(|| not_found(&path))?;
    overlay(
        &mut answer,
        json!({"kind": "compute#guestAttributes", "selfLink": link(&path)}),
    );
    Ok(answer)
}

fn variable(attributes: &[GuestAttribute], variable_key: &str) -> Option<Value> {
    let (namespace, key) = variable_key.split_once('/')?;
    let found = attributes
        .iter()
        .find(|attribute| attribute.namespace == namespace && attribute.key == key)?;
    Some(json!({"variableKey": variable_key, "variableValue": found.value}))
}

fn query(attributes: &[GuestAttribute], path: &str) -> Option<Value> {
    let (namespace, key) = path.split_once('/').unwrap_or((path, ""));
    let selects = |wanted: &str, actual: &str| wanted.is_empty() || wanted == actual;
    let items: Vec<Value> = attributes
        .iter()
        .filter(|attribute| selects(namespace, &attribute.namespace) && selects(key, &attribute.key))
        .map(|attribute| json!({"namespace": attribute.namespace, "key": attribute.key, "value": attribute.value}))
        .collect();
    (!items.is_empty()).then(|| json!({"queryPath": path, "queryValue": {"items": items}}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_limit_refills_after_a_minute() {
        let mut window = QueryWindow::default();
        assert_eq!((0..12).filter(|_| window.admit().is_ok()).count(), 10);
        tokio::time::advance(Duration::from_secs(60)).await;
        assert!(window.admit().is_ok());
    }
}
