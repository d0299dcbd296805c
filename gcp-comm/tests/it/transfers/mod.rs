//! Files and folders, by each method and against each kind of guest.

mod archives;
mod cases;
mod emulator;
mod interop;
#[cfg(feature = "winrm")]
mod windows;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use gcp_comm::{Communicator, ConnectorExt, Patience, Ssh, TransferMethod};
use tempfile::TempDir;

use crate::support::{Server, sh};

/// A connection, with an empty folder at either end.
struct Ends {
    guest: Box<dyn Communicator>,
    there: String,
    here: TempDir,
}

impl Ends {
    async fn of(server: &Server, method: Option<TransferMethod>) -> Self {
        let guest = connect(server, method).await;
        let there = sh(&*guest, r#"mktemp -d "$HOME/test.XXXXXX""#).await;
        let here = tempfile::tempdir().unwrap();
        Self { guest, there, here }
    }

    fn here(&self, path: &str) -> PathBuf {
        self.here.path().join(path)
    }

    fn there(&self, path: &str) -> String {
        format!("{}/{path}", self.there)
    }

    async fn sh(&self, line: &str) -> String {
        sh(&*self.guest, &format!("cd {} && {line}", self.there)).await
    }
}

async fn connect(server: &Server, method: Option<TransferMethod>) -> Box<dyn Communicator> {
    let ssh = Ssh::builder().port(server.port).maybe_transfer(method);
    let (ssh, target) = (ssh.build(), server.target());
    let guest = ssh.connect_when_ready(&target, &Patience::default()).await;
    guest.unwrap()
}

fn put(folder: &Path, name: impl AsRef<[u8]>, content: impl AsRef<[u8]>, mode: u32) {
    let path = folder.join(OsStr::from_bytes(name.as_ref()));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    chmod(&path, mode);
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// Everything below `folder`, with its mode and, for a file, its content.
fn snapshot(folder: &Path) -> BTreeMap<PathBuf, (u32, Option<Vec<u8>>)> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![folder.to_owned()]);
    while let Some(next) = pending.pop() {
        for entry in fs::read_dir(next).unwrap() {
            let path = entry.unwrap().path();
            let metadata = path.symlink_metadata().unwrap();
            let content = metadata.is_file().then(|| fs::read(&path).unwrap());
            let name = path.strip_prefix(folder).unwrap().to_owned();
            found.insert(name, (metadata.permissions().mode(), content));
            pending.extend(metadata.is_dir().then_some(path));
        }
    }
    found
}

/// Makes a test of each case for one method, with the given attribute and a server of its own.
macro_rules! test_method {
    ($name:ident: #[$mark:meta] $start:expr, $method:expr $(, $more:ident)*) => {
        mod $name {
            use super::*;
            $crate::transfers::test_method! { #[$mark] $start, $method =>
                a_tree_goes_there_and_back_with_its_modes_and_names,
                a_trailing_slash_stands_for_the_contents,
                a_single_file_goes_by_the_same_calls,
                a_single_file_that_claims_to_be_empty_is_read_to_its_end,
                links_are_followed_and_never_made,
                what_cannot_be_copied_is_an_error,
                a_link_in_the_destination_is_not_written_through,
                progress_ends_at_the_totals
                $(, $more)*
            }
        }
    };
    (#[$mark:meta] $start:expr, $method:expr => $($case:ident),*) => {$(
        #[$mark]
        #[tokio::test]
        async fn $case() {
            let server = $start.await;
            let ends = $crate::transfers::Ends::of(&server, $method).await;
            let case = $crate::transfers::cases::$case(&ends);
            tokio::time::timeout($crate::support::LONG, case).await.expect("the case hangs");
        }
    )*};
}

use test_method;
