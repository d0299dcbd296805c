//! A run's place in the project: its names, and the network and cluster that checks share.

use std::time::Duration;

use gcp_types::Cloud;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::failure::{Checked, Failure};
use crate::rest::Rest;
use crate::settings::Settings;

pub(crate) const DEBIAN: &str = "projects/debian-cloud/global/images/family/debian-12";
/// The network tag of a VM that takes SSH from anywhere.
pub(crate) const OPEN_TAG: &str = "open-ssh";

pub(crate) struct Lab {
    pub(crate) rest: Rest,
    pub(crate) run: String,
    pub(crate) zone: String,
    pub(crate) say: fn(&str),
    region: String,
    pub(crate) account: Option<String>,
    network: OnceCell<Checked<String>>,
    cluster: OnceCell<Checked<String>>,
}

impl Lab {
    pub(crate) fn new(cloud: &Cloud, settings: &Settings, pace: Duration, say: fn(&str)) -> Self {
        Self {
            rest: Rest::new(cloud, settings.project.as_str(), pace),
            run: settings.run.clone(),
            zone: settings.zone.to_string(),
            say,
            region: settings.zone.region().to_string(),
            account: settings.account.clone(),
            network: OnceCell::new(),
            cluster: OnceCell::new(),
        }
    }

    /// Clean-up finds a resource by this name.
    pub(crate) fn name(&self, what: &str) -> String {
        format!("{}-{what}", self.run)
    }

    pub(crate) fn path(&self, below_project: &str) -> String {
        format!("projects/{}/{below_project}", self.rest.project)
    }

    pub(crate) fn zonal(&self, below: &str) -> String {
        self.path(&format!("zones/{}/{below}", self.zone))
    }

    pub(crate) fn regional(&self, below: &str) -> String {
        self.path(&format!("regions/{}/{below}", self.region))
    }

    pub(crate) fn in_gke(&self, below: &str) -> String {
        self.path(&format!("locations/{}/{below}", self.zone))
    }

    /// The caller's path in OS Login.
    pub(crate) async fn user(&self, rest: &Rest) -> Checked<String> {
        if let Some(account) = &self.account {
            return Ok(format!("users/{account}"));
        }
        let info = rest.post("tokeninfo", &json!({})).await;
        let email = info.as_ref().ok().and_then(|info| info["email"].as_str());
        email.map(|email| format!("users/{email}")).ok_or_else(|| {
            let cause = info.as_ref().err().map(|failure| format!(" ({failure})"));
            let cause = cause.unwrap_or_default();
            Failure::Undecided(format!("the caller is not known{cause}: pass --account"))
        })
    }

    /// Makes a resource that has the run's name for `what`, and gives its path.
    pub(crate) async fn make(
        &self,
        collection: &str,
        what: &str,
        mut body: Value,
    ) -> Checked<String> {
        body["name"] = self.name(what).into();
        self.rest.create(collection, &body).await?;
        Ok(format!("{collection}/{}", self.name(what)))
    }

    pub(crate) async fn disk(&self, what: &str, size_gb: u32) -> Checked<String> {
        let body = json!({"sizeGb": size_gb.to_string()});
        self.make(&self.zonal("disks"), what, body).await
    }

    /// An empty image of 20 GB, with no guest OS feature but UEFI.
    pub(crate) async fn image(&self, what: &str) -> Checked<String> {
        let disk = self.disk(&format!("{what}-source"), 20).await?;
        let body = json!({"sourceDisk": disk, "guestOsFeatures": [{"type": "UEFI_COMPATIBLE"}]});
        self.make(&self.path("global/images"), what, body).await
    }

    /// Inserts a small VM that deletes itself after 30 minutes, and gives the ended operation.
    pub(crate) async fn vm(&self, what: &str, edit: impl FnOnce(&mut Value)) -> Checked<Value> {
        let network = self.network().await?;
        let mut body = json!({
            "name": self.name(what),
            "machineType": self.zonal("machineTypes/e2-small"),
            "disks": [{"boot": true, "autoDelete": true, "initializeParams": {"sourceImage": DEBIAN}}],
            "networkInterfaces": [{"subnetwork": self.regional(&format!("subnetworks/{network}"))}],
            "scheduling": {"maxRunDuration": {"seconds": "1800"}, "instanceTerminationAction": "DELETE"},
        });
        edit(&mut body);
        self.rest.create(&self.zonal("instances"), &body).await
    }

    /// Makes a network with one subnetwork of the same name, and gives the network's path.
    pub(crate) async fn new_network(&self, what: &str, range: &str) -> Checked<String> {
        let body = json!({"autoCreateSubnetworks": false});
        let network = self.make(&self.path("global/networks"), what, body).await?;
        let body = json!({"network": network, "ipCidrRange": range, "privateIpGoogleAccess": true});
        self.make(&self.regional("subnetworks"), what, body).await?;
        Ok(network)
    }

    /// The name of the run's network and subnetwork, which the first caller makes.
    pub(crate) async fn network(&self) -> Checked<String> {
        let make = async || {
            let network = self.new_network("net", "10.10.0.0/24").await?;
            let iap = json!({
                "network": network,
                "sourceRanges": ["35.235.240.0/20"],
                "allowed": [{"IPProtocol": "tcp", "ports": ["22", "5986"]}],
            });
            let open = json!({
                "network": network,
                "sourceRanges": ["0.0.0.0/0"],
                "targetTags": [OPEN_TAG],
                "allowed": [{"IPProtocol": "tcp", "ports": ["22"]}],
            });
            for (what, rule) in [("iap", iap), ("open", open)] {
                self.make(&self.path("global/firewalls"), what, rule)
                    .await?;
            }
            Ok::<_, Failure>(self.name("net"))
        };
        shared(self.network.get_or_init(make).await)
    }

    /// The path of the run's cluster, which the first caller makes.
    pub(crate) async fn cluster(&self) -> Checked<String> {
        let make = async || {
            let (name, network) = (self.name("gke"), self.network().await?);
            let nodes = json!({"machineType": "e2-medium", "diskSizeGb": 30});
            let body = json!({"cluster": {
                "name": name,
                "network": network,
                "subnetwork": network,
                "ipAllocationPolicy": {"useIpAliases": true},
                "networkConfig": {"datapathProvider": "ADVANCED_DATAPATH", "enableMultiNetworking": true},
                "workloadIdentityConfig": {"workloadPool": format!("{}.svc.id.goog", self.rest.project)},
                "nodePools": [{"name": "first", "initialNodeCount": 1, "config": nodes}],
            }});
            self.rest.create(&self.in_gke("clusters"), &body).await?;
            Ok::<_, Failure>(self.in_gke(&format!("clusters/{name}")))
        };
        shared(self.cluster.get_or_init(make).await)
    }
}

/// A check must not take the refusal of what it builds on for the answer to its own call.
fn shared(made: &Checked<String>) -> Checked<String> {
    let undecided = |failure| Failure::Undecided(format!("setting up: {failure}"));
    made.clone().map_err(undecided)
}
