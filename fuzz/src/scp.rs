use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use gcp_comm::fuzzing::{scp_download, scp_download_folder};
use gcp_comm::{
    Command, Communicator, Error, ErrorKind, Exit, Reader, Result, Streams, Transferred, Writer,
    async_trait,
};
use tokio::io::AsyncWriteExt;

use crate::{block_on, piece_size};

/// Deep in the temporary folder, so that a name which climbs out lands where it is seen.
const DESTINATION: &str = "1/2/3/4/5/6/7/in";

/// The input is what the guest's `scp` sends. A download stays in its folder, and comes out the
/// same however the bytes are cut.
pub fn scp(input: &[u8]) -> bool {
    let pieces = piece_size(input);
    let whole = file(input, usize::MAX);
    assert_eq!(whole, file(input, pieces));
    let mut is_accepted = whole.0.is_ok();
    // Folders are slow to make, and no other record names anything.
    if let [b'C' | b'D' | b'T', ..] = input {
        let whole = folder(input, usize::MAX);
        assert_eq!(whole, folder(input, pieces));
        is_accepted |= whole.0.is_ok();
    }
    if !input.is_empty() {
        let header = format!("C0640 {} name\n", input.len());
        let sent = [header.as_bytes(), input, b"\0"].concat();
        let expected = Transferred::new(input.len() as u64).with_mode(0o640);
        assert_eq!(file(&sent, 61), (Ok(expected), input.to_vec()));
    }
    is_accepted
}

type Outcome = Result<Transferred, ErrorKind>;
/// The content of each file, and `None` for a folder.
type Tree = BTreeMap<PathBuf, Option<Vec<u8>>>;

fn file(bytes: &[u8], piece: usize) -> (Outcome, Vec<u8>) {
    let mut content = Vec::new();
    let outcome = block_on(scp_download(&Sends { bytes, piece }, &mut content));
    if let Ok(moved) = &outcome {
        assert_eq!(moved.bytes(), content.len() as u64);
    }
    (outcome.map_err(|error| error.kind()), content)
}

fn folder(bytes: &[u8], piece: usize) -> (Outcome, Tree) {
    let root = tempfile::tempdir().unwrap();
    let local = root.path().join(DESTINATION);
    fs::create_dir_all(local.parent().unwrap()).unwrap();
    let outcome = block_on(scp_download_folder(&Sends { bytes, piece }, &local));
    let mut tree = Tree::new();
    read_tree(root.path(), Path::new(""), &mut tree);
    // A download that fails may have written something first.
    let inside = Path::new(DESTINATION).join("folder");
    for (path, content) in &tree {
        let leads_there = content.is_none() && inside.starts_with(path);
        assert!(leads_there || path.starts_with(&inside), "{path:?}");
    }
    if let Ok(moved) = &outcome {
        let sizes = || tree.values().flatten().map(|file| file.len() as u64);
        assert_eq!(moved.files(), sizes().count() as u64);
        // A name that is sent twice counts twice.
        assert!(moved.bytes() >= sizes().sum());
    }
    (outcome.map_err(|error| error.kind()), tree)
}

fn read_tree(root: &Path, folder: &Path, tree: &mut Tree) {
    for entry in root.join(folder).read_dir().unwrap() {
        let entry = entry.unwrap();
        let (path, facts) = (folder.join(entry.file_name()), entry.metadata().unwrap());
        assert!(facts.is_file() || facts.is_dir(), "{path:?}");
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            assert_eq!(facts.permissions().mode() & 0o7000, 0, "{path:?}");
            // The guest's mode could keep us from reading and removing it.
            fs::set_permissions(entry.path(), fs::Permissions::from_mode(0o700)).unwrap();
        }
        if facts.is_dir() {
            read_tree(root, &path, tree);
        }
        tree.insert(
            path,
            facts.is_file().then(|| fs::read(entry.path()).unwrap()),
        );
    }
}

/// Answers any command with `bytes`, a piece at a time, and runs nothing.
#[derive(Debug)]
struct Sends<'a> {
    bytes: &'a [u8],
    piece: usize,
}

#[async_trait]
impl Communicator for Sends<'_> {
    async fn execute(&self, _: &Command, streams: Streams<'_>) -> Result<Exit> {
        let (_, mut stdout, _) = streams.into_parts();
        for piece in self.bytes.chunks(self.piece) {
            if stdout.write_all(piece).await.is_err() {
                break;
            }
            tokio::task::yield_now().await;
        }
        Ok(Exit::Code(0))
    }

    async fn upload(&self, _: &mut Reader<'_>, _: &str, _: u32) -> Result<Transferred> {
        Err(Error::new(ErrorKind::Unsupported, "only commands"))
    }

    async fn download(&self, _: &str, _: &mut Writer<'_>) -> Result<Transferred> {
        Err(Error::new(ErrorKind::Unsupported, "only commands"))
    }
}
