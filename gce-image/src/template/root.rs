//! Whether a path lies below a restricted template's root.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

/// In one path, as on Linux.
const MOST_LINKS: u32 = 40;

/// Follows links as far as the path exists. What is missing must be plain names, and no link.
pub(crate) fn lies_within(path: &Path, root: &Path) -> bool {
    let mut links_left = MOST_LINKS;
    if walk(PathBuf::new(), path, root, &mut links_left).is_none() {
        return false;
    }
    let mut ancestors = path.ancestors();
    let Some(existing) = ancestors.find(|ancestor| ancestor.symlink_metadata().is_ok()) else {
        return false;
    };
    let mut missing = path.components().skip(existing.components().count());
    missing.all(|part| matches!(part, Component::Normal(_)))
        && existing
            .canonicalize()
            .is_ok_and(|real| real.starts_with(root))
}

/// Where `path` leads from the real folder `at`. It gives `None` if `..` comes back from a folder
/// beside the root, since whether that works would tell whether the folder exists.
fn walk(mut at: PathBuf, path: &Path, root: &Path, links_left: &mut u32) -> Option<PathBuf> {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if at.starts_with(root) || root.starts_with(&at) => _ = at.pop(),
            Component::ParentDir => return None,
            Component::Prefix(_) | Component::RootDir => at.push(part),
            Component::Normal(_) => match at.join(part).read_link() {
                Ok(target) => {
                    *links_left = links_left.checked_sub(1)?;
                    at = walk(at, &target, root, links_left)?;
                }
                // Too long to look at, so it may be a link.
                Err(cause) if cause.kind() == ErrorKind::InvalidFilename => return None,
                Err(_) => at.push(part),
            },
        }
    }
    Some(at)
}
