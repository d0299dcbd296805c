//! The instance groups behind a pool.

use gcp_types::internal::{Call, client};
use gcp_types::{Error, ErrorKind, ResourceLink, Result, Service, Zone};
use google_cloud_compute_v1::client::InstanceGroupManagers;

use super::Google;

impl Google {
    /// The zone and target size of an instance group manager, unless it is gone.
    ///
    /// The URL only names the group: the call goes to the cloud's own endpoint.
    pub(crate) async fn group_size(&self, url: &str) -> Result<Option<(Zone, u32)>> {
        let link = url.parse::<ResourceLink>().ok();
        let parts = link
            .as_ref()
            .and_then(|link| Some((link.project()?, link.zone()?, link.name())));
        let Some((project, zone, name)) = parts else {
            let message = format!("GKE names the instance group {url:?}, which is not in a zone");
            return Err(Error::new(ErrorKind::Other, message));
        };
        let groups = client(
            &self.cloud,
            Service::Compute,
            InstanceGroupManagers::builder,
        )
        .await?;
        let answer = Call::new(
            &self.cloud,
            format!("reading instance group {name} in {zone}"),
        )
        .send(|| {
            groups
                .get()
                .set_project(project.as_str())
                .set_zone(zone.as_str())
                .set_instance_group_manager(name)
                .send()
        })
        .await;
        match answer {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            group => {
                let size = group?.target_size.and_then(|size| u32::try_from(size).ok());
                Ok(Some((zone.clone(), size.unwrap_or(0))))
            }
        }
    }
}
