//! `~` in local paths.

use std::path::{Path, PathBuf};

use crate::{Error, ErrorKind, Result};

/// Replaces a leading `~` by the home folder. `~name` is a plain file name.
pub fn expand(path: &Path) -> Result<PathBuf> {
    expand_with(path, std::env::home_dir)
}

fn expand_with(path: &Path, home: impl FnOnce() -> Option<PathBuf>) -> Result<PathBuf> {
    let Ok(rest) = path.strip_prefix("~") else {
        return Ok(path.to_owned());
    };
    let Some(mut expanded) = home() else {
        let message = format!("cannot expand {}: there is no home folder", path.display());
        return Err(Error::new(ErrorKind::InvalidInput, message).with_advice("give the full path"));
    };
    expanded.extend(rest);
    // A slash or `/.` at the end means "the contents of" to a folder transfer.
    let text = path.to_string_lossy();
    if text
        .strip_suffix('.')
        .unwrap_or(&text)
        .ends_with(std::path::is_separator)
    {
        expanded.push("");
    }
    Ok(expanded)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_a_leading_tilde_of_its_own_is_the_home_folder() {
        for (path, expected) in [
            ("~", "/home/me"),
            ("~/", "/home/me/"),
            ("~/.ssh/id", "/home/me/.ssh/id"),
            ("~//site/", "/home/me/site/"),
            ("~/site/.", "/home/me/site/"),
            ("~/site.", "/home/me/site."),
            ("~you/id", "~you/id"),
            ("./~/id", "./~/id"),
            ("/tmp/~", "/tmp/~"),
        ] {
            let expanded = expand_with(path.as_ref(), || Some("/home/me".into()));
            assert_eq!(expanded.unwrap().as_os_str(), expected);
        }
        let error = expand_with("~/id".as_ref(), || None).unwrap_err();
        assert!(error.message().contains("no home folder"));
    }
}
