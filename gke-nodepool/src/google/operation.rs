//! GKE's operations, in which `DONE` also covers failed and cancelled.

use gcp_types::internal::{api_error, classify};
use gcp_types::{Error, ErrorKind};
use google_cloud_gax::error::rpc::Code;
use serde_json::Value;

use crate::{PoolId, json};

#[derive(Clone, Debug)]
pub(crate) struct Operation(Value);

impl Operation {
    /// Takes only what has a status, and a name that is safe in a URL.
    pub(super) fn from_json(answer: Value) -> Option<Self> {
        let operation = Self(answer);
        let name = operation.name();
        let is_valid = !name.is_empty() && name.chars().all(is_name_character);
        (is_valid && operation.0["status"].is_string()).then_some(operation)
    }

    /// The operation that a "busy" refusal names as being in the way.
    pub(crate) fn named_in(refusal: &Error) -> Option<&str> {
        let mut words = refusal.message().split(|c| !is_name_character(c));
        words.find(|word| word.starts_with("operation-"))
    }

    pub(crate) fn name(&self) -> &str {
        json::text(&self.0["name"])
    }

    pub(crate) fn is_done(&self) -> bool {
        self.0["status"] == "DONE"
    }

    /// The start time, in a form that sorts whatever the number of decimals.
    pub(super) fn start(&self) -> &str {
        json::text(&self.0["startTime"]).trim_end_matches('Z')
    }

    /// The link has the project's number and may say `zones`, so only its end can be compared.
    pub(super) fn is_aimed_at(&self, id: &PoolId) -> bool {
        let end = format!(
            "/{}/clusters/{}/nodePools/{}",
            id.location(),
            id.cluster(),
            id.name()
        );
        json::text(&self.0["targetLink"]).ends_with(&end)
    }

    /// The nodes done and the nodes in all, if the operation counts any.
    pub(crate) fn node_progress(&self) -> Option<(u64, u64)> {
        let metrics = json::items(json::at(&self.0, "progress.metrics"));
        let metric = |name: &str| {
            json::count(&metrics.iter().find(|metric| metric["name"] == name)?["intValue"])
        };
        let total = metric("NODES_TOTAL").filter(|total| *total > 0)?;
        Some((metric("NODES_DONE").unwrap_or(0), total))
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.is_done() && !(self.0["error"].is_null() && self.message().is_empty())
    }

    fn message(&self) -> &str {
        let current = json::at(&self.0, "error.message").as_str();
        current.unwrap_or_else(|| json::text(&self.0["statusMessage"]))
    }

    /// Why it failed. The pool's own conditions often say more than the operation does.
    pub(crate) fn failure(&self, pool: &Value) -> Error {
        let conditions = [&self.0["nodepoolConditions"], &pool["conditions"]]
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
        let code = json::count(json::at(&self.0, "error.code"))
            .and_then(|code| i32::try_from(code).ok())
            .map_or(Code::Unknown, Code::from);
        let reason = conditions
            .iter()
            .map(|condition| json::text(&condition["code"]))
            .find(|reason| classify(None, reason, "") != ErrorKind::Other)
            .unwrap_or(code.name());
        let error = api_error(None, reason, &message);
        let error = match (error.kind(), code) {
            (ErrorKind::Other, Code::Cancelled) => with_kind(ErrorKind::Cancelled, &error, reason),
            (ErrorKind::Other, Code::ResourceExhausted) => {
                with_kind(ErrorKind::Quota, &error, reason)
            }
            _ => error,
        };
        error.context(format!("{} failed", self.name()))
    }
}

fn with_kind(kind: ErrorKind, error: &Error, reason: &str) -> Error {
    Error::new(kind, error.message()).with_reason(reason)
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_')
}
