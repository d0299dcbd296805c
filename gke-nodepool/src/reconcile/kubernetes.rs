//! A status as a ContainerNodePool object holds it: in `status`, and in an annotation.

use gcp_types::internal::FormatVersion;
use serde::Deserialize;
use serde_json::{Value, json};

use super::memory::Memory;
use super::status::Observed;
use super::{Condition, Reason, Status};
use crate::json;

impl Status {
    /// Config Connector's `status`, with nothing that its CRD would prune. What is empty is left out.
    pub(crate) fn to_kubernetes(&self) -> Value {
        let mut condition = json!(self.condition);
        condition["type"] = "Ready".into();
        condition["status"] = if self.is_ready() { "True" } else { "False" }.into();
        let mut status = json!({"conditions": [condition]});
        let observed = &self.observed;
        let managed = self.managed_instance_group_urls();
        for (path, value) in [
            ("externalRef", json!(observed.external_ref)),
            ("instanceGroupUrls", json!(observed.instance_group_urls)),
            ("managedInstanceGroupUrls", json!(managed)),
            ("observedGeneration", json!(self.observed_generation)),
            ("observedState.nodeConfig.taint", json!(observed.taints)),
            ("observedState.version", json!(observed.version)),
            ("operation", json!(self.operation)),
        ] {
            if !value.is_null() && value != json!([]) {
                json::put(&mut status, path, value);
            }
        }
        status
    }

    /// The rest but the count of setbacks, unless there is nothing to remember.
    pub(crate) fn memory(&self) -> Option<String> {
        (self.memory != Memory::default()).then(|| json!(self.memory).to_string())
    }

    /// Either part may be missing. A memory that cannot be read counts as lost, so the pool is
    /// adopted anew.
    pub(crate) fn from_kubernetes(status: &Value, memory: Option<&str>) -> Option<Self> {
        let memory = memory.and_then(|text| serde_json::from_str::<Memory>(text).ok());
        let mut conditions = json::items(&status["conditions"]).iter();
        let ready = conditions.find(|condition| condition["type"] == "Ready");
        let condition: Option<Condition> = ready.and_then(read);
        if condition.is_none() && memory.is_none() {
            return None;
        }
        Some(Self {
            format_version: FormatVersion,
            condition: condition.unwrap_or_else(|| Condition::after(None, Reason::Updating, "")),
            observed_generation: status["observedGeneration"].as_i64(),
            operation: read(&status["operation"]),
            error_kind: None,
            needs_consent: None,
            observed: Observed {
                external_ref: read(&status["externalRef"]),
                instance_group_urls: read(&status["instanceGroupUrls"]).unwrap_or_default(),
                version: read(json::at(status, "observedState.version")),
                taints: read(json::at(status, "observedState.nodeConfig.taint"))
                    .unwrap_or_default(),
            },
            memory: memory.unwrap_or_default(),
            setbacks: 0,
        })
    }
}

fn read<'a, T: Deserialize<'a>>(value: &'a Value) -> Option<T> {
    T::deserialize(value).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const POOL: &str = "projects/demo-project/locations/us-central1-a/clusters/demo/nodePools/web";

    fn full_status() -> Value {
        let zone = "https://www.googleapis.com/compute/v1/projects/demo-project/zones/us-east1-c";
        json!({
            "conditions": [{
                "lastTransitionTime": "2026-01-02T03:04:05Z",
                "message": "The resource is up to date",
                "reason": "UpToDate",
                "status": "True",
                "type": "Ready",
            }],
            "externalRef": POOL,
            "instanceGroupUrls": [format!("{zone}/instanceGroupManagers/g")],
            "managedInstanceGroupUrls": [format!("{zone}/instanceGroups/g")],
            "observedGeneration": 3,
            "observedState": {
                "nodeConfig": {"taint": [{"effect": "NO_SCHEDULE", "key": "k", "value": ""}]},
                "version": "1.33.4-gke.2",
            },
            "operation": "operation-1",
        })
    }

    #[test]
    fn config_connectors_status_is_kept_and_adopts_nothing() {
        let status = Status::from_kubernetes(&full_status(), None).unwrap();
        assert_eq!(status.to_kubernetes(), full_status());
        assert_eq!(status.memory(), None);
    }

    #[test]
    fn a_memory_outlives_a_lost_status_and_a_refusal() {
        let memory = json!({"formatVersion": 1, "groups": ["0a"], "pool": POOL}).to_string();
        let status = Status::from_kubernetes(&Value::Null, Some(&memory)).unwrap();
        let refused = Status::refused(Some(&status), Some(2), Reason::Unmanaged, "no".into());
        assert_eq!(refused.memory(), Some(memory));
    }

    #[test]
    fn a_memory_that_cannot_be_read_is_lost() {
        for memory in ["", "{}", r#"{"formatVersion": 2, "groups": []}"#] {
            assert_eq!(Status::from_kubernetes(&json!(7), Some(memory)), None);
        }
    }
}
