//! A folder on its way from the guest.

use std::path::PathBuf;

use super::walk::{Found, walk};
use super::{at, by_size, each};
use crate::ssh::sftp::client::Client;
use crate::ssh::sftp::remote_file;
use crate::transfer::destination::Destination;
use crate::transfer::local::{Draft, FILE_MODE, blocking};
use crate::transfer::paths::join;
use crate::{Error, Progress, Result, Transferred};

pub(in crate::ssh::sftp) async fn download(
    client: &Client,
    remote: &str,
    mut destination: Destination,
    progress: &Progress,
) -> Result<Transferred> {
    let root = remote.as_bytes();
    let (folders, files) = walk(client, root).await?;
    let lengths = files.iter().filter_map(|file| file.attributes.length);
    progress.start(files.len() as u64, lengths.fold(0, u64::saturating_add));

    let mut destination = blocking(move || {
        for (path, mode) in folders {
            destination.make_folder(&path, mode)?;
        }
        Ok::<_, Error>(destination)
    })
    .await?;
    for (files, at_once) in by_size(files, |file| file.attributes.length) {
        let fetch = |file| fetch_file(client, root, file, &destination, progress);
        let fetched = each(files, at_once, fetch).await?;
        for (place, bytes) in fetched {
            destination.count_file(place, bytes);
        }
    }
    blocking(|| destination.finish()).await
}

async fn fetch_file(
    client: &Client,
    root: &[u8],
    file: Found,
    destination: &Destination,
    progress: &Progress,
) -> Result<(PathBuf, u64)> {
    let place = destination.place(&file.path)?;
    let mut draft = Draft::of(place.clone()).await?;
    let mut sink = progress.meter(&file.path, &mut draft.sink);
    let fetched = remote_file::download(client, &join(root, &file.path), &mut sink).await;
    let fetched = fetched.map_err(|error| at(&file.path, error))?;
    draft.publish(fetched.mode().unwrap_or(FILE_MODE)).await?;
    Ok((place, fetched.bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ssh::sftp::packet::{Attributes, OPENDIR, READDIR, Reply, STAT};

    const FOLDER: u32 = 0o040_755;
    const FILE: u32 = 0o100_644;

    /// A server on which every folder holds one entry, of this name and mode.
    fn server(name: &'static str, mode: u32) -> std::sync::Arc<Client> {
        let attributes = |mode| Attributes {
            length: Some(1),
            mode: Some(mode),
        };
        let mut unlisted = None;
        Client::scripted(move |kind, subject| match kind {
            STAT if subject == b"/a" => Reply::Attributes(attributes(FOLDER)),
            STAT => Reply::Attributes(attributes(mode)),
            OPENDIR => {
                unlisted = Some((name.into(), attributes(mode)));
                Reply::Handle("handle".into())
            }
            READDIR => Reply::Names(unlisted.take().into_iter().collect()),
            _ => Reply::Done,
        })
    }

    #[tokio::test]
    async fn no_listing_reaches_outside_the_destination() {
        for (name, mode, words) in [
            ("../f", FILE, "not a plain name"),
            ("/f", FILE, "not a plain name"),
            ("link/f", FILE, "not a plain name"),
            ("", FOLDER, "not a plain name"),
            ("../..", FOLDER, "not a plain name"),
            ("link", 0o120_777, "neither a file nor a folder"),
            ("device", 0o020_666, "neither a file nor a folder"),
            ("a folder that holds itself", FOLDER, "too deep"),
        ] {
            let here = tempfile::tempdir().unwrap();
            let into = Destination::new("/a", here.path()).unwrap();
            let result = download(&server(name, mode), "/a", into, &Progress::default()).await;
            assert!(result.unwrap_err().message().contains(words), "{name}");
            assert_eq!(here.path().read_dir().unwrap().count(), 0);
        }
    }

    #[tokio::test]
    async fn a_listing_without_end_is_refused() {
        let folder = Attributes {
            length: None,
            mode: Some(FOLDER),
        };
        let long = bytes::Bytes::from("a".repeat(4000));
        // One folder that never ends, by two kinds of name, and folders that multiply.
        for (name, ends) in [
            ("..".into(), false),
            (long.clone(), false),
            (long.slice(..1000), true),
        ] {
            let mut unlisted = 0;
            let server = Client::scripted(move |kind, _| match kind {
                STAT => Reply::Attributes(folder),
                OPENDIR => {
                    unlisted += 1;
                    Reply::Handle("handle".into())
                }
                READDIR if unlisted > 0 => {
                    unlisted -= usize::from(ends);
                    Reply::Names(vec![(name.clone(), folder); 500])
                }
                _ => Reply::End,
            });
            let here = tempfile::tempdir().unwrap();
            let into = Destination::new("/a", here.path()).unwrap();
            let result = download(&server, "/a", into, &Progress::default()).await;
            assert!(result.unwrap_err().message().contains("over 256 MiB"));
            assert_eq!(here.path().read_dir().unwrap().count(), 0);
        }
    }
}
