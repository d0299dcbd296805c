//! Finds the image that a build starts from.

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use gcp_types::{Error, ErrorKind, Input, ProjectId, ResourceName, Result};

use super::Job;
use crate::Resource;
use crate::config::Selector;
use crate::google::FoundImage;

/// The projects of Google's public images, each with the usual start of its images' names.
const PUBLIC_PROJECTS: [(&str, &str); 26] = [
    ("almalinux-cloud", "almalinux-"),
    ("centos-cloud", "centos-"),
    ("cloud-hpc-image-public", "hpc-"),
    ("cos-cloud", "cos-"),
    ("coreos-cloud", "coreos-"),
    ("debian-cloud", "debian-"),
    ("fedora-cloud", "fedora-"),
    ("fedora-coreos-cloud", "fedora-coreos-"),
    ("freebsd-org-cloud-dev", "freebsd-"),
    ("rhel-cloud", "rhel-"),
    ("rhel-sap-cloud", "rhel-"),
    ("rocky-linux-cloud", "rocky-linux-"),
    ("suse-cloud", "sles-"),
    ("suse-sap-cloud", "sles-"),
    ("suse-byos-cloud", "sles-"),
    ("ubuntu-os-cloud", "ubuntu-"),
    ("windows-cloud", "windows-"),
    ("windows-sql-cloud", "sql-"),
    ("gce-nvme", "nvme-"),
    ("google-containers", "container-vm"),
    ("opensuse-cloud", "opensuse-"),
    ("ubuntu-os-pro-cloud", "ubuntu-pro-"),
    ("ml-images", "common-"),
    ("oracle-linux-cloud", "oracle-linux-"),
    ("rocky-linux-accelerator-cloud", "rocky-linux-"),
    ("ubuntu-os-accelerator-images", "ubuntu-accelerator-"),
];

impl Job {
    pub(super) async fn resolve_source(&self) -> Result<FoundImage> {
        let source = &self.config.source;
        let name = source.name.clone().into_result()?;
        let noun = match source.selector {
            Selector::Image => "image",
            Selector::Family => "image family",
            Selector::Build => {
                let message =
                    format!("the source is the image of build {name}, which only a set has");
                return Err(Error::new(ErrorKind::InvalidInput, message)
                    .with_advice("add both builds to a BuildSet"));
            }
        };
        let named: Vec<_> = source
            .projects
            .iter()
            .filter_map(Input::get)
            .cloned()
            .collect();

        let (rounds, searched) = if named.is_empty() {
            // The likely projects go first, which spares most builds two dozen requests.
            let own = &self.config.project;
            let (mut likely, unlikely) = public_projects(&name);
            likely.insert(0, own.clone());
            (
                vec![likely, unlikely],
                format!("project {own} or among the public images"),
            )
        } else {
            let list = named
                .iter()
                .map(ProjectId::as_str)
                .collect::<Vec<_>>()
                .join(" or ");
            (vec![named], format!("project {list}"))
        };
        for projects in rounds {
            if let Some(found) = self.first_match(&projects, &name).await? {
                return self.check_usable(&found).map(|()| found);
            }
        }

        let message = format!("there is no source {noun} {name} in {searched}");
        Err(Error::new(ErrorKind::NotFound, message)
            .with_advice("check the name, or say where it is with Source::in_project"))
    }

    /// Asks all of `projects` at once. The earliest in the list that has a match wins.
    async fn first_match(
        &self,
        projects: &[ProjectId],
        name: &ResourceName,
    ) -> Result<Option<FoundImage>> {
        let mut answers = FuturesOrdered::new();
        for project in projects {
            answers.push_back(self.look_in(project, name));
        }
        while let Some(answer) = answers.next().await {
            if let Some(found) = answer? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    async fn look_in(
        &self,
        project: &ProjectId,
        name: &ResourceName,
    ) -> Result<Option<FoundImage>> {
        let source = &self.config.source;
        let answer = match source.selector {
            Selector::Image => self.compute.image(&Resource::image(project, name)).await,
            Selector::Family => self.compute.newest_in_family(project, name).await,
            Selector::Build => Ok(None),
        };
        // A public project may be retired or barred by policy. To pass over one of the caller's
        // own could start the build from the wrong image.
        let is_public = source.projects.is_empty() && *project != self.config.project;
        match answer {
            Err(error) if is_public && error.kind() == ErrorKind::Permission => Ok(None),
            answer => answer,
        }
    }

    fn check_usable(&self, found: &FoundImage) -> Result<()> {
        let FoundImage {
            image,
            status,
            deprecation,
            ..
        } = found;
        let flaw = match (status.as_str(), deprecation.as_str()) {
            (_, "OBSOLETE" | "DELETED") => deprecation,
            ("READY", "DEPRECATED") => {
                self.warn(format!("the source {image} is deprecated"));
                return Ok(());
            }
            ("READY", _) => return Ok(()),
            _ => status,
        };
        let message = format!("no VM can boot from the source {image}: it is {flaw}");
        Err(Error::new(ErrorKind::InvalidInput, message))
    }
}

/// The public projects that are likely to hold `name`, and the others.
fn public_projects(name: &ResourceName) -> (Vec<ProjectId>, Vec<ProjectId>) {
    let (mut likely, mut unlikely) = (Vec::new(), Vec::new());
    for (project, prefix) in PUBLIC_PROJECTS {
        match name.as_str().starts_with(prefix) {
            true => likely.extend(project.parse().ok()),
            false => unlikely.extend(project.parse().ok()),
        }
    }
    (likely, unlikely)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_public_project_is_searched() {
        let (likely, unlikely) = public_projects(&"debian-12".parse().unwrap());
        assert_eq!(likely, ["debian-cloud"]);
        assert_eq!(unlikely.len(), PUBLIC_PROJECTS.len() - 1);
    }
}
