//! A sandbox's files, reached through coreutils that run inside it.
//!
//! Paths are absolute, so none can be taken for an option.

use std::io;
use std::sync::Arc;

use gcp_types::async_trait;
use russh_sftp::protocol::{FileAttributes, OpenFlags};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;

use super::stdout_or_error;
use super::system::Sandbox;
use crate::guest::system::{Change, Files, Links, OpenFile};

/// Mode in hexadecimal, size, user, group, access time, change time and name.
const STAT_FORMAT: &str = r"--printf=%f %s %u %g %X %Y %n\0";

const LIST: &str = r#"
    stat -L "$1/" >/dev/null && cd "$1" || exit
    format=$2
    set --
    for name in .* *; do
        if [ -e "$name" ] || [ -L "$name" ]; then set -- "$@" "$name"; fi
    done
    [ $# = 0 ] || exec stat "$format" -- "$@""#;

const RENAME: &str = r#"
    if [ -e "$2" ] || [ -L "$2" ]; then echo "$2: File exists" >&2; exit 1; fi
    exec mv -T "$1" "$2""#;

// `stat` fails for a missing file, which the other tools would create.
const SET_SIZE: &str = r#"stat -L "$1" && truncate -s "$2" "$1""#;
const SET_TIMES: &str = r#"stat -L "$1" && touch -a -d "@$2" "$1" && touch -m -d "@$3" "$1""#;

/// Opens `$1` with `dd`'s conversions `$2`. A file that this creates gets mode `$3`.
const OPEN_TO_WRITE: &str = r#"
    if [ -e "$1" ]; then exec dd status=none count=0 of="$1" ${2:+"conv=$2"}; fi
    dd status=none count=0 of="$1" ${2:+"conv=$2"} && exec chmod "$3" "$1""#;

fn parse_stat(record: &str) -> Option<(String, FileAttributes)> {
    let mut fields = record.splitn(7, ' ');
    let attributes = FileAttributes {
        permissions: u32::from_str_radix(fields.next()?, 16).ok(),
        size: fields.next()?.parse().ok(),
        uid: fields.next()?.parse().ok(),
        gid: fields.next()?.parse().ok(),
        atime: fields.next()?.parse().ok(),
        mtime: fields.next()?.parse().ok(),
        ..FileAttributes::empty()
    };
    Some((fields.next()?.to_owned(), attributes))
}

impl Sandbox {
    /// Runs a tool that ends each record of its output with a zero byte.
    async fn records(&self, arguments: &[&str]) -> io::Result<Vec<String>> {
        let output = self.run_tool(arguments).await?;
        let text = String::from_utf8_lossy(&output);
        Ok(text.split_terminator('\0').map(str::to_owned).collect())
    }

    async fn record(&self, arguments: &[&str]) -> io::Result<String> {
        let record = self.records(arguments).await?.pop();
        Ok(record.ok_or(io::ErrorKind::InvalidData)?)
    }
}

#[async_trait]
impl Files for Sandbox {
    async fn attributes(&self, path: &str, links: Links) -> io::Result<FileAttributes> {
        let follow = if links == Links::Follow { "-L" } else { "--" };
        let record = self.record(&["stat", STAT_FORMAT, follow, path]).await?;
        Ok(parse_stat(&record).ok_or(io::ErrorKind::InvalidData)?.1)
    }

    async fn list(&self, path: &str) -> io::Result<Vec<(String, FileAttributes)>> {
        let list = ["sh", "-c", LIST, "list", path, STAT_FORMAT];
        let records = self.records(&list).await?;
        Ok(records.iter().filter_map(|it| parse_stat(it)).collect())
    }

    async fn real_path(&self, path: &str) -> io::Result<String> {
        self.record(&["realpath", "--zero", path]).await
    }

    async fn read_link(&self, path: &str) -> io::Result<String> {
        self.record(&["readlink", "--verbose", "--zero", path])
            .await
    }

    async fn change(&self, path: &str, change: Change<'_>) -> io::Result<()> {
        let arguments: &[&str] = match change {
            Change::MakeFolder { mode } => &["mkdir", &format!("--mode={mode:o}"), path],
            Change::MakeLink { target } => &["ln", "-sT", "--", target, path],
            Change::RemoveFile => &["unlink", path],
            Change::RemoveFolder => &["rmdir", path],
            Change::Rename { to } => &["sh", "-c", RENAME, "rename", path, to],
            Change::SetSize(size) => &["sh", "-c", SET_SIZE, "truncate", path, &size.to_string()],
            Change::SetMode(mode) => &["chmod", &format!("{mode:05o}"), path],
            Change::SetOwner { user, group } => &["chown", &format!("{user}:{group}"), path],
            Change::SetTimes { accessed, modified } => &[
                "sh",
                "-c",
                SET_TIMES,
                "touch",
                path,
                &accessed.to_string(),
                &modified.to_string(),
            ],
        };
        self.run_tool(arguments).await.map(drop)
    }

    async fn open(
        self: Arc<Self>,
        path: &str,
        flags: OpenFlags,
        mode: u32,
    ) -> io::Result<Box<dyn OpenFile>> {
        if flags.intersects(OpenFlags::WRITE | OpenFlags::CREATE) {
            let conversions = [
                ("nocreat", !flags.contains(OpenFlags::CREATE)),
                (
                    "excl",
                    flags.contains(OpenFlags::CREATE | OpenFlags::EXCLUDE),
                ),
                ("notrunc", !flags.contains(OpenFlags::TRUNCATE)),
            ];
            let chosen = conversions
                .iter()
                .filter_map(|&(name, on)| on.then_some(name));
            let (chosen, mode) = (chosen.collect::<Vec<_>>().join(","), format!("{mode:o}"));
            let open = ["sh", "-c", OPEN_TO_WRITE, "open", path, &chosen, &mode];
            self.run_tool(&open).await?;
        } else {
            self.run_tool(&["head", "--bytes=0", path]).await?;
        }
        Ok(Box::new(StreamedFile {
            sandbox: self,
            path: path.to_owned(),
            appends: flags.contains(OpenFlags::APPEND),
            stream: None,
        }))
    }
}

/// One `dd` serves a run of requests that each start where the last one ended.
struct StreamedFile {
    sandbox: Arc<Sandbox>,
    path: String,
    appends: bool,
    stream: Option<Stream>,
}

struct Stream {
    dd: Child,
    direction: Direction,
    offset: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Read,
    Write,
}

impl StreamedFile {
    /// Takes the stream that is at `offset`, or starts one.
    async fn take_stream(&mut self, direction: Direction, offset: u64) -> io::Result<Stream> {
        let fits = |stream: &mut Stream| (stream.direction, stream.offset) == (direction, offset);
        if let Some(stream) = self.stream.take_if(fits) {
            return Ok(stream);
        }
        self.flush().await?;
        let (file, options) = match direction {
            Direction::Read => ("if", format!("iflag=skip_bytes skip={offset}")),
            Direction::Write if self.appends => ("of", "conv=notrunc oflag=append".to_owned()),
            Direction::Write => ("of", format!("conv=notrunc oflag=seek_bytes seek={offset}")),
        };
        let file = format!("{file}={}", self.path);
        let mut arguments = vec!["dd", "status=none", "bs=64K", &file];
        arguments.extend(options.split(' '));
        Ok(Stream {
            dd: self.sandbox.start_tool(&arguments)?,
            direction,
            offset,
        })
    }
}

impl Stream {
    async fn finish(self) -> io::Result<()> {
        stdout_or_error(self.dd.wait_with_output().await?).map(drop)
    }
}

#[async_trait]
impl OpenFile for StreamedFile {
    async fn read(&mut self, offset: u64, length: u32) -> io::Result<Vec<u8>> {
        let mut stream = self.take_stream(Direction::Read, offset).await?;
        let stdout = stream.dd.stdout.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        let mut data = Vec::with_capacity(length as usize);
        stdout.take(length.into()).read_to_end(&mut data).await?;
        if data.len() < length as usize {
            stream.finish().await?;
        } else {
            stream.offset = offset.saturating_add(length.into());
            self.stream = Some(stream);
        }
        Ok(data)
    }

    async fn write(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        let mut stream = self.take_stream(Direction::Write, offset).await?;
        let stdin = stream.dd.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        if let Err(error) = stdin.write_all(data).await {
            return stream.finish().await.and(Err(error));
        }
        stream.offset = offset.saturating_add(data.len() as u64);
        self.stream = Some(stream);
        Ok(())
    }

    async fn flush(&mut self) -> io::Result<()> {
        match self.stream.take() {
            Some(stream) if stream.direction == Direction::Write => stream.finish().await,
            _ => Ok(()),
        }
    }
}
