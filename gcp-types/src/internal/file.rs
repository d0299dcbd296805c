//! Reading a local file whole, up to a limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Reads a file of at most `limit` bytes. A longer one fails with [`io::ErrorKind::FileTooLarge`].
///
/// It counts what it reads, since a pipe or a device states no length and may never end.
pub fn read_file(path: impl AsRef<Path>, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut start = File::open(path)?.take(limit.saturating_add(1));
    if start.read_to_end(&mut bytes)? as u64 > limit {
        return Err(too_large(limit));
    }
    Ok(bytes)
}

/// The same on a blocking thread.
#[cfg(feature = "wait")]
pub async fn read_file_async(path: impl AsRef<Path>, limit: u64) -> io::Result<Vec<u8>> {
    let path = path.as_ref().to_owned();
    tokio::task::spawn_blocking(move || read_file(path, limit)).await?
}

/// For a file that another crate will read: fails only if it is known to be too large.
#[cfg(feature = "cloud")]
pub(crate) fn check_size(path: impl AsRef<Path>, limit: u64) -> io::Result<()> {
    // What is read from a pipe is gone, so it cannot be measured first.
    #[cfg(unix)]
    if let Ok(facts) = std::fs::metadata(&path)
        && std::os::unix::fs::FileTypeExt::is_fifo(&facts.file_type())
    {
        return Ok(());
    }
    match read_file(path, limit) {
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(error),
        _ => Ok(()),
    }
}

fn too_large(limit: u64) -> io::Error {
    let size = match (limit >> 20, limit >> 10, limit.trailing_zeros()) {
        (mebibytes @ 1.., _, 20..) => format!("{mebibytes} MiB"),
        (_, kibibytes @ 1.., 10..) => format!("{kibibytes} KiB"),
        _ => format!("{limit} bytes"),
    };
    let message = format!("it is larger than the limit of {size}");
    io::Error::new(io::ErrorKind::FileTooLarge, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_up_to_the_limit_and_refused_past_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (limit, size) in [(1500, "1500 bytes"), (2 << 10, "2 KiB"), (1 << 20, "1 MiB")] {
            file.as_file().set_len(limit).unwrap();
            assert_eq!(read_file(&file, limit).unwrap().len() as u64, limit);

            file.as_file().set_len(limit + 1).unwrap();
            let error = read_file(&file, limit).unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::FileTooLarge);
            assert!(error.to_string().ends_with(size), "{error}");
        }
    }
}
