//! Version 3 of SFTP, as OpenSSH speaks it, over any guest's files.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use russh_sftp::protocol::{
    Attrs, Data, File, FileAttributes, Handle, Name, OpenFlags, Status, StatusCode,
};
use russh_sftp::server::{Handler, StatusReply};

use crate::guest::system::{Change, Exit, Files, Links, OpenFile, Process, home_of};

const LONGEST_READ: u32 = 255 * 1024;
const NAMES_PER_REPLY: usize = 100;
const PIPE_BYTES: usize = 64 * 1024;
const PERMISSION_BITS: u32 = 0o7777;
const UMASK: u32 = 0o022;

/// Starts a server, which ends with its input as `sftp-server` does.
pub(super) async fn start(files: Arc<dyn Files>, user: &str) -> Process {
    let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
    let session = Session {
        files,
        home: home_of(user),
        handles: HashMap::new(),
        handles_issued: 0,
    };
    russh_sftp::server::run(theirs, session).await;
    let (stdout, stdin) = tokio::io::split(ours);
    Process {
        stdin: Box::new(stdin),
        stdout: Box::new(stdout),
        stderr: Box::new(tokio::io::empty()),
        exit: Box::pin(async { Exit::Status(0) }),
        signals: None,
    }
}

struct Session {
    files: Arc<dyn Files>,
    home: String,
    handles: HashMap<String, Opened>,
    handles_issued: u64,
}

enum Opened {
    File {
        path: String,
        flags: OpenFlags,
        file: Box<dyn OpenFile>,
    },
    Folder(std::vec::IntoIter<(String, FileAttributes)>),
}

struct Refusal(StatusReply);

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        let code = match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => StatusCode::NoSuchFile,
            io::ErrorKind::PermissionDenied => StatusCode::PermissionDenied,
            _ => StatusCode::Failure,
        };
        Self(code.with_message(error.to_string()))
    }
}

impl From<Refusal> for StatusReply {
    fn from(refusal: Refusal) -> Self {
        refusal.0
    }
}

type Reply<T> = Result<T, Refusal>;

fn bad_handle() -> Refusal {
    Refusal(StatusCode::Failure.with_message("the handle is not open for this"))
}

fn done(id: u32) -> Status {
    Status {
        id,
        status_code: StatusCode::Ok,
        error_message: "Success".to_owned(),
        language_tag: String::new(),
    }
}

fn one_name(id: u32, name: String) -> Name {
    let files = vec![File::dummy(name)];
    Name { id, files }
}

fn creation_mode(attributes: &FileAttributes, default: u32) -> u32 {
    attributes.permissions.unwrap_or(default) & PERMISSION_BITS & !UMASK
}

impl Session {
    fn absolute(&self, path: &str) -> String {
        if path.starts_with('/') {
            return path.to_owned();
        }
        format!("{}/{path}", self.home)
    }

    fn issue(&mut self, id: u32, opened: Opened) -> Handle {
        self.handles_issued += 1;
        let handle = self.handles_issued.to_string();
        self.handles.insert(handle.clone(), opened);
        Handle { id, handle }
    }

    fn file(&mut self, handle: &str, access: OpenFlags) -> Reply<&mut Box<dyn OpenFile>> {
        match self.handles.get_mut(handle) {
            Some(Opened::File { flags, file, .. }) if flags.contains(access) => Ok(file),
            _ => Err(bad_handle()),
        }
    }

    async fn flushed_path(&mut self, handle: &str) -> Reply<String> {
        let Some(Opened::File { path, file, .. }) = self.handles.get_mut(handle) else {
            return Err(bad_handle());
        };
        file.flush().await?;
        Ok(path.clone())
    }

    async fn change(&mut self, id: u32, path: &str, change: Change<'_>) -> Reply<Status> {
        self.files.change(&self.absolute(path), change).await?;
        Ok(done(id))
    }

    async fn attributes(&mut self, id: u32, path: &str, links: Links) -> Reply<Attrs> {
        let attrs = self.files.attributes(&self.absolute(path), links).await?;
        Ok(Attrs { id, attrs })
    }
}

impl Handler for Session {
    type Error = Refusal;

    fn unimplemented(&self) -> Refusal {
        Refusal(StatusCode::OpUnsupported.into())
    }

    async fn open(
        &mut self,
        id: u32,
        path: String,
        flags: OpenFlags,
        attributes: FileAttributes,
    ) -> Reply<Handle> {
        let (path, mode) = (self.absolute(&path), creation_mode(&attributes, 0o666));
        let file = Arc::clone(&self.files).open(&path, flags, mode).await?;
        Ok(self.issue(id, Opened::File { path, flags, file }))
    }

