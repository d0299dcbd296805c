//! GKE's operations, in which `DONE` also covers failed and cancelled.

use std::time::Duration;

use gcp_types::internal::{api_error, checked_string, classify};
use gcp_types::{Error, ErrorKind};
use google_cloud_gax::error::rpc::Code;
use jiff::Timestamp;
use serde_json::Value;

use crate::{PoolId, json};

checked_string! {
    /// An operation's id, which is safe as one segment of a URL.
    pub(crate) struct OperationName("operation name", check_name);
}

#[derive(Clone, Debug)]
pub(crate) struct Operation {
    name: OperationName,
    resource: Value,
}

impl Operation {
    /// Takes only what has a name and a status.
    pub(super) fn from_json(resource: Value) -> Option<Self> {
        let name = json::text(&resource["name"]).parse().ok()?;
        resource["status"]
            .is_string()
            .then_some(Self { name, resource })
    }

    /// The operation that a "busy" refusal names as being in the way.
    pub(crate) fn named_in(refusal: &Error) -> Option<OperationName> {
        let mut words = refusal.message().split(|c| !is_name_character(c));
        words
            .find(|word| word.starts_with("operation-"))?
            .parse()
            .ok()
    }

    pub(crate) fn name(&self) -> &OperationName {
        &self.name
    }

    /// GKE gives this type to every `update` and `rollback`.
    pub(crate) fn is_upgrade(&self) -> bool {
        self.resource["operationType"] == "UPGRADE_NODES"
    }

    pub(crate) fn is_creation(&self) -> bool {
        self.resource["operationType"] == "CREATE_NODE_POOL"
    }

    pub(crate) fn is_resize(&self) -> bool {
        self.resource["operationType"] == "SET_NODE_POOL_SIZE"
    }

    /// Whether it ended because someone stopped it.
    pub(crate) fn was_cancelled(&self) -> bool {
        self.has_failed() && matches!(self.code(), Code::Cancelled | Code::Aborted)
    }

    /// How long ago it started, or zero if that is not known.
    pub(crate) fn age(&self) -> Duration {
        let start = json::text(&self.resource["startTime"]).parse().ok();
        let age = start.and_then(|start| Timestamp::now().duration_since(start).try_into().ok());
        age.unwrap_or_default()
    }

    pub(crate) fn is_aborting(&self) -> bool {
        self.resource["status"] == "ABORTING"
    }

    pub(crate) fn is_done(&self) -> bool {
        self.resource["status"] == "DONE"
    }

    /// The start time, in a form that sorts whatever the number of decimals.
    pub(super) fn start(&self) -> &str {
        json::text(&self.resource["startTime"]).trim_end_matches('Z')
    }

    /// The link has the project's number and may say `zones`, so only its end can be compared.
    pub(crate) fn is_aimed_at(&self, id: &PoolId) -> bool {
        let end = format!(
            "/{}/clusters/{}/nodePools/{}",
            id.location(),
            id.cluster(),
            id.name()
        );
        json::text(&self.resource["targetLink"]).ends_with(&end)
    }

    /// The nodes done and the nodes in all, if the operation counts any.
    pub(crate) fn node_progress(&self) -> Option<(u64, u64)> {
        let metrics = json::items(json::at(&self.resource, "progress.metrics"));
        let metric = |name: &str| {
            json::count(&metrics.iter().find(|metric| metric["name"] == name)?["intValue"])
        };
        let total = metric("NODES_TOTAL").filter(|total| *total > 0)?;
        Some((metric("NODES_DONE").unwrap_or(0), total))
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.is_done() && !(self.resource["error"].is_null() && self.message().is_empty())
    }

    fn code(&self) -> Code {
        json::count(json::at(&self.resource, "error.code"))
            .and_then(|code| i32::try_from(code).ok())
            .map_or(Code::Unknown, Code::from)
    }

    fn message(&self) -> &str {
        let current = json::at(&self.resource, "error.message").as_str();
        current.unwrap_or_else(|| json::text(&self.resource["statusMessage"]))
    }

    /// Why it failed. The pool's own conditions often say more than the operation does.
    pub(crate) fn failure(&self, pool: &Value) -> Error {
        let conditions = [&self.resource["nodepoolConditions"], &pool["conditions"]]
            .map(json::items)
            .concat();
        let mut message = self.message().to_owned();
        for detail in conditions
            .iter()
            .map(|condition| json::text(&condition["message"]))
        {
            if !message.contains(detail) {
                message = format!("{message} {detail}");
            }
        }
        let code = self.code();
        let reason = conditions
            .iter()
            .map(|condition| json::text(&condition["code"]))
            .find(|reason| classify(None, reason, "") != ErrorKind::Other)
            .unwrap_or(code.name());
        let error = coded_failure(reason, &message);
        let error = match (error.kind(), code) {
            // `ErrorKind::Cancelled` is kept for the caller's own cancel handle.
            (ErrorKind::Other | ErrorKind::Cancelled | ErrorKind::Conflict, Code::Cancelled | Code::Aborted) => {
                with_kind(ErrorKind::Conflict, &error, reason).with_advice(
                    "it was stopped at GKE, so nodes may be part old and part new; roll an upgrade back to undo it",
                )
            }
            (ErrorKind::Other, Code::ResourceExhausted) => {
                with_kind(ErrorKind::Quota, &error, reason)
            }
            _ => error,
        };
        error.context(format!("{} failed", self.name()))
    }
}

/// The error ends with its code, so the tag in which GKE's message repeats that is dropped.
pub(crate) fn coded_failure(code: &str, message: &str) -> Error {
    api_error(None, code, &message.replace(&format!("[{code}]: "), ""))
}

fn with_kind(kind: ErrorKind, error: &Error, reason: &str) -> Error {
    Error::new(kind, error.message()).with_reason(reason)
}

fn check_name(name: &str) -> Result<(), &'static str> {
    match !name.is_empty() && name.chars().all(is_name_character) {
        true => Ok(()),
        false => Err("expected letters, digits, hyphens and underscores"),
    }
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_')
}
