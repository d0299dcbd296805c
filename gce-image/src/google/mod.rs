//! Google's APIs, in the engine's terms. No other module knows a URL or a generated model.

mod catalog;
mod change;
mod console;
#[cfg(feature = "template")]
pub(crate) mod data;
mod edits;
mod grpc;
mod history;
mod images;
mod inventory;
pub(crate) mod kms;
mod lookups;
mod mutation;
pub(crate) mod os_login;
mod removal;
mod shape;
mod sharing;
mod storage;

use std::time::Duration;

use gcp_types::internal::{for_clean_up, if_found, with_retry_deadline};
use gcp_types::{Cloud, ErrorKind};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub(crate) use catalog::FoundMachineType;
pub(crate) use change::Preview;
pub(crate) use history::Interruption;
pub(crate) use images::FoundImage;
pub(crate) use inventory::{Inventory, Item, linked_resource};
pub(crate) use lookups::VmState;
pub(crate) use mutation::{Begun, Mutation, Progress};
pub(crate) use removal::{Removal, Sighting};
pub(crate) use shape::{Shape, key_body};
pub(crate) use storage::{Object, Upload, upload_text};

use crate::Resource;

/// Compute Engine, as far as builds need it.
#[derive(Clone, Debug)]
pub(crate) struct Compute {
    cloud: Cloud,
    attribute_quota: console::AttributeQuota,
}

impl Compute {
    pub(crate) fn new(cloud: &Cloud) -> Self {
        Self {
            cloud: cloud.clone(),
            attribute_quota: console::AttributeQuota::default(),
        }
    }

    /// Retries passing failures for `deadline`, whatever the cloud's policy says, and does not
    /// queue behind other work for the rate limit.
    pub(crate) fn keep_trying_for(&mut self, deadline: Duration) {
        self.cloud = for_clean_up(&with_retry_deadline(&self.cloud, deadline));
    }

    pub(crate) fn cloud(&self) -> &Cloud {
        &self.cloud
    }
}

/// The path of the operations on `resource`: those of its zone or region, or the global ones.
fn operations_beside(resource: &Resource) -> String {
    let path = resource.path();
    let scope = path.rsplitn(3, '/').last().unwrap_or_default();
    format!("{scope}/operations")
}

/// `text` as one part of a path, or as a value in a query.
fn escaped(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn not_in_compute(resource: &Resource) -> gcp_types::Error {
    let message = format!("{resource} is not a resource of Compute Engine");
    gcp_types::Error::new(ErrorKind::InvalidInput, message)
}
