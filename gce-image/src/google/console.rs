//! What a guest tells the outside without a login.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use gcp_types::Result;
use gcp_types::internal::ComputeRequest;
use google_cloud_compute_v1::model::SerialPortOutput;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{Compute, VmState};
use crate::Resource;

const ATTRIBUTE_QUERIES: usize = 10;
/// Google's minute, and a little for the time that a request takes to arrive.
const ATTRIBUTE_WINDOW: Duration = Duration::from_secs(61);

/// A stretch of a serial port. Positions count bytes.
#[derive(Debug)]
pub(crate) struct SerialOutput {
    pub(crate) contents: String,
    pub(crate) start: i64,
    pub(crate) next: i64,
}

impl Compute {
    /// Of port 1, the console. A negative `start` counts from the end.
    pub(crate) async fn serial_output(&self, vm: &Resource, start: i64) -> Result<SerialOutput> {
        self.port_output(vm, 1, start).await
    }

    pub(crate) async fn port_output(
        &self,
        vm: &Resource,
        port: i32,
        start: i64,
    ) -> Result<SerialOutput> {
        let request = ComputeRequest::get(format!("{}/serialPort", vm.path()));
        let request = request.query("port", port).query("start", start);
        let action = format!("reading the serial port of {vm}");
        let output: SerialPortOutput = request.call(&self.cloud, &action).await?;
        Ok(SerialOutput {
            contents: output.contents.unwrap_or_default(),
            start: output.start.unwrap_or(start),
            next: output.next.unwrap_or(start),
        })
    }

    /// The VM's state, and the value of one key of its metadata.
    pub(crate) async fn state_and_metadata(
        &self,
        vm: &Resource,
        key: &str,
    ) -> Result<(VmState, Option<String>)> {
        let mut instance = self.get_instance(vm).await?;
        let mut items = instance
            .metadata
            .take()
            .unwrap_or_default()
            .items
            .into_iter();
        let item = items.find(|item| item.key.as_deref() == Some(key));
        Ok((VmState::of(instance), item.and_then(|item| item.value)))
    }
}

/// Keeps all of a build's queries of guest attributes within Google's limit for a VM.
#[derive(Clone, Debug, Default)]
pub(super) struct AttributeQuota(Arc<Mutex<VecDeque<Instant>>>);

impl AttributeQuota {
    pub(super) async fn take_turn(&self) {
        let mut queries = self.0.lock().await;
        if queries.len() == ATTRIBUTE_QUERIES
            && let Some(&oldest) = queries.front()
        {
            tokio::time::sleep_until(oldest + ATTRIBUTE_WINDOW).await;
            queries.pop_front();
        }
        queries.push_back(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_eleventh_query_waits_for_the_first_to_be_a_minute_old() {
        let (quota, started) = (AttributeQuota::default(), Instant::now());
        for _ in 0..10 {
            quota.clone().take_turn().await;
        }
        assert_eq!(started.elapsed(), Duration::ZERO);
        quota.take_turn().await;
        assert_eq!(started.elapsed(), ATTRIBUTE_WINDOW);
    }
}
