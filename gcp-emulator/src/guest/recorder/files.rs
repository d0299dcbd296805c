//! The recorder's files. Any folder may be written to: a command that did not run may have made it.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use gcp_types::async_trait;
use russh_sftp::protocol::{FileAttributes, FileMode, OpenFlags};

use super::Recorder;
use crate::guest::system::{Change, Files, Links, OpenFile};
use crate::guest::{GuestUpload, lock};

const STANDARD_FOLDERS: &str = "/etc /home /opt /root /srv /tmp /usr/local/bin /var/tmp";
const MOST_LINKS: usize = 40;
/// Files are held in memory, and one request can name any size.
const LARGEST_FILE: u64 = 2 << 30;

/// Nodes by their paths, which have no links, dots or trailing slash. The root's path is empty.
#[derive(Clone, Default)]
pub(super) struct Tree(BTreeMap<String, Node>);

#[derive(Clone)]
struct Node {
    kind: FileMode,
    /// A file's bytes, or a link's target.
    contents: Bytes,
    mode: u32,
    owner: (u32, u32),
    times: (u32, u32),
}

impl Node {
    fn new(kind: FileMode, mode: u32) -> Self {
        let now = u32::try_from(jiff::Timestamp::now().as_second()).unwrap_or_default();
        Self {
            kind,
            contents: Bytes::new(),
            mode,
            owner: (0, 0),
            times: (now, now),
        }
    }

    fn attributes(&self) -> FileAttributes {
        FileAttributes {
            size: Some(self.contents.len() as u64),
            uid: Some(self.owner.0),
            gid: Some(self.owner.1),
            permissions: Some(self.kind.bits() | self.mode),
            atime: Some(self.times.0),
            mtime: Some(self.times.1),
            ..FileAttributes::empty()
        }
    }

    fn link_target(&self) -> Option<String> {
        (self.kind == FileMode::LNK).then(|| String::from_utf8_lossy(&self.contents).into_owned())
    }

