//! A folder as one tar stream, through the guest's own `tar`.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::sync::Arc;

use tar::{Archive, Builder, EntryType, Header};
use tokio_util::io::SyncIoBridge;

use super::conversation::{Input, Output, PIPE_BYTES, Runner, Stop, converse, drain};
use super::destination::Destination;
use super::listing::Listing;
use super::local::{blocking, changed_length, draft_beside, publish, unreadable, unwritable};
use super::paths::{no_such_folder, refused};
use super::script::{is_greeted, script};
use crate::{Error, ErrorKind, Progress, Result, Transferred};

/// Without `-h`, GNU tar would put a folder in the place of a link to one, such as /lib.
const UNPACK: &str = r#"case $(tar --version 2>&1) in *GNU*) follow=-h;; *) follow=;; esac
mkdir -p "$1" && cd "$1" && exec tar -x $follow -m -o -p -f -"#;

/// `find` stops at links that form a loop, and at sockets, which tar would drop in silence.
const PACK: &str = r#"[ -d "$1" ] || exit 66
cd "$1" && odd=$(find -L . ! -type d ! -type f) || exit
[ -z "$odd" ] || { printf '%s: neither a file nor a folder\n' "$odd" >&2; exit 1; }
exec tar -c -h -f - ."#;
const NO_SUCH_FOLDER: u32 = 66;

/// Long names are read into memory, and the guest states their length.
const MOST_HEADER_BYTES: u64 = 1 << 20;

/// `None` if the guest runs no tar.
pub(crate) async fn upload(
    guest: &(impl Runner + ?Sized),
    listing: &Arc<Listing>,
    remote: &str,
    progress: &Progress,
) -> Result<Option<Transferred>> {
    let totals = listing.announce(progress);
    let (listing, progress, mut greeted) = (Arc::clone(listing), progress.clone(), false);
    let heard = &mut greeted;
    let talk = |input: Input, mut output: Output| async move {
        let pipe = SyncIoBridge::new(input);
        let send = async {
            match blocking(move || pack(&listing, pipe, &progress)).await {
                Err(Stop::Failed(error)) => Err(error),
                sent => Ok(sent),
            }
        };
        let listen = async {
            *heard = is_greeted(&mut output).await;
            drain(output).await;
            Ok(())
        };
        tokio::try_join!(send, listen)?.0
    };
    match converse(guest, &script("tar", UNPACK, remote), talk).await {
        Ok(ending) if greeted => ending.success("tar").map(|()| Some(totals)),
        Err(error) if error.kind() != ErrorKind::Permission => Err(error),
        _ => Ok(None),
    }
}

fn pack(listing: &Listing, pipe: impl Write, progress: &Progress) -> Result<(), Stop> {
    let mut archive = Builder::new(BufWriter::with_capacity(PIPE_BYTES, pipe));
    for entry in &listing.entries {
        let mut append = || {
            let mut header = Header::new_gnu();
            header.set_mode(entry.mode);
            header.set_uid(0);
            header.set_gid(0);
            header.set_size(entry.length.unwrap_or(0));
            let Some(length) = entry.length else {
                header.set_entry_type(EntryType::Directory);
                return archive.append_data(&mut header, as_path(&entry.path)?, io::empty());
            };
            header.set_entry_type(EntryType::Regular);
            let mut file = File::open(&entry.local)?.take(length);
            let content = progress.meter(&entry.path, &mut file);
            archive.append_data(&mut header, as_path(&entry.path)?, content)?;
            match file.limit() == 0 && file.into_inner().read(&mut [0])? == 0 {
                true => Ok(()),
                false => Err(changed_length()),
            }
        };
        append().map_err(|cause| match cause.kind() {
            io::ErrorKind::BrokenPipe => Stop::Cut,
            _ => unreadable(&entry.local, cause).into(),
        })?;
    }
    let end = archive.into_inner().and_then(|mut pipe| pipe.flush());
    end.map_err(|_| Stop::Cut)
}

#[cfg(unix)]
fn as_path(path: &[u8]) -> io::Result<&Path> {
    let path: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(path);
    Ok(Path::new(path))
}

#[cfg(not(unix))]
fn as_path(path: &[u8]) -> io::Result<&Path> {
    let path = str::from_utf8(path).map_err(io::Error::other)?;
    Ok(Path::new(path))
}

