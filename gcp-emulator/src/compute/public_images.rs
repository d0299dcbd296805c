//! The public image projects. Their images are blank, and a licence tells Windows from Linux.

use serde_json::{Value, json};

use super::State;
use super::scope::{Scope, link};
use crate::server::ApiError;

const VERSION: &str = "v20260113";

/// Each project with its families, separated by spaces, and their disk size in GB.
const PROJECTS: &[(&str, &str, u32)] = &[
    (
        "almalinux-cloud",
        "almalinux-8 almalinux-9 almalinux-10",
        20,
    ),
    (
        "centos-cloud",
        "centos-7 centos-stream-9 centos-stream-10",
        20,
    ),
    ("cloud-hpc-image-public", "hpc-rocky-linux-8", 20),
    (
        "compute-image-tools",
        "debian-11-worker debian-12-worker",
        10,
    ),
    (
        "cos-cloud",
        "cos-stable cos-beta cos-dev cos-arm64-stable cos-117-lts cos-121-lts",
        10,
    ),
    (
        "debian-cloud",
        "debian-11 debian-12 debian-12-arm64 debian-13 debian-13-arm64",
        10,
    ),
    (
        "fedora-coreos-cloud",
        "fedora-coreos-stable fedora-coreos-testing",
        10,
    ),
    ("opensuse-cloud", "opensuse-leap", 10),
    ("oracle-linux-cloud", "oracle-linux-8 oracle-linux-9", 20),
    ("rhel-cloud", "rhel-8 rhel-9 rhel-9-arm64 rhel-10", 20),
    ("rhel-sap-cloud", "rhel-9-4-sap-ha", 20),
    (
        "rocky-linux-cloud",
        "rocky-linux-8 rocky-linux-9 rocky-linux-9-arm64 rocky-linux-9-optimized-gcp rocky-linux-10",
        20,
    ),
    ("suse-cloud", "sles-12 sles-15 sles-15-arm64", 10),
    ("suse-sap-cloud", "sles-15-sp6-sap", 10),
    (
        "ubuntu-os-cloud",
        "ubuntu-2004-lts ubuntu-2204-lts ubuntu-2204-lts-arm64 ubuntu-2404-lts-amd64 \
         ubuntu-2404-lts-arm64 ubuntu-minimal-2204-lts ubuntu-minimal-2404-lts-amd64",
        10,
    ),
    (
        "ubuntu-os-pro-cloud",
        "ubuntu-pro-2004-lts ubuntu-pro-2204-lts ubuntu-pro-2404-lts-amd64",
        10,
    ),
    (
        "windows-cloud",
        "windows-2016 windows-2019 windows-2019-core windows-2022 windows-2022-core windows-2025",
        50,
    ),
    (
        "windows-sql-cloud",
        "sql-std-2019-win-2022 sql-std-2022-win-2022",
        50,
    ),
];

pub(super) fn is_public(project: &str) -> bool {
    PROJECTS.iter().any(|(public, ..)| *public == project)
}

pub(super) fn is_windows_license(link: &str) -> bool {
    ["/windows-cloud/", "/windows-sql-cloud/"]
        .iter()
        .any(|project| link.contains(project))
}

pub(super) fn check_writable(project: &str) -> Result<(), ApiError> {
    if is_public(project) {
        let message = format!("Required permission to change resources in 'projects/{project}'");
        return Err(ApiError::new(403, "forbidden", message));
    }
    Ok(())
}

pub(super) fn seed(state: &mut State) -> Result<(), ApiError> {
    for &(project, families, size_gb) in PROJECTS {
        state.add_project(project)?;
        let scope = Scope::global(state, project)?;
        for family in families.split(' ') {
            state.add_blank_image(&scope, &image(project, family, size_gb))?;
        }
    }
    Ok(())
}

fn image(project: &str, family: &str, size_gb: u32) -> Value {
    let mut features = vec!["UEFI_COMPATIBLE", "VIRTIO_SCSI_MULTIQUEUE", "GVNIC"];
    let is_arm = family.contains("arm64");
    if !is_arm {
        features.extend(["SEV_CAPABLE", "SEV_SNP_CAPABLE", "TDX_CAPABLE"]);
    }
    if project.starts_with("windows") {
        features.push("WINDOWS");
    }
    let features: Value = features
        .iter()
        .map(|feature| json!({"type": feature}))
        .collect();
    json!({
        "name": format!("{family}-{VERSION}"),
        "family": family,
        "description": format!("A stand-in for {family}, made by gcp-emulator"),
        "architecture": if is_arm { "ARM64" } else { "X86_64" },
        "diskSizeGb": size_gb,
        "guestOsFeatures": features,
        "licenses": [link(&format!("projects/{project}/global/licenses/{family}"))],
        "storageLocations": ["asia", "eu", "us"],
    })
}