    async fn close(&mut self, id: u32, handle: String) -> Reply<Status> {
        if let Opened::File { mut file, .. } =
            self.handles.remove(&handle).ok_or_else(bad_handle)?
        {
            file.flush().await?;
        }
        Ok(done(id))
    }

    async fn read(&mut self, id: u32, handle: String, offset: u64, length: u32) -> Reply<Data> {
        let file = self.file(&handle, OpenFlags::READ)?;
        let data = file.read(offset, length.min(LONGEST_READ)).await?;
        if data.is_empty() && length > 0 {
            return Err(Refusal(StatusCode::Eof.into()));
        }
        Ok(Data { id, data })
    }

    async fn write(
        &mut self,
        id: u32,
        handle: String,
        offset: u64,
        data: Vec<u8>,
    ) -> Reply<Status> {
        let file = self.file(&handle, OpenFlags::WRITE)?;
        file.write(offset, &data).await?;
        Ok(done(id))
    }

    async fn stat(&mut self, id: u32, path: String) -> Reply<Attrs> {
        self.attributes(id, &path, Links::Follow).await
    }

    async fn lstat(&mut self, id: u32, path: String) -> Reply<Attrs> {
        self.attributes(id, &path, Links::Keep).await
    }

    async fn fstat(&mut self, id: u32, handle: String) -> Reply<Attrs> {
        let path = self.flushed_path(&handle).await?;
        self.stat(id, path).await
    }

    async fn setstat(&mut self, id: u32, path: String, to: FileAttributes) -> Reply<Status> {
        let (owner, times) = (to.uid.zip(to.gid), to.atime.zip(to.mtime));
        let changes = [
            to.size.map(Change::SetSize),
            owner.map(|(user, group)| Change::SetOwner { user, group }),
            (to.permissions).map(|mode| Change::SetMode(mode & PERMISSION_BITS)),
            times.map(|(accessed, modified)| Change::SetTimes { accessed, modified }),
        ];
        for change in changes.into_iter().flatten() {
            self.change(id, &path, change).await?;
        }
        Ok(done(id))
    }

    async fn fsetstat(&mut self, id: u32, handle: String, to: FileAttributes) -> Reply<Status> {
        let path = self.flushed_path(&handle).await?;
        self.setstat(id, path, to).await
    }

    async fn opendir(&mut self, id: u32, path: String) -> Reply<Handle> {
        let entries = self.files.list(&self.absolute(&path)).await?;
        Ok(self.issue(id, Opened::Folder(entries.into_iter())))
    }

    async fn readdir(&mut self, id: u32, handle: String) -> Reply<Name> {
        let Some(Opened::Folder(entries)) = self.handles.get_mut(&handle) else {
            return Err(bad_handle());
        };
        let files: Vec<_> = entries
            .take(NAMES_PER_REPLY)
            .map(|(name, attributes)| File::new(name, attributes))
            .collect();
        if files.is_empty() {
            return Err(Refusal(StatusCode::Eof.into()));
        }
        Ok(Name { id, files })
    }

    async fn remove(&mut self, id: u32, path: String) -> Reply<Status> {
        self.change(id, &path, Change::RemoveFile).await
    }

    async fn mkdir(&mut self, id: u32, path: String, attributes: FileAttributes) -> Reply<Status> {
        let mode = creation_mode(&attributes, 0o777);
        self.change(id, &path, Change::MakeFolder { mode }).await
    }

    async fn rmdir(&mut self, id: u32, path: String) -> Reply<Status> {
        self.change(id, &path, Change::RemoveFolder).await
    }

    async fn rename(&mut self, id: u32, path: String, to: String) -> Reply<Status> {
        let to = &self.absolute(&to);
        self.change(id, &path, Change::Rename { to }).await
    }

    // OpenSSH has the target first, against the draft standard, and clients follow OpenSSH.
    async fn symlink(&mut self, id: u32, target: String, path: String) -> Reply<Status> {
        let target = &target;
        self.change(id, &path, Change::MakeLink { target }).await
    }

    async fn readlink(&mut self, id: u32, path: String) -> Reply<Name> {
        let target = self.files.read_link(&self.absolute(&path)).await?;
        Ok(one_name(id, target))
    }

    async fn realpath(&mut self, id: u32, path: String) -> Reply<Name> {
        let path = self.files.real_path(&self.absolute(&path)).await?;
        Ok(one_name(id, path))
    }
}
