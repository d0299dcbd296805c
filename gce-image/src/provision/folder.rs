//! Uploads a folder and all that is below it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use gcp_comm::{Command, Communicator, CommunicatorExt};
use gcp_types::{Error, ErrorKind, Result};

use super::unreadable;

/// Keeps a command of the longest paths below the guest's limit of 128 KiB.
const PATHS_PER_COMMAND: usize = 24;

/// What to create on the guest.
#[derive(Debug, Default)]
struct Listing {
    folders_by_mode: BTreeMap<u32, Vec<String>>,
    files: Vec<(PathBuf, String)>,
}

/// Puts the folder `local`, or with `only_contents` what is in it, into the folder `remote`.
pub(super) async fn upload(
    guest: &dyn Communicator,
    local: &Path,
    remote: &str,
    only_contents: bool,
) -> Result<()> {
    let (local, root) = (local.to_owned(), remote.to_owned());
    let listing = tokio::task::spawn_blocking(move || {
        let mut listing = Listing::default();
        match only_contents {
            true => listing.add_contents(&local, &root, &mut Vec::new())?,
            false => listing.add(&local, &root, &mut Vec::new())?,
        }
        Ok::<_, Error>(listing)
    });
    let listing = listing.await.map_err(|cause| {
        Error::new(ErrorKind::Io, "listing the folder was interrupted").with_source(cause)
    })??;

    let folders = listing
        .folders_by_mode
        .values()
        .flatten()
        .map(String::as_str);
    run_on_all(
        guest,
        Command::new("mkdir").args(["-p", "--"]),
        folders.chain([remote]).collect(),
    )
    .await?;
    // Before the files, so that those in a private folder are never open to others.
    for (mode, folders) in &listing.folders_by_mode {
        let folders = folders.iter().map(String::as_str).collect();
        run_on_all(
            guest,
            Command::new("chmod").args(["--", &format!("{mode:o}")]),
            folders,
        )
        .await?;
    }
    for (local, remote) in &listing.files {
        guest.upload_file(local, remote).await?;
    }
    Ok(())
}

async fn run_on_all(guest: &dyn Communicator, command: Command, paths: Vec<&str>) -> Result<()> {
    for paths in paths.chunks(PATHS_PER_COMMAND) {
        guest
            .run(&command.clone().args(paths.iter().copied()))
            .await?;
    }
    Ok(())
}

impl Listing {
    fn add(
        &mut self,
        local: &Path,
        remote_parent: &str,
        ancestors: &mut Vec<PathBuf>,
    ) -> Result<()> {
        let remote = remote_child(remote_parent, local)?;
        let metadata = fs::metadata(local).map_err(|cause| unreadable(local, &cause))?;
        if metadata.is_dir() {
            self.add_contents(local, &remote, ancestors)?;
            self.folders_by_mode
                .entry(folder_mode(&metadata))
                .or_default()
                .push(remote);
        } else if metadata.is_file() {
            self.files.push((local.to_owned(), remote));
        } else {
            return Err(refusal(local, "it is neither a file nor a folder"));
        }
        Ok(())
    }

    fn add_contents(
        &mut self,
        local: &Path,
        remote: &str,
        ancestors: &mut Vec<PathBuf>,
    ) -> Result<()> {
        let failed = |cause| unreadable(local, &cause);
        let real_path = fs::canonicalize(local).map_err(failed)?;
        if ancestors.contains(&real_path) {
            return Err(refusal(local, "it links to a folder that holds it"));
        }
        let entries = fs::read_dir(local)
            .map_err(failed)?
            .map(|entry| Ok(entry?.path()));
        let mut children = entries.collect::<Result<Vec<_>, _>>().map_err(failed)?;
        children.sort();

        ancestors.push(real_path);
        for child in children {
            self.add(&child, remote, ancestors)?;
        }
        ancestors.pop();
        Ok(())
    }
}

/// The owner keeps full rights, since it has to fill the folder.
#[cfg(unix)]
fn folder_mode(metadata: &fs::Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o777 | 0o700
}

#[cfg(not(unix))]
fn folder_mode(_: &fs::Metadata) -> u32 {
    0o755
}

/// The path in the guest's `folder` that has `local`'s name.
pub(super) fn remote_child(folder: &str, local: &Path) -> Result<String> {
    let name = local.file_name().and_then(|name| name.to_str());
    let name = name.ok_or_else(|| refusal(local, "its name is not UTF-8"))?;
    Ok(format!("{}/{name}", folder.trim_end_matches('/')))
}

fn refusal(local: &Path, why: &str) -> Error {
    Error::new(
        ErrorKind::InvalidInput,
        format!("cannot upload {}: {why}", local.display()),
    )
}
