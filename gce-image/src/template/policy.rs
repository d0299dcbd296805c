//! What a template would use with the caller's rights, and the caller's say in it.

use std::fmt;

use gcp_types::{AffinityOperator, EncryptionKey, Input, ProjectId};

use crate::config::{DiskKind, Selector, tags_of};
use crate::{ImageConfig, OsLogin};

const LOG_DESTINATION: &str = "startup-script-log-dest";

/// Decides what a template may use. It is asked before any call that would use it.
///
/// A closure with the signature of [`check`](Self::check) is a policy. Refuse every kind of
/// [`Use`] that you do not know, since releases add more.
pub trait Policy: Send + Sync {
    /// Allows `used` to the build of this name, or gives the reason to show to its author.
    ///
    /// A data source belongs to no one build, so for it the name is `data.TYPE.NAME`.
    fn check(&self, build: &str, used: &Use) -> Result<(), String>;
}

impl<F: Fn(&str, &Use) -> Result<(), String> + Send + Sync> Policy for F {
    fn check(&self, build: &str, used: &Use) -> Result<(), String> {
        self(build, used)
    }
}

/// Something in Google Cloud that a template would use.
///
/// A resource is given by its whole path, such as `projects/P/global/networks/N`, however the
/// template wrote it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Use {
    /// A project in which a VM, a disk or an image is made.
    Project(ProjectId),
    /// An image or a family that a disk is filled from, once for each project that is searched.
    /// The projects of Google's public images, which are searched by default, are left out.
    SourceImage(String),
    /// The image that is made, and with `force` replaced.
    Image(String),
    /// The family whose newest image it becomes, as `projects/P/global/images/family/F`.
    ImageFamily(String),
    /// A licence that the image gets.
    License(String),
    /// The address of a VM's service account, or `default` for the default one of its project.
    ServiceAccount(String),
    /// OS Login, under which the build adds its key to the login profile of your own account.
    OsLogin,
    /// A network that a VM joins. A VM that names only a subnetwork has none.
    Network(String),
    /// A subnetwork that a VM joins.
    Subnetwork(String),
    /// A network tag, by which firewall rules and routes pick a VM.
    NetworkTag(String),
    /// A static external address.
    Address(String),
    /// An existing disk that is attached.
    Disk(String),
    /// A key in Cloud KMS.
    KmsKey(String),
    /// A reservation, by the value that selects it: usually its name.
    Reservation(String),
    /// A rule that puts a VM on sole-tenant nodes, which may be shared from another project.
    #[non_exhaustive]
    NodeAffinity {
        /// A node label, such as `compute.googleapis.com/node-group-name`.
        key: String,
        /// Whether the VM avoids the nodes that have one of `values`, and so may take any other.
        avoids: bool,
        /// The label's values.
        values: Vec<String>,
    },
    /// A Resource Manager tag, on which IAM conditions can depend.
    #[non_exhaustive]
    ResourceManagerTag {
        /// Such as `tagKeys/123`.
        key: String,
        /// Such as `tagValues/456`.
        value: String,
    },
    /// One of the built-in data sources, which is read.
    #[non_exhaustive]
    DataSource {
        /// Its type, such as `googlecompute-secretsmanager`.
        kind: String,
        /// The project that it reads.
        project: ProjectId,
        /// The location that it reads, if its kind has any: `global` or a region for a parameter.
        location: Option<String>,
        /// What it reads there, such as a secret's name.
        name: String,
    },
    /// A `gs://` URL that is read or written.
    StoragePath(String),
    /// Something else, as a plugin of your own names it: see [`Use::custom`].
    #[non_exhaustive]
    Custom {
        /// What sort of thing it is, such as `Vault secret`.
        kind: String,
        /// Which one it is.
        name: String,
    },
}

impl Use {
    /// What a plugin of your own uses, such as what a [`DataSource`](super::DataSource) reads.
    pub fn custom(kind: impl Into<String>, name: impl Into<String>) -> Self {
        Self::Custom {
            kind: kind.into(),
            name: name.into(),
        }
    }

    pub(crate) fn data_source(
        kind: impl Into<String>,
        project: ProjectId,
        location: Option<String>,
        name: impl Into<String>,
    ) -> Self {
        Self::DataSource {
            kind: kind.into(),
            project,
            location,
            name: name.into(),
        }
    }
}

impl fmt::Display for Use {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Project(project) => write!(f, "the project {project}"),
            Self::SourceImage(path) => write!(f, "the source image {path}"),
            Self::Image(path) => write!(f, "the image {path}"),
            Self::ImageFamily(path) => write!(f, "the image family {path}"),
            Self::License(path) => write!(f, "the licence {path}"),
            Self::ServiceAccount(email) => write!(f, "the service account {email}"),
            Self::OsLogin => f.write_str("OS Login"),
            Self::Network(path) => write!(f, "the network {path}"),
            Self::Subnetwork(path) => write!(f, "the subnetwork {path}"),
            Self::NetworkTag(tag) => write!(f, "the network tag {tag}"),
            Self::Address(path) => write!(f, "the address {path}"),
            Self::Disk(path) => write!(f, "the disk {path}"),
            Self::KmsKey(name) => write!(f, "the key {name}"),
            Self::Reservation(name) => write!(f, "the reservation {name}"),
            Self::NodeAffinity {
                key,
                avoids,
                values,
            } => {
                let verb = if *avoids { "is not" } else { "is" };
                write!(f, "the nodes whose {key} {verb} {}", values.join(" or "))
            }
            Self::ResourceManagerTag { key, value } => write!(f, "the tag {key} with {value}"),
            Self::DataSource {
                kind,
                project,
                location,
                name,
            } => {
                write!(f, "the {kind} data {name} in {project}")?;
                location
                    .iter()
                    .try_for_each(|place| write!(f, " at {place}"))
            }
            Self::StoragePath(url) => write!(f, "the storage path {url}"),
            Self::Custom { kind, name } => write!(f, "the {kind} {name}"),
        }
    }
}