/// `None` if the guest runs no tar.
pub(crate) async fn download(
    guest: &(impl Runner + ?Sized),
    remote: &str,
    local: &Path,
    progress: &Progress,
) -> Result<Option<Transferred>> {
    let mut destination = Destination::new(remote, local)?;
    let (progress, mut greeted) = (progress.clone(), false);
    let heard = &mut greeted;
    let talk = |input: Input, mut output: Output| async move {
        drop(input);
        *heard = is_greeted(&mut output).await;
        let mut pipe = SyncIoBridge::new(output);
        blocking(move || {
            unpack(&mut pipe, &mut destination, &progress)?;
            io::copy(&mut pipe, &mut io::sink()).map_err(|_| Stop::Cut)?;
            Ok::<_, Stop>(destination)
        })
        .await
    };
    let destination = match converse(guest, &script("find tar", PACK, remote), talk).await {
        Ok(ending) if greeted && ending.exit.code() == Some(NO_SUCH_FOLDER) => {
            return Err(no_such_folder());
        }
        Ok(ending) if greeted => ending.success("tar")?,
        Err(error) if greeted || error.kind() != ErrorKind::Permission => return Err(error),
        _ => return Ok(None),
    };
    blocking(|| destination.finish()).await.map(Some)
}

fn unpack(pipe: impl Read, destination: &mut Destination, progress: &Progress) -> Result<(), Stop> {
    let (allowance, has_ended) = (Cell::new(MOST_HEADER_BYTES), Cell::new(false));
    let broken = |cause: io::Error| match has_ended.get() {
        true => Stop::Cut,
        false => Stop::Failed(
            Error::new(ErrorKind::Io, "the guest sent a broken archive").with_source(cause),
        ),
    };
    let mut archive = Archive::new(Rationed {
        pipe,
        allowance: &allowance,
        has_ended: &has_ended,
    });
    for entry in archive.entries().map_err(broken)? {
        let mut entry = entry.map_err(broken)?;
        let path = relative(&entry.path_bytes()).to_vec();
        let mode = entry.header().mode().map_err(broken)?;
        match entry.header().entry_type() {
            EntryType::Directory => destination.make_folder(&path, mode)?,
            EntryType::Regular => {
                allowance.set(u64::MAX);
                let length = entry.size();
                store(&mut entry, length, &path, mode, destination, progress)?;
            }
            // tar sends a file's second name as a reference to the first.
            EntryType::Link => {
                let first = entry.link_name_bytes().unwrap_or_default();
                let first = destination.stored_file(relative(&first));
                let first = first.ok_or_else(|| refused(&path, "links to no file that it sent"))?;
                let file = File::open(&first).map_err(|cause| unreadable(&first, cause))?;
                let metadata = file.metadata().map_err(|cause| unreadable(&first, cause))?;
                store(file, metadata.len(), &path, mode, destination, progress)?;
            }
            EntryType::XGlobalHeader => {}
            _ => return Err(refused(&path, "is neither a file nor a folder").into()),
        }
        allowance.set(MOST_HEADER_BYTES);
    }
    // A whole archive closes with a block of zeros.
    match has_ended.get() {
        true => Err(Stop::Cut),
        false => Ok(()),
    }
}

/// `./a/b/` as `a/b`, and `./` as nothing.
fn relative(path: &[u8]) -> &[u8] {
    match path.strip_prefix(b"./").unwrap_or(path) {
        b"." => b"",
        [rest @ .., b'/'] if !rest.is_empty() => rest,
        path => path,
    }
}

fn store(
    content: impl Read,
    length: u64,
    path: &[u8],
    mode: u32,
    destination: &mut Destination,
    progress: &Progress,
) -> Result<(), Stop> {
    let place = destination.place(path)?;
    let failed = |cause| unwritable(&place, cause);
    let mut draft = draft_beside(&place).map_err(failed)?;
    let mut sink = BufWriter::with_capacity(PIPE_BYTES, draft.as_file_mut());
    let copied = io::copy(&mut progress.meter(path, content), &mut sink).map_err(failed)?;
    sink.flush().map_err(failed)?;
    drop(sink);
    if copied != length {
        return Err(Stop::Cut);
    }
    publish(draft.into_temp_path(), &place, mode)?;
    destination.count_file(place, length);
    Ok(())
}

/// Lets [`unpack`] limit what the archive's parser reads, and see the end of the stream.
struct Rationed<'a, R> {
    pipe: R,
    allowance: &'a Cell<u64>,
    has_ended: &'a Cell<bool>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.pipe.read(buffer)?;
        if length == 0 && !buffer.is_empty() {
            self.has_ended.set(true);
        }
        let left = self.allowance.get().checked_sub(length as u64);
        let left = left.ok_or_else(|| io::Error::other("a header is too long"))?;
        self.allowance.set(left);
        Ok(length)
    }
}
