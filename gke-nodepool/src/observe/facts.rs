//! What planning, applying, replacing and reconciling all ask of a live pool.

use serde_json::{Value, json};

use crate::{ApiCall, ObservedPool, json};

/// The path of the switch that makes a deletion wait for disruption budgets.
pub(crate) const BUDGETS: &str = "nodeDrainConfig.respectPdbDuringNodePoolDeletion";

impl ObservedPool {
    /// The names of its instance groups. Their URLs' start depends on the version of the API.
    pub(crate) fn group_names(&self) -> impl Iterator<Item = &str> {
        let urls = self.instance_group_urls().into_iter();
        urls.filter_map(|url| url.rsplit('/').next())
    }

    pub(crate) fn upgrades_blue_green(&self) -> bool {
        json::at(self.as_json(), "upgradeSettings.strategy") == "BLUE_GREEN"
    }

    /// Whether a blue-green upgrade has given a zone a second group.
    pub(crate) fn has_both_colours(&self) -> bool {
        self.instance_group_urls().len() > self.locations().len()
    }

    pub(crate) fn respects_budgets(&self) -> bool {
        json::at(self.as_json(), BUDGETS) == true
    }

    /// The update that sets [`BUDGETS`], and repeats the other drain settings.
    pub(crate) fn budgets_request(&self, respected: bool) -> Value {
        let mut body = json!({"nodeDrainConfig": self.as_json()["nodeDrainConfig"]});
        json::put(&mut body, BUDGETS, respected.into());
        body
    }

    /// `body` with the pool's etag, if `call` takes one.
    pub(crate) fn with_etag(&self, call: ApiCall, mut body: Value) -> Value {
        if let (ApiCall::Update, Some(etag)) = (call, self.etag()) {
            json::put(&mut body, "etag", etag.into());
        }
        body
    }
}
