//! Paths in the guest, which are bytes joined by `/`, and the trailing-slash rule.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::Path;

use crate::{Error, ErrorKind, GuestOs, Result};

/// `path` as the rest of this module reads it. On Windows `\` is `/`, and `C:` is `C:/`.
pub(crate) fn with_slashes(os: GuestOs, path: &str) -> Cow<'_, str> {
    match os {
        GuestOs::Posix => path.into(),
        GuestOs::Windows if has_drive(path) && path.len() == 2 => format!("{path}/").into(),
        GuestOs::Windows => path.replace('\\', "/").into(),
    }
}

pub(crate) fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', ..])
}

/// The last name of a remote path. `a/`, `a/.` and `..` have none: they stand for the contents.
pub(crate) fn remote_name(path: &str) -> Option<&str> {
    path.rsplit('/').next().filter(|name| !is_nameless(name))
}

/// As [`remote_name`], for a path here.
pub(crate) fn local_name(path: &Path) -> Option<&OsStr> {
    let text = path.to_string_lossy();
    let last = text.rsplit(std::path::is_separator).next()?;
    path.file_name().filter(|_| !is_nameless(last))
}

fn is_nameless(last: &str) -> bool {
    matches!(last, "" | "." | "..")
}

/// `name` in `folder`. An empty path is the top of the transfer.
pub(crate) fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    match folder.is_empty() || folder.ends_with(b"/") || name.is_empty() {
        true => [folder, name].concat(),
        false => [folder, b"/", name].concat(),
    }
}

/// A path that no program takes for an option, and that `cd` does not look up in `CDPATH`.
pub(crate) fn operand(path: &str) -> String {
    match path.starts_with('/') || has_drive(path) {
        true => path.to_owned(),
        false => format!("./{path}"),
    }
}

/// For messages: in quotes, with control characters escaped.
pub(crate) fn shown(path: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(path))
}

#[cfg(any(feature = "ssh", feature = "winrm"))]
pub(crate) fn check_file_path(os: GuestOs, remote: &str) -> Result<()> {
    if remote.is_empty() || with_slashes(os, remote).ends_with('/') || remote.contains('\0') {
        let message = "that is not the path of a file";
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    Ok(())
}

pub(crate) fn check_folder_path(remote: &str) -> Result<()> {
    if remote.is_empty() || remote.contains('\0') {
        let message = "that is not the path of a folder";
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    Ok(())
}

/// Fails unless the guest's `name` is that of one entry in a folder.
pub(crate) fn check_name(name: &[u8]) -> Result<&OsStr> {
    let is_special = matches!(name, b"" | b"." | b"..") || name.contains(&b'/');
    let usable = os_name(name).filter(|_| !is_special && !name.contains(&0));
    usable.ok_or_else(|| refused(name, "is not a plain name"))
}

/// The error for something that the guest sent and that is not stored.
pub(crate) fn refused(path: &[u8], why: &str) -> Error {
    let message = format!("the guest sent {}, which {why}", shown(path));
    Error::new(ErrorKind::Io, message)
}

/// By this kind, `download_path` knows to try the path as a file.
pub(crate) fn no_such_folder() -> Error {
    Error::new(ErrorKind::NotFound, "no such folder")
}

#[cfg(unix)]
fn os_name(name: &[u8]) -> Option<&OsStr> {
    Some(std::os::unix::ffi::OsStrExt::from_bytes(name))
}

#[cfg(not(unix))]
fn os_name(name: &[u8]) -> Option<&OsStr> {
    let name = str::from_utf8(name).ok()?;
    is_plain_on_windows(name).then(|| OsStr::new(name))
}

/// Windows reads a path, a drive, a stream or a device into some names, and trims others.
#[cfg(any(feature = "ssh", feature = "winrm", not(unix)))]
pub(crate) fn is_plain_on_windows(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name);
    let stem = stem.trim_end().to_ascii_uppercase();
    let is_device = matches!(stem.as_str(), "CON" | "PRN" | "AUX" | "NUL")
        || matches!(
            stem.as_bytes(),
            [b'C', b'O', b'M', b'0'..=b'9'] | [b'L', b'P', b'T', b'0'..=b'9']
        );
    !is_device && !name.contains(['\\', ':']) && !name.ends_with(['.', ' '])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trailing_slash_or_dot_stands_for_the_contents() {
        for path in ["a/", "a/.", "a/..", ".", "..", "/"] {
            assert_eq!((remote_name(path), local_name(path.as_ref())), (None, None));
        }
        for path in ["b.", "/a/b.", "../b."] {
            assert_eq!(remote_name(path), Some("b."));
            assert_eq!(local_name(path.as_ref()).unwrap(), "b.");
        }
    }

    #[test]
    fn only_a_single_name_is_plain() {
        for name in ["", ".", "..", "/", "/a", "a/b", "a/", "a\0"] {
            check_name(name.as_bytes()).unwrap_err();
        }
        for name in ["..a", "-rf", "a b"] {
            assert_eq!(check_name(name.as_bytes()).unwrap(), name);
        }
    }
}