/// What a template's config uses, each once. Such a config has one zone, no overlay, and the
/// contents of its metadata files in its metadata.
pub(crate) fn uses_of(config: &ImageConfig) -> Vec<Use> {
    let mut uses = vec![Use::Project(config.project.clone())];
    add_machine(config, &mut uses);
    uses.extend(turns_os_login_on(config).then_some(Use::OsLogin));
    add_disks(config, &mut uses);
    add_networks(config, &mut uses);
    if !config.skip_create_image {
        add_image(config, &mut uses);
    }
    let keys = config.encryption_keys().filter_map(EncryptionKey::kms_name);
    uses.extend(keys.map(|name| Use::KmsKey(name.to_string())));
    uses.sort();
    uses.dedup();
    uses
}

/// By its option, or else by the VM's metadata.
pub(super) fn turns_os_login_on(config: &ImageConfig) -> bool {
    let item = config.machine.metadata.get(OsLogin::KEY);
    let in_metadata = item.and_then(|value| OsLogin::read_switch(value.expose()));
    config.access.os_login.or(in_metadata) == Some(true)
}

fn add_machine(config: &ImageConfig, uses: &mut Vec<Use>) {
    let machine = &config.machine;
    let account = machine.account_email();
    uses.extend(account.map(|email| Use::ServiceAccount(email.to_owned())));
    let log = machine.metadata.get(LOG_DESTINATION);
    uses.extend(log.map(|url| Use::StoragePath(url.expose().trim().to_owned())));
    let reservation = machine.scheduling.reservation.as_ref();
    if let Some((_, values)) = reservation.and_then(|chosen| chosen.selector.as_ref()) {
        uses.extend(values.iter().cloned().map(Use::Reservation));
    }
    let affinities = machine.scheduling.node_affinities.iter();
    uses.extend(affinities.map(|rule| Use::NodeAffinity {
        key: rule.key().to_owned(),
        avoids: *rule.operator() == AffinityOperator::NotIn,
        values: rule.values().to_vec(),
    }));
    let tags = machine.resource_manager_tags.clone().into_iter();
    uses.extend(tags.map(|(key, value)| Use::ResourceManagerTag { key, value }));
}

fn add_disks(config: &ImageConfig, uses: &mut Vec<Use>) {
    let (project, source) = (&config.project, &config.source);
    let collection = match source.selector {
        Selector::Image | Selector::Build => "images",
        Selector::Family => "images/family",
    };
    let named = source.projects.iter().filter_map(Input::get);
    for project in named.chain(source.projects.is_empty().then_some(project)) {
        let path = |name| format!("projects/{project}/global/{collection}/{name}");
        uses.extend(source.name.get().map(path).map(Use::SourceImage));
    }
    for disk in &config.extra_disks {
        uses.extend(match disk.kind() {
            DiskKind::New(disk) => {
                let image = disk.source_image.as_ref();
                image.map(|image| Use::SourceImage(image.path(project, "global")))
            }
            DiskKind::Existing(disk) => {
                let disk = disk.resource(project, &config.zone).ok();
                disk.map(|disk| Use::Disk(disk.path()))
            }
            DiskKind::Scratch(_) => None,
        });
    }
}

fn add_networks(config: &ImageConfig, uses: &mut Vec<Use>) {
    let (project, zone) = (&config.project, &config.zone);
    let region = zone.region();
    for network in config.networks() {
        uses.extend(network.network_path(project).map(Use::Network));
        uses.extend(network.subnetwork_path(project, zone).map(Use::Subnetwork));
        let path = |name| format!("projects/{project}/regions/{region}/addresses/{name}");
        uses.extend(network.address().map(path).map(Use::Address));
    }
    let tags = tags_of(config.networks()).into_iter();
    uses.extend(tags.map(|tag| Use::NetworkTag(tag.to_string())));
}

pub(crate) fn add_image(config: &ImageConfig, uses: &mut Vec<Use>) {
    let image = &config.image;
    let project = image.options.project().unwrap_or(&config.project);
    uses.push(Use::Project(project.clone()));
    let images = format!("projects/{project}/global/images");
    let name = image.name.as_ref().and_then(Input::get);
    uses.extend(name.map(|name| Use::Image(format!("{images}/{name}"))));
    let family = image.family.as_ref().and_then(Input::get);
    uses.extend(family.map(|name| Use::ImageFamily(format!("{images}/family/{name}"))));
    let licenses = image.options.licenses.iter();
    uses.extend(licenses.map(|license| Use::License(license.path(project, "global"))));
}
