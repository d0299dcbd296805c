//! What GKE may still be doing for us, which an interrupted caller must be told.

use gcp_types::Error;
use serde::{Deserialize, Serialize};

use super::BlueGreenPhase;
use crate::google::OperationName;

/// The write that is under way, as last seen. The default is that there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Pending {
    /// A request has gone out without an answer. An operation is then not known to be ours.
    pub(super) unanswered: bool,
    pub(super) operation: Option<OperationName>,
    pub(super) phase: Option<BlueGreenPhase>,
    pub(super) nodes_done: Option<u64>,
    pub(super) nodes_total: Option<u64>,
}

impl Pending {
    pub(super) fn request() -> Self {
        Self {
            unanswered: true,
            ..Self::default()
        }
    }

    pub(super) fn is_nothing(&self) -> bool {
        !self.unanswered && self.operation.is_none()
    }

    /// Adds to an error what goes on in spite of it.
    pub(super) fn explain(&self, error: Error) -> Error {
        let advice = match &self.operation {
            Some(name) => format!("GKE goes on with {name}; plan again when it has ended"),
            None if self.unanswered => {
                "the request may have arrived; plan again to see what is left".to_owned()
            }
            None => return error,
        };
        error.with_unknown_outcome().with_advice(advice)
    }
}