    /// Copies the bytes only if an image or a recorded upload shares them.
    fn edit(&mut self, edit: impl FnOnce(&mut BytesMut)) {
        let mut contents = BytesMut::from(std::mem::take(&mut self.contents));
        edit(&mut contents);
        self.contents = contents.freeze();
    }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn is_within(path: &str, folder: &str) -> bool {
    let rest = path.strip_prefix(folder);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn checked_size(size: u64) -> io::Result<usize> {
    let fitting = usize::try_from(size).ok().filter(|_| size <= LARGEST_FILE);
    Ok(fitting.ok_or(ErrorKind::FileTooLarge)?)
}

fn require(condition: bool, otherwise: ErrorKind) -> io::Result<()> {
    Ok(condition.then_some(()).ok_or(otherwise)?)
}

impl Tree {
    pub(super) fn prepare_for_boot(&mut self) {
        self.0.retain(|path, _| !is_within(path, "/tmp"));
        for folder in STANDARD_FOLDERS.split(' ') {
            self.make_folders(folder);
        }
    }

    pub(super) fn make_folders(&mut self, mut path: &str) {
        while !self.0.contains_key(path) {
            let folder = Node::new(FileMode::DIR, 0o755);
            self.0.insert(path.to_owned(), folder);
            path = parent(path);
        }
    }

    fn resolve(&self, path: &str, links: Links) -> io::Result<String> {
        let parts = |path: &str| path.rsplit('/').map(str::to_owned).collect::<Vec<_>>();
        let (mut resolved, mut pending, mut followed) = (String::new(), parts(path), 0);
        while let Some(part) = pending.pop() {
            let is_file = |node: &Node| node.kind == FileMode::REG;
            require(
                !self.0.get(&resolved).is_some_and(is_file),
                ErrorKind::NotADirectory,
            )?;
            let next = match part.as_str() {
                "" | "." => continue,
                ".." => parent(&resolved).to_owned(),
                name => format!("{resolved}/{name}"),
            };
            match self.0.get(&next).and_then(Node::link_target) {
                Some(target) if links == Links::Follow || !pending.is_empty() => {
                    followed += 1;
                    if followed > MOST_LINKS {
                        return Err(io::Error::other("too many levels of symbolic links"));
                    }
                    if target.starts_with('/') {
                        resolved.clear();
                    }
                    pending.extend(parts(&target));
                }
                _ => resolved = next,
            }
        }
        Ok(resolved)
    }

    fn node(&mut self, path: &str) -> io::Result<&mut Node> {
        self.0.get_mut(path).ok_or_else(|| {
            let message = "no such file: the recorder guest has only what was uploaded to it";
            io::Error::new(ErrorKind::NotFound, message)
        })
    }

    fn find(&mut self, path: &str, links: Links) -> io::Result<&mut Node> {
        self.node(&self.resolve(path, links)?)
    }

    fn file(&mut self, path: &str) -> io::Result<&mut Node> {
        let node = self.node(path)?;
        require(node.kind != FileMode::DIR, ErrorKind::IsADirectory)?;
        Ok(node)
    }

    fn children(&mut self, folder: &str) -> io::Result<Vec<(String, FileAttributes)>> {
        require(
            self.node(folder)?.kind == FileMode::DIR,
            ErrorKind::NotADirectory,
        )?;
        let prefix = format!("{folder}/");
        let below = self.0.range(prefix.clone()..);
        Ok(below
            .map_while(|(path, node)| Some((path.strip_prefix(&prefix)?, node)))
            .filter(|(name, _)| !name.contains('/'))
            .map(|(name, node)| (name.to_owned(), node.attributes()))
            .collect())
    }

    fn create(&mut self, path: &str, node: Node) -> io::Result<()> {
        require(!self.0.contains_key(path), ErrorKind::AlreadyExists)?;
        self.make_folders(parent(path));
        self.0.insert(path.to_owned(), node);
        Ok(())
    }

    fn rename(&mut self, from: &str, to: &str) -> io::Result<()> {
        require(!is_within(to, from), ErrorKind::InvalidInput)?;
        let node = self.node(from)?.clone();
        self.create(to, node)?;
        let moved: Vec<_> = self
            .0
            .extract_if(.., |path, _| is_within(path, from))
            .collect();
        for (path, node) in moved {
            self.0.insert(path.replacen(from, to, 1), node);
        }
        Ok(())
    }
}

#[async_trait]
impl Files for Recorder {
    async fn attributes(&self, path: &str, links: Links) -> io::Result<FileAttributes> {
        Ok(lock(&self.disk.0).find(path, links)?.attributes())
    }

    async fn list(&self, path: &str) -> io::Result<Vec<(String, FileAttributes)>> {
        let mut tree = lock(&self.disk.0);
        let path = tree.resolve(path, Links::Follow)?;
        tree.children(&path)
    }

    async fn real_path(&self, path: &str) -> io::Result<String> {
        let path = lock(&self.disk.0).resolve(path, Links::Follow)?;
        Ok(if path.is_empty() { "/".into() } else { path })
    }

    async fn read_link(&self, path: &str) -> io::Result<String> {
        let target = lock(&self.disk.0).find(path, Links::Keep)?.link_target();
        Ok(target.ok_or(ErrorKind::InvalidInput)?)
    }

    async fn change(&self, path: &str, change: Change<'_>) -> io::Result<()> {
        let mut tree = lock(&self.disk.0);
        let entry = tree.resolve(path, Links::Keep)?;
        match change {
            Change::MakeFolder { mode } => tree.create(&entry, Node::new(FileMode::DIR, mode))?,
            Change::MakeLink { target } => {
                let mut link = Node::new(FileMode::LNK, 0o777);
                link.contents = target.to_owned().into();
                tree.create(&entry, link)?;
            }
            Change::RemoveFile => {
                tree.file(&entry)?;
                tree.0.remove(&entry);
            }
            Change::RemoveFolder => {
                require(
                    tree.children(&entry)?.is_empty(),
                    ErrorKind::DirectoryNotEmpty,
                )?;
                tree.0.remove(&entry);
            }
            Change::Rename { to } => {
                let to = tree.resolve(to, Links::Keep)?;
                tree.rename(&entry, &to)?;
                self.activity
                    .amend_upload(&entry, |upload| upload.path = to);
            }
            Change::SetSize(size) => {
                let (path, size) = (tree.resolve(path, Links::Follow)?, checked_size(size)?);
                tree.file(&path)?.edit(|contents| contents.resize(size, 0));
            }
            Change::SetMode(mode) => {
                let path = tree.resolve(path, Links::Follow)?;
                tree.node(&path)?.mode = mode;
                self.activity
                    .amend_upload(&path, |upload| upload.mode = mode);
            }
            Change::SetOwner { user, group } => {
                tree.find(path, Links::Follow)?.owner = (user, group);
            }
            Change::SetTimes { accessed, modified } => {
                tree.find(path, Links::Follow)?.times = (accessed, modified);
            }
        }
        Ok(())
    }

    async fn open(
        self: Arc<Self>,
        path: &str,
        flags: OpenFlags,
        mode: u32,
    ) -> io::Result<Box<dyn OpenFile>> {
        let mut tree = lock(&self.disk.0);
        let path = tree.resolve(path, Links::Follow)?;
        let must_be_new = flags.contains(OpenFlags::EXCLUDE) || !tree.0.contains_key(&path);
        if flags.contains(OpenFlags::CREATE) && must_be_new {
            tree.create(&path, Node::new(FileMode::REG, mode))?;
        }
        let file = tree.file(&path)?;
        if flags.contains(OpenFlags::TRUNCATE) {
            file.contents = Bytes::new();
        }
        Ok(Box::new(MemoryFile {
            recorder: Arc::clone(&self),
            path,
            flags,
        }))
    }
}

struct MemoryFile {
    recorder: Arc<Recorder>,
    path: String,
    flags: OpenFlags,
}

#[async_trait]
impl OpenFile for MemoryFile {
    async fn read(&mut self, offset: u64, length: u32) -> io::Result<Vec<u8>> {
        let mut tree = lock(&self.recorder.disk.0);
        let contents = &tree.file(&self.path)?.contents;
        let rest = usize::try_from(offset)
            .ok()
            .and_then(|at| contents.get(at..));
        let rest = rest.unwrap_or_default();
        Ok(rest.get(..length as usize).unwrap_or(rest).to_vec())
    }

    async fn write(&mut self, mut offset: u64, data: &[u8]) -> io::Result<()> {
        let mut tree = lock(&self.recorder.disk.0);
        let file = tree.file(&self.path)?;
        if self.flags.contains(OpenFlags::APPEND) {
            offset = file.contents.len() as u64;
        }
        let end = checked_size(offset.saturating_add(data.len() as u64))?;
        file.edit(|contents| {
            contents.resize(end.max(contents.len()), 0);
            contents[end - data.len()..end].copy_from_slice(data);
        });
        Ok(())
    }

    async fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for MemoryFile {
    fn drop(&mut self) {
        if self.flags.contains(OpenFlags::WRITE)
            && let Ok(file) = lock(&self.recorder.disk.0).file(&self.path)
        {
            self.recorder.activity.add_upload(GuestUpload {
                path: std::mem::take(&mut self.path),
                contents: file.contents.clone(),
                mode: file.mode,
            });
        }
    }
}
